"""Whether `renew` is to replace or clear a pod. The planner and the executor both ask here."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from trimtab.base.clock import format_duration, format_time
from trimtab.base.refusal import Refusal
from trimtab.base.words import pluralize
from trimtab.guards import pods
from trimtab.objects import marks
from trimtab.objects.pods import ContainerStatus, Pod
from trimtab.settings import Settings
from trimtab.settings.renew import RenewTerms

# On a replacement: how many pods in a row before it were renewed because they were failing.
FAILED_PREDECESSORS = "trimtab.io/failed-predecessors"
NOT_DUE = Refusal("it is not due for renewal", code="not-due")
_LONGEST_WAIT = timedelta(hours=24)
_MAX_DOUBLINGS = 12


class Trigger(Enum):
    RESTARTS = auto()
    AGE = auto()
    FINISHED = auto()


class Due(NamedTuple):
    pod: Pod
    trigger: Trigger
    reason: str  # a phrase with no subject, as a planned move's is

    @property
    def is_failing(self) -> bool:
        return self.trigger is Trigger.RESTARTS or (self.pod.live and not self.pod.ready)

    @property
    def replacement_annotations(self) -> dict[str, str]:
        failures = _failed_predecessors(self.pod) + 1
        return {FAILED_PREDECESSORS: str(failures)} if self.is_failing else {}


def due_under(terms: RenewTerms, pod: Pod, now: datetime) -> Due | None:
    """Restarts come before age, since they call for another node."""
    if pod.terminating or not matches_state(terms, pod):
        return None
    if pod.finished:
        return _due_to_be_cleared(terms, pod, now)
    if terms.max_restarts and (count := restarts(terms, pod)) >= terms.max_restarts:
        reason = f"renews it after {pluralize(count, 'restart')}"
        return Due(pod, Trigger.RESTARTS, f"{reason} (max_restarts is {terms.max_restarts})")
    if terms.max_age and (age := _age(pod, now)) > terms.max_age:
        reason = f"renews it at an age of {_roughly(age)} (max_age is {_roughly(terms.max_age)})"
        return Due(pod, Trigger.AGE, reason)
    return None


def restarts(terms: RenewTerms, pod: Pod) -> int:
    total = 0
    for status in _statuses(terms, pod):  # quicker than `sum`, and it is asked of every pod
        total += status.restart_count
    return total


def matches_state(terms: RenewTerms, pod: Pod) -> bool:
    """Only a container's present state counts, and not how it last ended."""
    if not (terms.states or terms.exit_codes):
        return True
    names, codes = {pod.status.phase, pod.status.reason}, set()
    for status in _statuses(terms, pod):
        if waiting := status.state.waiting:
            names.add(waiting.reason)
        if terminated := status.state.terminated:
            names.add(terminated.reason)
            codes.add(terminated.exit_code)
    if terms.states and names.isdisjoint(terms.states):
        return False
    return not (terms.exit_codes and codes.isdisjoint(terms.exit_codes))


def why_too_soon(due: Due, settings: Settings, now: datetime) -> Refusal | None:
    """`max_age` is itself the time that a pod is left alone, so it overrides the general ones."""
    return _why_renewing_has_not_helped(due, settings, now) or (
        pods.why_too_soon(due.pod, settings.planning, now)
        if due.trigger is Trigger.RESTARTS
        else None
    )


def _why_renewing_has_not_helped(due: Due, settings: Settings, now: datetime) -> Refusal | None:
    """A replacement may be Ready for a while before it fails, so no move need have failed."""
    failures, moved_at = _failed_predecessors(due.pod), _moved_at(due.pod)
    if not (due.is_failing and failures and moved_at):
        return None
    first_wait = max(settings.planning.rest, settings.moving.backoff)
    doubled = first_wait * 2 ** min(failures - 1, _MAX_DOUBLINGS)
    until = moved_at + min(doubled, max(_LONGEST_WAIT, first_wait))
    if now >= until:
        return None
    return Refusal(
        f"it fails as the {pluralize(failures, 'pod')} before it did, "
        f"so it is left until {format_time(until)}",
        code="fails-again",
        cure="mend the workload",
    )


def _due_to_be_cleared(terms: RenewTerms, pod: Pod, now: datetime) -> Due | None:
    failed = pod.status.phase == "Failed"
    limit = terms.failed_after if failed else terms.succeeded_after
    since = now - (pod.finished_at or now)
    if limit is None or (limit and since < limit):
        return None
    ended = "failed" if failed else "succeeded"
    why = f" ({pod.status.reason})" if pod.status.reason else ""
    return Due(pod, Trigger.FINISHED, f"clears a pod that {ended} {_roughly(since)} ago{why}")


def _statuses(terms: RenewTerms, pod: Pod) -> tuple[ContainerStatus, ...]:
    status = pod.status
    if status.init_container_statuses and terms.init_containers:
        return status.container_statuses + status.init_container_statuses
    return status.container_statuses


def _age(pod: Pod, now: datetime) -> timedelta:
    """A stand-in's life as a replica begins at its hand-over, however long it took to start."""
    return now - max(filter(None, (pod.created, _moved_at(pod))), default=now)


def _moved_at(pod: Pod) -> datetime | None:
    try:
        moment = datetime.fromisoformat(pod.annotations.get(marks.MOVED_AT, ""))
    except ValueError:
        return None
    return moment if moment.tzinfo else None


def _failed_predecessors(pod: Pod) -> int:
    text = pod.annotations.get(FAILED_PREDECESSORS, "")
    return int(text[:6]) if text.isdecimal() else 0


def _roughly(duration: timedelta) -> str:
    if duration.days < 2:
        return format_duration(duration)
    hours = duration.seconds // 3600
    return f"{duration.days}d{hours}h" if hours else f"{duration.days}d"
