"""The nodes that a workload can be spread over."""

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.cluster.needs import NodeRules
from trimtab.cluster.node_table import NodeTable
from trimtab.objects.node_health import why_unfit_as_target


class OpenNodes:
    """A zone that is down, or a node that `pack` gives back, is no place to be missing from."""

    def __init__(self, table: NodeTable) -> None:
        self.table = table
        self._set_aside = np.zeros(len(table), bool)
        self._nodes: dict[NodeRules, tuple[Mask, int]] = {}
        self._domains: dict[tuple[NodeRules, str], frozenset[int]] = {}

    def set_aside(self, nodes: Mask) -> None:
        if not np.array_equal(nodes, self._set_aside):
            self._set_aside, self._nodes, self._domains = nodes, {}, {}

    def mask(self, rules: NodeRules) -> Mask:
        return self._open_to(rules)[0]

    def count(self, rules: NodeRules) -> int:
        return self._open_to(rules)[1]

    def domains(self, rules: NodeRules, topology_key: str) -> frozenset[int]:
        """The codes of the domains that have an open node."""
        if (found := self._domains.get((rules, topology_key))) is None:
            domains = self.table.domains(topology_key)
            codes = domains.codes[self.mask(rules) & domains.labelled]
            found = self._domains[rules, topology_key] = frozenset(codes.tolist())
        return found

    def _open_to(self, rules: NodeRules) -> tuple[Mask, int]:
        if (found := self._nodes.get(rules)) is None:
            table = self.table
            accepted = table.chosen_by(rules) & table.tolerated(rules.tolerations)
            mask = accepted & ~table.where(why_unfit_as_target) & ~self._set_aside
            found = self._nodes[rules] = mask, int(mask.sum())
        return found
