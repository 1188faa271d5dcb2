"""node-exporter's and cAdvisor's series for Prometheus to scrape, with their real pitfalls.

`/stack` labels them as kube-prometheus-stack does, and `/plain` as the prometheus chart does.
"""

import json
from collections.abc import Iterator

from aiohttp import web

from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod
from trimtab_lab.usage import THROTTLED, Usage

Labels = dict[str, str]

NICS = "lab.trimtab.io/nics"
_CFS_PERIODS_A_SECOND = 10


def nics(node: Node) -> list[str]:
    """The node's NICs. Each reports all of its traffic, as a VF and its synthetic NIC both do."""
    return node.annotations.get(NICS, "ens5").split(",")


class Exporters:
    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/{layout:stack|plain}", self._scrape)]

    async def _scrape(self, request: web.Request) -> web.Response:
        lines: list[str] = []
        for node in self._usage.nodes():
            address = node.status.addresses[0].address
            if request.match_info["layout"] == "stack":
                machine = {"job": "node-exporter"}
                kubelet = {"job": "kubelet", "instance": f"{address}:10250", "node": node.name}
            else:
                machine = {"job": "kubernetes-service-endpoints", "node": node.name}
                kubelet = {"job": "kubernetes-nodes-cadvisor", "instance": node.name}
            lines += self._of_node(node, {**machine, "instance": f"{address}:9100"})
            for pod in self._usage.pods_on(node):
                lines += self._of_pod(pod, {**kubelet, "namespace": pod.namespace, "pod": pod.name})
        return web.Response(text="".join(lines))

    def _of_node(self, node: Node, labels: Labels) -> Iterator[str]:
        use, (at, busy, rx, tx, waited, _) = self._usage.of(node), self._usage.totals(node)
        installed = float(node.status.capacity["memory"])
        yield _line("node_uname_info", labels, 1, at, nodename=f"ip-{node.uid[:8]}")
        yield _line("node_memory_MemTotal_bytes", labels, installed, at)
        yield _line("node_memory_MemAvailable_bytes", labels, installed - use.memory, at)
        if self._usage.waiting(node) is not None:
            yield _line("node_pressure_cpu_waiting_seconds_total", labels, waited, at)
        for cpu in "01":
            for mode, seconds in (("user", 0.4 * busy), ("system", 0.1 * busy), ("idle", at)):
                yield _line("node_cpu_seconds_total", labels, seconds, at, cpu=cpu, mode=mode)
        for device in (*nics(node), "ens5.100", "bond0", "eni1a2b3c", "lo"):  # each repeats it
            yield _line("node_network_receive_bytes_total", labels, rx, at, device=device)
            yield _line("node_network_transmit_bytes_total", labels, tx, at, device=device)

    def _of_pod(self, pod: Pod, labels: Labels) -> Iterator[str]:
        memory = self._usage.of(pod).memory
        at, busy, rx, tx, waited, throttled = self._usage.totals(pod)
        if self._usage.waiting(pod) is None:
            waited = 0  # cAdvisor gives the series even where the kernel does not count
        if THROTTLED in pod.annotations:
            for name, seconds in (("periods", at), ("throttled_periods", throttled)):
                periods = seconds * _CFS_PERIODS_A_SECOND
                yield _line(f"container_cpu_cfs_{name}_total", labels, periods, at, container="app")
        for container in ("app", ""):  # the pod's total repeats its containers
            yield _line("container_cpu_usage_seconds_total", labels, busy, at, container=container)
            yield _line(
                "container_pressure_cpu_waiting_seconds_total",
                labels,
                waited,
                at,
                container=container,
            )
            yield _line(
                "container_memory_working_set_bytes", labels, memory, at, container=container
            )
        for interface in ("eth0", "lo"):
            yield _line(
                "container_network_receive_bytes_total", labels, rx, at, interface=interface
            )
            yield _line(
                "container_network_transmit_bytes_total", labels, tx, at, interface=interface
            )


def _line(name: str, labels: Labels, value: float, at: float, **more: str) -> str:
    pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in (labels | more).items())
    return f"{name}{{{pairs}}} {value} {at * 1000:.0f}\n"
