"""Every strategy at once, on random clusters that give each of them something to do."""

import random
from collections import Counter

from tests.services.planner.strategies.make_room.worlds import pending
from tests.services.planner.strategies.renew.worlds import aged, finished, restarted
from tests.support.plan_checker import PlanChecker
from tests.support.random_world import random_world
from tests.support.world import (
    PREFERRED,
    ZONE,
    World,
    asking,
    key_of,
    labelled,
    merge,
    routes,
    spread,
)
from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.objects.node_hold import HOLD

SEEDS = range(40)
SETTINGS = {
    "planning": {"strategies": STRATEGY_NAMES},
    "renew": {"max_age": "168h", "max_restarts": 5, "failed_after": "1h"},
}
GOING = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}


def troubled_world(seed):
    world, forbidden = random_world(seed)
    for key, (cpu, memory, network) in world.usage.items():
        world.usage[key] = (cpu / 2, memory / 2, network)  # or some nodes' figures are implausible
    rng = random.Random(-seed)
    for number in range(rng.randint(0, 3)):
        world.node(f"spare{number}", 0.2, 1, 0, zone=rng.choice("abc"))
    nodes = world.of_kind("Node")
    names = [node["metadata"]["name"] for node in nodes]
    for number in range(rng.randint(0, 3)):
        zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}
        preferences = [
            {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 50, "preference": zone}]}}},
            spread(f"soft{number}", whenUnsatisfiable="ScheduleAnyway"),
        ]
        on = rng.choices(names, k=rng.randint(1, 4))
        world.app(f"soft{number}", on, rng.uniform(0, 1), spec=rng.choice(preferences))
    for pod in world.of_kind("Pod"):
        if key_of(pod) not in forbidden and rng.random() < 0.08:
            aged(pod, days=30) if rng.random() < 0.5 else restarted(pod, 9)
    if rng.random() < 0.2:
        finished(world, "report-1", rng.choice(names))
    if rng.random() < 0.3:  # a pod that needs one of these two nodes to itself, or nearly
        for name in ("fast0", "fast1"):
            world.node(name, 0.2, 1, 0, zone=rng.choice("abc"), **labelled({"disk": "fast"}))
            world.app(f"on-{name}", name, 0.3, spec=asking(cpu=str(rng.choice([4, 5]))))
        pending(world, "large", 7, nodeSelector={"disk": "fast"})
    if rng.random() < 0.15:
        rng.choice(nodes)["spec"] = {"taints": [GOING]}
    return world, forbidden


def carry_out(world, moves, *, rested=False):
    """As the executor and the scheduler would, checking each step. New pods keep the old names."""
    checker, pods = PlanChecker(world), {key_of(pod): pod for pod in world.of_kind("Pod")}
    since = {"hours": 6 if rested else 0}

    def start(pod):
        ready = [{"type": "Ready", "status": "True"}]
        aged(pod, **since)["status"] = {"phase": "Running", "conditions": ready}

    for move in moves:
        if move["method"] == "delete":
            world.items.remove(pods[move["pod"]])
            continue
        checker.check(move)
        start(pods[move["pod"]])
        if move["strategy"] == "pack":
            hold = {"key": HOLD, "effect": "PreferNoSchedule", "value": str(2**32)}
            checker.nodes[move["from"]]["spec"]["taints"] = [*checker.taints(move["from"]), hold]
    for key, node in {move["for"]: move["from"] for move in moves if "for" in move}.items():
        checker.check_node(pods[key], node)
        start(merge(pods[key], {"spec": {"nodeName": node}}))
        world.silent.remove(key)


def moves_of(world):
    """But for those that wait for a new node, which a still cluster never gets."""
    moves = world.plan(**SETTINGS)["moves"]
    return [move for move in moves if move["to"] or move["strategy"] != "evacuate"]


def test_each_step_is_legal_and_the_next_plan_is_empty():
    made = Counter()
    for seed in SEEDS:
        print("seed", seed)
        world, forbidden = troubled_world(seed)
        moves = moves_of(world)
        moved = [move["pod"] for move in moves]
        assert len(set(moved)) == len(moved)
        assert not forbidden & {move["pod"] for move in moves if move["strategy"] != "evacuate"}
        carry_out(world, moves)
        emptied = {move["from"] for move in moves if move["strategy"] == "pack"}
        emptied -= {move["to"] for move in moves if move["strategy"] in ("balance", "evacuate")}
        assert not emptied & {pod["spec"]["nodeName"] for pod in PlanChecker(world).pods.values()}
        assert moves_of(world) == []
        made.update(move["strategy"] for move in moves)
    assert made.keys() == set(STRATEGY_NAMES)


def test_with_pack_on_a_light_node_relieves_a_hot_one_before_an_empty_node_does():
    world = World()
    world.node("hot", cpu=6), world.node("light"), world.node("empty")
    world.stateful("db", "light", cpu=2)
    web = world.app("web", "hot", cpu=3)
    assert routes(world.plan(planning={"strategies": ["balance", "pack"]})) == [(web.key, "light")]
