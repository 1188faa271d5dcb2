"""When descheduler runs, and whether it evicts, by its CronJob or Deployment."""

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Runs:
    schedule: str | None = None  # of a CronJob
    time_zone: str | None = None
    interval: str | None = None  # between the runs of one process
    why_idle: str | None = None  # such as "is suspended"


def runs_of(
    arguments: list[str],
    *,
    schedule: object = None,
    time_zone: object = None,
    stopped: bool = False,
) -> Runs:
    line = " ".join(arguments)
    intervals = re.findall(r"--descheduling-interval[= ]+(\S+)", line)
    is_dry_run = re.search(r"--dry-run(?!=(?:false|f|0)\b)", line, re.IGNORECASE)
    return Runs(
        schedule=None if schedule is None else str(schedule),
        time_zone=str(time_zone) if time_zone else None,
        interval=intervals[-1] if intervals else None,
        why_idle="is suspended" if stopped else "only makes a dry run" if is_dry_run else None,
    )


def runs_of_workload(item: dict[str, Any], config_map: dict[str, Any]) -> Runs | None:
    """None unless it is a workload that mounts the ConfigMap."""
    spec = _at(item, "spec")
    pod = _at(_at(spec, "jobTemplate", "spec") or spec, "template", "spec")
    mounted = [_at(volume, "configMap", "name") for volume in _list(pod, "volumes")]
    name = _at(config_map, "metadata", "name")
    if not name or name not in mounted:
        return None
    owners = {str(_at(owner, "kind")) for owner in _list(_at(item, "metadata"), "ownerReferences")}
    if owners & {"CronJob", "Deployment"}:  # `kubectl get all` prints their Jobs and ReplicaSets
        return None
    arguments = [
        str(word)
        for container in _list(pod, "containers")
        for word in _list(container, "command") + _list(container, "args")
    ]
    return runs_of(
        arguments,
        schedule=spec.get("schedule"),
        time_zone=spec.get("timeZone"),
        stopped=bool(spec.get("suspend")) or spec.get("replicas") == 0,
    )


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: Any, key: str) -> list[Any]:
    found = _at(value, key)
    return found if isinstance(found, list) else []
