"""Random clusters, with every plan replayed under rules restated here as plainly as possible."""

import random
from collections import Counter

import pytest

from tests.support.plan_checker import PlanChecker
from tests.support.random_world import random_world
from tests.support.world import (
    World,
)
from trimtab.guards.replica_spread import ReplicaSpread, why_spread_is_lost

SEEDS = range(150)


@pytest.fixture(params=["trimtab", "ktahp"])
def settings(request):
    return {"planning": {"policy": request.param}}


def test_no_plan_breaks_a_guard_at_any_step(settings):
    checked = 0
    for seed in SEEDS:
        world, forbidden = random_world(seed)
        plan, checker = world.plan(**settings), PlanChecker(world)
        hot = {node["name"] for node in plan["nodes"] if node["state"] == "hot"}
        moved = [move["pod"] for move in plan["moves"]]
        assert len(set(moved)) == len(moved), seed
        assert not forbidden & set(moved), seed
        for move in plan["moves"]:
            print("seed", seed, move)
            if not move["reason"].startswith(("makes way for", "takes the place of")):
                assert move["from"] in hot
                assert move["to"] not in hot
            checker.check(move)
        checked += len(moved)
    assert checked > len(SEEDS)


def test_planning_again_undoes_nothing_even_without_the_rest_period(settings):
    replanned = 0
    for seed in SEEDS:
        world, _ = random_world(seed)
        first = world.plan(**settings)["moves"]
        world.carry_out(*first)
        second = world.plan(**settings)["moves"]
        undone = {(m["pod"], m["from"]) for m in first} & {(m["pod"], m["to"]) for m in second}
        assert not undone, seed
        replanned += bool(first)
    assert replanned > len(SEEDS) / 2


def test_the_planner_and_the_hand_over_agree_on_when_a_workload_loses_its_spread():
    reasons = Counter()
    for seed in SEEDS:
        rng, world = random.Random(seed), World()
        for name in "pqrs":
            world.node(name, zone=rng.choice(["a", "b", None]))
        on = rng.choices("pqrs", k=rng.randint(1, 4))
        key = world.app("web", on).key
        cluster = world.cluster()
        objections = [*ReplicaSpread(cluster).objections(cluster.pods.get(key))]
        before = [*map(cluster.nodes.get, on)]
        for row, target in enumerate(cluster.table.nodes):
            refusal = why_spread_is_lost(before, [target, *before[1:]])
            expected = refusal.reason if refusal else None
            assert next((why for why, mask in objections if mask[row]), None) == expected, seed
            reasons[expected] += 1
    assert len(reasons) == 3


def test_a_plan_does_not_depend_on_the_order_of_the_snapshot(settings):
    for seed in SEEDS[:20]:
        world, _ = random_world(seed)
        plan = world.plan(**settings)
        random.Random(seed).shuffle(world.items)
        assert world.plan(**settings) == plan, seed
