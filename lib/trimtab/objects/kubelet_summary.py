"""Usage as a kubelet's `/stats/summary` reports it."""

from collections.abc import Iterator

from trimtab.objects.meta import Meta, Struct, Time
from trimtab.objects.metrics import NO_USAGE, NodeMetrics, PodMetrics, Stall, Usage


class PsiLine(Struct, frozen=True):
    total: int = 0  # microseconds, ever
    avg10: float = 0  # percent, over about the time that `usageNanoCores` covers


class Psi(Struct, frozen=True):
    some: PsiLine = PsiLine()


class Cpu(Struct, frozen=True):
    time: Time | None = None
    usage_nano_cores: int | None = None
    psi: Psi | None = None

    def stall(self) -> Stall | None:
        """A total of 0 means that nothing counts, and must not pass for a calm node."""
        return Stall(self.psi.some.avg10 / 100) if self.psi and self.psi.some.total else None


class Memory(Struct, frozen=True):
    working_set_bytes: int | None = None


class Interface(Struct, frozen=True):
    name: str = ""
    rx_bytes: int = 0
    tx_bytes: int = 0


class Network(Struct, frozen=True):
    time: Time | None = None
    interfaces: tuple[Interface, ...] = ()  # the totals beside them are eth0's alone


class Stats(Struct, frozen=True):
    node_name: str = ""
    pod_ref: Meta = Meta()
    cpu: Cpu = Cpu()
    memory: Memory = Memory()
    network: Network = Network()

    def usage(self) -> Usage:
        if self.cpu.usage_nano_cores is None or self.memory.working_set_bytes is None:
            return NO_USAGE
        return Usage(f"{self.cpu.usage_nano_cores}n", str(self.memory.working_set_bytes))


class Summary(Struct, frozen=True):
    node: Stats
    pods: tuple[Stats, ...] = ()

    def metrics(self) -> Iterator[NodeMetrics | PodMetrics]:
        node = self.node
        if node.cpu.time:
            meta = Meta(name=node.node_name)
            yield NodeMetrics(meta, node.cpu.time, node.usage(), stall=node.cpu.stall())
        for pod in self.pods:
            if pod.cpu.time:
                yield PodMetrics(
                    pod.pod_ref, pod.cpu.time, usage=pod.usage(), stall=pod.cpu.stall()
                )
