"""Which moves of a plan start next, which wait, and which are given up. This does no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.base.arrays import Floats
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.files.plan_file import SavedMove
from trimtab.guards import caps
from trimtab.guards.emptying import why_node_stays
from trimtab.guards.movable import Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.removable import Removable
from trimtab.guards.room import why_room_is_not_made
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab.workloads.lookup import requested_move
from trimtab_app.apply.failures import Failures
from trimtab_app.apply.report import Fate, MoveReport
from trimtab_app.apply.staleness import planned_pod, recheck_saved
from trimtab_executor.earlier_move import EarlierMove
from trimtab_executor.outcomes import Outcome, already_moving, refused, way_not_made
from trimtab_planner.node_loads import Measurements

_TIME_TO_SETTLE = timedelta(seconds=10)  # for a workload's status and its PDB, after a move
_EARLIER_MOVES_MAY_LIFT = ("does-not-fit-target", "target-too-loaded", "nothing-to-mend")
_NO_SLOT = Refusal(
    "other moves in flight leave it no slot",
    code="no-slot",
    cure="apply again, after `trimtab cleanup` if they were abandoned",
)


class Start(NamedTuple):
    saved: SavedMove
    move: Move
    movable: Movable | Removable | None  # None if the move had begun, and is to be resumed


@dataclass
class NextSteps:
    starts: list[Start] = field(default_factory=list)
    given_up: list[MoveReport] = field(default_factory=list)
    waiting: list[tuple[SavedMove, Refusal]] = field(default_factory=list)  # on others' doings


class _Ahead:
    """The moves that come earlier in the plan than the one being looked at, and still matter."""

    def __init__(self) -> None:
        self.sources: set[str] = set()
        # By source: the pods that went without being moved, and so may have been replaced there.
        self.vanished = defaultdict[str, list[str]](list)
        self._targets: set[str] = set()
        self._workloads: set[str] = set()
        self._nodes_with_a_queue: set[str] = set()
        self._room_is_promised = False  # to a move that has yet to take it

    def add(self, move: Move, *, has_started: bool) -> None:
        if move.clears:  # it frees no room, and takes none
            return
        self._workloads.add(move.workload.key)
        if move.only_removes:
            return
        self.sources.add(move.source)
        self._targets.add(move.target)
        self._room_is_promised |= bool(move.target) and not has_started
        if not (has_started or move.evacuates):
            self._nodes_with_a_queue |= {move.source, move.target}

    def holds_back(self, move: Move) -> bool:
        """A move waits for those that make room for it, and overtakes none on its two nodes.

        The plan checked each move against the loads that the moves before it would leave. One with
        no target would take whatever room it found, so it goes after all that have one.
        """
        if move.only_removes:
            return not move.clears and move.workload.key in self._workloads
        return (
            move.target in self.sources
            or move.source in self._targets
            or move.workload.key in self._workloads
            or (self._room_is_promised and not move.target)
            or not self._nodes_with_a_queue.isdisjoint((move.source, move.target))
        )


class _InheritedUsage(Measurements):
    """Until it is measured, a stand-in uses what its old pod did, as the plan supposed."""

    def __init__(self, measured: Measurements, by_stand_in: dict[str, Floats]) -> None:
        self.nodes, self._by_stand_in = measured.nodes, by_stand_in

    def of_pod(self, pod: Pod) -> Floats | None:
        inherited = self._by_stand_in.get(pod.key)
        return super().of_pod(pod) if inherited is None else inherited


class ApplyDecisions:
    def __init__(
        self,
        plan: Sequence[SavedMove],
        cluster: Cluster,
        settings: Settings,
        earlier_moves: Iterable[EarlierMove],
        now: datetime,
    ) -> None:
        """`cluster` must be kept up to date."""
        self._plan, self._cluster, self._settings = plan, cluster, settings
        self._earlier_moves = defaultdict[str, list[EarlierMove]](list)  # by pod key
        for earlier in earlier_moves:
            self._earlier_moves[earlier.pod].append(earlier)
        self.running: dict[str, Move] = {}  # by pod key
        self._reports: dict[str, MoveReport] = {}  # likewise
        self._requeued_at: dict[str, datetime] = {}  # likewise
        self._usage_by_stand_in: dict[str, Floats] = {}
        self._failures = Failures(settings)
        self._last_outcome_at = now

    @property
    def reports(self) -> list[MoveReport]:
        """Of the moves that have ended, in the plan's order."""
        return [self._reports[saved.pod] for saved in self._plan if saved.pod in self._reports]

    @property
    def unstarted(self) -> int:
        return len(self._plan) - len(self._reports) - len(self.running)

    def note_outcome(self, saved: SavedMove, outcome: Outcome, now: datetime) -> MoveReport:
        move, self._last_outcome_at = self.running.pop(saved.pod), now
        self._failures.note(move, outcome, now)
        self._reports[saved.pod] = MoveReport.of(saved, outcome, move)
        return self._reports[saved.pod]

    def requeue(self, saved: SavedMove, now: datetime) -> None:
        """In place of `note_outcome`, for a move that gave its slot up and removed its stand-in."""
        del self.running[saved.pod]
        self._requeued_at[saved.pod] = self._last_outcome_at = now

    def give_up(self, refusal: Refusal) -> None:
        """Try none of the moves that have yet to start."""
        for saved in self._plan:
            if saved.pod not in self.running:
                report = MoveReport(saved, Fate.NOT_TRIED, refused(refusal))
                self._reports.setdefault(saved.pod, report)

    def next_steps(self, measurements: Measurements, pacing: Pacing, now: datetime) -> NextSteps:
        """The steps count as taken: each start must be followed by `note_outcome`."""
        steps, ahead = NextSteps(), _Ahead()
        measurements = _InheritedUsage(measurements, self._usage_by_stand_in)
        # The watch may show a move after it has ended, and a held one blocks only its workload.
        ended = {report.move.id for report in self._reports.values() if report.move}
        shown = (move for move in self._cluster.moves_in_flight() if move.id not in ended)
        in_flight = {move.pod_key: move for move in shown} | self.running
        for saved in self._plan:
            if saved.pod not in self._reports and saved.pod not in self.running:
                step = self._step(saved, ahead, in_flight, measurements, pacing, steps, now)
                if isinstance(step, Start):
                    steps.starts.append(step)
                    in_flight[saved.pod] = self.running[saved.pod] = step.move
                elif isinstance(step, MoveReport):
                    steps.given_up.append(step)
                    self._reports[saved.pod] = step
                else:
                    ahead.add(step, has_started=False)
            if move := self.running.get(saved.pod):
                ahead.add(move, has_started=True)
            elif saved.pod in self._reports:
                if self._is_still_stopping(saved, now):
                    ahead.sources.add(saved.source)
                if self._has_vanished(saved):
                    ahead.vanished[saved.source].append(saved.pod)
        return steps

    def _step(
        self,
        saved: SavedMove,
        ahead: _Ahead,
        in_flight: dict[str, Move],
        measurements: Measurements,
        pacing: Pacing,
        steps: NextSteps,
        now: datetime,
    ) -> Start | MoveReport | Move:
        """Start the move, end it, or return it as it was asked for, to wait."""
        cluster, settings = self._cluster, self._settings
        begun = in_flight.get(saved.pod)
        requeued_at = self._requeued_at.get(saved.pod)
        if begun and requeued_at and now - requeued_at < _TIME_TO_SETTLE:
            return begun  # the watch has yet to show that its stand-in is gone
        if begun and saved.uid in (None, begun.pod_uid):
            if begun.source == saved.source and saved.target in ("", begun.target):
                return Start(saved, begun, None)
            return MoveReport(saved, Fate.STALE, refused(already_moving(begun)))
        pod = planned_pod(saved, cluster)
        if isinstance(pod, Refusal):
            return self._if_done_earlier(saved) or MoveReport(saved, Fate.STALE, refused(pod))
        wanted = requested_move(pod, saved.target, cluster, saved.strategy, saved.method)
        if refusal := pacing.why_paused(
            now, evacuating=saved.evacuates
        ) or self._failures.why_not_try(wanted):
            return MoveReport(saved, Fate.NOT_TRIED, refused(refusal))
        # No metrics show a replacement's load yet, so the check of the target's could pass.
        if not saved.evacuates and (vanished := ahead.vanished.get(saved.target)):
            refusal = way_not_made(vanished, saved.target)
            return MoveReport(saved, Fate.STALE, refused(refusal), wanted)
        if ahead.holds_back(wanted):
            return wanted

        idle_for = now - self._last_outcome_at
        if not caps.has_slot(wanted, in_flight.values(), settings.planning):
            if self.running:
                return wanted
            if idle_for > settings.moving.ready_timeout:
                return MoveReport(saved, Fate.NOT_TRIED, refused(_NO_SLOT))
            steps.waiting.append((saved, _NO_SLOT))
            return wanted
        verdict = recheck_saved(
            saved, pod, cluster, settings, measurements, pacing, in_flight.values(), now
        )
        if not isinstance(verdict, Refusal):
            unfinished = (each for each in self._plan if each.pod not in self._reports)
            verdict = why_node_stays(wanted, unfinished, in_flight.values(), cluster) or verdict
        if saved.for_pod and not isinstance(verdict, Refusal):
            verdict = self._why_room_is_not_made(verdict[1], now) or verdict
        if isinstance(verdict, Refusal):
            may_be_lifted = verdict.transient or verdict.code in _EARLIER_MOVES_MAY_LIFT
            is_settling = verdict.transient and idle_for < _TIME_TO_SETTLE
            if is_settling or (may_be_lifted and ahead.sources):
                return wanted
            return MoveReport(saved, Fate.STALE, refused(verdict), wanted)
        movable, move = verdict
        if not move.only_removes and (usage := measurements.of_pod(pod)) is not None:
            self._usage_by_stand_in[f"{move.namespace}/{move.stand_in}"] = usage
        return Start(saved, move, movable)

    def _why_room_is_not_made(self, move: Move, now: datetime) -> Refusal | None:
        to_leave = {each.pod: each.for_pod for each in self._plan if each.pod not in self._reports}
        return why_room_is_not_made(move, to_leave, self._cluster, self._settings, now)

    def _if_done_earlier(self, saved: SavedMove) -> MoveReport | None:
        for earlier in self._earlier_moves[saved.pod]:
            if saved.uid in (None, earlier.pod_uid) and saved.may_land_on(earlier.landed_on):
                return MoveReport.of(saved, earlier.outcome)
        # An eviction that was interrupted has no Event, but a StatefulSet's pod keeps its name.
        namesake = self._cluster.pods.get(saved.pod)
        is_there = namesake and namesake.live and namesake.spec.node_name == saved.target
        if is_there and saved.target not in ("", saved.source) and saved.method == "evict":
            reason = f"it is on {saved.target} already"
            outcome = Outcome("moved", reason, code="already-moved", landed_on=saved.target)
            return MoveReport.of(saved, outcome)
        return None

    def _has_vanished(self, saved: SavedMove) -> bool:
        """Whether a pod that was to leave its node has gone, but not by its move."""
        if saved.target in ("", saved.source) or self._reports[saved.pod].outcome.result == "moved":
            return False
        return isinstance(planned_pod(saved, self._cluster), Refusal)

    def _is_still_stopping(self, saved: SavedMove, now: datetime) -> bool:
        """An old pod keeps its room until it has gone, which is later than its move ends."""
        pod = self._cluster.pods.get(saved.pod)
        if pod is None or pod.spec.node_name != saved.source or saved.only_removes:
            return False
        if grace_ends_at := pod.metadata.deletion_timestamp:
            return now < grace_ends_at + self._settings.moving.patience
        watch_may_lag = now - self._last_outcome_at < _TIME_TO_SETTLE
        return watch_may_lag and self._reports[saved.pod].fate is Fate.MOVED
