"""Every constraint on the cluster's running pods, kept in step with the moves that are planned."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trimtab.cluster.needs import AffinityTerm, Needs, TopologySpread
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.pod_counts import PodCounts, spread_query
from trimtab.fit.preferences import soft_spreads
from trimtab.fit.violations.anti_affinity import AntiAffinity
from trimtab.fit.violations.constraint import Constraint
from trimtab.fit.violations.node_rules import NodeAffinity, NodeRule, PreferredNodeAffinity, Taints
from trimtab.fit.violations.open_nodes import OpenNodes
from trimtab.fit.violations.piles import Piles
from trimtab.fit.violations.spread import Spread
from trimtab.objects.pods import Pod


class Relocation(NamedTuple):
    """A pod is supposed to be on this node from now on."""

    pod: Pod
    node: str


class Rulebook:
    """A namespace, or a controller's replicas, are read when first asked about.

    A rule is mended by moving pods of its own namespace. Another team's pod never asked for it.
    """

    def __init__(self, cluster: Cluster, relocations: Sequence[Relocation] = ()) -> None:
        """`relocations` may grow. What is added takes effect at once."""
        self._cluster, self._table, self._pod_counts = cluster, cluster.table, PodCounts(cluster)
        self._relocations, self._relocations_read = relocations, 0
        self.open_nodes = OpenNodes(cluster.table)
        self._alike_pods: dict[str, list[list[Pod]]] = {}  # these two are by namespace
        self._between_pods: defaultdict[str, list[Constraint]] = defaultdict(list)
        self._relocated_rows: dict[str, int] = {}  # by pod key
        # By pod key: the spreads and anti-affinities that it may mend, and those that count it.
        self._by_pod: defaultdict[str, list[Constraint]] = defaultdict(list)
        self._counting: defaultdict[str, list[Constraint]] = defaultdict(list)
        self._piles: dict[str, list[Constraint]] = {}  # by `owner_key`: one, or none
        self._node_rules: dict[Hashable, NodeRule] = {}
        self._node_rules_by_needs: dict[int, tuple[NodeRule, ...]] = {}  # siblings share a `Needs`
        self._wrong_nodes_by_rules: dict[tuple[NodeRule, ...], frozenset[str]] = {}
        # While its old pod lives, that is counted on the target, and the stand-in is not.
        self._stand_ins = {
            f"{move.namespace}/{move.stand_in}"
            for move in cluster.moves_in_flight()
            if (old := cluster.pods.get(move.pod_key)) and old.live
        }

    def constraints_on(self, pod: Pod) -> Sequence[Constraint]:
        if self._relocations_read < len(self._relocations):
            self._catch_up()
        self._read_namespace(pod.metadata.namespace)
        between_pods = self._by_pod.get(pod.key, ())
        return [*self._node_rules_on(pod), *between_pods, *self._piles_of(owner_key(pod))]

    def suspects(self, namespaces: Iterable[str]) -> Iterator[Pod]:
        """All of their pods that break a constraint, and not many more. Some come twice."""
        self._catch_up()
        arrivals = self._arrivals_by_owner()
        for namespace in namespaces:
            for pods in self._read_namespace(namespace):
                wrong_nodes = self._wrong_nodes(self._node_rules_on(pods[0]))
                if wrong_nodes:
                    yield from (pod for pod in pods if pod.spec.node_name in wrong_nodes)
            for constraint in self._between_pods[namespace]:
                yield from (pod for pod in constraint.members if self._could_mend(pod, constraint))
            yield from self._sharing_a_node(namespace, arrivals)

    def broken_by(self, pod: Pod) -> list[Constraint]:
        """The constraints that moving the pod off its node could mend."""
        if not pod.live or pod.key in self._stand_ins:
            return []
        constraints, row = self.constraints_on(pod), self._table.rows[pod.spec.node_name]
        return [each for each in constraints if each.relief(pod, row)]

    def _catch_up(self) -> None:
        for pod, node in self._relocations[self._relocations_read :]:
            source, target = self._row_of(pod), self._table.rows.get(node)
            if source is not None and target is not None:
                self._relocated_rows[pod.key] = target
                piles = self._piles.get(owner_key(pod), ())
                for constraint in (*self._counting.get(pod.key, ()), *piles):
                    constraint.count(pod, source, -1)
                    constraint.count(pod, target, 1)
        self._relocations_read = len(self._relocations)

    def _row_of(self, pod: Pod) -> int | None:
        """None for a pod that does not count."""
        key = pod.key
        if key in self._stand_ins or not pod.live:
            return None
        return self._relocated_rows.get(key, self._table.rows.get(pod.spec.node_name))

    def _could_mend(self, pod: Pod, constraint: Constraint) -> bool:
        row = self._table.rows.get(pod.spec.node_name)
        return row is not None and constraint.relief(pod, row) > 0

    def _sharing_a_node(self, namespace: str, arrivals: dict[str, list[str]]) -> Iterator[Pod]:
        """The replicas that are on one node with another, or that another is sent to."""
        owners = {owner_key(pods[0]) for pods in self._alike_pods[namespace]} - {""}
        for owner in owners:
            replicas = self._cluster.pods_by_owner[owner]
            nodes = [pod.spec.node_name for pod in replicas] + arrivals.get(owner, [])
            if len(set(nodes)) < len(nodes):
                counts = Counter(nodes)
                yield from (pod for pod in replicas if counts[pod.spec.node_name] > 1)

    def _arrivals_by_owner(self) -> dict[str, list[str]]:
        arrivals: defaultdict[str, list[str]] = defaultdict(list)
        for key, row in self._relocated_rows.items():
            arrivals[owner_key(self._cluster.pods.by_key[key])].append(self._table.nodes[row].name)
        return arrivals

    def _read_namespace(self, namespace: str) -> list[list[Pod]]:
        """Returns its pods, in groups that have the same needs and the same controller."""
        if (alike := self._alike_pods.get(namespace)) is not None:
            return alike
        alike = self._alike_pods[namespace] = self._cluster.alike_pods(namespace)
        spreads: dict[tuple[TopologySpread, bool], None] = {}
        holders: defaultdict[tuple[AffinityTerm, int | None], list[Pod]] = defaultdict(list)
        for pods in alike:
            needs = self._cluster.needs(pods[0])
            spreads |= dict.fromkeys(_spreads_of(pods[0], needs))
            for term, weight in _anti_affinity_of(pods[0], needs):
                holders[term, weight] += pods

        for spread, hard in spreads:
            selected = self._pod_counts.matching_pods(spread_query(spread))
            self._add(Spread(spread, self.open_nodes, hard=hard), list(selected), namespace)
        for (term, weight), pods in holders.items():
            self._add_anti_affinity(term, weight, pods, namespace)
        return alike

    def _node_rules_on(self, pod: Pod) -> tuple[NodeRule, ...]:
        needs = self._cluster.needs(pod)
        if (rules := self._node_rules_by_needs.get(id(needs))) is None:
            rules = self._node_rules_by_needs[id(needs)] = tuple(self._node_rules_of(pod, needs))
        return rules

    def _wrong_nodes(self, rules: tuple[NodeRule, ...]) -> frozenset[str]:
        if rules not in self._wrong_nodes_by_rules:
            rows = (row for rule in rules for row in np.flatnonzero(rule.wrong).tolist())
            names = frozenset(self._table.nodes[row].name for row in rows)
            self._wrong_nodes_by_rules[rules] = names
        return self._wrong_nodes_by_rules[rules]

    def _node_rules_of(self, pod: Pod, needs: Needs) -> Iterator[NodeRule]:
        """Many workloads have the same, so each is made once."""
        table, rules = self._table, needs.nodes
        tolerations, preferred = rules.tolerations, pod.spec.affinity.node_affinity.preferred

        def shared(key: Hashable, make: Callable[[], NodeRule]) -> NodeRule:
            return self._node_rules.get(key) or self._node_rules.setdefault(key, make())

        if rules.selector or rules.affinity:
            yield shared((rules.selector, rules.affinity), lambda: NodeAffinity(table, rules))
        if preferred:
            yield shared(
                (rules, preferred), lambda: PreferredNodeAffinity(self.open_nodes, rules, preferred)
            )
        if table.has_taints:
            yield shared((tolerations, "hard"), lambda: Taints(table, tolerations, hard=True))
            yield shared((tolerations, "soft"), lambda: Taints(table, tolerations, hard=False))

    def _add_anti_affinity(
        self, term: AffinityTerm, weight: int | None, holders: list[Pod], namespace: str
    ) -> None:
        selected = list(self._pod_counts.matching_pods(self._pod_counts.query(term)))
        constraint = AntiAffinity(term.topology_key, self._table.domains(term.topology_key), weight)
        constraint.holders = {pod.key for pod in holders}
        constraint.selected = {pod.key for pod in selected}
        others = [pod for pod in selected if pod.key not in constraint.holders]
        self._add(constraint, holders + others, namespace)

    def _piles_of(self, owner: str) -> list[Constraint]:
        if owner not in self._piles:
            replicas = self._cluster.pods_by_owner[owner] if owner else ()
            placed = [(pod, row) for pod in replicas if (row := self._row_of(pod)) is not None]
            self._piles[owner] = []
            if len(placed) > 1:
                rules = self._cluster.needs(placed[0][0]).nodes
                piles = Piles(self.open_nodes, rules, [row for _, row in placed])
                piles.members = [pod for pod, _ in placed]
                self._piles[owner].append(piles)
        return self._piles[owner]

    def _add(self, constraint: Constraint, counted: list[Pod], namespace: str) -> None:
        self._between_pods[namespace].append(constraint)
        for pod in counted:
            if (row := self._row_of(pod)) is not None:
                constraint.count(pod, row, 1)
                self._counting[pod.key].append(constraint)
                if pod.namespace == namespace:
                    constraint.members.append(pod)
                    self._by_pod[pod.key].append(constraint)


def _spreads_of(pod: Pod, needs: Needs) -> Iterator[tuple[TopologySpread, bool]]:
    """Each with whether it is hard."""
    if pod.spec.topology_spread_constraints:
        yield from ((spread, True) for spread in needs.rules.spreads)
        yield from ((spread, False) for spread in soft_spreads(pod.spec, needs))


def _anti_affinity_of(pod: Pod, needs: Needs) -> Iterator[tuple[AffinityTerm, int | None]]:
    """Each with its weight, or None if it is required."""
    yield from ((term, None) for term in needs.rules.anti_affinity)
    for each in pod.spec.affinity.pod_anti_affinity.preferred:
        yield AffinityTerm.of(each.pod_affinity_term, needs.namespace, needs.labels), each.weight
