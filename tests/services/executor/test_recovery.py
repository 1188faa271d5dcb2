"""`kill -9`, restarts, `cleanup` and the Lease."""

import hashlib
import signal
from string import Template

import pytest
import yaml

from tests.services.executor.helpers import budget_counts, one_hot_node
from tests.support.paths import RELEASE
from trimtab.objects import marks
from trimtab.objects.kinds import DEPLOYMENTS, PODS
from trimtab_executor.pod_writes import evict
from trimtab_lab.kubelet import READY_AFTER
from trimtab_lab.lab import until

STEPS = [
    *("CREATE", "NOMINATE", "UNGATE", "LOWER_OLD_POD_COST"),
    *("ASK_PDB", "DEBIT_PDB", "HAND_OVER", "TIDY"),
]


@pytest.mark.parametrize("step", STEPS)
async def test_kill_9_of_the_executor_after_each_step_then_a_restart(scene, step):
    await one_hot_node(scene)
    async with scene.witness(web=1) as endpoints:
        doomed = await scene.start("run", "--apply", dying_after=step)
        assert await doomed.wait() == -signal.SIGKILL
        restarted = await scene.start("run", "--apply")
        await restarted.cycles(5)
        await scene.ends_up(web=["n2"])
        assert await restarted.stop() == 0
    assert endpoints.dips == {}
    assert not restarted.records(kind="command")
    assert not any("Standing by" in line["message"] for line in restarted.lines)
    assert sum((await scene.pacing()).started.values()) == 1


@pytest.mark.parametrize("step", ["RESET_OLD_POD_COST", "DELETE_STAND_IN"])
async def test_kill_9_in_the_middle_of_an_undo(scene, step):
    old = await one_hot_node(scene)
    await scene.interrupt_move(old, "n2", after="LOWER_OLD_POD_COST")
    await scene.budget("web", "second", minAvailable=0)
    async with scene.witness(web=1) as endpoints:
        assert await (await scene.start("cleanup", dying_after=step)).wait() == -signal.SIGKILL
        assert (await scene.trimtab("cleanup")).code == 0
        await scene.ends_up(web=["n1"])
    assert endpoints.dips == {}


async def test_move_run_again_resumes_but_not_to_another_node(scene):
    old = await one_hot_node(scene)
    await scene.interrupt_move(old, "n2", after="CREATE")
    assert "already moving to n2" in (await scene.move(old, "n3")).err
    assert (await scene.move(old, "n2")).code == 0
    await scene.ends_up(web=["n2"])
    assert (await scene.trimtab("cleanup")).out == "Nothing to clean up.\n"


async def test_cleanup_leaves_a_live_executors_move_and_finishes_a_dead_ones(scene):
    await one_hot_node(scene)
    scene.lab.kubelet.broken_nodes.add("n2")
    scene.configure(identity="first")
    executor = await scene.start("run", "--apply")
    await scene.stand_in()
    assert (await scene.trimtab("cleanup", "-o", "json")).json() == {
        "moves": [],
        "left_to": "first",
    }
    await executor.stop(signal.SIGKILL)
    scene.lab.kubelet.broken_nodes.clear()
    cleaned = await scene.trimtab("cleanup", "-o", "json")
    assert [move["result"] for move in cleaned.json()["moves"]] == ["moved"]
    await scene.ends_up(web=["n2"])


async def test_a_standby_waits_then_takes_over_the_move_in_flight(scene):
    await one_hot_node(scene, marks={READY_AFTER: "1"})
    scene.lab.kubelet.broken_nodes.add("n2")
    scene.configure(identity="first")
    first = await scene.start("run", "--apply")
    await scene.stand_in()
    scene.configure(identity="second")
    second = await scene.start("run", "--apply")
    await second.says("Standing by: first holds")
    assert await first.stop() == 0
    scene.lab.kubelet.broken_nodes.clear()
    await second.logs(result="moved")
    await scene.ends_up(web=["n2"])


async def test_a_lease_that_is_refused_for_a_while_is_waited_for(scene):
    trimtab = await scene.start("run", "--apply")
    await trimtab.says("Holding Lease")
    path = "/apis/rbac.authorization.k8s.io/v1/namespaces/trimtab/roles/trimtab-state"
    rules = (await scene.api.json("GET", path))["rules"]
    await scene.api.request("PATCH", path, {"rules": []})
    try:
        await trimtab.says("Cannot hold Lease")
    finally:
        await scene.api.request("PATCH", path, {"rules": rules})
    (old,) = await scene.app("web", ["n1"])
    # The executor joins in at once, so only the first step is sure to be the command's own.
    await scene.interrupt_move(old, "n2", after="CREATE")
    await scene.ends_up(web=["n2"])
    assert await trimtab.stop() == 0


async def test_of_two_processes_with_one_identity_the_older_stands_down(scene):
    older = await scene.start("run", "--apply")
    await older.says("Holding Lease")
    newer = await scene.start("run", "--apply")
    await older.says("Lost Lease")
    await newer.cycles(15)
    assert not any("Lost Lease" in line["message"] for line in newer.lines)
    assert sum("Holding Lease" in line["message"] for line in older.lines) == 1


async def test_an_old_pod_that_fails_while_marked_is_unmarked_and_blocks_nothing(scene):
    old, sibling = await scene.app("web", ["n1", "n1"])
    await scene.interrupt_move(old, "n2", after="LOWER_OLD_POD_COST")
    failed = {"status": {"phase": "Failed", "reason": "Evicted"}}
    await scene.api.request("PATCH", PODS.path(old.namespace, old.name, "status"), failed)
    assert (await scene.trimtab("cleanup")).code == 0
    await until(lambda: not scene.cluster.moves_in_flight(), "the move's marks to go")
    await scene.lab.settled(scene.namespace, "web")
    assert marks.DELETION_COST not in scene.cluster.pods.get(old.key).annotations
    free = min({"n2", "n3"} - {*scene.where("web")})
    assert (await scene.move(sibling, free)).code == 0


async def test_no_hand_over_once_something_else_has_changed_the_deletion_costs(scene):
    old, sibling = await scene.app("web", ["n1", "n3"])
    await scene.interrupt_move(old, "n2", after="LOWER_OLD_POD_COST")
    await scene.annotate(old, **{marks.DELETION_COST: "100"})
    assert "changed the pods' deletion costs" in (await scene.move(old, "n2")).err
    await scene.ends_up(web=["n1", "n3"])
    costs = {pod.uid: pod.annotations.get(marks.DELETION_COST) for pod in scene.pods()}
    assert costs == {old.uid: "100", sibling.uid: None}


async def test_a_stand_in_stays_while_a_shared_pdb_needs_it(scene):
    scene.configure(moving={"patience": "2s"})
    (a,), (b,) = await scene.app("a", ["n1"]), await scene.app("b", ["n1"])
    both = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]}
    await scene.budget("a", selector=both, minAvailable=2)
    await scene.interrupt_move(a, "n2", after="LOWER_OLD_POD_COST")
    scene.lab.kubelet.broken_nodes.update(["n1", "n2", "n3"])
    await budget_counts(scene, "a", 3, of=3)
    await evict(scene.api, b)  # a drain spends what the stand-in added to the budget
    await budget_counts(scene, "a", 2, of=3)

    assert "held" in (await scene.trimtab("cleanup")).out
    assert sum(pod.ready for pod in scene.pods()) == 2
    scene.lab.kubelet.broken_nodes.clear()
    await until(lambda: sum(pod.ready for pod in scene.pods()) == 3, "b to recover")
    scene.configure(moving={"patience": "5m"})  # it also limits the waits for the controllers
    assert (await scene.trimtab("cleanup")).code == 0
    await until(lambda: len(scene.pods("a")) == 1, "the move to end")


async def test_a_move_that_the_first_release_began_is_finished(scene):
    scene.lab.kubelet.sync_seconds = 1
    scene.configure(moving={"withdraw": "200ms"})
    (old,) = await scene.app("web", ["n1"])
    deployment = await scene.api.json("GET", DEPLOYMENTS.path(scene.namespace, "web"))
    left = Template((RELEASE / "move.yaml").read_text())
    old_marks, stand_in = yaml.safe_load(
        left.safe_substitute(
            namespace=scene.namespace,
            pod=old.name,
            pod_uid=old.uid,
            hash=old.labels["pod-template-hash"],
            deployment_uid=deployment["metadata"]["uid"],
            suffix=hashlib.sha256(old.uid.encode()).hexdigest()[:5],
        )
    ).values()
    spec = {**deployment["spec"]["template"]["spec"], "nodeName": "n2"}
    await scene.lab.create({"apiVersion": "v1", "kind": "Pod", "metadata": stand_in, "spec": spec})
    await scene.stand_in(ready=True)
    await scene.annotate(old, **old_marks["annotations"])
    async with scene.witness(web=1) as endpoints:
        (outcome,) = await (await scene.start("run", "--apply")).logs(kind="outcome")
        await scene.ends_up(web=["n2"])
    assert (outcome["result"], outcome["replacement"]) == ("moved", stand_in["name"])
    assert endpoints.dips == {}
