"""Seeded random clusters, whose pods break their rules at random."""

import random

from tests.support.world import (
    HOST,
    ZONE,
    World,
    ago,
    apart,
    asking,
    beside,
    key_of,
    merge,
    spread,
)

TAINT = {"key": "team", "effect": "NoSchedule"}


def random_world(seed):
    """A cluster, and the pods in it that must never move."""
    rng, world, forbidden = random.Random(seed), World(), set()
    names = [f"n{number}" for number in range(rng.randint(3, 7))]
    for name in names:
        usage = rng.uniform(0, 2), rng.uniform(0, 8), rng.uniform(0, 2)
        node = world.node(name, *usage, zone=rng.choice("abc"), cores=rng.choice([8, 10, 16]))
        node["status"]["allocatable"]["pods"] = str(rng.choice([5, 110, 110]))
        odd = [{"taints": [TAINT]}, {"unschedulable": True}, *[{}] * 8]
        node["spec"] = rng.choice(odd)
        if rng.random() < 0.05:
            world.silent.add(name)
    apps = [f"app{number}" for number in range(rng.randint(4, 12))]
    crowding = [rng.random() ** 4 for _ in names]
    for app in apps:
        spec = asking(cpu=f"{rng.choice([100, 500, 2000, 4000])}m")
        rules = [
            apart(app, rng.choice([HOST, ZONE])),
            apart(rng.choice(apps)),
            beside(rng.choice([other for other in apps if other != app]), ZONE),
            spread(app, rng.choice([HOST, ZONE]), rng.choice([1, 2])),
            {"nodeSelector": {ZONE: rng.choice("abc")}},
            {"tolerations": [TAINT]},
            {"containers": [{**spec["containers"][0], "ports": [{"hostPort": 80}]}]},
        ]
        merge(spec, rng.choice(rules + [{}] * 4))
        on = rng.choices(names, crowding, k=rng.randint(1, 4))
        usage = rng.uniform(0.05, 1.6), rng.uniform(0, 4), rng.choice([0, 0, rng.uniform(0, 2)])
        made = world.app(app, on, *usage, spec=spec)
        reasons_to_stay = [
            {"metadata": {"annotations": {"trimtab.io/move": "false"}}},
            {"status": {"startTime": ago(seconds=10)}},
            {"spec": {"resourceClaims": [{"name": "gpu"}]}},
        ]
        if rng.random() < 0.2:
            merge(made.pod, rng.choice(reasons_to_stay))
            forbidden.add(made.key)
        elif rng.random() < 0.1:
            world.budget(app, app, maxUnavailable=0)
            forbidden.update(map(key_of, made.pods))
    return world, forbidden
