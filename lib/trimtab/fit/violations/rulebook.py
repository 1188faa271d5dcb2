"""Every constraint on the cluster's running pods, kept in step with the moves that are planned."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from trimtab.cluster.needs import AffinityTerm, Needs, TopologySpread
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.pod_counts import PodCounts, spread_query
from trimtab.fit.preferences import soft_spreads
from trimtab.fit.violations.anti_affinity import AntiAffinity
from trimtab.fit.violations.constraint import Constraint
from trimtab.fit.violations.node_rules import NodeAffinity, PreferredNodeAffinity, Taints
from trimtab.fit.violations.open_nodes import OpenNodes
from trimtab.fit.violations.piles import Piles
from trimtab.fit.violations.spread import Spread
from trimtab.objects.pods import Pod


class Relocation(NamedTuple):
    """A pod is supposed to be on this node from now on."""

    pod: Pod
    node: str


class Rulebook:
    """A namespace is read when first asked about.

    A rule is mended by moving pods of its own namespace. Another team's pod never asked for it.
    """

    def __init__(self, cluster: Cluster, relocations: Sequence[Relocation] = ()) -> None:
        """`relocations` may grow. What is added takes effect at once."""
        self._cluster, self._table, self._pod_counts = cluster, cluster.table, PodCounts(cluster)
        self._relocations, self._relocations_read = relocations, 0
        self.open_nodes = OpenNodes(cluster.table)
        self._namespaces_read: set[str] = set()
        self._relocated_rows: dict[str, int] = {}  # by pod key
        self._by_pod: defaultdict[str, list[Constraint]] = defaultdict(list)
        self._counting: defaultdict[str, list[Constraint]] = defaultdict(list)  # by pod key
        self._node_rules: dict[Hashable, Constraint] = {}
        # While its old pod lives, that is counted on the target, and the stand-in is not.
        self._stand_ins = {
            f"{move.namespace}/{move.stand_in}"
            for move in cluster.moves_in_flight()
            if (old := cluster.pods.get(move.pod_key)) and old.live
        }

    def constraints_on(self, pod: Pod) -> Sequence[Constraint]:
        if self._relocations_read < len(self._relocations):
            self._catch_up()
        if pod.metadata.namespace not in self._namespaces_read:
            self._read_namespace(pod.namespace)
        return self._by_pod.get(pod.key, ())

    def broken_by(self, pod: Pod) -> list[Constraint]:
        """The constraints that moving the pod off its node could mend."""
        constraints, row = self.constraints_on(pod), self._table.rows[pod.spec.node_name]
        return [each for each in constraints if each.relief(pod, row)]

    def _catch_up(self) -> None:
        for pod, node in self._relocations[self._relocations_read :]:
            source, target = self._row_of(pod), self._table.rows.get(node)
            if source is not None and target is not None:
                self._relocated_rows[pod.key] = target
                for constraint in self._counting.get(pod.key, ()):
                    constraint.count(pod, source, -1)
                    constraint.count(pod, target, 1)
        self._relocations_read = len(self._relocations)

    def _row_of(self, pod: Pod) -> int | None:
        """None for a pod that does not count."""
        key = pod.key
        if key in self._stand_ins or not pod.live:
            return None
        return self._relocated_rows.get(key, self._table.rows.get(pod.spec.node_name))

    def _read_namespace(self, namespace: str) -> None:
        self._namespaces_read.add(namespace)
        by_needs: defaultdict[int, list[Pod]] = defaultdict(list)  # siblings share one `Needs`
        by_owner: defaultdict[str, list[tuple[Pod, int]]] = defaultdict(list)
        for pod in self._cluster.pods.within(namespace):
            if (row := self._row_of(pod)) is not None:
                by_needs[id(self._cluster.needs(pod))].append(pod)
                by_owner[owner_key(pod)].append((pod, row))

        spreads: dict[tuple[TopologySpread, bool], None] = {}
        holders: defaultdict[tuple[AffinityTerm, int | None], list[Pod]] = defaultdict(list)
        for pods in by_needs.values():
            needs = self._cluster.needs(pods[0])
            for constraint in self._node_rules_of(pods[0], needs):
                for pod in pods:
                    self._by_pod[pod.key].append(constraint)
            spreads |= dict.fromkeys(_spreads_of(pods[0], needs))
            for term, weight in _anti_affinity_of(pods[0], needs):
                holders[term, weight] += pods

        for spread, hard in spreads:
            selected = self._pod_counts.matching_pods(spread_query(spread))
            self._add(Spread(spread, self.open_nodes, hard=hard), list(selected), namespace)
        for (term, weight), pods in holders.items():
            self._add_anti_affinity(term, weight, pods, namespace)
        for owner, replicas in by_owner.items():
            if owner and len(replicas) > 1:
                self._add_piles(replicas)

    def _node_rules_of(self, pod: Pod, needs: Needs) -> Iterator[Constraint]:
        """Many workloads have the same, so each is made once."""
        table, rules = self._table, needs.nodes
        tolerations, preferred = rules.tolerations, pod.spec.affinity.node_affinity.preferred

        def shared(key: Hashable, make: Callable[[], Constraint]) -> Constraint:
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

    def _add_piles(self, replicas: list[tuple[Pod, int]]) -> None:
        rules = self._cluster.needs(replicas[0][0]).nodes
        piles = Piles(self.open_nodes, rules, [row for _, row in replicas])
        for pod, _ in replicas:
            self._by_pod[pod.key].append(piles)
            self._counting[pod.key].append(piles)

    def _add(self, constraint: Constraint, counted: list[Pod], namespace: str) -> None:
        for pod in counted:
            if (row := self._row_of(pod)) is not None:
                constraint.count(pod, row, 1)
                self._counting[pod.key].append(constraint)
                if pod.namespace == namespace:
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
