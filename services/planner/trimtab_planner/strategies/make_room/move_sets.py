"""The sets of pods whose leaving would let a Pending pod onto their node."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Indexes
from trimtab.base.refusal import Refusal
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.load.hot import ROUNDING
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.make_room.effort import Effort
from trimtab_planner.strategies.make_room.free_room import FreeRoom
from trimtab_planner.strategies.make_room.pending_pod import PendingPod

_MOST_PODS_COMBINED = 20  # of one node. That makes 1,140 sets of three
_MOST_SETS_OF_A_NODE = 40


class MoveSet(NamedTuple):
    cost: float
    node: int
    candidates: tuple[Candidate, ...]  # the one that frees the most comes first


class MoveSets:
    def __init__(self, inputs: PlanInputs, draft: Draft, room: FreeRoom, effort: Effort) -> None:
        self._inputs, self._draft, self._room, self._effort = inputs, draft, room, effort
        self._costs = Costs(draft, inputs.cluster, inputs.settings.planning.ingredients)
        self._movable: dict[int, dict[Candidate, float]] = {}  # by node: each with its cost

    def on(
        self, node: int, size: int, pending: PendingPod, largest_movable: dict[str, float]
    ) -> list[MoveSet]:
        """The cheapest sets of this size that free enough. They may yet lack targets.

        `largest_movable` has the most of each resource that any target has free.
        """
        self._effort.count_listing()
        clashing = self._clashing_pods(node, pending)
        if len(clashing) > size:
            return []
        costs = self._movable_on(node)
        candidates = [
            candidate
            for candidate in costs
            if candidate.pod.key not in self._draft.moved_pods
            and _may_fit_somewhere(candidate, largest_movable)
        ]
        if len(candidates) < size:
            return []
        gains = self._gains(node, pending, candidates, clashing)
        by_gain = np.argsort(-np.minimum(gains, 1).sum(axis=1), kind="stable")
        if size > 1:
            by_gain = by_gain[:_MOST_PODS_COMBINED]
        sets = by_gain[_combinations(len(by_gain), size)]
        sets = sets[(gains[sets].sum(axis=1) >= 1 - ROUNDING).all(axis=1)]
        totals = np.array([costs[candidate] for candidate in candidates])[sets].sum(axis=1)
        # Of equally cheap sets the later one frees less, and so is easier to find targets for.
        cheapest = np.lexsort((-np.arange(len(sets)), totals))[:_MOST_SETS_OF_A_NODE]
        return [
            MoveSet(float(totals[each]), node, tuple(candidates[pod] for pod in sets[each]))
            for each in cheapest.tolist()
        ]

    def _gains(
        self, node: int, pending: PendingPod, candidates: list[Candidate], clashing: list[str]
    ) -> Floats:
        """Candidate x shortfall: the fraction of each shortfall that its leaving would make up."""
        projected, row = self._draft.projected, int(self._draft.table_rows[node])
        columns: list[list[float]] = []
        for resource, amount in pending.needs.requests.items():
            if (lacking := amount - self._room.on(row, resource)) > 0:
                requests = (each.movable.replaced_pod.needs.requests for each in candidates)
                columns.append([each.get(resource, 0) / lacking for each in requests])
        headroom = (projected.scoring.ceiling - projected.shares[node]) * projected.capacity[node]
        for channel, excess in enumerate((pending.usage - headroom).tolist()):
            if excess > ROUNDING * projected.capacity[node, channel]:
                freed = (0 if each.source is None else each.usage[channel] for each in candidates)
                columns.append([usage / excess for usage in freed])
        columns += ([each.pod.key == key for each in candidates] for key in clashing)
        return np.array(columns, float).reshape(len(columns), len(candidates)).T

    def _clashing_pods(self, node: int, pending: PendingPod) -> list[str]:
        """The keys of the pods that must leave, whatever their size."""
        cluster, pod_counts = self._inputs.cluster, self._draft.placement.pod_counts
        if not (any(pending.needs.rules) or pod_counts.rules_concerning(pending.needs)):
            return []
        rules = InterPodFilter(pod_counts, pending.needs)
        return [
            pod.key
            for pod in cluster.pods_by_node[self._draft.node_names[node]]
            if pod.live
            and pod.key not in self._draft.moved_pods
            and pod.key not in self._inputs.candidates.earlier_moves
            and rules.clashes_with(cluster.needs(pod))
        ]

    def _movable_on(self, node: int) -> dict[Candidate, float]:
        if node not in self._movable:
            pods = self._inputs.pods_on(self._draft.node_names[node])
            self._effort.count_judged(len(pods))
            self._movable[node] = {
                candidate: self._costs.of_pod(candidate)
                for candidate in map(self._inputs.candidates.of, pods)
                if not isinstance(candidate, Refusal)
            }
        return self._movable[node]


def _may_fit_somewhere(candidate: Candidate, largest_movable: dict[str, float]) -> bool:
    requests = candidate.movable.needs.requests
    return all(requests.get(name, 0) <= most for name, most in largest_movable.items())


@cache
def _combinations(pods: int, size: int) -> Indexes:
    return np.array(list(combinations(range(pods), size)), np.int64)
