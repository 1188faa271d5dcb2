"""The pods that break a constraint which the settings ask to have mended."""

from collections.abc import Collection, Iterable
from itertools import filterfalse

import numpy as np

from trimtab.fit.objections import Objection
from trimtab.fit.violations.constraint import Constraint
from trimtab.fit.violations.rulebook import Rulebook
from trimtab.guards.pods import why_part_of_its_node
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.objects.pods import Pod
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.repair.effects import WEIGHTS, Effect, Effects

_KEPT_BY_EVERY_MOVE = ("node-affinity", "taints", "anti-affinity")


class Offenders:
    """Every answer allows for the moves that have been planned so far, by any strategy."""

    def __init__(self, inputs: PlanInputs, draft: Draft) -> None:
        self._inputs, self._draft, self._rows = inputs, draft, inputs.cluster.table.rows
        if Rulebook not in inputs.memory:
            inputs.memory[Rulebook] = Rulebook(inputs.cluster, draft.rules.relocations)
        self._rulebook: Rulebook = inputs.memory[Rulebook]
        scopes = inputs.settings.repair.scopes_in_force
        self._scope = StrategyScope("repair", scopes, inputs.cluster, inputs.now)
        self._last_case: object = None
        self._last_harms: list[Objection] = []

    def find(self) -> list[Pod]:
        """Those on the pool's nodes, in order of key."""
        self._set_spare_nodes_aside()
        inputs = self._inputs
        if Offenders not in inputs.memory:  # another pool's moves seldom put our pods at fault
            namespaces = filter(inputs.settings.covers, inputs.cluster.pods.by_namespace.groups)
            inputs.memory[Offenders] = {pod.key: pod for pod in self._rulebook.suspects(namespaces)}
        suspects: dict[str, Pod] = inputs.memory[Offenders]
        return _in_order(filter(self.broken_by, filter(self._is_ours, suspects.values())))

    def with_neighbours(self, pods: Collection[Pod]) -> list[Pod]:
        """These, and the pods that share a constraint with them, which a move may put at fault."""
        shared = dict.fromkeys(each for pod in pods for each in self._rulebook.constraints_on(pod))
        neighbours = (pod for constraint in shared for pod in constraint.members)
        by_key = {pod.key: pod for pod in (*pods, *neighbours)}
        return _in_order(filter(self._is_ours, by_key.values()))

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

    def harms_of(self, candidate: Candidate) -> list[Objection]:
        """Where it would break what is to be mended. The target rules already see to the rest."""
        pod, draft, movable = candidate.pod, self._draft, candidate.movable
        at_stake = [
            each
            for each in self._rulebook.constraints_on(pod)
            if each.rule not in _KEPT_BY_EVERY_MOVE and self._is_wanted(each, pod)
        ]
        if not at_stake:
            return []
        # Twins on one node do the same harm, and are often asked about in turn.
        row, emptying = movable.replaced_pod.row, draft.pool.emptying.tobytes()
        case = at_stake, row, movable.replaced_pod.needs, draft.placement.changes, emptying
        if case != self._last_case:
            self._set_spare_nodes_aside()
            effects = (
                Effect(each, each.changes(pod, row)[draft.table_rows], is_wanted=True)
                for each in at_stake
            )
            harms = [(why, nodes) for why, nodes in (e.objection for e in effects) if nodes.any()]
            self._last_case, self._last_harms = case, harms
        return self._last_harms

    def _is_ours(self, pod: Pod) -> bool:
        inputs, node, namespace = self._inputs, pod.spec.node_name, pod.metadata.namespace
        selection = inputs.candidates.selection
        return (
            node in inputs.pool.score_of
            and inputs.settings.covers(namespace)
            and selection.has(pod)
            and pod.key not in inputs.candidates.earlier_moves
        )

    def _is_wanted(self, constraint: Constraint, pod: Pod) -> bool:
        row = self._rows[pod.spec.node_name]
        return any(constraint.is_among(scope, row) for scope in self._scope.covering(pod))

    def _set_spare_nodes_aside(self) -> None:
        pool = self._inputs.pool
        if "pack" in self._inputs.settings.planning.strategies:
            spare = np.zeros(len(self._rows), bool)
            spare[pool.table_rows] = pool.vacant | pool.emptying
            self._rulebook.open_nodes.set_aside(spare)


def _in_order(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(filterfalse(why_part_of_its_node, pods), key=lambda pod: pod.key)
