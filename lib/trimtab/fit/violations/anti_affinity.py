"""Anti-affinity, required or preferred. Its cost is the pairs of pods that should be apart."""

import numpy as np

from trimtab.base.arrays import Counts
from trimtab.cluster.node_table import Domains
from trimtab.fit.sparse_counts import SparseCounts
from trimtab.fit.violations.constraint import ONE_POD, Constraint
from trimtab.objects.pods import Pod


class AntiAffinity(Constraint):
    """A pair is a pod that has the term, and another in its domain that the term selects."""

    def __init__(self, topology_key: str, domains: Domains, weight: int | None) -> None:
        """A required term has no `weight`."""
        super().__init__("anti-affinity" if weight is None else "preferred-anti-affinity")
        self._topology_key, self._domains, self._weight = topology_key, domains, weight or ONE_POD
        self.holders: set[str] = set()  # these two have pods' keys
        self.selected: set[str] = set()
        self._holders_by_domain = SparseCounts(domains.unlabelled_code + 1)
        self._selected_by_domain = SparseCounts(domains.unlabelled_code + 1)

    def count(self, pod: Pod, row: int, sign: int) -> None:
        code = int(self._domains.codes[row])
        if code != self._domains.unlabelled_code:
            self._holders_by_domain.add(code, sign * (pod.key in self.holders))
            self._selected_by_domain.add(code, sign * (pod.key in self.selected))

    def relief(self, pod: Pod, row: int) -> int:
        code = int(self._domains.codes[row])
        if code == self._domains.unlabelled_code:
            return 0
        holds, is_selected = pod.key in self.holders, pod.key in self.selected
        pairs = holds * (self._selected_by_domain[code] - is_selected)
        pairs += is_selected * (self._holders_by_domain[code] - holds)
        return self._weight * pairs

    def changes(self, pod: Pod, row: int) -> Counts:
        codes = self._domains.codes
        pairs = np.zeros(self._domains.unlabelled_code + 1, np.int64)
        for own_side, others in (
            (self.holders, self._selected_by_domain),
            (self.selected, self._holders_by_domain),
        ):
            if pod.key in own_side:
                pairs += others.array()
        by_domain = self._weight * pairs - self.relief(pod, row)
        # A node with no such label is in no domain, but is not known to be apart either.
        by_domain[[codes[row], self._domains.unlabelled_code]] = 0
        return by_domain[codes]

    def describe(self, pod: Pod, row: int) -> str:
        whose = "its" if pod.key in self.holders else "another pod's"
        strength = "required" if self.rule == "anti-affinity" else "preferred"
        return f"{whose} {strength} anti-affinity by {self._topology_key}"
