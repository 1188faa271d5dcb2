"""A drain evicts another replica in the instant before a PDB's status shows a surge's step."""

import signal

import pytest

from benchmarks.faults.rig import frozen
from tests.services.executor.helpers import budget_counts, chooses
from trimtab.kube.api import ApiError
from trimtab.objects import marks
from trimtab.objects.kinds import PODS
from trimtab_executor.pod_writes import evict
from trimtab_executor.surge.steps import Action
from trimtab_lab.lab import until


def controllers_frozen(scene):
    """That instant then lasts."""
    return frozen(scene.lab.plane.processes, "kube-controller-manager")


async def a_move_with_a_ready_stand_in(scene, withdraw):
    """Its PDB allows one disruption, which is the stand-in's doing."""
    scene.lab.kubelet.sync_seconds = 3
    scene.configure(moving={"withdraw": withdraw})
    old, sibling = await scene.app("web", ["n1", "n3"])
    await scene.budget("web", minAvailable=2)
    await scene.interrupt_move(old, "n2", after="LOWER_OLD_POD_COST")
    await budget_counts(scene, "web", 3, of=3)
    return old, sibling


async def assert_cannot_be_evicted(scene, pod):
    with pytest.raises(ApiError, match="disruption budget"):
        await evict(scene.api, pod)


async def the_pdb_is_as_before(scene):
    await budget_counts(scene, "web", 2, of=2)
    assert scene.cluster.pdbs.get(f"{scene.namespace}/web").status.disrupted_pods == {}


@pytest.mark.parametrize(("withdraw", "step"), [("1s", "WITHDRAW_OLD_POD"), ("0s", "HAND_OVER")])
async def test_a_drain_cannot_spend_the_old_pods_disruption(scene, withdraw, step):
    old, sibling = await a_move_with_a_ready_stand_in(scene, withdraw)
    with controllers_frozen(scene):
        await scene.interrupt_move(old, "n2", after=step)
        await assert_cannot_be_evicted(scene, sibling)
    await scene.trimtab("cleanup")
    await scene.ends_up(web=["n2", "n3"])
    await the_pdb_is_as_before(scene)


@pytest.mark.parametrize(
    ("withdraw", "step"), [("1s", "WITHDRAW_STAND_IN"), ("0s", "DELETE_STAND_IN")]
)
async def test_nor_that_of_a_stand_in_that_an_undo_removes(scene, withdraw, step):
    old, sibling = await a_move_with_a_ready_stand_in(scene, withdraw)
    await scene.annotate(old, **{marks.MOVE: "false"})
    with controllers_frozen(scene):
        assert await (await scene.start("cleanup", dying_after=step)).wait() == -signal.SIGKILL
        await assert_cannot_be_evicted(scene, sibling)
    await scene.trimtab("cleanup")
    await scene.ends_up(web=["n1", "n3"])
    await the_pdb_is_as_before(scene)


async def test_an_undo_keeps_a_stand_in_whose_disruption_a_drain_has_just_spent(scene):
    old, sibling = await a_move_with_a_ready_stand_in(scene, "0s")
    await scene.annotate(old, **{marks.MOVE: "false"})
    # An eviction that fails its precondition is as one whose deletion has yet to come.
    options = {"preconditions": {"resourceVersion": "1"}}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": options}
    path = PODS.path(sibling.namespace, sibling.name, "eviction")
    with controllers_frozen(scene):
        with pytest.raises(ApiError, match="409"):
            await scene.api.request("POST", path, eviction | {"metadata": {"name": sibling.name}})
        await chooses(await scene.start("cleanup"), Action.WAIT, times=2)
        assert sum(pod.ready for pod in scene.pods()) == 3


@pytest.mark.parametrize("cause", ["an opt-out", "the stand-in's deletion"])
async def test_an_undo_gives_the_disruption_back(scene, cause):
    old, _ = await a_move_with_a_ready_stand_in(scene, "0s")
    await scene.interrupt_move(old, "n2", after="DEBIT_PDB")
    await budget_counts(scene, "web", 2, of=3)
    if cause == "an opt-out":
        await scene.annotate(old, **{marks.MOVE: "false"})
    else:
        stand_in = await scene.stand_in()
        await scene.api.request("DELETE", PODS.path(stand_in.namespace, stand_in.name))
        await until(lambda: len(scene.pods()) == 2, "the stand-in to go")
    assert "undone" in (await scene.trimtab("cleanup")).out
    await scene.ends_up(web=["n1", "n3"])
    await the_pdb_is_as_before(scene)
