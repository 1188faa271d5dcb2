"""One round of samples, in the form that every metric source gives it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol, Self

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.clock import parse_duration
from trimtab.cluster.indexes import KindIndex
from trimtab.criteria.arrays import channel_array
from trimtab.criteria.table import CHANNELS
from trimtab.objects.meta import Meta
from trimtab.objects.metrics import ContainerMetrics, NodeMetrics, PodMetrics, Stall
from trimtab_collector.usage_fields import as_usage, pod_values, values_of

BITS_PER_BYTE = 8
_LONGEST_WINDOW = timedelta(hours=1)


class Sample(NamedTuple):
    at: datetime
    # By channel, with NaN for one that is not reported. It may stop short after the first four,
    # so that a metric source need not know of channels that it lacks.
    values: Sequence[float]


@dataclass(frozen=True)
class Samples:
    nodes: dict[str, Sample]
    pods: Mapping[str, Sample]  # by namespace/name
    span: timedelta = timedelta(0)  # how far back each sample averages
    stalls: dict[str, Stall] = field(default_factory=dict)  # by node's name, and by pod's key

    @classmethod
    def of(
        cls,
        nodes: KindIndex[NodeMetrics] | list[NodeMetrics],
        pods: KindIndex[PodMetrics] | list[PodMetrics],
    ) -> Self:
        by_pod = {pod.key: Sample(pod.timestamp, pod_values(pod)) for pod in pods}
        by_node = {node.name: Sample(node.timestamp, values_of(node.usage)) for node in nodes}
        windows = {node.window for node in nodes}
        stalls = {node.name: node.stall for node in nodes if node.stall}
        if stalls:
            stalls |= {pod.key: pod.stall for pod in pods if pod.stall}
        return cls(by_node, by_pod, max(map(_span, windows), default=timedelta(0)), stalls)

    def objects(self) -> Iterator[NodeMetrics | PodMetrics]:
        """The samples as a snapshot holds them, whatever their metric source."""
        for name, sample in self.nodes.items():
            yield NodeMetrics(
                Meta(name), sample.at, as_usage(sample.values), stall=self.stalls.get(name)
            )
        for key, sample in self.pods.items():
            namespace, _, name = key.partition("/")
            container = ContainerMetrics(usage=as_usage(sample.values))
            yield PodMetrics(
                Meta(name, namespace), sample.at, (container,), stall=self.stalls.get(key)
            )


class MetricSource(Protocol):
    async def read(self) -> Samples:
        """Raises TrimtabError when the metric source is missing or down."""


def as_arrays(samples: Collection[Sample]) -> tuple[Floats, Floats]:
    """Their times in Unix seconds, and their values as sample x channel."""
    times = np.array([sample.at.timestamp() for sample in samples], float)
    rows = [sample.values for sample in samples]
    if min(map(len, rows), default=0) < len(CHANNELS):
        unreported = (math.nan,) * len(CHANNELS)
        rows = [(*row, *unreported[len(row) :]) for row in rows]
    return times, channel_array(rows, len(rows))


def _span(window: str) -> timedelta:
    try:
        return min(parse_duration(window), _LONGEST_WINDOW)
    except ValueError:
        return timedelta(0)
