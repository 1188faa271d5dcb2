"""Random clusters with room to spare, and every plan replayed under plainly restated rules."""

import random

from tests.services.planner.strategies.pack.worlds import emptied, nodes_in_use, plan_of, priced
from tests.services.planner.test_properties import PlanChecker, random_world
from tests.support.world import ago, merge
from trimtab.objects.marks import MOVED_AT

SEEDS = range(100)


def spare_world(seed):
    world, forbidden = random_world(seed)
    rng = random.Random(-seed)
    for number in range(rng.randint(1, 6)):
        name = f"spare{number}"
        world.node(name, 0.2, 1, 0, zone=rng.choice("abc"), cores=rng.choice([8, 16]))
        for app in range(rng.randint(0, 4)):
            world.app(f"{name}-{app}", name, rng.uniform(0, 2.5), rng.uniform(0, 6))
    if rng.random() < 0.5:
        for node in world.of_kind("Node"):
            merge(node, priced(f"{rng.uniform(0.1, 2):.2f}"))
    return world, forbidden


def test_each_step_is_legal_each_source_ends_empty_and_the_next_plan_is_empty():
    nodes_saved = improved_later = 0
    for seed in SEEDS:
        world, forbidden = spare_world(seed)
        plan, checker, before = plan_of(world), PlanChecker(world), nodes_in_use(world)
        for move in plan["moves"]:
            pod, target, unmet = checker.pods[move["pod"]], move["to"], checker.unmet_affinities()
            assert move["pod"] not in forbidden, seed
            checker.check_node(pod, target)
            checker.check_overlap(pod, target)
            world.carry_out(move)
            assert checker.unmet_affinities() <= unmet, seed
            assert checker.fullest()[target] <= 0.801, seed
        assert nodes_in_use(world) == before - set(emptied(plan)), seed
        improved_later += bool(plan_of(world)["moves"])  # by moving a pod a second time
        for move in plan["moves"]:
            merge(
                checker.pods[move["pod"]], {"metadata": {"annotations": {MOVED_AT: ago(hours=0)}}}
            )
        assert plan_of(world)["moves"] == [], seed
        nodes_saved += len(emptied(plan))
    assert nodes_saved > len(SEEDS)
    assert improved_later <= 0.02 * len(SEEDS)


def test_a_plan_does_not_depend_on_the_order_of_the_snapshot():
    for seed in SEEDS[:15]:
        world, _ = spare_world(seed)
        moves = plan_of(world)["moves"]
        random.Random(seed).shuffle(world.items)
        assert plan_of(world)["moves"] == moves, seed
