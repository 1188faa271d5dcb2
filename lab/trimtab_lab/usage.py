"""What the simulated pods and nodes use. Every simulated metric source reads it from here."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from trimtab.base.quantity import parse_quantity
from trimtab.cluster.state import Cluster
from trimtab.objects.meta import Object
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod

# Annotations. On a pod, what it uses; on a node, what the node uses besides its pods.
CPU = "lab.trimtab.io/cpu"
MEMORY = "lab.trimtab.io/memory"
RX = "lab.trimtab.io/network-rx"
TX = "lab.trimtab.io/network-tx"
# On a node: the fraction of the time that its pods wait for a core, while it uses more than so many
# cores. A node without the first reports no pressure stall figures.
WAITING = "lab.trimtab.io/cpu-waiting"
WAITING_ABOVE = "lab.trimtab.io/cpu-waiting-above"
THROTTLED = "lab.trimtab.io/cpu-throttled"  # on a pod: the fraction that its limit holds it back


class Use(NamedTuple):
    cpu: float = 0
    memory: float = 0
    rx: float = 0  # bits a second
    tx: float = 0


class Totals(NamedTuple):
    """Counters, as a kernel keeps them."""

    at: float
    cpu_seconds: float = 0
    rx_bytes: float = 0
    tx_bytes: float = 0
    waiting_seconds: float = 1  # a real kernel has always counted some
    throttled_seconds: float = 0


class Usage:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.silent_nodes: set[str] = set()
        self._totals: dict[str, Totals] = {}

    def nodes(self) -> Iterator[Node]:
        return (node for node in self._cluster.nodes if node.name not in self.silent_nodes)

    def find(self, key: str) -> Node | Pod | None:
        return self._cluster.pods.get(key) or self._cluster.nodes.get(key)

    def pods_on(self, node: Node) -> list[Pod]:
        return [
            pod for pod in self._cluster.pods_by_node[node.name] if pod.status.phase == "Running"
        ]

    def of(self, node_or_pod: Node | Pod) -> Use:
        objects: list[Object] = [
            node_or_pod,
            *(self.pods_on(node_or_pod) if isinstance(node_or_pod, Node) else ()),
        ]
        return Use._make(
            sum(_amount(each, key) for each in objects) for key in (CPU, MEMORY, RX, TX)
        )

    def waiting(self, node_or_pod: Node | Pod) -> float | None:
        """Like the kernel's figure, this includes throttling, for the node too."""
        if isinstance(node_or_pod, Pod):
            node, pods = self._cluster.nodes.get(node_or_pod.spec.node_name), [node_or_pod]
        else:
            node, pods = node_or_pod, self.pods_on(node_or_pod)
        if node is None or WAITING not in node.annotations:
            return None
        is_crowded = self.of(node).cpu > _amount(node, WAITING_ABOVE)
        throttled = max((_amount(pod, THROTTLED) for pod in pods), default=0)
        return min(1, _amount(node, WAITING) * is_crowded + throttled)

    def totals(self, node_or_pod: Node | Pod) -> Totals:
        """Its counters, run forward to now at its present rates."""
        now, use = round(time.time(), 3), self.of(node_or_pod)
        last = self._totals.get(node_or_pod.uid, Totals(now))
        seconds = now - last.at
        if len(self._totals) > 2 * (len(self._cluster.pods) + len(self._cluster.nodes)):
            present = {each.uid for each in (*self._cluster.pods, *self._cluster.nodes)}
            self._totals = {uid: kept for uid, kept in self._totals.items() if uid in present}
        self._totals[node_or_pod.uid] = Totals(
            now,
            last.cpu_seconds + use.cpu * seconds,
            last.rx_bytes + use.rx / 8 * seconds,
            last.tx_bytes + use.tx / 8 * seconds,
            last.waiting_seconds + (self.waiting(node_or_pod) or 0) * seconds,
            last.throttled_seconds + _amount(node_or_pod, THROTTLED) * seconds,
        )
        return self._totals[node_or_pod.uid]


def _amount(item: Object, annotation: str) -> float:
    return float(parse_quantity(item.annotations.get(annotation, "0")))
