"""Which moves are planned for a Pending pod, and when none are."""

from datetime import timedelta

import pytest

from tests.services.planner.strategies.make_room.worlds import (
    ON,
    codes,
    in_pieces,
    movable,
    moved,
    pending,
    pinned,
    placeholder_for,
    plan_of,
)
from tests.support.world import (
    NOW,
    ZONE,
    World,
    ago,
    apart,
    asking,
    beside,
    labelled,
    merge,
    mounting,
    routes,
)
from trimtab.base.clock import format_time
from trimtab.guards.pacing import Pacing
from trimtab.messages.audit import AuditRecord
from trimtab.objects import marks
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_planner.announcements import move_messages
from trimtab_planner.cycle import PoolMemory, decide
from trimtab_planner.ledger import Ledger
from trimtab_planner.planning_round import PlanningRound
from trimtab_planner.pool import Pool
from trimtab_planner.strategies.make_room import effort


def test_the_fewest_moves_are_made_and_then_no_more():
    world = in_pieces(1, 1, 2)
    pending(world, "big", 4)
    plan = plan_of(world)
    assert moved(plan) == [("c", "shop/big")]
    assert (plan["moves"][0]["reason"], plan["skipped"]) == ("makes room for shop/big", [])
    world.carry_out(*plan["moves"])
    again = plan_of(world)
    assert (again["moves"], codes(again)) == ([], {"big": "pending-pod-fits"})


def test_of_equally_few_moves_the_cheapest_is_chosen_on_any_node():
    world = World()
    for node, name, priority in (("n0", "dear", 1_000_000), ("n1", "cheap", 0)):
        world.node(node)
        pinned(world, node, 6)
        movable(world, name, node, 2, priority=priority)
    pending(world, "big", 4)
    assert moved(plan_of(world)) == [("cheap", "shop/big")]


def test_a_target_is_given_up_if_a_later_pod_of_the_set_needs_it():
    world = in_pieces(3, 2, free=(3, 3))
    merge(world.of_kind("Node")[1], labelled({"disk": "ssd"}))
    world.usage["n2"] = (1, 0, None)  # so n1 is the better target
    for manifest in (world.apps[1].template, world.apps[1].pod):
        manifest["spec"]["nodeSelector"] = {"disk": "ssd"}
    pending(world, "big", 7)
    assert routes(plan_of(world)) == [("shop/a-5d8f-0", "n2"), ("shop/b-5d8f-0", "n1")]


@pytest.mark.parametrize(("sizes", "free"), [((2, 2), (3, 1)), ((1, 1, 1, 1), (3, 3))])
def test_no_move_is_made_unless_a_few_make_all_the_room(sizes, free):
    world = in_pieces(*sizes, free=free)
    pending(world, "big", 6)
    plan = plan_of(world)
    assert (plan["moves"], codes(plan)) == ([], {"big": "no-few-moves"})
    assert any("node autoscaler" in note and "shop/big" in note for note in plan["notes"])


@pytest.mark.parametrize("resource", ["nvidia.com/gpu", "memory"])
def test_any_resource_may_be_in_pieces(resource):
    world = World()
    for node in ("n0", "n1"):
        world.node(node, status={"allocatable": {resource: "4Gi"}})
        world.app(f"on{node}", node, 0.1, spec=asking(**{resource: "2Gi"}))
    pending(world, "big", 1, **asking(**{resource: "3Gi"}))
    assert len(plan_of(world)["moves"]) == 1


def test_a_pod_slot_is_freed_on_the_only_node_that_a_pod_accepts():
    world = World()
    world.node("n0", status={"allocatable": {"pods": "1"}})
    world.node("n1")
    movable(world, "a", "n0", 1)
    pending(world, "agent", 1, nodeSelector={"kubernetes.io/hostname": "n0"})
    assert moved(plan_of(world)) == [("a", "shop/agent")]


def with_host_port():
    spec = asking(cpu="1")
    spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return spec


@pytest.mark.parametrize(
    ("in_the_way", "of_pending"),
    [(with_host_port(), with_host_port()), ({}, apart("a")), (apart("big"), {})],
    ids=["host port", "its anti-affinity", "the other's anti-affinity"],
)
def test_the_pod_that_clashes_is_moved_whatever_its_size(in_the_way, of_pending):
    world = in_pieces(free=(3,))
    merge(world.of_kind("Node")[0], labelled({"only": "here"}))
    movable(world, "a", "n0", 1, **in_the_way)
    pending(world, "big", 1, nodeSelector={"only": "here"}, **of_pending)
    assert moved(plan_of(world)) == [("a", "shop/big")]


def test_the_pod_that_it_must_run_beside_stays():
    world = in_pieces(2, 1, 1)
    pending(world, "big", 4, **beside("a"))
    assert sorted(moved(plan_of(world))) == [("b", "shop/big"), ("c", "shop/big")]


@pytest.mark.parametrize(
    ("first", "second"), [({"priority": 1, "minutes": 1}, {}), ({"minutes": 20}, {})]
)
def test_priority_and_then_age_decide_who_gets_the_only_room(first, second):
    world = in_pieces(2)
    pending(world, "other", 4, **second)
    pending(world, "winner", 4, **first)
    plan = plan_of(world)
    assert (moved(plan), codes(plan)) == ([("a", "shop/winner")], {"other": "no-few-moves"})


def test_one_pod_takes_another_way_so_that_a_second_gets_in():
    world = World()
    for node, priority in (("n0", 0), ("n1", 1000)):
        world.node(node, metadata={"labels": {"name": node}})
        pinned(world, node, 6)
        movable(world, f"on{node}", node, 2, priority=priority)
    world.node("spare")
    pinned(world, "spare", 6)
    anywhere = {"matchExpressions": [{"key": "name", "operator": "Exists"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [anywhere]}}
    pending(world, "first", 4, minutes=20, affinity={"nodeAffinity": required})
    pending(world, "second", 4, nodeSelector={"name": "n0"})
    assert moved(plan_of(world)) == [("onn1", "shop/first"), ("onn0", "shop/second")]


def test_room_that_a_rival_of_higher_priority_would_take_is_not_made():
    world = in_pieces(2, 2)
    pending(world, "big", 6)
    rival = pending(world, "rival", 4, namespace="kube-system", priority=1)
    assert codes(plan_of(world)) == {"big": "room-would-be-taken", "rival": "namespace-excluded"}
    rival["spec"]["priority"] = 0  # the placeholder keeps it out
    assert len(plan_of(world)["moves"]) == 2


def test_neither_a_target_nor_the_emptied_node_passes_the_ceiling():
    world = in_pieces(2, free=(3,))
    pending(world, "big", 4)
    for node, cores in (("n1", 7.85), ("n0", 4)):
        world.usage[node] = (cores, 0, None)
        assert codes(plan_of(world)) == {"big": "no-few-moves"}
        world.usage[node] = (0, 0, None)
    assert len(plan_of(world)["moves"]) == 1


def test_a_pod_is_expected_to_use_what_its_siblings_do():
    world = in_pieces(2, free=(3,))
    world.usage["n0"] = (4, 0, None)
    pending(world, "big", 4, owner="pinned-n1-5d8f")
    assert len(plan_of(world)["moves"]) == 1


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"spec": {"schedulingGates": [{"name": "queue"}]}}, None),
        ({"status": {"conditions": []}}, None),
        ({"status": {"nominatedNodeName": "n1"}}, None),
        ({"metadata": {"deletionTimestamp": ago(seconds=1)}}, None),
        (labelled({marks.STAND_IN: "x"}), "pending-stand-in"),
        ({"spec": {"resourceClaims": [{"name": "gpu"}]}}, "resource-claims"),
        ({"spec": {"schedulerName": "volcano"}}, "pending-other-scheduler"),
        ({"spec": mounting(persistentVolumeClaim={"claimName": "none"})}, "pending-on-volume"),
        ({"spec": asking(cpu="11")}, "fits-no-empty-node"),
        ({"spec": {"nodeSelector": {"no": "such"}}}, "fits-no-empty-node"),
        ({"spec": asking(cpu="3")}, "pending-pod-fits"),
    ],
)
def test_no_room_is_made_for_a_pod_that_it_would_not_help(patch, code):
    world = in_pieces(2)
    merge(pending(world, "big", 4), patch)
    plan = plan_of(world)
    assert (plan["moves"], codes(plan).get("big")) == ([], code)


@pytest.mark.parametrize(("zone", "moves"), [("a", 1), ("b", 0)])
def test_a_zonal_volume_rules_nodes_out(zone, moves):
    world = in_pieces(2)
    for node, its_zone in zip(world.of_kind("Node"), "abb", strict=True):
        merge(node, labelled({ZONE: its_zone}))
    pending(world, "big", 4, **world.claim("ReadWriteOnce", metadata={"labels": {ZONE: zone}}))
    assert len(plan_of(world)["moves"]) == moves


@pytest.mark.parametrize(("overdue", "moves"), [(-20, 0), (600, 1)])
def test_the_room_of_a_terminating_pod_is_waited_for_unless_it_is_stuck(overdue, moves):
    world = in_pieces(2, 2)
    grace_ends_at = format_time(NOW - timedelta(seconds=overdue))
    world.apps[0].pod["metadata"]["deletionTimestamp"] = grace_ends_at
    pending(world, "big", 4)
    assert len(plan_of(world)["moves"]) == moves


def test_a_node_that_is_starting_serves_only_as_many_pods_as_fit_it():
    world = in_pieces(2)
    not_ready = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    young = {"creationTimestamp": ago(minutes=1)}
    world.node("new", cores=4, metadata=young, spec={"taints": [not_ready]})
    pending(world, "first", 4, minutes=20)
    pending(world, "second", 4)
    plan = plan_of(world)
    assert (moved(plan), codes(plan)) == ([("a", "shop/second")], {"first": "node-is-coming"})


@pytest.mark.parametrize(("autoscaler", "minutes"), [("cluster-autoscaler", 16), ("Karpenter", 3)])
def test_an_autoscaler_has_its_turn_first(autoscaler, minutes):
    world = in_pieces(2)
    if autoscaler == "Karpenter":
        merge(world.of_kind("Node")[1], labelled({"karpenter.sh/nodepool": "default"}))
    else:
        status = {"status": "clusterWide:\n  scaleUp:\n    status: InProgress\n"}
        world.add("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system", data=status)
    pending(world, "fresh", 4, minutes=1, priority=-1)
    pending(world, "overdue", 4, minutes=minutes)
    plan = plan_of(world)
    assert (moved(plan), codes(plan)) == ([("a", "shop/overdue")], {"fresh": "node-is-coming"})


def test_only_one_pool_makes_the_room():
    world = World()
    for pool in "abc":
        for node in (f"{pool}0", f"{pool}1"):
            world.node(node, zone=pool)
            pinned(world, node, 8 if pool == "a" else 6)
            if pool != "a":
                movable(world, f"on{node}", node, 2)
    pending(world, "big", 4)
    plan = plan_of(world, pool_label=ZONE)
    assert ([move["from"][0] for move in plan["moves"]], codes(plan)) == (["b"], {})


class Cycles:
    """The live planner's cycles, on a cluster where no move is carried out."""

    def __init__(self, world, **planning):
        self.world, self.memories = world, {"": PoolMemory()}
        self.settings = Settings(apply=True, planning=ON | planning)

    def next(self):
        cluster = self.world.cluster()
        one_off = ClusterPlan.of(cluster, self.settings, NOW)
        usage, scores = one_off.inputs.usage, one_off.scores
        return decide(usage, scores, self.memories, cluster, self.settings, Pacing(), NOW, 5)


def test_later_cycles_neither_make_the_room_again_nor_give_it_away():
    world = in_pieces(2, 2)
    pending(world, "big", 4)
    cycles = Cycles(world)
    command = move_messages(cycles.next(), cycles.settings, NOW)[-1]
    assert command.for_pod == "shop/big"
    pending(world, "later", 4, minutes=1)
    plan = cycles.next().plan
    assert plan.moves == []
    assert {skip.pod: skip.code for skip in plan.skipped} == {
        "shop/big": "room-is-being-made",
        "shop/later": "no-few-moves",
    }


def test_moves_stop_for_a_pod_that_never_gets_in():
    world = in_pieces(2)
    pending(world, "big", 4)
    cycles = Cycles(world)
    ledger, made = cycles.memories[""].ledger, 0
    while moves := cycles.next().moves:
        made += 1
        outcome = AuditRecord(
            at=NOW, kind="outcome", move=moves[0].move.id, result="moved", reason=""
        )
        ledger.record(outcome, cycles.settings)
        ledger.bookings.clear()  # the metrics have shown it, and another pod has taken the room
        assert made <= 6
    assert (made, cycles.next().plan.skipped[0].code) == (6, "room-not-taken")


def test_a_set_of_moves_is_not_cut_short_by_pacing():
    world = in_pieces(2, 2)
    pending(world, "big", 6)
    cluster, settings = world.cluster(), Settings(planning=ON)
    one_off = ClusterPlan.of(cluster, settings, NOW)
    pool = Pool(one_off.inputs.usage, one_off.scores, cluster, settings)
    plan = PlanningRound(cluster, settings, Pacing(), NOW).plan(pool, Ledger(), most_moves=1)
    assert (len(one_off.moves), plan.moves, plan.skipped[0].code) == (2, [], "room-over-budget")


def test_no_more_room_is_made_for_a_pod_that_has_a_placeholder():
    world = in_pieces(2, free=(3, 3))
    movable(world, "other", "n1", 1)
    placeholder_for(world, pending(world, "big", 4), "n2")
    plan = plan_of(world)
    assert (plan["moves"], codes(plan)) == ([], {"big": "room-is-being-made"})


def test_a_pod_that_several_pools_refuse_is_listed_once():
    world = World()
    for pool in "abc":
        world.node(pool, zone=pool)
        pinned(world, pool, 8)
    pending(world, "big", 4)
    plan = plan_of(world, pool_label=ZONE)
    assert [skip["code"] for skip in plan["skipped"]] == ["no-few-moves"]


def test_the_search_stops_at_its_limit_and_serves_the_head_of_the_queue(monkeypatch):
    world = in_pieces(2, 2)
    pending(world, "first", 4, minutes=20)
    pending(world, "second", 4)
    monkeypatch.setattr(effort, "_FOR_A_ROUND", 100)
    monkeypatch.setattr(effort, "_LEAST_FOR_A_POOL", 100)
    plan = plan_of(world)
    assert (moved(plan)[0][1], codes(plan)) == ("shop/first", {"second": "room-search-limit"})
