"""`trimtab drain` and `evacuate` on the real control plane, and beside the real kubectl."""

import asyncio
import signal

import pytest

from tests.services.executor.helpers import budget_counts
from tests.support.custom_resources import eventually
from tests.support.world import ZONE
from trimtab.kube.executors import ExecutorFinder
from trimtab.objects import marks
from trimtab.objects.kinds import EVENTS, NODES, PODS
from trimtab.objects.meta import condition
from trimtab_app.executor_caps import within_executors_caps
from trimtab_lab import manifests
from trimtab_lab.lab import until


@pytest.fixture
async def operator(scene):
    """The documented rights, and the one more that a drain needs."""
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "cordon"}}
    rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}
    account = {"kind": "ServiceAccount", "name": "trimtab-standalone", "namespace": "trimtab"}
    binding = {"roleRef": {"kind": "ClusterRole", "name": "cordon"}, "subjects": [account]}
    await scene.add_for_now({**head, "kind": "ClusterRole", "rules": [rule]})
    await scene.add_for_now({**head, "kind": "ClusterRoleBinding", **binding})
    return scene


async def set_node(scene, name, **spec):
    await scene.api.request("PATCH", NODES.path("", name), {"spec": spec})


async def guarded(scene, *names, **options):
    """Single replicas on n1, which their PDBs let nobody evict."""
    await asyncio.gather(*(scene.app(name, ["n1"], **options) for name in names))
    await asyncio.gather(*(scene.budget(name, minAvailable=1) for name in names))


def stand_ins(scene):
    return [pod for pod in scene.pods() if marks.STAND_IN in pod.labels]


async def pods_on(scene, node):
    """By the API server, as the lab's watch may be behind that of a drain that has just ended."""
    pods, _ = await scene.api.list_all(PODS)
    return [pod.key for pod in pods if pod.spec.node_name == node and not pod.finished]


async def install_executor(scene):
    """Returns once its caps are on its Lease. Its cycles do not wait for that write."""

    async def has_claimed():
        return any(each.claim for each in await ExecutorFinder(scene.api).holders())

    installed = await scene.start("run", "--apply")
    await installed.cycles(2)
    await eventually(has_claimed, True)


async def test_a_drain_surges_by_real_load_lists_the_rest_and_then_evicts_it(operator):
    scene = operator
    await scene.heat("n2", "6")
    await guarded(scene, "web", "api")
    await scene.app("pair", ["n1", "n1"])
    (single,) = await scene.app("single", ["n1"], strategy={"type": "Recreate"})

    async with scene.witness(web=1, api=1, pair=2) as endpoints:
        first = await scene.trimtab("drain", "n1", "-o", "json")
    assert (first.code, endpoints.dips) == (1, {})
    assert [(pod["pod"], pod["code"]) for pod in first.json()["left"]] == [
        (single.key, "cannot-surge")
    ]
    assert {(m["result"], m["strategy"]) for m in first.json()["moves"]} == {("moved", "evacuate")}
    assert "[4/5]" in first.err
    await scene.ends_up(web=["n3"], api=["n3"], pair=["n2", "n3"], single=["n1"])

    second = await scene.trimtab("drain", "n1", "--evict")
    assert (second.code, second.out) == (0, "Drained n1: 0 pods moved, 1 evicted, 0 left.\n")
    assert await pods_on(scene, "n1") == []


async def test_no_eviction_counts_on_a_replica_whose_node_has_gone(operator):
    scene = operator
    pod, *_ = await scene.app("db", ["n1", "n2", "n3"], strategy={"type": "Recreate"})
    await scene.budget("db", minAvailable=2)
    await budget_counts(scene, "db", healthy=3, of=3)
    await scene.lab.add_nodes(manifests.node("n4", labels={ZONE: "another"}))
    # Its pod shows as Ready until it is collected, at least 40 s later.
    await scene.api.request("DELETE", NODES.path("", "n2"))
    scene.configure(planning={"evict": True})

    moving = await scene.move(pod, "n4")
    assert (moving.code, "on a node that is not Ready" in moving.out + moving.err) == (1, True)
    scene.configure(moving={"patience": "1s"})
    draining = await scene.trimtab("drain", "n1", "--evict", "--force", "-o", "json")
    (left,) = draining.json()["left"]
    assert "PDB db still counts" in left["reason"]
    assert await pods_on(scene, "n1") == [pod.key]


async def test_without_the_right_to_cordon_nothing_changes(scene):
    await scene.app("web", ["n1"])
    finished = await scene.trimtab("drain", "n1")
    assert (finished.code, "patch nodes" in finished.err) == (1, True)
    await scene.ends_up(web=["n1"])


async def test_with_no_room_stand_ins_wait_pending_through_a_kill_until_a_node_is_added(operator):
    scene, amd64 = operator, {"kubernetes.io/arch": "amd64"}
    for name, labels in (("n1", amd64), ("n2", {"kubernetes.io/arch": "arm64"})):
        await scene.api.request("PATCH", NODES.path("", name), {"metadata": {"labels": labels}})
    await set_node(scene, "n3", unschedulable=True)
    await guarded(scene, "web", "api")

    def unschedulable():
        reasons = [condition(p.status.conditions, "PodScheduled").reason for p in stand_ins(scene)]
        return reasons == ["Unschedulable"] * 2

    async with scene.witness(web=1, api=1) as endpoints:
        killed = await scene.start("drain", "n1")
        await until(unschedulable, "two Pending stand-ins")
        await killed.stop(signal.SIGKILL)
        again = await scene.start("drain", "n1")
        await again.says("Resuming")
        await scene.lab.add_nodes(manifests.node("n4", labels=amd64))
        assert await again.wait() == 0
    await scene.ends_up(web=["n4"], api=["n4"])
    assert endpoints.dips == {}


async def test_an_uncordon_or_the_timeout_ends_a_drain_and_leaves_no_stand_in(operator):
    scene = operator
    await guarded(scene, "web")
    scene.lab.kubelet.broken_nodes |= {"n2", "n3"}
    draining = await scene.start("drain", "n1")
    await scene.stand_in()
    await set_node(scene, "n1", unschedulable=False)
    assert await draining.wait() == 1
    await scene.ends_up(web=["n1"])

    late = await scene.trimtab("drain", "n1", "--timeout", "2s", "-o", "json")
    assert (late.code, [pod["code"] for pod in late.json()["left"]]) == (1, ["drain-timeout"])
    await scene.ends_up(web=["n1"])


async def test_a_drain_keeps_to_the_caps_of_an_installed_executor(operator):
    scene = operator
    await guarded(scene, "a", "b", "c")
    scene.configure(planning={"max_in_flight": 2})
    await install_executor(scene)
    scene.configure(planning={"max_in_flight": None})

    draining, most = await scene.start("drain", "n1"), 0
    async with scene.witness(a=1, b=1, c=1) as endpoints:
        while not draining.reading.done():
            most = max(most, len(stand_ins(scene)))
            await asyncio.sleep(0.01)
    assert (await draining.wait(), most, endpoints.dips) == (0, 2, {})
    assert await pods_on(scene, "n1") == []


async def test_an_executor_that_sets_no_cap_holds_a_command_to_the_default_one(operator):
    scene = operator
    await install_executor(scene)

    async def cap_within(own, **purpose):
        scene.configure(planning={"max_in_flight": own})
        return (
            await within_executors_caps(scene.api, scene.settings, **purpose)
        ).planning.max_in_flight

    assert [await cap_within(own) for own in (None, 5, 40)] == [None, 5, 10]
    assert await cap_within(40, evacuating=True) == 25


async def test_with_evacuate_on_cordons_kubectl_drain_gets_past_a_single_replicas_pdb(scene):
    await guarded(scene, "web")
    await scene.app("unguarded", ["n1"])
    scene.lab.usage.silent_nodes |= {"n1", "n2", "n3"}
    await set_node(scene, "n3", unschedulable=True)
    scene.configure(interval="1h", evacuate={"when": "cordon"})
    await scene.start("run", "--apply", "--strategy", "evacuate")

    async with scene.witness(web=1) as endpoints:
        kubectl = await asyncio.create_subprocess_exec(
            *(scene.lab.plane.programs / "kubectl", "drain", "n1", "--timeout=60s"),
            *(f"--kubeconfig={scene.lab.kubeconfig}", f"--cache-dir={scene.folder}"),
        )
        assert await kubectl.wait() == 0
        await scene.ends_up(web=["n2"], unguarded=["n2"])
    assert endpoints.dips == {}


async def test_evacuate_acts_on_a_removal_taint_and_names_itself_everywhere(scene):
    await guarded(scene, "web")
    await scene.heat("n2", "5")
    scene.configure(planning={"max_moves_per_hour": 0})
    running = await scene.start("run", "--apply", "--strategy", "evacuate")
    await running.cycles(3)
    await set_node(scene, "n1", taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
    await running.logs(result="moved", strategy="evacuate")
    await scene.ends_up(web=["n3"])
    assert 'moves_total{result="moved",strategy="evacuate"} 1.0' in await running.get("/metrics")
    events = await scene.api.json(
        "GET", EVENTS.path(scene.namespace), fieldSelector="source=trimtab"
    )
    (event,) = events["items"]
    assert event["metadata"]["annotations"]["trimtab.io/strategy"] == "evacuate"
