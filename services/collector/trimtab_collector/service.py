"""The collector's loop."""

import asyncio
import logging
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.bus.interface import Bus
from trimtab.cluster.state import View
from trimtab.messages.metrics import NodeUsage
from trimtab.objects.nodes import Node
from trimtab.process.health import HEALTH
from trimtab.process.logs import DeduplicatingLog
from trimtab.process.telemetry import LAST_CYCLE, UNMEASURED
from trimtab.settings import Settings
from trimtab_collector.measure import Survey, measure_nodes
from trimtab_collector.samples import MetricSource, Samples
from trimtab_collector.smoothing import SmoothedUsage

log = logging.getLogger(__name__)

_LONGEST_CYCLE_SECONDS = 600
_PARTS = 32  # at 5,000 nodes, each is then about one of the producer's batches


class Collector:
    def __init__(self, source: MetricSource, view: View, bus: Bus, settings: Settings) -> None:
        self._source, self._view, self._bus, self._settings = source, view, bus, settings
        self._averages: dict[int, SmoothedUsage] = {}  # by part
        self._problems = DeduplicatingLog(log)

    async def run(self) -> NoReturn:
        interval = self._settings.interval.total_seconds()
        with HEALTH.expecting_heartbeats(
            "The collector", seconds=interval + _LONGEST_CYCLE_SECONDS
        ) as beat:
            while True:
                began = time.monotonic()
                try:
                    await self.collect()
                except TrimtabError as error:  # the next cycle is the retry
                    self._problems.report("cycle", f"No metrics, so no moves; retrying. {error}")
                else:
                    if self._problems.clear("cycle"):
                        log.info("Metrics are back.")
                beat()
                await asyncio.sleep(interval - (time.monotonic() - began))

    async def collect(self) -> None:
        samples = await self._source.read()
        if self._view.synced:
            log.debug("Collected %d nodes and %d pods", len(samples.nodes), len(samples.pods))
            await self._bus.publish_in_parts(self._measure(samples))
            LAST_CYCLE.labels("collector").set_to_current_time()

    def _measure(self, samples: Samples) -> Iterator[list[NodeUsage]]:
        """A part of the nodes at a time, so that readers begin while the rest are measured."""
        cluster, settings = self._view.cluster, self._settings
        survey = Survey.of(samples, cluster, settings, clock.now())
        unmeasured = 0
        for part, nodes in _in_parts(survey.nodes).items():
            averages = self._averages.get(part, SmoothedUsage())
            self._averages[part], usage = measure_nodes(averages, nodes, survey, cluster, settings)
            unmeasured += sum(node.reading is None for node in usage)
            yield usage
        UNMEASURED.set(unmeasured / max(len(survey.nodes), 1))


def _in_parts(nodes: list[Node]) -> dict[int, list[Node]]:
    """A node's name alone decides its part, so it finds its averages there in every cycle."""
    parts = defaultdict(list)
    for node in nodes:
        parts[zlib.crc32(node.name.encode()) % _PARTS].append(node)
    return parts
