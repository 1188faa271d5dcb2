"""What the forms of a chain share: the pods and nodes to choose from, and adding a step."""

import numpy as np

from trimtab.base.arrays import Indexes, Mask
from trimtab_planner.candidates import Candidate
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import Pass


class Steps:
    def __init__(self, this_pass: Pass, costs: Costs) -> None:
        self._costs, self._draft, self._objective = costs, this_pass.draft, this_pass.objective
        self._projected = this_pass.draft.projected
        self._pods = self._projected.scenarios.pod_table
        self.targets: Mask = self._draft.eligible_targets & ~this_pass.last_resort

    def add(self, candidate: Candidate, target: int, *, swapping: bool = False) -> float:
        """Add the step, and return its net gain."""
        targets = np.array([target])
        gain = self._objective.gains(
            candidate.scenario_usage[None], np.array([source_of(candidate)]), targets
        )
        cost = self._costs.of_pod(candidate) + self._costs.of_targets(candidate, targets)
        self._draft.add(candidate, target, swapping=swapping)
        return float((gain - cost)[0])

    def pods_left_on(self, node: int) -> Indexes:
        keys, moved = self._pods.keys, self._draft.moved_pods
        return np.array([pod for pod in self._pods.on(node) if keys[pod] not in moved], np.int64)

    def lightest(self, nodes: Mask, count: int) -> Indexes:
        indexes = np.flatnonzero(nodes)
        if len(indexes) <= count:
            return indexes
        loads = self._projected.by_scenario.loads[indexes] @ self._objective.imbalance_weights
        return indexes[np.argpartition(loads, count)[:count]]
