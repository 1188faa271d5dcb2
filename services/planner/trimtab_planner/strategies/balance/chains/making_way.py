"""Moving a few pods off a node, so that the lead of a chain has room and headroom there."""

from itertools import repeat

import numpy as np

from trimtab.base.arrays import Floats, Indexes
from trimtab.base.refusal import Refusal
from trimtab.cluster.resources import ResourceList
from trimtab.cluster.state import Cluster
from trimtab.load.hot import NEXT_TO_NOTHING
from trimtab_planner.candidates import Candidate
from trimtab_planner.strategies.balance.chains.steps import Steps
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import Pass

_MOST_MAKING_WAY = 3
_MOST_PODS, _MOST_REFUGES = 5, 6  # that are weighed for one step
_LEAST_HELP = 0.7  # a pod that makes way must free this much of an even part of what is lacking


class MakingWay:
    def __init__(self, this_pass: Pass, steps: Steps, costs: Costs, cluster: Cluster) -> None:
        self._pass, self._steps, self._costs, self._cluster = this_pass, steps, costs, cluster
        self._draft, self._objective = this_pass.draft, this_pass.objective
        self._projected = this_pass.draft.projected
        self._pods = self._projected.scenarios.pod_table
        self._ceiling = self._projected.scoring.ceiling

    def add_chain(self, lead: Candidate, target: int) -> float:
        """Returns the net gain."""
        draft, source, gain = self._draft, source_of(lead), 0.0
        # What the source may come to, however many pods make way by going there.
        limits = np.maximum(self._projected.shares[source] + NEXT_TO_NOTHING, self._ceiling)
        for moves_left in range(int(min(_MOST_MAKING_WAY, draft.steps_left - 1)), 0, -1):
            way = self._cheapest_way(lead, target, moves_left, limits)
            if way is None:
                break
            other, refuge = way
            gain += self._steps.add(other, refuge, swapping=refuge == source)
            if draft.legal_targets(lead)[target]:
                return gain + self._steps.add(lead, target)
        return -np.inf

    def _cheapest_way(
        self, lead: Candidate, target: int, moves_left: int, source_limits: Floats
    ) -> tuple[Candidate, int] | None:
        """The pod to leave the target next, and where it goes."""
        pods, source = self._steps.pods_left_on(target), source_of(lead)
        helps = self._help_of(pods, lead, target)
        sizes = (self._pods.usage[pods] / self._projected.capacity[target]).max(axis=1)
        rows = (
            row for row in np.lexsort((sizes, -helps)) if helps[row] * moves_left >= _LEAST_HELP
        )

        ways: list[tuple[float, int, int]] = []
        for row in rows:
            refuges = self._refuges(int(pods[row]), target, source, source_limits)
            if len(refuges):
                usage = self._projected.scenarios.usage_of(pods[[row]])
                losses = self._costs.cheapest_move - self._objective.gains(
                    usage, np.array([target]), refuges
                )
                prices = np.where(losses > 0, losses / helps[row], losses)
                ways += zip(prices.tolist(), repeat(int(pods[row])), refuges.tolist())
            if len({pod for _, pod, _ in ways}) == _MOST_PODS:
                break
        for _, pod, refuge in sorted(ways):
            candidate = self._pass.pods.candidate(pod)
            if not isinstance(candidate, Refusal) and self._may_go(candidate, refuge, source):
                return candidate, refuge
        return None

    def _may_go(self, candidate: Candidate, node: int, source: int) -> bool:
        if node == source:
            return self._draft.may_swap_into(candidate, source)
        return bool(self._draft.legal_targets(candidate)[node])

    def _help_of(self, pods: Indexes, lead: Candidate, target: int) -> Floats:
        """For each pod, from 0 to 1: how much of what the lead lacks there its leaving frees."""
        projected, row = self._projected, self._draft.table_rows[target]
        parts = []
        for resource, amount in lead.movable.needs.requests.items():
            if (lacking := amount - self._draft.placement.free(resource)[row]) > 0:
                freed = [self._requests_of(pod).get(resource, 0) for pod in pods.tolist()]
                parts.append(np.array(freed) / lacking)
        if not projected.has_headroom(lead.usage, lead.source, slice(target, target + 1))[0]:
            capacity = projected.capacity[target]
            excess = projected.shares[target] + lead.usage / capacity - self._ceiling
            parts += list(
                (self._pods.usage[pods] / capacity)[:, excess > 0].T / excess[excess > 0, None]
            )
        helps: Floats = np.minimum(parts, 1).mean(axis=0) if parts else np.zeros(len(pods))
        return helps

    def _refuges(self, pod: int, target: int, source: int, source_limits: Floats) -> Indexes:
        """The nodes that seem to have room for a pod that makes way. The guards come later."""
        draft, projected = self._draft, self._projected
        with_pod = projected.shares + self._pods.usage[pod] / projected.capacity
        nodes = self._steps.targets & (with_pod.max(axis=1) <= self._ceiling)
        nodes[source], nodes[target] = (with_pod[source] <= source_limits).all(), False
        for resource, amount in self._requests_of(pod).items():
            nodes &= draft.placement.free(resource)[draft.table_rows] >= amount
        return self._steps.lightest(nodes, _MOST_REFUGES)

    def _requests_of(self, pod: int) -> ResourceList:
        found = self._cluster.pods.get(self._pods.keys[pod])
        return self._cluster.needs(found).requests if found else {}
