"""Telling waiting for a core from waiting that a pod's own CPU limit causes.

The kernel counts both as pressure, in `some` and in `full`, for the pod and for its node. So only
the waiting that no limit can account for is put down to the node.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from trimtab.objects.metrics import Stall
from trimtab.objects.pods import Pod, Requirements

_USAGE_MARGIN = 2  # usage and waiting are not averaged over quite the same time
# A pod that uses more than this part of what its node does waits for its own threads, and would
# on any node.
_MOST_PART_OF_NODE = 0.8


class PodStall(NamedTuple):
    """`waiting` and `most_throttled` are fractions of the time."""

    key: str
    cores: float
    waiting: float | None
    most_throttled: float  # its own limit holds it back for no longer than this

    @classmethod
    def of(cls, pod: Pod, cores: float | None, stall: Stall) -> Self:
        return cls(pod.key, cores or 0, stall.waiting, _most_throttled(pod, cores, stall))

    @property
    def by_own_limit(self) -> float:
        """As much of its waiting as its limit can account for."""
        return min(self.most_throttled, 1 if self.waiting is None else self.waiting)


def waiting_for_cores(node_waiting: float, node_cores: float, pods: Sequence[PodStall]) -> float:
    """The least that the node's pods wait for want of a core, as a fraction of the time."""
    most_cores = _MOST_PART_OF_NODE * node_cores
    if all(pod.waiting is None for pod in pods):
        if any(pod.cores > most_cores for pod in pods):
            return 0
        return max(0, node_waiting - sum(pod.by_own_limit for pod in pods))
    waited = weights = 0.0
    for pod in pods:
        if pod.waiting is not None and pod.cores <= most_cores:
            # A busy pod tells most, and one that may always be throttled tells nothing.
            weight = pod.cores * (1 - pod.most_throttled)
            waited += weight * (pod.waiting - pod.by_own_limit)
            weights += weight
    return min(node_waiting, waited / weights) if weights else 0


def throttled_pods(pods: Sequence[PodStall], too_long: float) -> tuple[str, ...]:
    """The pods that wait too long, and would not but for what their own limits can account for."""
    return tuple(
        sorted(
            pod.key
            for pod in pods
            if pod.cores and _waiting(pod) - pod.by_own_limit <= too_long < _waiting(pod)
        )
    )


def _waiting(pod: PodStall) -> float:
    return pod.most_throttled if pod.waiting is None else pod.waiting


def _most_throttled(pod: Pod, cores: float | None, stall: Stall) -> float:
    spec = pod.spec
    sidecars = (each for each in spec.init_containers if each.restart_policy == "Always")
    resources = (spec.resources, *(each.resources for each in (*spec.containers, *sidecars)))
    limited = [each for each in resources if float(each.limits.get("cpu", 0))]
    if not limited:
        return 0
    if stall.throttled is not None and not any(map(_may_be_pinned, limited)):
        return stall.throttled
    if cores is None:
        return 1
    # A container is throttled only in a period in which it has used up its quota. So one that
    # uses a tenth of its limit is throttled in a tenth of the periods at most.
    least_limit = min(float(each.limits["cpu"]) for each in limited)
    return min(1, _USAGE_MARGIN * cores / least_limit)


def _may_be_pinned(resources: Requirements) -> bool:
    """The static CPU manager holds such a container to its own cores, with no throttling."""
    limit = float(resources.limits["cpu"])
    return limit.is_integer() and float(resources.requests.get("cpu", limit)) == limit
