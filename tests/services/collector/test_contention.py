"""From pressure stall figures to a plan."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from tests.support.world import NOW, World, key_of, node_of, routes, skip_of
from trimtab.base.errors import BadInputError
from trimtab.files.recorded_stalls import RecordedStalls
from trimtab.files.recording import Recording, read_recording, write_recording
from trimtab.files.snapshot import read_snapshot, write_snapshot
from trimtab.messages.metrics import NodeUsage
from trimtab.objects.metrics import CPU_STALL, Stall
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.explain import Explanation
from trimtab_app.simulator.replay import replay
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage


class StalledWorld(World):
    """`a`, `b` and `c` are all at 60% CPU or a little under, so none is hot by its usage."""

    def __init__(self, limit=None, request="100m"):
        super().__init__()
        self.stalls = {}
        for name, cpu in (("a", 0), ("b", 5), ("c", 5)):
            self.node(name, cpu)
        resources = {"requests": {"cpu": request}, "limits": {"cpu": limit} if limit else {}}
        spec = {"containers": [{"name": "app", "image": "app:1", "resources": resources}]}
        self.keys = [self.app(f"web{n}", "a", cpu=1, spec=spec).key for n in range(6)]

    def wait(self, node, **of_pods):
        self.stalls |= {"a": {"waiting": node}, **dict.fromkeys(self.keys, of_pods)}
        return self

    def metrics(self, at=NOW):
        for item in super().metrics(at):
            key = key_of(item) if item["kind"] == "PodMetrics" else item["metadata"]["name"]
            yield item | ({CPU_STALL: self.stalls[key]} if self.stalls.get(key) else {})


def measured(world, averages=None, at=NOW):
    cluster = world.cluster(at)
    samples = Samples.of(cluster.node_metrics, cluster.pod_metrics)
    averages, nodes = measure(averages or SmoothedUsage(), samples, cluster, Settings(), at)
    return averages, next(node for node in nodes if node.node == "a")


@pytest.mark.parametrize("policy", ["trimtab", "ktahp"])
def test_a_node_at_60_percent_whose_pods_wait_is_relieved(policy):
    world = StalledWorld()
    world.usage["c"] = (2, 0, None)
    calm = world.plan(scoring={"high": 1.5})
    assert (node_of(calm, "a")["state"], calm["moves"]) == ("normal", [])

    plan = world.wait(0.5, waiting=0.5).plan(scoring={"high": 1.5}, planning={"policy": policy})
    node = node_of(plan, "a")
    assert node["reason"] == (
        "cpu is at 60% but counts as 90%, above the 80% ceiling; "
        "its pods wait for a core 50% of the time"
    )
    assert plan["moves"][0]["reason"] == "eases contention, taking cpu from 60% to 50%"
    assert node["utilization"]["cpu"] == 0.6
    assert node["utilization_after"]["cpu"] == pytest.approx(0.6 - 0.1 * len(plan["moves"]))
    assert plan["weights"] == calm["weights"]


@pytest.mark.parametrize("cores", [1, 0.3])
def test_a_node_whose_pods_wait_is_no_target(cores):
    world = StalledWorld()
    world.usage |= dict.fromkeys(world.keys, (cores, 0, 0)) | {"c": (7, 0, None)}
    world.usage["b"] = (8.5, 0, None)
    pod = world.app("api", "b", cpu=0.8).key
    assert (pod, "a") in routes(world.plan())
    assert "a" not in dict(routes(world.wait(0.5, waiting=0.5).plan())).values()


@pytest.mark.parametrize(
    ("world", "of_pods", "for_cores"),
    [
        ({}, {"waiting": 0.4}, 0.4),
        ({}, {"waiting": 0.9}, 0.6),  # no more than the node's own figure
        ({}, {"waiting": 0}, 0),  # something other than a pod waits
        ({}, {}, 0.6),  # no limit could be the cause
        ({"limit": "1"}, {"waiting": 0.6}, 0),
        ({"limit": "1"}, {}, 0),
        ({"limit": "2"}, {"waiting": 0.6}, 0),  # bursts could reach the limit
        ({"limit": "10"}, {"waiting": 0.6}, 0.4),  # but not this one, so often
        ({"limit": "2"}, {"waiting": 0.6, "throttled": 0.1}, 0.5),
        ({"limit": "2"}, {"waiting": 0.6, "throttled": 0.7}, 0),
        ({"limit": "2"}, {"throttled": 0.01}, 0.54),
        ({"limit": "2"}, {"throttled": 0.2}, 0),
        ({"limit": "1", "request": "1"}, {"waiting": 0.6, "throttled": 0}, 0),  # maybe pinned
        ({"limit": "2"}, {"waiting": 0.6, "throttled": -1}, 0),
    ],
)
def test_only_waiting_that_no_limit_can_account_for_is_the_nodes(world, of_pods, for_cores):
    _, node = measured(StalledWorld(**world).wait(0.6, **of_pods))
    assert node.reading.contention.for_cores == pytest.approx(for_cores)


def test_a_limited_pod_with_no_metrics_may_be_the_cause():
    world = StalledWorld(limit="100").wait(0.6)
    assert measured(world)[1].reading.contention.for_cores > 0.4
    world.silent.add(world.keys[0])
    assert measured(world)[1].reading.contention.for_cores == 0


@pytest.mark.parametrize("of_pod", [{"waiting": 0.6}, {}])
def test_a_pod_that_is_nearly_all_of_its_nodes_load_would_wait_anywhere(of_pod):
    world = StalledWorld().wait(0.6)
    world.usage |= dict.fromkeys(world.keys, (0.1, 0, 0)) | {world.keys[0]: (5.5, 0, 0)}
    world.stalls[world.keys[0]] = of_pod
    plan = world.plan()
    assert (plan["moves"], plan["skipped"]) == ([], [])
    assert "on a, but nothing shows that cores are short" in plan["notes"][0]


def test_a_pod_that_its_own_limit_holds_back_is_left_alone_with_that_reason(cli, tmp_path):
    world = StalledWorld(limit="1").wait(0.7, waiting=0.01)
    world.stalls[key := world.keys[0]] = {"waiting": 0.8}
    plan = world.plan()
    assert (node_of(plan, "a")["state"], plan["moves"]) == ("normal", [])
    assert node_of(plan, "a")["reason"].endswith("own CPU limits can account for")
    assert [skip["pod"] for skip in plan["skipped"]] == [key]
    assert skip_of(plan, key)["code"] == "own-cpu-limit"

    explained = Explanation.of(key, world.cluster(), Settings(), NOW)
    assert (explained.code, explained.cure) == ("own-cpu-limit", "raise or remove its CPU limit")

    (file := tmp_path / "snapshot.json").write_text(json.dumps(world.snapshot()))
    shown = cli("plan", "--from", file).stdout
    assert "WAIT %" in shown
    assert "Pods that no move would help" in shown


@pytest.mark.parametrize(
    ("cpu", "memory", "waiting", "state"),
    [
        (8.5, 0, 0.01, "normal"),
        (8.5, 0, None, "hot"),
        (8.5, 0, 0.06, "hot"),
        (9.1, 0, 0.01, "hot"),
        (8.5, 34, 0.01, "hot"),
    ],
)
def test_a_calm_node_is_excused_a_little_cpu_and_no_memory(cpu, memory, waiting, state):
    world = StalledWorld().wait(waiting, waiting=0)
    world.usage |= {"a": (cpu - 6, memory, None), "b": (7, 0, None), "c": (7, 0, None)}
    plan = world.plan()
    assert node_of(plan, "a")["state"] == state
    if state == "normal":
        assert node_of(plan, "a")["reason"].endswith("but nothing waits for a core")
        assert plan["moves"] == []


@pytest.mark.parametrize(("waiting", "limit"), [(-0.1, 0.25), (50, 0.25), (0.5, 0)])
def test_faulty_or_unwanted_figures_change_nothing(waiting, limit):
    plan = StalledWorld().wait(waiting, waiting=0.5).plan(scoring={"contention": limit})
    assert plan == StalledWorld().plan()


def test_messages_mention_contention_only_if_there_are_figures():
    world = StalledWorld()
    plan = ClusterPlan.of(world.cluster(), Settings(), NOW)
    messages = (*plan.inputs.usage, *plan.scores)
    assert not any("contention" in each.model_dump_json() for each in messages)
    _, node = measured(world.wait(0.5, waiting=0.5))
    assert NodeUsage.model_validate_json(node.model_dump_json()).reading == node.reading


def test_a_short_spell_of_waiting_is_smoothed_away():
    averages, _ = measured(StalledWorld().wait(0, waiting=0))
    _, node = measured(StalledWorld().wait(0.9, waiting=0.9), averages, NOW + timedelta(seconds=15))
    assert 0.1 < node.reading.contention.for_cores < 0.2
    assert node.reading.contention.usable == 1


@pytest.mark.parametrize(("total", "stall"), [(9, Stall(0.5)), (0, None)])
def test_a_kubelets_figures_outlast_a_snapshot_unless_nothing_counts(tmp_path, total, stall):
    psi = {"some": {"total": total, "avg10": 50, "avg60": 9}, "full": {"total": total, "avg10": 1}}
    stats = {
        "cpu": {"time": NOW.isoformat(), "usageNanoCores": 1, "psi": psi},
        "memory": {"workingSetBytes": 1},
    }
    pod = {"podRef": {"namespace": "shop", "name": "web"}, **stats}
    file = tmp_path / "summary.json"
    file.write_text(json.dumps({"node": {"nodeName": "a", **stats}, "pods": [pod]}))
    cluster = read_snapshot([str(file)])
    for item in Samples.of(cluster.node_metrics, cluster.pod_metrics).objects():
        cluster.put(item)
    file.write_text(json.dumps(write_snapshot(cluster)))
    cluster = read_snapshot([str(file)])
    assert [each.stall for each in (*cluster.node_metrics, *cluster.pod_metrics)] == [stall] * 2


def test_a_recording_keeps_the_figures_and_replays_them_until_the_node_changes(tmp_path):
    world, steps = StalledWorld(), 6
    keys = [*world.keys, world.app("api", "b").key, world.app("db", "c").key]
    usage = np.zeros((steps, len(keys), 4), np.float32)
    usage[:, :, 0] = [1] * 6 + [5, 5]
    calm = Recording(world.cluster(), keys, usage, NOW, timedelta(hours=1))
    stalls = RecordedStalls.empty(["a", *world.keys], steps)
    stalls.series["waiting"][:] = 0.5
    write_recording(replace(calm, stalls=stalls), str(tmp_path))

    assert replay(calm, "trimtab", Settings()).moves == []
    moves = replay(read_recording(str(tmp_path)), "trimtab", Settings()).moves
    assert {move.step for move in moves if "contention" in move.reason} == {0}

    with np.load(file := tmp_path / "usage.npz") as archive:
        arrays = dict(archive)
    np.savez(file, **arrays | {"cpu_waiting": np.zeros(3)})
    with pytest.raises(BadInputError, match="cpu_waiting must be a table"):
        read_recording(str(tmp_path))
