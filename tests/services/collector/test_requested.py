import json

import pytest

from tests.support.world import GIB, NOW, World, ago, asking, merge, node_of, routes
from trimtab.objects.kinds import NODE_METRICS
from trimtab.settings import Settings
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_lab.lab import path_of, until

REQUESTS = {"metrics": {"source": "requests"}}


def measured(world, averages=None):
    averages, nodes = measure(
        averages or SmoothedUsage(), Samples({}, {}), world.cluster(), Settings(**REQUESTS), NOW
    )
    return averages, {node.node: node for node in nodes}


@pytest.fixture
def world():
    """By its metrics `busy` is hot, and by requests `booked` is."""
    world = World()
    world.node("booked")
    world.node("busy", cpu=7)
    world.app("web", ["booked"] * 3, cpu=0.1, spec=asking(cpu="3", memory="1Gi"))
    world.app("api", "busy", cpu=2, spec=asking())
    return world


def test_bound_pods_count_until_they_finish_and_a_change_shows_at_once(world):
    averages, nodes = measured(world)
    usage = nodes["booked"].reading.usage
    assert (usage.cpu, usage.memory, usage.rx) == (9, 3 * GIB, None)
    assert nodes["busy"].pods == {"shop/api-5d8f-0": (0, 0, 0, 0)}

    done, leaving, pending, _ = world.of_kind("Pod")
    done["status"]["phase"] = "Succeeded"
    merge(leaving, {"metadata": {"deletionTimestamp": ago(seconds=1)}})
    merge(pending, {"spec": {"nodeName": None}, "status": {"nominatedNodeName": "booked"}})
    earlier = SmoothedUsage(averages.rows, averages.times - 1, averages.values)
    assert measured(world, earlier)[1]["booked"].reading.usage.cpu == 3


def test_a_pod_from_a_clock_that_is_ahead_counts_and_no_request_is_implausible(world):
    big = world.app("big", "busy", spec=asking(cpu="100"))
    big.pod["metadata"]["creationTimestamp"] = ago(seconds=-5)
    busy = measured(world)[1]["busy"]
    assert (busy.excluded, busy.pods[big.key][0]) == (None, 100)


def test_bandwidth_counts_once_some_pod_requests_it(world):
    world.app("video", "busy", marks={"kubernetes.io/egress-bandwidth": "2G"})
    nodes = measured(world)[1]
    assert (nodes["busy"].reading.usage.tx, nodes["booked"].reading.usage.tx) == (2e9, 0)


@pytest.mark.parametrize("has_metrics", [True, False])
def test_a_snapshot_is_planned_by_requests_whether_or_not_it_has_metrics(cli, world, has_metrics):
    assert node_of(world.plan(), "busy")["state"] == "hot"
    snapshot = world.snapshot() if has_metrics else {"kind": "List", "items": world.items}
    flags = ("--from", cli.file(snapshot), "--config", cli.file(REQUESTS, "settings"))
    plan = json.loads(cli("plan", "-o", "json", *flags).stdout)
    ((pod, target),) = routes(plan)
    assert (node_of(plan, "booked")["state"], target) == ("hot", "busy")
    assert plan["reach"]["basis"] == "requests"
    assert "No node has metrics" not in " ".join(plan["notes"])
    assert "busy" in cli("explain", pod, *flags).stdout


@pytest.mark.servers
async def test_a_cluster_with_no_metrics_api_is_levelled(scene):
    await scene.app("web", ["n1"] * 3, pod=asking(cpu="3"))  # they use next to nothing
    scene.configure(**REQUESTS, scoring={"confirm": 1})
    registration = scene.lab.metrics.registration()[1]
    await scene.api.request("DELETE", path_of(registration))
    try:
        snapshot = (await scene.trimtab("snapshot")).json()
        assert not [item for item in snapshot["items"] if item["kind"].endswith("Metrics")]
        assert len(routes((await scene.trimtab("plan", "-o", "json")).json())) == 2
        running = await scene.start("run", "--apply")
        await until(lambda: scene.where("web") == ["n1", "n2", "n3"], "a pod on each node", 30)
        await scene.ends_up(web=["n1", "n2", "n3"])
        assert not running.records(level="warning")
    finally:
        await scene.lab.create(registration)
        await scene.lab.answers(NODE_METRICS.path())
