"""The collector measures and publishes a cycle in parts."""

from dataclasses import dataclass, field
from datetime import timedelta
from operator import attrgetter

import pytest

from tests.support.world import NOW, World
from trimtab.base import clock
from trimtab.cluster.state import Cluster
from trimtab.settings import Settings
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.service import Collector
from trimtab_collector.smoothing import SmoothedUsage

NODES = [f"n{number:02}" for number in range(50)]


@dataclass
class Surroundings:
    """A collector's view, metric source and bus."""

    cluster: Cluster
    synced: bool = True
    parts: list = field(default_factory=list)
    after_each_part: object = lambda: None

    async def read(self):
        return Samples.of(self.cluster.node_metrics, self.cluster.pod_metrics)

    async def publish_in_parts(self, parts):
        self.parts = []
        for part in parts:
            self.parts.append(part)
            self.after_each_part()

    @property
    def published(self):
        return sorted((node for part in self.parts for node in part), key=attrgetter("node"))


def cluster_of(nodes, cpu=1, at=NOW):
    world = World()
    for name in nodes:
        world.node(name)
    world.app("web", NODES * 2, cpu=cpu)
    return world.cluster(at)


@pytest.fixture(autouse=True)
def at_the_time_of_the_samples(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOW)


async def test_the_parts_add_up_to_the_whole_and_stay_smoothed_as_nodes_join():
    around, averages = Surroundings(Cluster()), SmoothedUsage()
    collector = Collector(around, around, around, Settings())
    for nodes, cpu, age in [(NODES, 1, 30), ([*NODES, "a-newcomer"], 3, 0)]:
        around.cluster = cluster_of(nodes, cpu, NOW - timedelta(seconds=age))
        await collector.collect()
        averages, whole = measure(averages, await around.read(), around.cluster, Settings(), NOW)
        assert len(around.parts) > 1
        assert around.published == whole
    assert all(2 < node.reading.usage.cpu < 6 for node in around.published[1:])


async def test_a_cycle_is_whole_though_nodes_leave_while_it_is_published():
    cluster = cluster_of(NODES)
    leaving = iter(NODES)
    around = Surroundings(cluster, after_each_part=lambda: cluster.remove("Node", next(leaving)))
    await Collector(around, around, around, Settings()).collect()
    assert [(node.node, node.pool_size) for node in around.published] == [(n, 50) for n in NODES]
