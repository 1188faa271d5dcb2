"""Counting pods by node, in the cluster as it is plus the changes that a plan would make."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.cluster.needs import AffinityTerm, InterPodRules, Needs, TopologySpread
from trimtab.cluster.state import Cluster, PlacedPod, occupied_node
from trimtab.objects.meta import Selector, selects
from trimtab.objects.pods import Pod

# A namespace, and one label with its value or else None. Pods and queries that share no such key
# cannot match, which spares us trying each query on each pod.
IndexKey = tuple[str, tuple[str, str] | None]


class PodQuery(NamedTuple):
    """The pods that a term or a spread constraint selects."""

    namespaces: frozenset[str]
    selector: Selector | None
    with_terminating: bool = True

    def matches(self, needs: Needs) -> bool:
        return needs.namespace in self.namespaces and selects(self.selector, needs.labels)

    def index_keys(self) -> list[IndexKey]:
        if self.selector is None:
            return []
        first_in = next((r for r in self.selector if r.operator == "In"), None)
        labels = [(first_in.key, value) for value in set(first_in.values)] if first_in else [None]
        return [(namespace, label) for namespace in self.namespaces for label in labels]


def _index_keys_of_pod(needs: Needs) -> list[IndexKey]:
    return [(needs.namespace, label) for label in (None, *needs.labels.items())]


def spread_query(spread: TopologySpread) -> PodQuery:
    return PodQuery(frozenset([spread.namespace]), spread.selector, with_terminating=False)


class PodCounts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.table = cluster.table
        self._supposed: dict[IndexKey, list[tuple[Needs, int, int]]] = {}  # needs, row, sign
        self._supposed_nodes_by_rules: defaultdict[InterPodRules, Counter[str]] = defaultdict(
            Counter
        )
        self._cached_counts: dict[PodQuery, Counts] = {}
        self._cached_queries: dict[IndexKey, list[PodQuery]] = {}
        self._query_by_term: dict[AffinityTerm, PodQuery] = {}
        self._totals_by_spread: dict[TopologySpread, Counts] = {}  # until the next change
        # Built when first asked for. The inner dicts are sets that keep their order.
        self._rules_index: dict[IndexKey, dict[InterPodRules, None]] | None = None

    def suppose(self, needs: Needs, node: str, sign: int) -> None:
        """Suppose that a pod were added to a node (+1), or taken off it (-1)."""
        row = self.table.rows[node]
        self._totals_by_spread.clear()
        for key in _index_keys_of_pod(needs):
            self._supposed.setdefault(key, []).append((needs, row, sign))
            for query in self._cached_queries.get(key, ()):
                self._cached_counts[query][row] += sign * selects(query.selector, needs.labels)
        if any(needs.rules):
            self._supposed_nodes_by_rules[needs.rules][node] += sign
            self._index_rules(needs.rules)

    def note_real_change(self, placed: PlacedPod, sign: int) -> None:
        """Take in a change that the cluster itself has had. Only what is cached needs to know."""
        pod, node, needs = placed
        self._totals_by_spread.clear()
        if self._cached_queries and (row := self.table.rows.get(node)) is not None:
            for key in _index_keys_of_pod(needs):
                for query in self._cached_queries.get(key, ()):
                    if query.with_terminating or pod.live:
                        self._cached_counts[query][row] += sign * selects(
                            query.selector, needs.labels
                        )
        if sign > 0 and node and any(needs.rules):
            self._index_rules(needs.rules)

    def query(self, *terms: AffinityTerm) -> PodQuery:
        """The pods that match every one of the terms."""
        queries = [self._query_for(term) for term in terms]
        if len(queries) == 1:
            return queries[0]
        if any(query.selector is None for query in queries):
            return PodQuery(frozenset(), None)
        namespaces = frozenset.intersection(*(query.namespaces for query in queries))
        selector = tuple(chain.from_iterable(query.selector or () for query in queries))
        return PodQuery(namespaces, selector)

    def count(self, query: PodQuery) -> Counts:
        """How many pods on each node match. The caller may change the array."""
        if query not in self._cached_counts:
            found = (self.table.rows.get(occupied_node(pod)) for pod in self.matching_pods(query))
            rows = np.array([row for row in found if row is not None], np.int64)
            counts = self._cached_counts[query] = np.bincount(rows, minlength=len(self.table))
            for key in query.index_keys():
                self._cached_queries.setdefault(key, []).append(query)
                for needs, row, sign in self._supposed.get(key, ()):
                    counts[row] += sign * selects(query.selector, needs.labels)
        return self._cached_counts[query].copy()

    def in_domains(self, spread: TopologySpread, counted: Mask) -> Counts:
        """The spread's pods in each domain, on the nodes that it counts. Don't change the array."""
        if (totals := self._totals_by_spread.get(spread)) is None:
            by_node = self.count(spread_query(spread)) * counted
            totals = self.table.domains(spread.topology_key).totals(by_node)
            self._totals_by_spread[spread] = totals
        return totals

    def all_rules(self) -> Iterable[InterPodRules]:
        return self._cluster.nodes_by_rules | self._supposed_nodes_by_rules

    def rules_concerning(self, *pods: Needs) -> Collection[InterPodRules]:
        """Other pods' rules that could select any of these."""
        if self._rules_index is None:
            self._rules_index = {}
            for rules in self.all_rules():
                self._index_rules(rules)
        found: dict[InterPodRules, None] = {}
        index = self._rules_index
        for needs in pods:
            namespace = needs.namespace
            for label in (None, *needs.labels.items()):
                if (namespace, label) in index:
                    found.update(index[namespace, label])
        return found

    def count_with_rules(self, rules: InterPodRules) -> Counts:
        """How many pods on each node have these rules."""
        counts = np.zeros(len(self.table), np.int64)
        for nodes_by_rules in (self._cluster.nodes_by_rules, self._supposed_nodes_by_rules):
            if by_node := nodes_by_rules.get(rules):
                rows = np.fromiter(map(self.table.rows.get, by_node, repeat(-1)), np.int64)
                counts[rows[rows >= 0]] += np.fromiter(by_node.values(), np.int64)[rows >= 0]
        return counts

    def _index_rules(self, rules: InterPodRules) -> None:
        if self._rules_index is not None:
            terms = map(self._query_for, rules.affinity + rules.anti_affinity)
            for query in (*terms, *map(spread_query, rules.spreads)):
                for key in query.index_keys():
                    self._rules_index.setdefault(key, {})[rules] = None

    def _query_for(self, term: AffinityTerm) -> PodQuery:
        if (query := self._query_by_term.get(term)) is None:
            namespaces = set(term.namespaces)
            if term.namespace_selector is not None:
                namespaces.update(self._cluster.namespaces_matching(term.namespace_selector))
            query = self._query_by_term[term] = PodQuery(frozenset(namespaces), term.selector)
        return query

    def matching_pods(self, query: PodQuery) -> Iterator[Pod]:
        for namespace, label in query.index_keys():
            if label:
                name, value = label
                pods = self._cluster.pods_by_label(namespace, name)[value]
            else:
                pods = self._cluster.pods.within(namespace)
            all_match = label is not None and len(query.selector or ()) == 1
            for pod in pods:
                counts = query.with_terminating or pod.live
                if counts and (all_match or selects(query.selector, pod.labels)):
                    yield pod
