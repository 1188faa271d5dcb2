"""The pods that break a constraint which the settings ask to have mended."""

from collections.abc import Iterator
from itertools import filterfalse

import numpy as np

from trimtab.fit.violations.constraint import Constraint
from trimtab.fit.violations.rulebook import Rulebook
from trimtab.guards.pods import why_part_of_its_node
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.objects.pods import Pod
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.repair.effects import WEIGHTS, Effect, Effects


class Offenders:
    """Every answer allows for the moves that have been planned so far, by any strategy."""

    def __init__(self, inputs: PlanInputs, draft: Draft) -> None:
        self._inputs, self._draft, self._rows = inputs, draft, inputs.cluster.table.rows
        if Rulebook not in inputs.memory:
            inputs.memory[Rulebook] = Rulebook(inputs.cluster, draft.rules.relocations)
        self._rulebook: Rulebook = inputs.memory[Rulebook]
        scopes = inputs.settings.repair.scopes_in_force
        self._scope = StrategyScope("repair", scopes, inputs.cluster, inputs.now)

    def find(self) -> list[Pod]:
        """Those on the pool's nodes, in order of key."""
        self._set_spare_nodes_aside()
        offenders = filter(self.broken_by, self._pods_in_scope())
        return sorted(filterfalse(why_part_of_its_node, offenders), key=lambda pod: pod.key)

    def broken_by(self, pod: Pod) -> list[Constraint]:
        broken = self._rulebook.broken_by(pod)
        return [each for each in broken if self._is_wanted(each, pod)] if broken else broken

    def most_gain(self, pod: Pod) -> int:
        """No target gains more. This is far quicker than `effects_of`."""
        row = self._rows[pod.spec.node_name]
        return sum(WEIGHTS[each.rank] * each.relief(pod, row) for each in self.broken_by(pod))

    def describe(self, pod: Pod, constraints: list[Constraint]) -> str:
        row = self._rows[pod.spec.node_name]
        return " and ".join(dict.fromkeys(each.describe(pod, row) for each in constraints))

    def effects_of(self, candidate: Candidate) -> Effects:
        self._set_spare_nodes_aside()
        pod, draft, row = candidate.pod, self._draft, candidate.movable.replaced_pod.row
        effects = [
            Effect(each, each.changes(pod, row)[draft.table_rows], self._is_wanted(each, pod))
            for each in self._rulebook.constraints_on(pod)
        ]
        barred = draft.pool.vacant  # no preference is worth the price of a node
        if pod.spec.affinity.pod_affinity.preferred:
            for preference, nodes in draft.worsened_preferences(candidate):
                if preference == "preferred pod affinity":
                    barred = barred | nodes
        return Effects(effects, barred)

    def _pods_in_scope(self) -> Iterator[Pod]:
        inputs = self._inputs
        selection, earlier_moves = inputs.candidates.selection, inputs.candidates.earlier_moves
        for node in filter(selection.has_node, inputs.pool.score_of):
            for pod in inputs.cluster.pods_by_node[node]:
                namespace = pod.metadata.namespace
                in_scope = inputs.settings.covers(namespace) and selection.has_namespace(namespace)
                if in_scope and pod.spec.node_name and pod.key not in earlier_moves:
                    yield pod

    def _is_wanted(self, constraint: Constraint, pod: Pod) -> bool:
        row = self._rows[pod.spec.node_name]
        return any(constraint.is_among(scope, row) for scope in self._scope.covering(pod))

    def _set_spare_nodes_aside(self) -> None:
        pool = self._inputs.pool
        spare = np.zeros(len(self._rows), bool)
        spare[pool.table_rows] = pool.vacant | pool.emptying
        self._rulebook.open_nodes.set_aside(spare)
