"""A saved plan's `pack` moves are made only while they can still empty their node."""

from tests.app.apply.test_decisions import Applying, nodes, saved
from trimtab_executor.outcomes import Cause, undone


def packing(*extra_apps):
    """The plan empties n1 of a, b and c, and then n3 of d."""
    world, sources = nodes(4), {"a": "n1", "b": "n1", "c": "n1", "d": "n3"}
    for app, node in (sources | dict.fromkeys(extra_apps, "n1")).items():
        world.app(app, node)
    targets = {"n1": "n2", "n3": "n4"}
    plan = [saved(app, node, targets[node], strategy="pack") for app, node in sources.items()]
    return Applying(world, *plan, planning={"max_in_flight": 1})


def test_a_fresh_plan_is_made_in_full():
    assert packing().finish() == [None] * 4


def test_a_failed_move_drops_the_others_off_its_node():
    applying = packing()
    assert applying.step() == ["a"]
    applying.end(undone(Cause("it was never Ready", code="not-ready")))
    assert applying.finish() == ["not-ready", "node-not-emptied", "node-not-emptied", None]


def test_a_pod_that_came_after_the_plan_keeps_the_node():
    assert packing("new").finish() == ["node-not-emptied"] * 3 + [None]


def test_a_pod_that_has_gone_by_itself_drops_no_other_move():
    applying = packing()
    applying.cluster.remove("Pod", saved("a").pod)
    assert applying.finish() == ["pod-gone", None, None, None]
