"""Keeping a workload's replicas apart. A nominated pod skips kube-scheduler's default spreading."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, occupied_node, owner_key
from trimtab.fit.objections import Objection
from trimtab.fit.sparse_counts import SparseCounts
from trimtab.objects import node_traits
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod

DOUBLING_UP = "it would double up with another replica"
_ONE_NODE = Refusal("all its replicas would be on one node", code="replicas-on-one-node")
ONE_ZONE = Refusal("all its replicas would be in one zone", code="replicas-in-one-zone")

_Zones = list[str | None]  # by row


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


class Barred(NamedTuple):
    """Where a pod may not go, since all its siblings are there and it is not."""

    row: int | None
    zone: str | None


class _Replicas:
    """One controller's live pods, counted so that no question about one has to visit them all."""

    def __init__(self, rows: dict[str, int], zones: _Zones) -> None:
        self.rows = rows  # of each pod's node, by the pod's key
        self._zones = zones
        self.by_row = SparseCounts(len(zones), rows.values())
        self._by_zone = Counter(map(zones.__getitem__, rows.values()))

    def put(self, key: str, row: int) -> None:
        if key in self.rows:
            self._count(self.rows[key], -1)
        self.rows[key] = row
        self._count(row, 1)

    def others_on(self, row: int, key: str) -> int:
        return self.by_row[row] - (self.rows.get(key) == row)

    def only_node_of_others(self, key: str) -> int | None:
        if len(self.by_row.nonzero) > 2:
            return None
        rows = [row for row in self.by_row.nonzero if self.others_on(row, key)]
        return rows[0] if len(rows) == 1 else None

    def only_zone_of_others(self, key: str) -> str | None:
        own = self._zones[self.rows[key]] if key in self.rows else None
        zones = [zone for zone, pods in self._by_zone.items() if zone and pods > (zone == own)]
        return zones[0] if len(zones) == 1 else None

    def _count(self, row: int, sign: int) -> None:
        self.by_row.add(row, sign)
        self._by_zone[self._zones[row]] += sign


class ReplicaSpread:
    """Where each controller's pods are, with the planned moves that were `put` counted as made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._table = cluster, cluster.table
        self._by_owner: dict[str, _Replicas] = {}

    def put(self, pod: Pod, node: str) -> None:
        if node in self._table.rows:
            self._replicas_of(pod).put(pod.key, self._table.rows[node])

    def has_siblings(self, pod: Pod) -> bool:
        return len(self._replicas_of(pod).rows) > 1

    def objections(self, pod: Pod) -> Iterator[Objection]:
        """`why_spread_is_lost`, for every target at once."""
        barred = self.barred(pod)
        yield from self.onto_one_node(barred)
        yield from self.into_one_zone(barred)

    def barred(self, pod: Pod) -> Barred:
        replicas, key = self._replicas_of(pod), pod.key
        if len(replicas.rows) <= 1:
            return Barred(None, None)
        source = self._table.rows[pod.spec.node_name]
        row, zone = replicas.only_node_of_others(key), replicas.only_zone_of_others(key)
        leaves_a_zone = zone and self._zones[source] not in (zone, None)
        return Barred(None if row == source else row, zone if leaves_a_zone else None)

    def onto_one_node(self, barred: Barred) -> Iterator[Objection]:
        if barred.row is not None:
            yield _ONE_NODE.reason, np.arange(len(self._table)) == barred.row

    def into_one_zone(self, barred: Barred) -> Iterator[Objection]:
        if barred.zone:
            zones = self._table.grouped(node_traits.zone)
            in_zone = zones.codes == zones.values.index(barred.zone)
            yield ONE_ZONE.reason, in_zone | ~zones.labelled

    def doubling_up(self, pod: Pod) -> Mask:
        """The nodes that would then hold more of the replicas than the pod's own node does now."""
        replicas, key = self._replicas_of(pod), pod.key
        at_source = replicas.others_on(self._table.rows[pod.spec.node_name], key)
        crowded: Mask = replicas.by_row.array() > at_source
        if (own := replicas.rows.get(key)) is not None:
            crowded[own] = replicas.others_on(own, key) > at_source
        return crowded

    def is_apart_on_any(self, pod: Pod, rows: Iterable[int]) -> bool:
        """Whether one of a few nodes is not in `doubling_up`."""
        replicas, key = self._replicas_of(pod), pod.key
        at_source = replicas.others_on(self._table.rows[pod.spec.node_name], key)
        return any(replicas.others_on(row, key) <= at_source for row in rows)

    @cached_property
    def _zones(self) -> _Zones:
        table = self._table
        return table.cached(("zones",), lambda: [node_traits.zone(node) for node in table.nodes])

    def _replicas_of(self, pod: Pod) -> _Replicas:
        owner = owner_key(pod)
        if owner not in self._by_owner:
            pods, row_of = self._cluster.pods_by_owner.groups.get(owner, {}), self._table.rows
            rows = {
                key: row
                for key, replica in pods.items()
                if replica.live and (row := row_of.get(occupied_node(replica))) is not None
            }
            self._by_owner[owner] = _Replicas(rows, self._zones)
        return self._by_owner[owner]
