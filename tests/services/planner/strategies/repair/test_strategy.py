"""Which moves `repair` makes, and which it does not."""

from collections import Counter
from itertools import islice

import pytest

from benchmarks.exhaustive_repair import comparisons, summary
from tests.app.apply.test_decisions import Applying
from tests.app.apply.test_renewals import saved
from tests.support.world import (
    HOST,
    PREFERRED,
    ZONE,
    World,
    apart,
    asking,
    labelled,
    merge,
    routes,
    skip_of,
    spread,
    term,
)

ON = {"strategies": ["repair"]}
FAST = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["fast"]}]}
PREFERS_FAST = {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 10, "preference": FAST}]}}}


def zones(*names):
    """Each node's zone is the first letter of its name."""
    world = World()
    world.nodes = {name: world.node(name, cpu=1, zone=name[0]) for name in names}
    return world


def tainted(key, effect="NoSchedule", **more):
    return {"spec": {"taints": [{"key": key, "effect": effect, **more}]}}


def repair(world, **terms):
    return world.plan(planning=ON, repair=terms)


def targets(plan):
    return sorted(move["to"] for move in plan["moves"])


@pytest.mark.parametrize("action", ["DoNotSchedule", "ScheduleAnyway"])
def test_a_zone_that_comes_back_gets_its_share_in_the_fewest_moves(action):
    world = zones("a1", "a2", "b1", "b2", "c1", "c2")
    on = ["a1", "a1", "a2", "b1", "b2", "b2"]
    world.app("web", on, cpu=0.1, spec=spread("web", whenUnsatisfiable=action))
    plan = repair(world)
    assert sorted((move["from"], move["to"]) for move in plan["moves"]) in (
        [("a1", "c1"), ("b2", "c2")],
        [("a1", "c2"), ("b2", "c1")],
    )
    assert f"spread over {ZONE} (skew 3, maxSkew 1)" in plan["moves"][0]["reason"]
    world.carry_out(*plan["moves"])
    assert repair(world)["moves"] == []


def test_a_zone_that_is_still_down_is_no_reason_to_move():
    world = zones("a1", "a2", "b1", "b2", "c1")
    world.nodes["c1"]["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    on = ["a1", "a2", "b1", "b2"]
    world.app("web", on, cpu=0.1, spec=spread("web", whenUnsatisfiable="ScheduleAnyway"))
    plan = repair(world)
    assert (plan["moves"], plan["skipped"]) == ([], [])


def test_piled_replicas_end_with_an_even_share_each():
    world = zones("a1", "a2", "a3")
    web = world.app("web", ["a1"] * 5, cpu=0.1)
    plan = repair(world)
    world.carry_out(*plan["moves"])
    assert len(plan["moves"]) == 3
    assert sorted(Counter(pod["spec"]["nodeName"] for pod in web.pods).values()) == [1, 2, 2]


def test_a_pod_goes_back_to_a_preferred_node_once_that_has_room():
    world = zones("a1", "a2", "a3")
    merge(world.nodes["a3"], labelled({"disk": "fast"}))
    web = world.app("web", "a1", spec=merge(asking(cpu="4"), PREFERS_FAST))
    hog = world.app("hog", "a3", cpu=0.1, spec=asking(cpu="8"))
    skip = skip_of(repair(world), web.key)
    assert (skip["code"], skip["strategy"]) == ("fits-no-target", "repair")
    assert skip["reason"].startswith("it breaks its preferred node affinity, but no node")
    world.items.remove(hog.pod)
    assert routes(repair(world)) == [(web.key, "a3")]


def test_one_move_mends_all_of_a_pods_rules():
    world = zones("a1", "a2", "a3", "a4")
    for name in ("a3", "a4"):
        merge(world.nodes[name], labelled({"disk": "fast"}))
    world.app("db", ["a1", "a3"], cpu=0.1, marks={"trimtab.io/move": "false"})
    shuns_db = {"podAntiAffinity": {PREFERRED: [{"weight": 5, "podAffinityTerm": term("db")}]}}
    web = world.app("web", "a1", spec={"nodeSelector": {"disk": "fast"}, "affinity": shuns_db})
    (move,) = repair(world)["moves"]
    assert (move["pod"], move["to"]) == (web.key, "a4")
    assert "required node affinity and its preferred anti-affinity" in move["reason"]


def test_of_pods_that_shun_one_the_one_moves_and_not_the_many():
    world = zones("a1", "a2")
    noisy = world.app("noisy", "a1")
    for name in ("x", "y", "z"):
        world.app(name, "a1", cpu=0.1, spec=apart("noisy", HOST))
    assert routes(repair(world)) == [(noisy.key, "a2")]


def test_a_preference_is_not_met_at_the_cost_of_another():
    world = zones("a1", "b1", "a2")
    merge(world.nodes["a2"], labelled({"disk": "fast"}))
    spec = spread("web", whenUnsatisfiable="ScheduleAnyway") | PREFERS_FAST
    world.app("web", ["a1", "b1"], cpu=0.1, spec=spec)
    assert [(move["from"], move["to"]) for move in repair(world)["moves"]] == [("a1", "a2")]


@pytest.mark.parametrize(
    ("node", "terms", "moves"),
    [
        (tainted("team"), {}, True),
        (tainted("team"), {"exclude_taints": ["team"]}, False),
        (tainted("team", value="ml"), {"include_taints": ["team=web"]}, False),
        (tainted("team", value="ml"), {"include_taints": ["team=ml"]}, True),
        (tainted("team"), {"rules": ["spread"]}, False),
        (tainted("team", "PreferNoSchedule"), {}, False),
        (tainted("team", "PreferNoSchedule"), {"rules": ["soft-taints"]}, True),
        (tainted("node.kubernetes.io/unschedulable"), {}, False),
        (tainted("node.kubernetes.io/disk-pressure"), {}, False),
        (tainted("team"), {"scopes": [{"pod_selector": "app=db"}]}, False),
    ],
)
def test_which_taints_move_a_pod(node, terms, moves):
    world = zones("a1", "a2")
    merge(world.nodes["a1"], node)
    web = world.app("web", "a1")
    assert routes(repair(world, **terms)) == [(web.key, "a2")] * moves


def test_no_node_is_made_hot():
    world = World()
    world.node("old", **tainted("team"))
    world.node("busy", cpu=6)
    web = world.app("web", "old", cpu=3)
    assert "would pass the ceiling" in skip_of(repair(world), web.key)["reason"]


def test_a_pod_moves_into_the_room_that_another_repair_leaves():
    world = zones("a1", "a2", "a3")
    merge(world.nodes["a2"], labelled({"disk": "fast"}))
    merge(world.nodes["a3"], labelled({"disk": "slow"}))
    first, second = (
        world.app(name, on, spec=asking(cpu="7") | {"nodeSelector": {"disk": disk}})
        for name, on, disk in (("z", "a2", "slow"), ("a", "a1", "fast"))
    )
    assert routes(repair(world)) == [(first.key, "a3"), (second.key, "a2")]


def test_balance_does_not_break_what_repair_would_mend():
    world = World()
    world.node("hot", cpu=4, **labelled({"disk": "fast"}))
    world.node("cold", cpu=0.5)
    web = world.app("web", "hot", cpu=2, spec=PREFERS_FAST)
    both = {"strategies": ["repair", "balance"]}
    assert world.plan(planning=both)["moves"] == []
    world.usage["hot"] = (7, 0, None)  # above the ceiling, relief comes first
    assert routes(world.plan(planning=both)) == [(web.key, "cold")]


def test_balance_leaves_a_node_that_repair_has_cooled():
    world = zones("a1", "a2", "a3")
    world.app("web", ["a1"] * 3, cpu=1.2)
    world.app("small", "a1", cpu=1)
    plan = world.plan(planning={"strategies": ["repair", "balance"]})
    assert [move["strategy"] for move in plan["moves"]] == ["repair", "repair"]


def test_a_saved_repair_is_stale_once_the_rule_is_met(tmp_path):
    world = zones("a1", "a2")
    merge(world.nodes["a1"], tainted("team"))
    world.app("web", "a1")
    plan = saved(repair(world), tmp_path)
    assert Applying(world, *plan).finish() == [None]
    world.nodes["a1"]["spec"] = {}
    assert Applying(world, *plan).finish() == ["nothing-to-mend"]


def test_small_clusters_end_about_as_well_as_an_exhaustive_search_could():
    as_good, moves = summary(list(islice(comparisons(0), 6)))
    assert as_good == 1
    assert moves <= 1.1
