"""Choosing the node on which to preempt, and the victims there, by kube-scheduler's rules."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trimtab.cluster.node_table import LARGEST_REQUEST
from trimtab.cluster.state import PlacedPod
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.pod_filter import PodFilter

DISRUPTION_TARGET, PREEMPTION_REASON = "DisruptionTarget", "PreemptionByScheduler"
_MIN_CANDIDATES, _CANDIDATE_SHARE = 100, 0.1  # how many nodes kube-scheduler compares
_PRIORITY_OFFSET = 2**31  # so that one more victim adds to the sum, even at a negative priority


class Candidate(NamedTuple):
    node: str
    victims: list[Pod]  # the most important first
    pdb_violations: int
    volume_failures: int = 0  # the preemptor's, near this node: victims there may go in vain

    @property
    def cost(self) -> tuple[float, ...]:
        """Each part decides only among candidates that are equal in those before it."""
        first = self.victims[0]
        priorities = sum(victim.spec.priority + _PRIORITY_OFFSET for victim in self.victims)
        of_victims = first.spec.priority, priorities, len(self.victims), -_start_time(first)
        return self.pdb_violations, self.volume_failures, *of_victims


def is_preempted(pod: Pod) -> bool:
    mark = condition(pod.status.conditions, DISRUPTION_TARGET)
    return pod.terminating and (mark.status, mark.reason) == ("True", PREEMPTION_REASON)


def awaits_victims(pod_filter: PodFilter, cache: Cache) -> bool:
    """Whether victims are still leaving the pod's nominated node, and that node can still do."""
    pod = pod_filter.pod
    node = pod.status.nominated_node_name
    if (row := cache.cluster.table.rows.get(node)) is None:
        return False
    leaving = any(is_preempted(each.pod) for each in _of_lower_priority(pod, node, cache))
    return leaving and bool(pod_filter.fit_on_emptied_nodes().ok[row])


class Search:
    """For the best candidate. It can take seconds, so it can be left off after any node.

    In a large cluster kube-scheduler compares a random sample of nodes. Ours is as large, and
    begins with the nodes whose victims could be the lowest.
    """

    def __init__(self, pod_filter: PodFilter, cache: Cache) -> None:
        reach = cache.arrays.reclaimable.lowest_priority_to_preempt(
            pod_filter.needs.requests, pod_filter.placement.free, pod_filter.pod.spec.priority
        )
        rows = np.flatnonzero(pod_filter.fit_on_emptied_nodes().ok & np.isfinite(reach))
        nodes = cache.cluster.table.nodes
        in_turn = rows[np.lexsort((reach[rows], pod_filter.volume_failures[rows]))]
        self._left = deque(nodes[row].name for row in in_turn)
        self._wanted = max(_MIN_CANDIDATES, int(_CANDIDATE_SHARE * len(rows)))
        self._cache = cache
        self.best: Candidate | None = None

    @property
    def is_done(self) -> bool:
        keeps_every_pdb = self.best is not None and not self.best.pdb_violations
        return not self._left or (keeps_every_pdb and self._wanted <= 0)

    def steps(self, pod_filter: PodFilter) -> Iterator[None]:
        """Try a node at each step. Once the cluster has changed, go on with a new filter."""
        cluster, priority = self._cache.cluster, pod_filter.pod.spec.priority
        neighbours_object = pod_filter.where_neighbours_object()

        def holds_a_lower_neighbour(node: str) -> bool:
            lower = (p for p in cluster.pods_by_node[node] if p.spec.priority < priority)
            return any(map(pod_filter.is_neighbour, lower))

        while not self.is_done:
            node = self._left.popleft()
            row = cluster.table.rows.get(node)
            if row is not None and (not neighbours_object[row] or holds_a_lower_neighbour(node)):
                self._compare(candidate_on(node, pod_filter, self._cache))
            yield

    def _compare(self, candidate: Candidate | None) -> None:
        if candidate:
            self._wanted -= 1
            if self.best is None or candidate.cost < self.best.cost:
                self.best = candidate


def confirmed(found: Candidate, pod_filter: PodFilter, cache: Cache) -> Candidate | None:
    """The victims on that node as it is now, unless it has become a worse choice."""
    row = cache.cluster.table.rows.get(found.node)
    if row is None or not pod_filter.fit_on_emptied_nodes().ok[row]:
        return None
    candidate = candidate_on(found.node, pod_filter, cache)
    return candidate if candidate and candidate.cost <= found.cost else None


def candidate_on(node: str, pod_filter: PodFilter, cache: Cache) -> Candidate | None:
    """Take off every pod of lower priority, and then reprieve each that the pod still fits beside.

    Those that a PDB protects are reprieved first, and otherwise the more important.
    """
    lower = sorted(_of_lower_priority(pod_filter.pod, node, cache), key=_importance)
    trial = _Trial(pod_filter, node, lower)
    victims: list[PlacedPod] = lower
    try:
        if not trial.fits():
            return None
        violating = cache.budgets.violating([each.pod for each in lower])
        in_turn = sorted(lower, key=lambda each: each.pod.key not in violating)
        victims = [each for each in in_turn if not trial.reprieve(each)]
    finally:
        trial.put_back(victims)
    pods = [each.pod for each in sorted(victims, key=_importance)]
    if not pods:
        return None
    volume_failures = pod_filter.volume_failures.item(pod_filter.placement.table.rows[node])
    return Candidate(node, pods, sum(pod.key in violating for pod in pods), volume_failures)


class _Trial:
    """One node with some pods taken off. Room is counted in plain numbers, which is quick."""

    def __init__(self, pod_filter: PodFilter, node: str, taken_off: list[PlacedPod]) -> None:
        self._filter, self._node = pod_filter, node
        placement = pod_filter.placement
        row = placement.table.rows[node]
        self._spare = {  # with the new pod on the node
            resource: placement.free(resource).item(row) - amount
            for resource, amount in pod_filter.needs.requests.items()
        }
        self._neighbours = {each.pod.key for each in taken_off if pod_filter.is_neighbour(each.pod)}
        for each in taken_off:
            self._suppose(each, -1)

    def fits(self, *, ask_neighbours: bool = True) -> bool:
        if min(self._spare.values()) < 0:
            return False
        return not ask_neighbours or self._filter.neighbours_allow(self._node)

    def reprieve(self, placed: PlacedPod) -> bool:
        """Put a pod back, unless the new pod would then no longer fit."""
        self._suppose(placed, 1)
        if self.fits(ask_neighbours=placed.pod.key in self._neighbours):
            return True
        self._suppose(placed, -1)
        return False

    def put_back(self, pods: list[PlacedPod]) -> None:
        for each in pods:
            self._suppose(each, 1)

    def _suppose(self, placed: PlacedPod, sign: int) -> None:
        requests = placed.needs.requests
        for resource in self._spare:
            self._spare[resource] -= sign * min(requests.get(resource, 0), LARGEST_REQUEST)
        if placed.pod.key in self._neighbours:
            self._filter.suppose(placed, sign)


def _of_lower_priority(pod: Pod, node: str, cache: Cache) -> list[PlacedPod]:
    """A pod that is only nominated for the node, as a gated one may be, is never a victim."""
    return [
        cache.cluster.placed(other)
        for other in cache.cluster.pods_by_node[node]
        if other.spec.node_name and other.spec.priority < pod.spec.priority
    ]


def _importance(placed: PlacedPod) -> tuple[int, float, str]:
    """Sorts the most important first: the highest priority, and then the longest running."""
    return -placed.pod.spec.priority, _start_time(placed.pod), placed.pod.key


def _start_time(pod: Pod) -> float:
    return pod.status.start_time.timestamp() if pod.status.start_time else math.inf
