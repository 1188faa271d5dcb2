"""Replicas that are piled on one node, although no manifest says to keep them apart."""

import math

import numpy as np

from trimtab.base.arrays import Counts
from trimtab.cluster.needs import NodeRules
from trimtab.fit.sparse_counts import SparseCounts
from trimtab.fit.violations.constraint import Constraint
from trimtab.fit.violations.open_nodes import OpenNodes
from trimtab.objects.pods import Pod


class Piles(Constraint):
    """On each node, the first replica beyond an even share costs 1, the second 2, and so on."""

    def __init__(self, open_nodes: OpenNodes, rules: NodeRules, rows: list[int]) -> None:
        """`rows` has the node of each replica."""
        super().__init__("replicas")
        self._open_nodes, self._rules = open_nodes, rules
        self._replicas, self._replicas_by_row = len(rows), SparseCounts(len(open_nodes.table), rows)

    def count(self, pod: Pod, row: int, sign: int) -> None:
        self._replicas_by_row.add(row, sign)

    def relief(self, pod: Pod, row: int) -> int:
        here = self._replicas_by_row[row]
        return max(0, here - self._even_share()) if here > 1 else 0

    def changes(self, pod: Pod, row: int) -> Counts:
        on_arrival = np.maximum(0, self._replicas_by_row.array() + (1 - self._even_share()))
        changes = on_arrival - self.relief(pod, row)
        changes[row] = 0  # as when `renew` replaces it on its own node
        return changes

    def describe(self, pod: Pod, row: int) -> str:
        here = self._replicas_by_row[row]
        return f"the spread of its replicas ({here} of {self._replicas} are on its node)"

    def _even_share(self) -> int:
        return math.ceil(self._replicas / max(1, self._open_nodes.count(self._rules)))
