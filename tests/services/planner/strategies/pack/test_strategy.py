"""Which nodes `pack` empties, and which it leaves."""

from datetime import timedelta

import numpy as np
import pytest

from tests.services.planner.histories import recorded
from tests.services.planner.strategies.make_room.worlds import pending
from tests.services.planner.strategies.pack.worlds import (
    PINNED,
    emptied,
    plan_of,
    priced,
    with_pods,
)
from tests.support.world import NOW, World, apart, asking, labelled, merge, owned_by, skip_of
from trimtab.guards.pacing import Pacing
from trimtab.objects.node_hold import HOLD
from trimtab.settings import Settings
from trimtab_app.simulator.cluster import SimulatedCluster
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_planner.history import History
from trimtab_planner.ledger import Ledger
from trimtab_planner.planning_round import PlanningRound
from trimtab_planner.pool import Pool
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool

SETTINGS = Settings(planning={"strategies": ["pack"]})


def pool_of(cluster, samples, now, history=None):
    _, usage = measure(SmoothedUsage(), samples, cluster, SETTINGS, now)
    weights = consistent_weights(SETTINGS.scoring.judgments)
    _, scores = score_pool(Hysteresis(), usage, weights, SETTINGS.scoring)
    return Pool(usage, scores, cluster, SETTINGS, history)


def paced_plan(world, most_moves, unfinished=()):
    cluster = world.cluster()
    pool = pool_of(cluster, Samples.of(cluster.node_metrics, cluster.pod_metrics), NOW)
    planning = PlanningRound(cluster, SETTINGS, Pacing(), NOW, unfinished)
    return planning.plan(pool, Ledger(), most_moves)


def held(**span):
    until = str(int((NOW + timedelta(**span)).timestamp()))
    return {"spec": {"taints": [{"key": HOLD, "effect": "PreferNoSchedule", "value": until}]}}


def test_the_node_that_is_easiest_to_empty_goes():
    plan = plan_of(with_pods(a=[3, 2], b=[1, 1], c=[3, 3]))
    assert (emptied(plan), len(plan["moves"])) == (["b"], 2)
    assert {move["reason"] for move in plan["moves"]} == {"helps to empty b"}


def test_no_pod_leaves_a_node_that_keeps_another():
    world = with_pods(a=[6], b=[1])
    pinned = world.app("pinned", "b", marks=PINNED)
    merge(world.apps["a0"].pod, {"metadata": {"annotations": PINNED}})
    plan = plan_of(world)
    assert plan["moves"] == []
    assert skip_of(plan, pinned.key)["strategy"] == "pack"
    assert f"b keeps {pinned.key}" in plan["notes"][0]


def test_daemon_set_pods_keep_no_node():
    world = with_pods(a=[5], b=[1])
    agent = world.app("agent", "b", 0.1)
    agent.pod["metadata"]["ownerReferences"] = owned_by("DaemonSet", "agent")
    assert [move["pod"] for move in plan_of(world)["moves"]] == [world.apps["b0"].key]


@pytest.mark.parametrize(
    ("requested", "used", "nodes"), [(5, 4, 1), (5.5, 1, 0), (1, 4.5, 0)], ids=str
)
def test_both_requests_and_load_under_the_ceiling_must_fit(requested, used, nodes):
    world = World()
    for name in "ab":
        world.node(name)
        world.app(name, name, used, spec=asking(cpu=str(requested)))
    assert len(emptied(plan_of(world))) == nodes


@pytest.mark.parametrize(("hours_apart", "moves"), [(0, 0), (12, 1)])
def test_pods_share_a_node_only_if_their_daily_peaks_fit_together(hours_apart, moves):
    hours = np.arange(24 * 12) / 12
    peaks = [np.where(abs(hours - at) < 1, 5, 1) for at in (4, 4 + hours_apart)]
    simulated = SimulatedCluster(recorded("ab", web=("a", peaks[0]), api=("b", peaks[1])))
    history = History()
    for step in range(len(hours)):
        now = simulated.time(step)
        pool = pool_of(simulated.cluster, simulated.samples(step), now, history)
    plan = PlanningRound(simulated.cluster, SETTINGS, Pacing(), now).plan(pool, Ledger())
    assert len(plan.moves) == moves


def test_the_dearer_node_goes_though_it_has_more_pods():
    plan = plan_of(with_pods({"a": priced("2.5"), "b": priced("1")}, a=[2, 2], b=[1]))
    assert emptied(plan) == ["a"]


def test_with_no_prices_the_larger_node_goes():
    assert emptied(plan_of(with_pods({"a": {"cores": 20}}, a=[2, 2], b=[1]))) == ["a"]


@pytest.mark.parametrize("other", [priced("cheap"), priced("-1"), priced("nan"), {}])
def test_a_bad_or_missing_price_is_named_and_sizes_are_used(other):
    plan = plan_of(with_pods({"a": priced("9"), "b": other}, a=[2, 2], b=[1]))
    assert emptied(plan) == ["b"]
    assert "So pack goes by size" in plan["notes"][-1]


def test_min_nodes_holds_in_each_pool():
    pools = {node: labelled({"pool": "x" if node < "d" else "y"}) for node in "abcde"}
    world = with_pods(pools, **{node: [1] for node in pools})
    plan = plan_of(world, pool_label="pool", pack={"min_nodes": 2})
    assert [node < "d" for node in emptied(plan)] == [True]
    assert all("pack.min_nodes is 2" in note for note in plan["notes"])


def test_a_node_above_max_requested_stays():
    world = with_pods({"a": priced("9"), "b": priced("1")}, a=[3], b=[2])
    assert emptied(plan_of(world, pack={"max_requested": {"cpu": 0.2}})) == ["b"]
    assert emptied(plan_of(world, pack={"max_requested": {"cpu": 0.1}})) == []


def test_a_pod_outside_the_scopes_keeps_its_node():
    world = with_pods(a=[3], b=[1, 1])
    assert emptied(plan_of(world, pack={"scopes": [{"pod_selector": "app!=b1"}]})) == ["a"]


def test_a_node_that_its_autoscaler_would_not_remove_stays():
    kept = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
    world = with_pods({"b": {"metadata": {"annotations": kept}}}, a=[3], b=[1])
    assert emptied(plan_of(world)) == ["a"]


def test_an_empty_node_is_given_no_pod():
    assert plan_of(with_pods(a=[5], b=[5], c=[]))["moves"] == []


def test_replicas_that_must_be_apart_keep_their_nodes():
    world = with_pods(a=[], b=[], c=[1])
    world.app("web", ["a", "b"], spec=apart("web"))
    assert len(emptied(plan_of(world))) == 1


@pytest.mark.parametrize(("cores", "nodes"), [(9.5, 0), (11, 1)])
def test_nothing_is_packed_while_a_pending_pod_could_use_the_room(cores, nodes):
    world = with_pods(a=[1], b=[1])
    pending(world, "large", cores)
    assert len(emptied(plan_of(world))) == nodes


def test_a_node_that_make_room_frees_is_not_counted_as_spare():
    world = with_pods(a=[2], b=[2], c=[2])
    pending(world, "large", 9)
    both = {"strategies": ["make-room", "pack"]}
    moves = plan_of(world, planning=both, scoring={"ceiling": 1})["moves"]
    assert [move["strategy"] for move in moves] == ["make-room", "pack"]
    assert moves[0]["from"] not in (moves[1]["from"], moves[1]["to"])


def test_a_plan_begins_no_node_that_pacing_would_not_let_it_finish():
    world = with_pods(a=[0.5] * 4, b=[0.5] * 3, c=[0.5] * 3)
    assert [len(paced_plan(world, most).moves) for most in (2, 3, 5, 6)] == [0, 3, 3, 6]
    assert "too few to finish one" in paced_plan(world, 2).notes[0]


def test_moves_under_way_are_not_planned_again_and_their_node_takes_no_pod():
    world = with_pods(a=[3, 2], b=[1, 1], c=[3, 3])
    first, second = (planned.move for planned in paced_plan(world, 9).moves)
    assert paced_plan(world, 9, [first, second]).moves == []
    assert [each.move.pod for each in paced_plan(world, 9, [first]).moves] == [second.pod]


@pytest.mark.parametrize(("minutes", "node"), [(5, "a"), (-5, "b")])
def test_a_node_that_is_still_held_is_finished_first(minutes, node):
    assert emptied(plan_of(with_pods({"a": held(minutes=minutes)}, a=[2, 2], b=[1]))) == [node]


def test_the_plan_says_what_it_saves_and_how_near_overload_it_comes():
    assert plan_of(with_pods({"a": priced("2.5"), "b": priced("1")}, a=[2, 2], b=[2]))["pack"] == {
        "nodes": ["a"],
        "share": 0.5,
        "hourly_cost": 2.5,
        "fullest_target": "b",
        "fullest_share": 0.6,
        "growth_to_overload": 0.5,
    }
    assert plan_of(with_pods(a=[2], b=[1]))["pack"]["hourly_cost"] is None
    assert "pack" not in plan_of(with_pods(a=[5], b=[5]))
