"""When something goes wrong around a preemption, no more pods are deleted than it needed."""

import pytest
from msgspec.structs import replace

from tests.services.scheduler.offline import pending
from tests.services.scheduler.stub_api import StubbedScheduler
from tests.support.servers import running
from tests.support.world import World, asking
from trimtab.guards.placeholders import PLACEHOLDER
from trimtab.kube.api import ApiError
from trimtab.objects.kinds import PDBS
from trimtab.objects.pods import PodStatus
from trimtab_lab.lab import until
from trimtab_scheduler.preemption import preemptor
from trimtab_scheduler.preemption.pauses import Pauses

FIRST, SECOND = "old-5d8f-1", "old-5d8f-0"  # the order in which they are deleted
REJECTED = PodStatus(phase="Failed", reason="OutOfcpu")


def ours(name, cpu, priority=0, owner=None):
    spec = asking(cpu=cpu) | {"schedulerName": "trimtab", "priority": priority}
    return pending(name, spec, app=name, owner=owner)


@pytest.fixture
async def stub():
    """One node, which two pods fill."""
    world = World()
    world.node("n0")
    world.app("old", ["n0", "n0"], spec=asking(cpu="5"))
    stub = StubbedScheduler(world.cluster())
    async with running(stub.run()):
        yield stub


def failing(action, name, error):
    def before(its_action, pod):
        if (its_action, pod.name) == (action, name):
            raise error

    return before


async def settled(stub):
    """A pod of the lowest priority is tried after every other that is due."""
    stub.store(ours("probe", "11", -1), overtaking=True)
    await stub.says("probe", "no room")


async def test_the_other_victims_are_spared_if_the_pod_is_deleted(stub):
    stub.before = lambda _, victim: victim.name == FIRST and stub.remove("urgent")
    stub.store(ours("urgent", "10", 100))
    await until(lambda: stub.deleted, "a victim")
    await settled(stub)
    assert stub.deleted == [FIRST]


async def test_a_victim_that_has_finished_meanwhile_is_spared(stub):
    other = stub.stored(SECOND)
    stub.before = lambda *_: stub.store(replace(other, status=PodStatus(phase="Succeeded")))
    stub.store(ours("urgent", "10", 100))
    await until(lambda: stub.deleted, "a victim")
    await settled(stub)
    assert stub.deleted == [FIRST]


async def test_a_pod_keeps_the_room_of_its_first_victim_if_the_server_fails_on_the_second(stub):
    stub.before = failing("delete", SECOND, ApiError(500, "etcd is away"))
    stub.store(ours("urgent", "10", 100))
    await stub.says("urgent", "etcd is away")
    assert stub.stored("urgent").status.nominated_node_name == "n0"
    stub.before = lambda *_: None
    stub.remove(FIRST)
    await until(lambda: stub.deleted == [FIRST, SECOND], "the second victim", 10)


async def test_a_pod_that_cannot_be_bound_does_not_preempt_its_victims_replacement(stub):
    stub.before = failing("bind", "urgent", ApiError(403, "a policy forbids it"))
    stub.store(ours("urgent", "5", 100))
    await until(lambda: stub.deleted, "the victim")
    stub.store(ours("replacement", "5"))
    stub.remove(FIRST)
    await until(lambda: stub.stored("replacement").spec.node_name, "the room to be given up")
    await stub.says("urgent", "can take it")
    assert stub.deleted == [FIRST]
    assert "in vain" in stub.messages["urgent"]


async def test_a_pod_whose_room_another_scheduler_keeps_taking_stops_at_three_victims(stub):
    async def replace_victim(number):
        await until(lambda: len(stub.deleted) > number, "a victim", 10)
        stub.store(pending(f"theirs{number}", asking(cpu="5") | {"nodeName": "n0"}))
        stub.remove(stub.deleted[number])

    stub.store(ours("urgent", "5", 100))
    for number in range(3):
        await replace_victim(number)
    await until(lambda: len(stub.deleted) > 3 or "in vain" in stub.messages["urgent"], "a decision")
    assert len(stub.deleted) == 3


async def test_a_workload_whose_preemptors_the_kubelet_keeps_rejecting_stops_at_three_victims(stub):
    async def lose_the_race(number):
        name = f"urgent{number}"
        await until(lambda: len(stub.deleted) > number, "a victim", 10)
        stub.remove(stub.deleted[number])
        await until(lambda: stub.stored(name).spec.node_name, "the pod to be bound", 10)
        stub.store(pending(f"theirs{number}", asking(cpu="5") | {"nodeName": "n0"}))
        stub.store(replace(stub.stored(name), status=REJECTED))

    for number in range(3):
        stub.store(ours(f"urgent{number}", "5", 100, owner="urgent"))
        await lose_the_race(number)
    stub.store(ours("last", "5", 100, owner="urgent"))
    await stub.says("last", "can take it")
    assert "in vain" in stub.messages["last"]
    assert len(stub.deleted) == 3


async def test_a_pod_keeps_its_room_while_pdbs_cannot_be_read(stub):
    stub.store(ours("urgent", "10", 100))
    await until(lambda: len(stub.deleted) == 2, "the victims")
    stub.forbidden.add(PDBS)  # as for a moment after the API server restarts
    stub.remove(FIRST)
    stub.store(ours("replacement", "5"))
    await stub.says("replacement", "no room")
    await settled(stub)
    assert stub.stored("urgent").status.nominated_node_name == "n0"


async def test_a_pod_is_not_tried_again_until_the_watch_shows_its_victims(stub, monkeypatch):
    monkeypatch.setattr(preemptor, "_WATCH_SECONDS", 0)
    stub.store(ours("urgent", "5", 100))
    with stub.stalled_watch():
        await until(lambda: stub.deleted, "the victim")
        await settled(stub)
        assert stub.deleted == [FIRST]
    stub.remove(FIRST)
    await until(lambda: stub.stored("urgent").spec.node_name, "the pod to be bound", 10)


async def test_a_pod_for_which_moves_are_making_room_does_not_preempt(stub):
    meta = {"name": "held", "namespace": "shop", "labels": {PLACEHOLDER: "urgent"}}
    meta["ownerReferences"] = [{"kind": "Pod", "name": "urgent", "uid": "urgent"}]
    stub.store(
        pending(
            "held",
            asking() | {"schedulingGates": [{"name": PLACEHOLDER}]},
            metadata=meta,
            status={"nominatedNodeName": "n0"},
        )
    )
    stub.store(ours("urgent", "5", 100))
    await stub.says("urgent", "can take it")
    await settled(stub)
    assert stub.deleted == []
    stub.remove("held")
    await until(lambda: stub.deleted == [FIRST], "the victim", 10)


def test_the_pause_doubles_with_each_preemption_in_vain_and_spares_a_successor():
    pauses, pod = Pauses(), ours("urgent", "1")
    pauses.note_room_given_up(pod, 0)
    assert not pauses.is_paused(pod, 0)
    for now, end in ((0, 300), (1000, 1600)):
        pauses.note_victims(pod, now)
        pauses.note_room_given_up(pod, now)
        pauses.note_room_given_up(pod, now + 1)
        assert (pauses.is_paused(pod, end - 1), pauses.is_paused(pod, end)) == (True, False)
    assert not pauses.is_paused(replace(pod, metadata=replace(pod.metadata, uid="next")), 1000)


def preempt_and_end(pauses, statuses, now):
    for number, status in enumerate(statuses):
        pod = ours(f"urgent{number}", "1", owner="urgent")
        pauses.note_victims(pod, now)
        pauses.note_fate(pod.key, replace(pod, status=status), now)


@pytest.mark.parametrize(
    ("statuses", "is_paused"),
    [
        ([REJECTED] * 3, True),
        ([REJECTED] * 2, False),
        ([REJECTED, REJECTED, PodStatus(phase="Running"), REJECTED], False),
        ([PodStatus(phase="Pending")] * 9, False),
        ([PodStatus(phase="Failed")] * 9, False),
    ],
)
def test_only_rejections_in_a_row_pause_a_workload_and_no_other(statuses, is_paused):
    pauses = Pauses()
    preempt_and_end(pauses, statuses, 0)
    assert pauses.is_paused(ours("next", "1", owner="urgent"), 1) == is_paused
    assert not pauses.is_paused(ours("other", "1", owner="other"), 1)


def test_a_workloads_pause_doubles_once_for_a_burst_and_is_forgotten_in_time():
    pauses, pod = Pauses(), ours("next", "1", owner="urgent")
    for now, end in ((0, 300), (1000, 1600), (9000, 9300)):
        preempt_and_end(pauses, [REJECTED] * 9, now)
        assert (pauses.is_paused(pod, end - 1), pauses.is_paused(pod, end)) == (True, False)
