"""Keeping a workload's replicas apart. A nominated pod skips kube-scheduler's default spreading."""

from collections.abc import Collection, Iterator

import numpy as np

from trimtab.base.arrays import Indexes, Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, occupied_node, owner_key
from trimtab.fit.objections import Objection
from trimtab.objects import node_traits
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod

DOUBLING_UP = "it would double up with another replica"
_ONE_NODE = Refusal("all its replicas would be on one node", code="replicas-on-one-node")
ONE_ZONE = Refusal("all its replicas would be in one zone", code="replicas-in-one-zone")


def why_spread_is_lost(before: Collection[Node], after: Collection[Node]) -> Refusal | None:
    """A workload on several nodes must not be left on one, and likewise for zones."""
    if _node_count(before) > 1 and _node_count(after) <= 1:
        return _ONE_NODE
    if _zone_count(before) > 1 and _zone_count(after) <= 1:
        return ONE_ZONE
    return None


def _node_count(nodes: Collection[Node]) -> int:
    return len({node.name for node in nodes})


def _zone_count(nodes: Collection[Node]) -> int:
    """A node with no zone may be in any, so it adds none."""
    return len({node_traits.zone(node) for node in nodes} - {None})


class ReplicaSpread:
    """Where each controller's pods are, with the planned moves that were `put` counted as made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._table = cluster, cluster.table
        self._rows: dict[str, dict[str, int]] = {}  # by controller, then pod

    def put(self, pod: Pod, node: str) -> None:
        if node in self._table.rows:
            self._replica_rows(pod)[pod.key] = self._table.rows[node]

    def has_siblings(self, pod: Pod) -> bool:
        return len(self._replica_rows(pod)) > 1

    def objections(self, pod: Pod) -> Iterator[Objection]:
        """`why_spread_is_lost`, for every target at once."""
        yield from self.onto_one_node(pod)
        yield from self.into_one_zone(pod)

    def onto_one_node(self, pod: Pod) -> Iterator[Objection]:
        if not self.has_siblings(pod):
            return
        source, others = self._table.rows[pod.spec.node_name], self._sibling_rows(pod)
        if (others == others[0]).all() and others[0] != source:
            yield _ONE_NODE.reason, np.arange(len(self._table)) == others[0]

    def into_one_zone(self, pod: Pod) -> Iterator[Objection]:
        if not self.has_siblings(pod):
            return
        source, others = self._table.rows[pod.spec.node_name], self._sibling_rows(pod)
        zones = self._table.grouped(node_traits.zone)
        others_zones = set(zones.codes[others].tolist()) - {zones.unlabelled_code}
        if len(others_zones) == 1:
            their_zone = others_zones.pop()
            if zones.codes[source] not in (their_zone, zones.unlabelled_code):
                yield ONE_ZONE.reason, (zones.codes == their_zone) | ~zones.labelled

    def doubling_up(self, pod: Pod) -> Mask:
        """The nodes that would then hold more of the replicas than the pod's own node does now."""
        counts = np.bincount(self._sibling_rows(pod), minlength=len(self._table))
        crowded: Mask = counts > counts[self._table.rows[pod.spec.node_name]]
        return crowded

    def _sibling_rows(self, pod: Pod) -> Indexes:
        others = self._replica_rows(pod).copy()
        others.pop(pod.key, None)
        return np.fromiter(others.values(), np.int64, len(others))

    def _replica_rows(self, pod: Pod) -> dict[str, int]:
        """The node's row of each live pod of this pod's controller."""
        owner, rows = owner_key(pod), self._table.rows
        if owner not in self._rows:
            live = (replica for replica in self._cluster.pods_by_owner[owner] if replica.live)
            nodes = {replica.key: occupied_node(replica) for replica in live}
            self._rows[owner] = {key: rows[node] for key, node in nodes.items() if node in rows}
        return self._rows[owner]
