"""A saved plan of `renew`: its order, and what makes its moves stale."""

import json

import pytest

from tests.app.apply.test_decisions import Applying
from tests.services.planner.strategies.renew.worlds import (
    carry_out,
    crash_looping,
    finished,
    nodes,
    renew,
    settings,
    unscheduled,
)
from tests.support.world import ago
from trimtab.base.errors import BadInputError
from trimtab.files.plan_file import read_plan
from trimtab_executor.outcomes import moved

TERMS = {"max_age": "1h", "max_restarts": 5, "failed_after": "1h"}


def saved(plan, folder):
    (file := folder / "plan.json").write_text(json.dumps(plan))
    return read_plan(str(file))


def test_removals_start_side_by_side_and_replacements_take_a_node_in_turn(tmp_path):
    world = nodes()
    world.app("a", "n1"), world.app("b", "n1")
    crash_looping(*world.app("sick", ["n1", "n1"]).pods)
    unscheduled(world.app("waiting", "n1").pod)
    for number in range(3):
        finished(world, f"failed-{number}", owner=("Job", f"job-{number}"))
    applying = Applying(world, *saved(renew(world, **TERMS), tmp_path), **settings(**TERMS))
    assert applying.step() == ["sick", "a", "waiting", "job-0", "job-1"]


def test_a_pod_that_is_no_longer_due_or_has_turned_ready_is_stale(tmp_path):
    world = nodes()
    world.app("web", "n1")
    crash_looping((sick := world.app("sick", "n1")).pod)
    plan = renew(world, **TERMS)
    carry_out(world, plan)
    sick.pod["metadata"]["creationTimestamp"] = ago(days=1)
    applying = Applying(world, *saved(plan, tmp_path), **settings(**TERMS))
    assert applying.finish() == ["pod-ready", "not-due"]


def test_memory_is_checked_again_for_a_move_in_place(tmp_path):
    world = nodes(1)
    web = world.app("web", "n1")
    plan = saved(renew(world, **TERMS), tmp_path)
    for gib, expected in ((19, None), (21, "target-too-loaded")):
        world.usage[web.key] = (1, gib, 0)
        assert Applying(world, *plan, **settings(**TERMS)).finish() == [expected]


def test_an_evicted_pod_is_renewed_wherever_it_lands(tmp_path):
    world, evict = nodes(), {"evict": True}
    world.stateful("db", "n1")
    plan = saved(renew(world, evict, **TERMS), tmp_path)
    applying = Applying(world, *plan, **settings(evict, **TERMS))
    assert (plan[0].target, applying.step()) == ("n1", ["db"])
    applying.end(moved("", "db-0", "n2"))
    assert applying.decisions.reports[0].succeeded


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"method": "delete", "to": "n2", "strategy": "balance"}, 'only "renew" deletes'),
        ({"method": "delete", "to": "n2"}, '"to" must then be null'),
        ({"method": "surge", "to": None}, "needs a node"),
        ({"method": "surge", "to": "n2", "from": None}, '"from" is null'),
    ],
)
def test_a_route_that_renew_never_plans_is_refused(tmp_path, fields, message):
    move = {"pod": "shop/web-0", "from": "n1", "strategy": "renew"} | fields
    with pytest.raises(BadInputError, match=message):
        saved({"moves": [move]}, tmp_path)
