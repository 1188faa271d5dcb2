"""Usage as metrics.k8s.io reports it."""

from typing import Annotated

import msgspec

from trimtab.base.quantity import PATTERN
from trimtab.objects.meta import EMPTY, Object, Struct, Time

NETWORK_RX = "trimtab.io/network-rx"
NETWORK_TX = "trimtab.io/network-tx"
CPU_STALL = "trimtab.io/cpu-stall"

Amount = Annotated[str, msgspec.Meta(pattern=PATTERN)] | float | None


class Usage(Struct, frozen=True):
    cpu: Amount = None
    memory: Amount = None
    rx: Amount = msgspec.field(default=None, name=NETWORK_RX)
    tx: Amount = msgspec.field(default=None, name=NETWORK_TX)
    # By name, the channels that the table of criteria has after these four.
    later_channels: dict[str, Amount] = msgspec.field(default=EMPTY, name="trimtab.io/channels")


NO_USAGE = Usage()


class Stall(Struct, frozen=True):
    """Fractions of the time, each None if it is not reported."""

    waiting: float | None = None  # some task was ready to run, and did not: PSI's `some`
    throttled: float | None = None  # of a pod: the periods in which it ran into its CPU limit


class NodeMetrics(Object, frozen=True):
    timestamp: Time
    usage: Usage = NO_USAGE
    window: str = ""
    stall: Stall | None = msgspec.field(default=None, name=CPU_STALL)


class ContainerMetrics(Struct, frozen=True):
    name: str = ""
    usage: Usage = NO_USAGE


class PodMetrics(Object, frozen=True):
    timestamp: Time
    containers: tuple[ContainerMetrics, ...] = ()
    usage: Usage = NO_USAGE  # traffic belongs to the pod, not to a container
    stall: Stall | None = msgspec.field(default=None, name=CPU_STALL)
