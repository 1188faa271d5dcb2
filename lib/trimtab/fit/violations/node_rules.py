"""The constraints that depend on a pod's node alone: node affinity and taints."""

from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.cluster.needs import NodeRules
from trimtab.cluster.node_table import NodeTable
from trimtab.fit.violations.constraint import ONE_POD, Constraint
from trimtab.fit.violations.open_nodes import OpenNodes
from trimtab.objects.nodes import Taint, Toleration
from trimtab.objects.pods import Pod, WeightedNodeTerm
from trimtab.objects.temporary_taints import is_temporary
from trimtab.settings.repair import RepairTerms, Rule


class NodeRule(Constraint):
    """Its cost is what the pod's own node lacks."""

    def __init__(self, rule: Rule, costs: Counts) -> None:
        """`costs` are by node. One below zero is a node that is better than any open one."""
        super().__init__(rule)
        self._costs = costs
        self.wrong: Mask = costs > 0

    def relief(self, pod: Pod, row: int) -> int:
        return max(0, int(self._costs[row]))

    def changes(self, pod: Pod, row: int) -> Counts:
        changes: Counts = self._costs - self._costs[row]
        return changes


class NodeAffinity(NodeRule):
    def __init__(self, table: NodeTable, rules: NodeRules) -> None:
        super().__init__("node-affinity", ONE_POD * ~table.chosen_by(rules))

    def describe(self, pod: Pod, row: int) -> str:
        return "its node selector or required node affinity"


class Taints(NodeRule):
    """Kubernetes itself evicts for NoExecute, and a temporary taint passes or ends in a drain."""

    def __init__(
        self, table: NodeTable, tolerations: tuple[Toleration, ...], *, hard: bool
    ) -> None:
        self._effect = "NoSchedule" if hard else "PreferNoSchedule"
        self._table, self._tolerations = table, tolerations
        wrong = ~table.tolerated(tolerations, hard=hard)
        for row in np.flatnonzero(wrong).tolist():
            wrong[row] = any(self._untolerated(row))
        super().__init__("taints" if hard else "soft-taints", ONE_POD * wrong)

    def describe(self, pod: Pod, row: int) -> str:
        return f"the taint {next(self._untolerated(row)).key}, which it does not tolerate"

    def is_among(self, terms: RepairTerms, row: int) -> bool:
        def is_listed(taint: Taint) -> bool:
            names = {taint.key, f"{taint.key}={taint.value}"}
            included = not terms.include_taints or not names.isdisjoint(terms.include_taints)
            return included and names.isdisjoint(terms.exclude_taints)

        is_here = not self.wrong[row] or any(map(is_listed, self._untolerated(row)))
        return is_here and super().is_among(terms, row)

    def _untolerated(self, row: int) -> Iterator[Taint]:
        for taint in self._table.nodes[row].spec.taints:
            tolerated = any(each.tolerates(taint) for each in self._tolerations)
            if taint.effect == self._effect and not (tolerated or is_temporary(taint)):
                yield taint


class PreferredNodeAffinity(NodeRule):
    """Its cost is the weight that the pod's node lacks, beside the best open node."""

    def __init__(
        self, open_nodes: OpenNodes, rules: NodeRules, terms: tuple[WeightedNodeTerm, ...]
    ) -> None:
        weights = open_nodes.table.preferred_weights(terms)
        best = weights.max(where=open_nodes.mask(rules), initial=0)
        super().__init__("preferred-node-affinity", best - weights)

    def describe(self, pod: Pod, row: int) -> str:
        return "its preferred node affinity"
