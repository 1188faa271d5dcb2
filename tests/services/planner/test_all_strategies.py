"""Every strategy at once, on random clusters that give each of them something to do."""

import random
from collections import Counter

from tests.services.planner.strategies.make_room.worlds import pending
from tests.services.planner.strategies.renew.worlds import aged, finished, restarted
from tests.services.planner.test_properties import PlanChecker, random_world
from tests.support.world import PREFERRED, ZONE, ago, key_of, merge, spread
from trimtab.base.strategy_names import STRATEGY_NAMES

SEEDS = range(120)
SETTINGS = {
    "planning": {"strategies": STRATEGY_NAMES},
    "renew": {"max_age": "168h", "max_restarts": 5, "failed_after": "1h"},
}
GOING = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}


def troubled_world(seed):
    world, forbidden = random_world(seed)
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
    if rng.random() < 0.4:
        pending(world, "large", rng.choice([6, 8, 10, 15]))
    if rng.random() < 0.15:
        rng.choice(nodes)["spec"] = {"taints": [GOING]}
    return world, forbidden


def carry_out(world, move, *, rested):
    """The new pod takes the old one's name. Once it has `rested`, it may be moved again."""
    pod = next(pod for pod in world.of_kind("Pod") if key_of(pod) == move["pod"])
    if move["method"] == "delete":
        world.items.remove(pod)
        return
    age = {"hours": 6 if rested else 0}
    merge(aged(pod, **age), {"status": {"startTime": ago(**age), "containerStatuses": None}})
    pod["spec"]["nodeName"] = move["to"]


def let_pending_pods_in(world, moves):
    rooms = {move["for"]: move["from"] for move in moves if "for" in move}
    for pod in world.of_kind("Pod"):
        if node := rooms.get(key_of(pod)):
            ready = [{"type": "Ready", "status": "True"}]
            pod["status"] = {"phase": "Running", "startTime": ago(hours=0), "conditions": ready}
            pod["spec"]["nodeName"] = node
            world.silent.remove(key_of(pod))
