"""The executor's checks of a move that is for a Pending pod, and of the room that is held."""

import pytest

from tests.services.planner.strategies.make_room.worlds import (
    in_pieces,
    pending,
    placeholder_for,
)
from tests.support.world import NOW, ago, apart, key_of
from trimtab.guards.placeholders import all_placeholders
from trimtab.guards.room import RoomState, room_state, why_no_placeholder, why_room_is_not_made
from trimtab.settings import Settings
from trimtab.workloads.lookup import requested_move


def code_for_first_move(world, *others_to_leave):
    cluster = world.cluster()
    move = requested_move(cluster.pods.get(key_of(world.apps[0].pod)), "n1", cluster)
    to_leave = {key_of(app.pod): "shop/big" for app in others_to_leave}
    refusal = why_room_is_not_made(
        move.making_room_for("shop/big"), to_leave, cluster, Settings(), NOW
    )
    return refusal and refusal.code


def state_of(world):
    return room_state("shop/big", "n0", world.cluster(), Settings(), NOW)


def test_a_move_starts_only_if_the_moves_that_are_left_make_all_the_room():
    world = in_pieces(2, 2)
    big = pending(world, "big", 6)
    placeholder_for(world, big, "n0")
    assert code_for_first_move(world, world.apps[1]) is None
    assert code_for_first_move(world) == "room-incomplete"
    big["spec"]["nodeName"] = "n2"
    assert code_for_first_move(world, world.apps[1]) == "room-not-needed"


@pytest.mark.parametrize(("priority", "code"), [(0, None), (1, "room-would-be-taken")])
def test_only_a_rival_of_higher_priority_stops_a_move(priority, code):
    world = in_pieces(2)
    pending(world, "big", 4)
    pending(world, "rival", 4, priority=priority)
    assert code_for_first_move(world) == code


@pytest.mark.parametrize(("cores", "spec"), [(4, {}), (1, apart("a"))], ids=["size", "clash"])
def test_the_room_is_free_only_once_the_pod_in_the_way_has_gone(cores, spec):
    world = in_pieces(2)
    big, in_the_way = pending(world, "big", cores, **spec), world.apps[0].pod
    placeholder_for(world, big, "n0")
    assert state_of(world) is RoomState.SHORT
    in_the_way["metadata"]["deletionTimestamp"] = ago(seconds=1)
    assert state_of(world) is RoomState.COMING
    in_the_way["status"]["phase"] = "Succeeded"
    assert state_of(world) is RoomState.FREE
    big["spec"]["nodeName"] = "n1"
    assert state_of(world) is RoomState.UNWANTED


@pytest.mark.parametrize(("hard", "is_refused"), [("17", True), ("18", False)])
def test_a_placeholder_leaves_as_much_of_a_quota_again_for_the_stand_ins(hard, is_refused):
    world = in_pieces(2)
    pending(world, "big", 4)
    status = {"hard": {"requests.cpu": hard}, "used": {"requests.cpu": "10"}}
    world.add("v1", "ResourceQuota", "quota", "shop", status=status)
    cluster = world.cluster()
    assert bool(why_no_placeholder(cluster.pods.get("shop/big"), cluster)) == is_refused


def test_a_pod_with_only_the_label_is_no_placeholder():
    world = in_pieces(2)
    placeholder = placeholder_for(world, pending(world, "big", 4), "n0")
    assert len(list(all_placeholders(world.cluster()))) == 1
    del placeholder["spec"]["schedulingGates"]
    assert list(all_placeholders(world.cluster())) == []
