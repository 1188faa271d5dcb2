"""Like for like: a pod goes only to the kind of node that it is known to suit.

A manifest often omits what the pod needs, such as amd64, because the scheduler happened to choose
a suitable node.
"""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.cluster.node_table import NodeTable
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.objections import Objection
from trimtab.objects import node_traits
from trimtab.objects.node_health import is_state_taint
from trimtab.objects.nodes import Node, Taint, Toleration
from trimtab.objects.pods import Pod


class Platforms:
    """Only a Ready pod with the same images shows that they run on an OS and architecture."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._table = cluster, cluster.table
        self._codes, self._platforms = self._table.grouped(node_traits.platform)
        self._proven: dict[tuple[str, tuple[str, ...]], set[int]] = {}  # by owner and images

    def objections(self, pod: Pod) -> Iterator[Objection]:
        for code in self.unproven(pod):
            yield f"nothing shows that it runs on {self._platforms[code]}", self._codes == code

    def unproven(self, pod: Pod) -> tuple[int, ...]:
        """The codes of those platforms."""
        if len(self._platforms) == 1:
            return ()
        own, proven = self._codes[self._table.rows[pod.spec.node_name]], self._of_siblings(pod)
        return tuple(c for c in range(len(self._platforms)) if c not in proven and c != own)

    def _of_siblings(self, pod: Pod) -> set[int]:
        key = owner, images = owner_key(pod), _images(pod)
        if key not in self._proven:
            proven = self._proven[key] = set()
            for sibling in self._cluster.pods_by_owner[owner]:
                row = self._table.rows.get(sibling.spec.node_name)
                if row is None or self._codes[row] in proven:
                    continue
                if sibling.ready and _images(sibling) == images:
                    proven.add(self._codes[row])
        return self._proven[key]


def kind_of_node(table: NodeTable, source: int) -> Hashable:
    """All that the rules on spot nodes and reserved nodes read of a pod's own node."""
    return table.nodes[source].spec.taints, bool(table.where(node_traits.is_spot)[source])


def onto_spot(table: NodeTable, source: int) -> Iterator[Objection]:
    spot = table.where(node_traits.is_spot)
    if not spot[source]:
        yield "it would go from an on-demand node to a spot node", spot


def off_reserved_nodes(
    table: NodeTable, source: int, tolerations: tuple[Toleration, ...]
) -> Iterator[Objection]:
    """Taints reserve nodes. A pod stays among those that are reserved for it."""
    if not table.nodes[source].spec.taints:
        return
    named = _that_name_a_key(tolerations)
    source_taints = [
        taint
        for taint in table.nodes[source].spec.taints
        if _is_tolerated(taint, tolerations if taint.hard else named) and not is_state_taint(taint)
    ]
    for taint in source_taints:
        spelled = f"{taint.key}={taint.value}" if taint.value else taint.key
        yield f"it belongs on the nodes tainted {spelled}", ~_nodes_with_taint(table, taint)


def onto_reserved_nodes(
    table: NodeTable, source: int, tolerations: tuple[Toleration, ...]
) -> Iterator[Objection]:
    """A pod that tolerates every taint still keeps off the nodes that are reserved for others."""
    if table.has_taints and _that_name_a_key(tolerations) != tolerations:
        intended = intended_tolerations(tolerations, table.nodes[source])
        by_hard_taint = ~table.tolerated(intended)
        by_soft_taint = ~table.tolerated(intended, hard=False)
        # A PreferNoSchedule taint that it does not tolerate at all is the planner's to weigh.
        by_soft_taint &= table.tolerated(tolerations, hard=False)
        yield "a taint that it tolerates only by tolerating all", by_hard_taint | by_soft_taint


def intended_tolerations(
    tolerations: tuple[Toleration, ...], source: Node
) -> tuple[Toleration, ...]:
    """Tolerating everything shows no intent, except toward the taints of the pod's own node."""
    named = _that_name_a_key(tolerations)
    for_source_taints = (
        Toleration(taint.key, value=taint.value)
        for taint in source.spec.taints
        if _is_tolerated(taint, tolerations)
        and not (_is_tolerated(taint, named) or is_state_taint(taint))
    )
    return (*named, *for_source_taints)


def topology_distance(table: NodeTable, source: int) -> Counts:
    """For each node, in how many of zone and node group it differs from the source."""
    zones, groups = (
        table.grouped(each).codes for each in (node_traits.zone, node_traits.node_group)
    )

    def build() -> Counts:
        differences: Counts = (zones != zones[source]).astype(np.int64) + (groups != groups[source])
        return differences

    return table.cached((topology_distance, zones[source], groups[source]), build)


def _that_name_a_key(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    return tuple(toleration for toleration in tolerations if toleration.key)


def _images(pod: Pod) -> tuple[str, ...]:
    return tuple(container.image for container in pod.spec.init_containers + pod.spec.containers)


def _is_tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


def _nodes_with_taint(table: NodeTable, taint: Taint) -> Mask:
    """The nodes with this taint, whatever its effect."""
    just_this_taint = Toleration(taint.key, value=taint.value)

    def build() -> Mask:
        return np.array(
            [any(map(just_this_taint.tolerates, node.spec.taints)) for node in table.nodes]
        )

    return table.cached(("with taint", just_this_taint), build)
