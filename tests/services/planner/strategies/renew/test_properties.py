"""On seeded random clusters, the executor's guards agree with the plan, and one plan is enough."""

import json
import random

import pytest

from tests.services.planner.strategies.renew.worlds import (
    aged,
    carry_out,
    crash_looping,
    finished,
    nodes,
    restarted,
    settings,
)
from tests.support.world import HOST, NOW, apart, asking, spread
from trimtab.base.refusal import Refusal
from trimtab.files.plan_file import read_plan
from trimtab.guards.movable import Guards
from trimtab.guards.pacing import Pacing
from trimtab.settings import Settings
from trimtab_executor.recheck import recheck

SETTINGS = settings({"evict": True}, max_age="7d", max_restarts=5, failed_after="1h")


def random_world(seed):
    chance = random.Random(seed)
    count = chance.randint(1, 4)
    world, names = nodes(count), [f"n{number + 1}" for number in range(count)]
    for name in (f"app{number}" for number in range(chance.randint(2, 5))):
        spec = chance.choice([{}, {}, apart(name), spread(name, HOST), asking(cpu="1900m")])
        make = chance.choice([world.app, world.app, world.stateful])
        app = make(name, chance.sample(names, chance.randint(1, count)), 0.2, memory=2, spec=spec)
        for pod in app.pods:
            aged(restarted(pod, chance.choice([0, 0, 6])), days=chance.randint(1, 14))
            if chance.random() < 0.15:
                crash_looping(pod)
        finished(world, f"{name}-job", chance.choice([*names, "gone"]), hours=chance.random() * 2)
    return world


@pytest.mark.parametrize("seed", range(40))
def test_each_move_is_legal_in_its_turn_and_the_next_plan_is_empty(seed, tmp_path):
    world, terms = random_world(seed), Settings(**SETTINGS)
    plan = world.plan(**SETTINGS)
    (file := tmp_path / "plan.json").write_text(json.dumps(plan))
    for saved, move in zip(read_plan(str(file)), plan["moves"], strict=True):
        cluster = world.cluster()
        pod = cluster.pods.get(saved.pod)
        if saved.only_removes:
            verdict = Guards(cluster, terms, NOW, Pacing()).judge_removal(pod)
        else:
            verdict = recheck(
                pod, saved.target, cluster, terms, NOW, pacing=Pacing(), strategy="renew"
            )
        assert not isinstance(verdict, Refusal)
        assert verdict.method == saved.method
        carry_out(world, {"moves": [move]})
    assert world.plan(**SETTINGS)["moves"] == []
