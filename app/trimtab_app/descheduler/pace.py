"""descheduler's caps, which hold for each run, and its schedule, as settings of `planning`."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from trimtab.base.clock import parse_duration
from trimtab.base.errors import BadInputError
from trimtab.cron import dialect
from trimtab.cron.schedules import CronFields
from trimtab.guards.caps import most_in_flight
from trimtab.settings.planning import Planning
from trimtab_app.descheduler.fields import quoted
from trimtab_app.descheduler.plugin import Note, Values, Work
from trimtab_app.descheduler.policy import Policy
from trimtab_app.descheduler.runs import Runs

_HOUR_SECONDS = 3600
_DAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")  # as cron numbers them
_USE_A_CRONJOB = "Import the policy alone, and run `trimtab run --once` on that schedule"


class _Timing(NamedTuple):
    runs_per_hour: float | None  # in an hour that has any; None if the file does not say
    planning: Values


def pace_of(policy: Policy, runs: Runs, limits_per_node: Sequence[int], note: Note) -> Values:
    timing, planning = _timing(runs, note), Values()
    in_flight = default_in_flight = most_in_flight(Planning())
    total = policy.max_no_of_pods_to_evict_total
    per_namespace = policy.max_no_of_pods_to_evict_per_namespace
    of_nodes = (policy.max_no_of_pods_to_evict_per_node, *limits_per_node)
    per_node = min((limit for limit in of_nodes if limit is not None), default=None)
    if 0 in (total, per_namespace, per_node):
        note("A cap of 0 allows no eviction, so planning.max_moves_per_hour allows no move")
        return {"max_moves_per_hour": 0} | timing.planning

    if total:
        in_flight = min(in_flight, total)
        planning["max_moves_per_hour"] = _per_hour(total, timing, note)
    if per_node == 1:
        in_flight = 1
        note("A cap of one eviction for each node became one move at a time in the whole cluster")
    elif per_node:
        note(f"The cap of {per_node} evictions a run for each node is now two moves at a time")
    if in_flight < default_in_flight:
        planning["max_in_flight"] = in_flight
    if per_namespace:
        at_a_time = min(per_namespace, in_flight)
        note(f"maxNoOfPodsToEvictPerNamespace, {per_namespace} a run, is now {at_a_time} at a time")
        if per_namespace < in_flight:
            planning["max_in_flight_per_namespace"] = per_namespace
    return planning | timing.planning


def within_caps(works: list[Work], policy: Policy, note: Note) -> list[Work]:
    """Clearing a finished pod is not a move, so no setting of `planning` caps it."""
    caps = {
        policy.max_no_of_pods_to_evict_total,
        policy.max_no_of_pods_to_evict_per_namespace,
        policy.max_no_of_pods_to_evict_per_node,
    }
    if caps == {None} or not any(work.clears_pods for work in works):
        return works
    if 0 in caps:
        note("The plugins that clear finished pods are left out, since a cap of 0 allows none")
        return [work for work in works if not work.clears_pods]
    note("Finished pods are cleared two at a time, and count toward no cap")
    return works


def _per_hour(total: int, timing: _Timing, note: Note) -> int:
    if timing.runs_per_hour is None:
        note(
            "The file does not say how often descheduler runs, so maxNoOfPodsToEvictTotal is "
            "taken to be for an hour. Check planning.max_moves_per_hour"
        )
        return total
    if not (per_hour := int(total * timing.runs_per_hour)):
        raise BadInputError(
            "maxNoOfPodsToEvictTotal comes to less than one eviction an hour, which is Trimtab's "
            f"least. {_USE_A_CRONJOB}."
        )
    return per_hour


def _timing(runs: Runs, note: Note) -> _Timing:
    try:
        seconds = parse_duration(runs.interval or "0").total_seconds()
    except ValueError as error:
        raise BadInputError(f"descheduler's interval: {error}.") from error
    if seconds:  # it then never exits, even under a CronJob
        note(f"Trimtab checks every minute, where descheduler waits {runs.interval}")
        return _Timing(_HOUR_SECONDS / seconds, {})
    if runs.schedule is None:
        return _Timing(None, {})
    return _timing_of_schedule(runs.schedule, runs.time_zone, note)


def _timing_of_schedule(text: str, zone: str | None, note: Note) -> _Timing:
    """Each hour in which it fires becomes a window."""
    try:
        schedule = dialect.parse(text if text.startswith("@") else dialect.from_crontab(text) or "")
    except ValueError:
        schedule = None
    if not isinstance(schedule, CronFields):
        raise BadInputError(f"The schedule {quoted(text)} is not five fields, as in */2 * * * *.")
    if len(schedule.days) < 31 or len(schedule.months) < 12:
        raise BadInputError(
            f"The schedule {quoted(text)} names days of the month or months, which "
            f"planning.windows cannot. {_USE_A_CRONJOB}."
        )
    runs_per_hour, weekdays = len(schedule.minutes), schedule.weekdays
    if len(weekdays) == 7 and len(schedule.hours) == 24:
        note(f"Trimtab checks every minute, where descheduler runs at {text}")
        return _Timing(runs_per_hour, {})

    days = ",".join(
        _DAYS[first] if first == last else f"{_DAYS[first]}-{_DAYS[last]}"
        for first, last in _spans(weekdays)
    )
    prefix = f"{days} " if len(weekdays) < 7 else ""
    windows = [f"{prefix}{first:02}:00-{last + 1:02}:00" for first, last in _spans(schedule.hours)]
    in_zone = "" if zone else ", in UTC. Set planning.time_zone if the control plane's differs"
    note(f"The schedule {text} became planning.windows: the hours in which it fires{in_zone}")
    return _Timing(runs_per_hour, {"windows": windows, "time_zone": zone})


def _spans(numbers: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0]))
    return [(run[0][1], run[-1][1]) for run in runs]
