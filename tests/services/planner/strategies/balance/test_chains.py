"""Swaps and chains. Nodes have 10 cores, and each pod is given its request and its use."""

import random

from tests.support.plan_checker import PlanChecker
from tests.support.world import World, asking, routes

NO_CHAINS = {"ingredients": {"chains": False}}
PINNED = {"trimtab.io/move": "false"}


def app(world, name, node, requests, uses, **options):
    return world.app(name, node, uses, spec=asking(cpu=f"{1000 * requests:.0f}m"), **options)


def full_pair(idle_uses=0.01, **idle_options):
    """`busy` fits on `cool` only once `idle` has left, and `idle` fits only on `hot`."""
    world = World()
    world.node("hot"), world.node("cool")
    (
        app(world, "stays", "hot", 4, 5.5, marks=PINNED),
        app(world, "rests", "cool", 6, 1, marks=PINNED),
    )
    busy, idle = (
        app(world, "busy", "hot", 3, 3.5),
        app(world, "idle", "cool", 2, idle_uses, **idle_options),
    )
    return world, busy, idle


def test_two_pods_swap_where_no_single_move_fits():
    world, busy, idle = full_pair()
    assert world.plan(planning=NO_CHAINS)["moves"] == []
    plan = world.plan()
    assert routes(plan) == [(idle.key, "hot"), (busy.key, "cool")]
    assert [move["reason"] for move in plan["moves"]] == [
        f"makes way for {busy.key}",
        "eases cpu from 90% to 55%",
    ]


def test_no_swap_begins_by_making_a_node_above_the_ceiling_worse():
    world, busy, idle = full_pair(idle_uses=0.5)
    assert world.plan()["moves"] == []
    world.node("third")
    app(world, "fills", "third", 8, 4, marks=PINNED)
    assert routes(world.plan()) == [(idle.key, "third"), (busy.key, "cool")]


def test_a_pod_that_may_not_move_does_not_make_way():
    world, _, _ = full_pair(marks=PINNED)
    assert world.plan()["moves"] == []


def test_several_small_pods_make_way_for_a_large_one_but_no_more_than_three():
    def moves(small_pods):
        world = World()
        world.node("hot"), world.node("cool")
        app(world, "stays", "hot", 1, 5, marks=PINNED), app(world, "busy", "hot", 4, 4)
        app(world, "rests", "cool", 6, 1, marks=PINNED)
        for number in range(small_pods):
            app(world, f"small{number}", "cool", 4 / small_pods, 0.01)
        return [move["to"] for move in world.plan()["moves"]]

    assert moves(2) == ["hot", "hot", "cool"]
    assert moves(4) == []


def test_a_lighter_pod_takes_the_place_of_one_that_alone_would_only_shift_the_heat():
    world = World()
    world.node("hot", cpu=3), world.node("cool", cpu=1)
    heavy, light = app(world, "heavy", "hot", 1, 4), app(world, "light", "cool", 1, 2)
    assert world.plan(planning=NO_CHAINS)["moves"] == []
    plan = world.plan()
    assert routes(plan) == [(heavy.key, "cool"), (light.key, "hot")]
    assert plan["moves"][1]["reason"] == f"takes the place of {heavy.key}"


def tight_world(seed):
    """Over 90% of the cores are requested, and a few pods use more than they ask for."""
    rng, world = random.Random(seed), World()
    for node in (f"n{number}" for number in range(rng.randint(3, 6))):
        world.node(node, network=0, zone="a")
        free, is_busy = rng.choice([9, 9.5]), rng.random() < 0.4
        while free > 0:
            requests = min(free, rng.choice([0.5, 0.5, 1, 2, 3]))
            uses = requests * (
                rng.uniform(0.9, 1.6) if is_busy and requests > 1 else rng.random() ** 4
            )
            app(world, f"app{len(world.items)}", node, requests, uses)
            free -= requests
    return world


def test_a_chain_cut_short_at_any_step_leaves_no_node_worse_than_the_ceiling_allows():
    chains, worst, worst_without = 0, 0, 0
    for seed in range(60):
        print("seed", seed)
        world = tight_world(seed)
        single = world.plan(planning=NO_CHAINS)["nodes"]
        worst_without += max(node["utilization_after"]["cpu"] for node in single)
        moves, checker = world.plan()["moves"], PlanChecker(world)
        for move in moves:
            checker.check(move)
        worst += max(checker.fullest().values())
        chains += any("makes way" in move["reason"] for move in moves)
    assert chains > 10
    assert worst < worst_without
