"""How fast moves may start: an hourly budget, backoff and a breaker, besides the caps.

The state lives in a ConfigMap, so that a restart resets no limit.
"""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from trimtab.base.clock import format_time
from trimtab.base.errors import TrimtabError
from trimtab.base.refusal import Refusal
from trimtab.base.words import pluralize
from trimtab.cluster.state import Cluster
from trimtab.guards import caps
from trimtab.messages.move import Move
from trimtab.objects.meta import ConfigMap
from trimtab.settings import Settings
from trimtab.settings.windows import parse_window

STATE_CONFIG_MAP = "trimtab-state"
STATE_KEY = "pacing.json"
_LONGEST_WAIT = timedelta(hours=24)
_NEVER = datetime.max.replace(tzinfo=UTC)
_LEAST_HOURLY_BUDGET, _HOURLY_BUDGET_PER_NODE = 60, 3  # unless the settings give one
_MAX_DOUBLINGS = 12  # of a backoff's wait
_MAX_REASON_LENGTH = 300
_HOUR = timedelta(hours=1, minutes=1)  # moves are counted by the minute, so round outwards
_MAX_BACKOFFS = 500  # of each sort, to keep the ConfigMap well under its limit of 1 MiB
# The breaker trips only if the failures span this many workloads and targets. Failures that share
# one workload or one target say nothing of the rest of the cluster.
_BREAKER_WORKLOADS, _BREAKER_TARGETS = 3, 2
_MAX_FAILED_TARGETS = 5  # remembered for a workload


class Backoff(BaseModel):
    """A wait that doubles each time it is imposed."""

    model_config = ConfigDict(frozen=True)

    times: int
    until: AwareDatetime
    reason: str

    @classmethod
    def after(cls, last: Self | None, first_wait: timedelta, reason: str, now: datetime) -> Self:
        times = last.times + 1 if last else 1
        doubled = first_wait * 2 ** min(times - 1, _MAX_DOUBLINGS)
        wait = min(doubled, max(_LONGEST_WAIT, first_wait))
        return cls(times=times, until=now + wait, reason=reason[:_MAX_REASON_LENGTH])

    def is_forgotten(self, now: datetime) -> bool:
        return now > self.until + _LONGEST_WAIT


AnyBackoff = TypeVar("AnyBackoff", bound=Backoff)


class WorkloadBackoff(Backoff):
    targets: tuple[str, ...] = ()  # on which its stand-ins failed
    targets_until: AwareDatetime | None = None  # after `until`, so other nodes are tried first


class OperatorPause(BaseModel):
    """What `trimtab pause` sets."""

    model_config = ConfigDict(frozen=True)

    at: AwareDatetime
    until: AwareDatetime | None = None
    reason: str = ""

    def holds(self, now: datetime) -> bool:
        return self.until is None or now < self.until

    def __str__(self) -> str:
        end = format_time(self.until) if self.until else "`trimtab resume`"
        why = f" ({self.reason})" if self.reason else ""
        return f"an operator paused moving until {end}{why}"


class Pacing(BaseModel):
    """What is stored. Each `after_...` method returns the state that follows an event."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    version: Literal[1] = 1
    started: dict[AwareDatetime, int] = {}  # moves, by the minute in which they began
    backoffs: dict[str, WorkloadBackoff] = {}  # by workload
    target_backoffs: dict[str, Backoff] = {}  # by node
    failures_in_a_row: int = 0
    failed_workloads: tuple[str, ...] = ()  # the last few of those failures, each named once
    failed_targets: tuple[str, ...] = ()
    # The aliases are the stored names.
    breaker_pause: Backoff | None = Field(default=None, alias="pause")  # after repeated failures
    operator_pause: OperatorPause | None = Field(default=None, alias="halt")

    @classmethod
    def stored_in(cls, config_map: ConfigMap | None) -> Self:
        if config_map is None or STATE_KEY not in config_map.data:
            return cls()
        try:
            return cls.model_validate_json(config_map.data[STATE_KEY])
        except ValidationError as error:
            raise TrimtabError(
                f"Moving is stopped: ConfigMap {config_map.key} cannot be read "
                f"({error.errors()[0]['msg']}). Delete it to start afresh."
            ) from error

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """A snapshot may hold the state of several executors. A pause in any holds for all."""
        found = [item for item in cluster.config_maps if item.name == STATE_CONFIG_MAP]
        states = [cls.stored_in(item) for item in sorted(found, key=lambda item: item.key)]
        pauses = [state.operator_pause for state in states if state.operator_pause]
        if not pauses:
            return states[0] if states else cls()
        longest = max(pauses, key=lambda pause: pause.until or _NEVER)
        return states[0].model_copy(update={"operator_pause": longest})

    def budget_left(self, budget: int, now: datetime) -> int:
        return max(0, budget - sum(self._started_within_the_hour(now).values()))

    def paused_by_operator(self, now: datetime) -> bool:
        return self.operator_pause is not None and self.operator_pause.holds(now)

    def why_paused(self, now: datetime, *, evacuating: bool = False) -> Refusal | None:
        """Only an operator can pause an evacuation. Its pods are about to be evicted anyway."""
        cure = "run `trimtab resume`"
        if self.paused_by_operator(now):
            return Refusal(str(self.operator_pause), code="paused-by-operator", cure=cure)
        if not evacuating and (pause := self._breaker_pause_in_force(now)):
            reason = f"moving is paused until {format_time(pause.until)}: {pause.reason}"
            return Refusal(reason, code="paused-by-failures", cure=cure)
        return None

    def why_stopped(self, budget: int, now: datetime) -> Refusal | None:
        """Why no move may start: a pause, or the hourly budget."""
        if paused := self.why_paused(now):
            return paused
        if not self.budget_left(budget, now):
            return Refusal(
                f"the budget of {pluralize(budget, 'move')} an hour is spent",
                code="hourly-budget-spent",
                cure="raise planning.max_moves_per_hour",
            )
        return None

    def why_backing_off(self, workload: str, now: datetime) -> Refusal | None:
        backoff = self.backoffs.get(workload)
        if backoff is None or now >= backoff.until:
            return None
        tries = pluralize(backoff.times, "failed move")
        reason = f"backing off until {format_time(backoff.until)} after {tries}: {backoff.reason}"
        return Refusal(reason, code="backing-off")

    def avoided_targets(self, now: datetime) -> dict[str, str]:
        """The nodes that take no move for now, and why."""
        return {
            node: f"it is backed off until {format_time(wait.until)}, as a move to it failed"
            for node, wait in self.target_backoffs.items()
            if now < wait.until
        }

    def targets_avoided_by(self, workload: str, now: datetime) -> tuple[str, ...]:
        """The nodes on which this workload's stand-in failed, and which it must not yet retry."""
        backoff = self.backoffs.get(workload)
        if backoff and backoff.targets_until and now < backoff.targets_until:
            return backoff.targets
        return ()

    def has_slot(self, move: Move, in_flight: Collection[Move], settings: Settings) -> bool:
        is_not_alone = any(not other.clears for other in in_flight)
        if self.breaker_pause and is_not_alone and not (move.evacuates or move.clears):
            return False  # after a pause, moves go one at a time until one succeeds
        return caps.has_slot(move, in_flight, settings.planning)

    def after_start(self, now: datetime) -> Self:
        started, minute = self._started_within_the_hour(now), now.replace(second=0, microsecond=0)
        started[minute] = started.get(minute, 0) + 1
        return self.model_copy(update={"started": started})

    def after_success(self, move: Move, now: datetime) -> Self:
        return self._without_failures().model_copy(
            update={
                "backoffs": _without_backoff(self.backoffs, move.workload.key),
                "target_backoffs": _without_backoff(self.target_backoffs, move.target),
                # A move that was under way when the pause began does not lift it.
                "breaker_pause": self._breaker_pause_in_force(now),
            }
        )

    def after_rejection(
        self, workload: str, why: str, settings: Settings, now: datetime, failed_on: str = ""
    ) -> Self:
        """Back one workload off, without counting against the rest."""
        last = _remembered(self.backoffs, now).get(workload)
        wait = WorkloadBackoff.after(last, settings.moving.backoff, why, now)
        targets = last.targets if last else ()
        if failed_on:
            targets = _append_unique(targets, failed_on, _MAX_FAILED_TARGETS)
        if targets:
            twice_as_long = wait.until + (wait.until - now)
            wait = wait.model_copy(update={"targets": targets, "targets_until": twice_as_long})
        return self.model_copy(
            update={"backoffs": _with_backoff(self.backoffs, workload, wait, now)}
        )

    def after_failure(
        self, move: Move, why: str, settings: Settings, now: datetime, *, on_target: bool
    ) -> Self:
        """`on_target` says that the stand-in failed there, so that the node may be at fault."""
        workload = move.workload.key
        failed_before = workload in _remembered(self.backoffs, now)
        state = self._with_target_backed_off(move, why, settings, now) if on_target else self
        state = state.after_rejection(
            workload, why, settings, now, move.target if on_target else ""
        )
        if move.evacuates:  # it is retried within seconds, and would soon trip the breaker
            return state
        state = state.with_failure_counted(move, now)
        if state.breaker_pause is None:
            trips_breaker = state.failures_are_widespread(settings)
        else:
            # The one move that is tried after a pause proves nothing if its workload failed before.
            trips_breaker = now >= state.breaker_pause.until and not failed_before
        if not trips_breaker:
            return state
        failures = pluralize(state.failures_in_a_row, "move")
        cause = f"{failures} in a row failed, the last of {workload}: {why}"
        pause = Backoff.after(state.breaker_pause, settings.moving.pause, cause, now)
        return state.model_copy(update={"breaker_pause": pause})

    def resumed(self) -> Self:
        return self._without_failures().model_copy(
            update={"operator_pause": None, "breaker_pause": None}
        )

    def _breaker_pause_in_force(self, now: datetime) -> Backoff | None:
        pause = self.breaker_pause
        return pause if pause and now < pause.until else None

    def with_failure_counted(self, move: Move, now: datetime) -> Self:
        state = self
        if self.breaker_pause and self.breaker_pause.is_forgotten(now):
            # Forget the failures that caused the pause too.
            state = self._without_failures().model_copy(update={"breaker_pause": None})
        workloads = _append_unique(state.failed_workloads, move.workload.key, _BREAKER_WORKLOADS)
        targets = _append_unique(state.failed_targets, move.target, _BREAKER_TARGETS)
        return state.model_copy(
            update={
                "failures_in_a_row": state.failures_in_a_row + 1,
                "failed_workloads": workloads,
                "failed_targets": targets,
            }
        )

    def failures_are_widespread(self, settings: Settings) -> bool:
        limit = settings.moving.max_failures
        return (
            self.failures_in_a_row >= limit
            and len(self.failed_workloads) >= min(limit, _BREAKER_WORKLOADS)
            and len(self.failed_targets) >= min(limit, _BREAKER_TARGETS)
        )

    def _without_failures(self) -> Self:
        cleared = {"failures_in_a_row": 0, "failed_workloads": (), "failed_targets": ()}
        return self.model_copy(update=cleared)

    def _with_target_backed_off(
        self, move: Move, why: str, settings: Settings, now: datetime
    ) -> Self:
        """Each workload counts once, or one broken workload could keep a good node backed off."""
        own = _remembered(self.backoffs, now).get(move.workload.key)
        if own and move.target in own.targets:
            return self
        last = _remembered(self.target_backoffs, now).get(move.target)
        wait = Backoff.after(last, settings.moving.backoff, why, now)
        backoffs = _with_backoff(self.target_backoffs, move.target, wait, now)
        return self.model_copy(update={"target_backoffs": backoffs})

    def _started_within_the_hour(self, now: datetime) -> dict[datetime, int]:
        return {minute: moves for minute, moves in self.started.items() if now - minute < _HOUR}


def _remembered(backoffs: dict[str, AnyBackoff], now: datetime) -> dict[str, AnyBackoff]:
    return {key: backoff for key, backoff in backoffs.items() if not backoff.is_forgotten(now)}


def _without_backoff(backoffs: dict[str, AnyBackoff], key: str) -> dict[str, AnyBackoff]:
    return {other: backoff for other, backoff in backoffs.items() if other != key}


def _with_backoff(
    backoffs: dict[str, AnyBackoff], key: str, backoff: AnyBackoff, now: datetime
) -> dict[str, AnyBackoff]:
    others = _without_backoff(_remembered(backoffs, now), key)
    newest_last = [*others.items(), (key, backoff)]
    return dict(newest_last[-_MAX_BACKOFFS:])


def _append_unique(names: tuple[str, ...], newest: str, keep: int) -> tuple[str, ...]:
    others = [name for name in names if name != newest]
    return (*others, newest)[-keep:]


def hourly_budget(settings: Settings, nodes: int) -> int:
    budget = settings.planning.max_moves_per_hour
    return max(_LEAST_HOURLY_BUDGET, _HOURLY_BUDGET_PER_NODE * nodes) if budget is None else budget


def why_out_of_hours(settings: Settings, now: datetime) -> Refusal | None:
    windows, zone = settings.planning.windows, settings.planning.time_zone
    if not windows:
        return None
    local_time = now.astimezone(ZoneInfo(zone))
    if any(parse_window(window).contains(local_time) for window in windows):
        return None
    reason = f"it is outside planning.windows ({'; '.join(windows)}, {zone})"
    return Refusal(reason, code="outside-windows", cure="widen planning.windows")
