"""`trimtab explain`."""

import json

from tests.support.going import BOTH, going_and_hot, pause
from tests.support.world import ZONE, hot_and_cold


def test_explain_says_where_a_pod_can_go_and_why_not_elsewhere(cli):
    world = hot_and_cold()
    world.node("elsewhere", zone="c")
    world.node("cordoned", zone="b", spec={"unschedulable": True})
    world.node("brimming", memory=31, zone="b")
    web = world.app("web", "hot", cpu=3, memory=4, spec={"nodeSelector": {ZONE: "b"}})
    db, calm = world.stateful("db", "hot", cpu=0.1), world.app("calm", "cold", cpu=0)
    snapshot = cli.file(world.snapshot())

    def explain(key):
        return json.loads(cli("explain", key, "--from", snapshot, "-o", "json").stdout)

    found = explain(web.key)
    assert (found["movable"], found["planned_to"], found["targets"]) == (True, "cold", ["cold"])
    assert found["not_targets"] == {
        "node selector or node affinity": ["elsewhere"],
        "the node is cordoned": ["cordoned"],
        "the node would pass the ceiling": ["brimming"],
    }
    assert "its node is not hot" in explain(calm.key)["reason"]
    assert "It cannot move: it cannot surge" in cli("explain", db.key, "--from", snapshot).stdout
    assert f"Did you mean {web.key}?" in cli.fails(
        "explain", "shop/web-5d8f", "--from", snapshot, code=1
    )
    assert "a namespace and a pod" in cli.fails("explain", "web", "--from", snapshot)


def test_explain_names_an_excluded_node_and_the_hours(cli):
    world = hot_and_cold()
    web = world.app("web", "hot", cpu=3)
    world.silent.add("hot")
    config = cli.file({"planning": {"windows": ["Mon"]}}, "settings.yaml")
    said = cli("explain", web.key, "--from", cli.file(world.snapshot()), "--config", config).stdout
    assert "its node is excluded (it has no metrics" in said
    assert "For now no move can start: it is outside planning.windows" in said


def test_explain_gives_a_refusals_code_and_cure_and_a_moves_strategy(cli):
    world = hot_and_cold()
    web, db = world.app("web", "hot", cpu=3), world.stateful("db", "hot", cpu=0.1)
    config = cli.file({"planning": {"windows": ["Mon"]}}, "settings.yaml")
    flags = ("--from", cli.file(world.snapshot()), "--config", config, "-o", "json")
    moved, refused = (json.loads(cli("explain", app.key, *flags).stdout) for app in (web, db))
    assert (moved["strategy"], moved["code"], moved["cure"]) == ("balance", None, None)
    assert moved["stopped_code"] == "outside-windows"

    plan = cli.plan(world.snapshot())
    (move,), (skip,) = plan["moves"], plan["skipped"]
    assert move["strategy"] == "balance"
    assert (refused["code"], refused["cure"]) == (skip["code"], skip["cure"])
    assert skip["code"]
    assert skip["cure"]


def test_a_pod_on_a_node_that_is_going_is_explained_on_an_evacuations_terms(cli):
    world = going_and_hot()
    config = cli.file({"planning": {"windows": ["Mon"]}}, "settings.yaml")

    def explain(app, *flags):
        files = ("--from", cli.file(world.snapshot()), "--config", config)
        return cli("explain", f"shop/{app}-5d8f-0", *files, *flags).stdout

    assert "It cannot move: its node is marked for removal" in explain("small")
    small, huge, db = (json.loads(explain(a, *BOTH, "-o", "json")) for a in ("small", "huge", "db"))
    assert (small["planned_to"], small["targets"]) == ("cold", ["cold", "hot"])
    assert (small["strategy"], small["stopped"]) == ("evacuate", None)
    assert (huge["movable"], huge["planned_to"], huge["targets"]) == (True, None, [])
    assert (db["movable"], db["code"]) == (False, "cannot-surge")
    said = explain("huge", *BOTH)
    assert "old, which is to be evacuated: it is marked for removal" in said
    assert "sends it to any node with room, as old is marked for removal" in said
    said = explain("web", "--strategy", "evacuate")
    assert "the plan leaves it, as its node is not going" in said
    assert "balance (off)    sends it to cold" in said
    pause(world)
    assert "For now no move can start: an operator paused" in explain("small", *BOTH)
