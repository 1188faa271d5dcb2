"""Topology spread, hard and soft. Its cost is the fewest moves that would meet it."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from trimtab.base.arrays import Counts
from trimtab.cluster.needs import TopologySpread
from trimtab.fit.inter_pod import nodes_in_spread
from trimtab.fit.sparse_counts import SparseCounts
from trimtab.fit.violations.constraint import ONE_POD, Constraint
from trimtab.fit.violations.open_nodes import OpenNodes
from trimtab.objects.pods import Pod

# How many domains hold each number of pods: counts of 4, 1 and 1 are ((1, 2), (4, 1)).
_Shape = tuple[tuple[int, int], ...]


class Spread(Constraint):
    """A hard spread has the domains that the scheduler counts, and a soft one those still open."""

    def __init__(self, spread: TopologySpread, open_nodes: OpenNodes, *, hard: bool) -> None:
        super().__init__("spread" if hard else "soft-spread")
        self._spread, self._open_nodes, self._hard = spread, open_nodes, hard
        table = open_nodes.table
        self._domains = table.domains(spread.topology_key)
        self._counted_nodes, codes = nodes_in_spread(table, spread)
        self._scheduler_domains = table.cached(
            (Spread, spread._replace(namespace="", selector=None)),
            lambda: frozenset(codes.tolist()),
        )
        self._pods_by_domain = SparseCounts(self._domains.unlabelled_code + 1)
        self._known_shape: tuple[frozenset[int], _Shape] | None = None

    def count(self, pod: Pod, row: int, sign: int) -> None:
        if self._counted_nodes[row]:
            self._pods_by_domain.add(int(self._domains.codes[row]), sign)
            self._known_shape = None

    def relief(self, pod: Pod, row: int) -> int:
        source, shape = self._pods_beside(row), self._shape()
        if source is None or shape[0][0] >= source - 1:
            return 0
        return max(0, -self._change(shape, source, shape[0][0]))

    def changes(self, pod: Pod, row: int) -> Counts:
        source, shape, codes = self._pods_beside(row), self._shape(), self._domains.codes
        totals = self._pods_by_domain.array()
        by_total = np.zeros(totals.max() + 1, np.int64)
        for total, domains in shape:
            if total != source or domains > 1:  # or else it is only the pod's own domain
                by_total[total] = self._change(shape, source, total)
        by_domain = by_total[totals]
        if source is not None:
            by_domain[codes[row]] = 0
        # To leave the count, as for a node with no such label, mends nothing.
        on_leaving = max(0, self._change(shape, source, None))
        return np.where(self._counted_nodes, by_domain[codes], on_leaving)

    def describe(self, pod: Pod, row: int) -> str:
        spread, shape = self._spread, self._shape()
        fewest = shape[0][0] if self._has_enough_domains() else 0
        skew = f"skew {shape[-1][0] - fewest}, maxSkew {spread.max_skew}"
        return f"the {'' if self._hard else 'soft '}spread over {spread.topology_key} ({skew})"

    def _domains_in_force(self) -> frozenset[int]:
        if self._hard:
            return self._scheduler_domains
        return self._open_nodes.domains(self._spread.nodes, self._spread.topology_key)

    def _has_enough_domains(self) -> bool:
        return len(self._domains_in_force()) >= self._spread.min_domains

    def _pods_beside(self, row: int) -> int | None:
        """How many pods this node's domain has, or None if the spread does not count the node."""
        code = int(self._domains.codes[row])
        is_counted = self._counted_nodes[row] and code in self._domains_in_force()
        return self._pods_by_domain[code] if is_counted else None

    def _shape(self) -> _Shape:
        domains = self._domains_in_force()
        if self._known_shape is None or self._known_shape[0] is not domains:
            by_domain = self._pods_by_domain.nonzero
            totals = Counter(pods for code, pods in by_domain.items() if code in domains)
            totals[0] += len(domains) - totals.total()
            self._known_shape = domains, tuple(sorted((+totals).items()))
        return self._known_shape[1]

    def _change(self, shape: _Shape, source: int | None, target: int | None) -> int:
        """For a move between domains that have these numbers of pods. None is an uncounted node."""
        skew, enough_domains = self._spread.max_skew, self._has_enough_domains()
        return ONE_POD * _change_in_misplaced(shape, source, target, skew, enough_domains)


@lru_cache(maxsize=4096)
def _change_in_misplaced(
    shape: _Shape, source: int | None, target: int | None, max_skew: int, enough_domains: bool
) -> int:
    before, after = dict(shape), Counter(dict(shape))
    for total, step in ((source, -1), (target, 1)):
        if total is not None:
            after[total] -= 1
            after[total + step] += 1
    return _misplaced(after, max_skew, enough_domains) - _misplaced(
        before, max_skew, enough_domains
    )


def _misplaced(domains_by_total: Mapping[int, int], max_skew: int, enough_domains: bool) -> int:
    """The fewest moves that bring every domain between some floor and that floor plus the skew."""

    def moves_for(floor: int) -> int:
        totals = domains_by_total.items()
        lacking = sum(max(0, floor - total) * domains for total, domains in totals)
        surplus = sum(max(0, total - floor - max_skew) * domains for total, domains in totals)
        return max(lacking, surplus)

    domain_count = sum(domains_by_total.values())
    if not (enough_domains and domain_count):  # below minDomains, the scheduler's floor is 0
        return moves_for(0)
    mean = sum(total * domains for total, domains in domains_by_total.items()) // domain_count
    return min(map(moves_for, range(max(0, mean - max_skew), mean + 1)))
