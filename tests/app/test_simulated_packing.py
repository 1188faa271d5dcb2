"""What `simulate` and `plan` say that `pack` would save."""

import numpy as np
import pytest

from tests.services.planner.histories import STEP, padded
from tests.services.planner.strategies.pack.worlds import priced, with_pods
from tests.support.world import NOW
from trimtab.criteria.table import CHANNELS
from trimtab.files.recording import Recording
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.simulator.comparison import compare_policies
from trimtab_cli.render.html.plan import plan_page
from trimtab_cli.render.html.simulation import simulation_page
from trimtab_cli.render.json.simulation import simulation_json
from trimtab_cli.render.terminal.plan import print_plan
from trimtab_cli.render.terminal.simulation import print_simulation

PACKING = Settings(planning={"strategies": ["pack"]})
STEPS = 25  # two hours, after the step in which the move is decided


def two_nodes():
    return with_pods({"a": priced("3"), "b": priced("1")}, a=[1], b=[1])


def compared(cores_used, settings=PACKING):
    world = two_nodes()
    usage = np.tile(np.float32(padded([cores_used], CHANNELS)), (STEPS, 2, 1))
    keys = [app.key for app in world.apps.values()]
    return compare_policies(
        Recording(world.cluster(), keys, usage, NOW, STEP), ["trimtab"], settings
    )


def test_the_hours_that_a_node_is_empty_are_counted_and_priced(capsys):
    comparison = compared(cores_used=1)
    savings = simulation_json(comparison)["savings"]
    assert savings == pytest.approx({"nodes": 0.96, "node_hours": 2, "share": 0.48, "cost": 6})
    print_simulation(comparison)
    for shown in (capsys.readouterr().out, simulation_page(comparison)):
        assert "1.0 (48%)" in shown
        assert "6.00" in shown


def test_packing_by_requests_alone_overloads_a_node_that_pack_does_not():
    runs = simulation_json(compared(cores_used=5))["policies"]
    results = {name: (r["savings"]["node_hours"], r["overload_hours"]) for name, r in runs.items()}
    assert results == {"trimtab": (0, 0), "requests": (2, 2)}


def test_without_pack_nothing_is_said_of_savings():
    printed = simulation_json(compared(cores_used=1, settings=Settings()))
    assert ("savings" in printed, list(printed["policies"])) == (False, ["trimtab"])


def test_a_plan_gives_the_price_and_the_risk(capsys):
    plan = ClusterPlan.of(two_nodes().cluster(), PACKING, NOW)
    print_plan(plan, everything=False)
    for shown in (" ".join(capsys.readouterr().out.split()), plan_page(plan)):
        assert "costing 3.00 an hour, or 2,190 a month" in shown
        assert "would be at 20%, and overloaded (above 90%) if its load grew by 350%" in shown
