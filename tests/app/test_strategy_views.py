"""What `plan` and `explain` say of the strategies, on or off."""

import json

import pytest

from tests.services.planner.strategies.make_room.worlds import in_pieces, pending
from tests.services.planner.strategies.renew.worlds import aged, finished
from tests.support.world import World, hot_and_cold, key_of, owned_by

TAINTED = {"taints": [{"key": "team", "effect": "NoSchedule"}]}
GOING = {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}


def views(cli, world, key, *flags):
    said = cli("explain", key, "--from", cli.file(world.snapshot()), "-o", "json", *flags)
    return {view.pop("strategy"): view for view in json.loads(said.stdout)["strategies"]}


def quiet_with_a_misplaced_pod():
    world = World()
    world.node("a", cpu=0.5), world.node("b", cpu=0.5), world.node("odd", spec=TAINTED)
    world.app("left", "a"), world.app("right", "b")
    return world, world.app("web", "odd")


@pytest.mark.parametrize("output", ["table", "html"])
def test_a_default_plan_says_what_the_other_strategies_would_do(cli, output):
    world, _ = quiet_with_a_misplaced_pod()
    plan = ("plan", "--from", cli.file(world.snapshot()), "-o", output)
    line = "With --strategy: repair would move 1 misplaced pod; pack would empty 1 node."
    assert line in cli(*plan).stdout
    assert "With --strategy" not in cli(*plan, "--strategy", "repair").stdout


def test_it_also_says_when_they_have_nothing_to_do(cli):
    world = World()
    world.node("only")
    said = cli("plan", "--from", cli.file(world.snapshot())).stdout
    assert "No other strategy would move a pod." in said


def notes(cli, world, *flags):
    said = cli("plan", "--from", cli.file(world.snapshot()), "-o", "json", *flags)
    return json.loads(said.stdout)["notes"]


def test_a_narrowed_plan_speaks_only_of_what_was_asked_for(cli):
    world, _ = quiet_with_a_misplaced_pod()
    world.stateful("db", "a")
    assert notes(cli, world, "--node", "a", "--strategy", "repair", "--strategy", "pack") == [
        "No pod is left that breaks a rule of repair.rules, of those that were asked for.",
        "No named node can be emptied: a keeps shop/db-5d8f-0.",
    ]


def test_a_plan_with_no_metrics_names_the_setting_that_needs_none(cli):
    world, _ = quiet_with_a_misplaced_pod()
    world.silent.update(world.usage)
    assert "metrics.source: requests" in notes(cli, world, "--strategy", "repair")[0]


def test_explain_asks_the_strategies_that_are_off_too(cli):
    world, web = quiet_with_a_misplaced_pod()
    found = views(cli, world, web.key)
    assert [name for name, view in found.items() if view["on"]] == ["balance"]
    assert [name for name, view in found.items() if view["acts"]] == ["repair"]
    assert "mends the taint team" in found["repair"]["reason"]
    assert found["renew"]["reason"] == "no age or number of restarts is set"
    said = cli("explain", web.key, "--from", cli.file(world.snapshot())).stdout
    assert f"repair (off)     sends it to {found['repair']['to']}, which mends" in said


def test_explain_names_the_scope_that_leaves_a_pod_out(cli):
    world, web = quiet_with_a_misplaced_pod()
    config = cli.file({"repair": {"scopes": [{"pod_selector": "app=db"}]}}, "settings.yaml")
    assert (
        views(cli, world, web.key, "--config", config)["repair"]["code"] == "outside-strategy-scope"
    )


def test_explain_says_how_a_pending_pod_would_get_in(cli):
    world = in_pieces(3)
    pending(world, "large", 5)
    view = views(cli, world, "shop/large")["make-room"]
    assert (view["acts"], view["to"]) == (True, "n0")
    assert view["reason"] == "moves shop/a-5d8f-0 to let it onto n0"
    assert "let in 1 Pending pod" in cli("plan", "--from", cli.file(world.snapshot())).stdout


@pytest.mark.parametrize("node", ["cold", "going"])
def test_explain_says_that_a_failed_pod_is_cleared(cli, node):
    world = hot_and_cold()
    world.node("going", spec=GOING)
    finished(world, "report-1", node)
    settings = {"planning": {"strategies": ["evacuate", "renew"]}, "renew": {"failed_after": "1h"}}
    files = ("--from", cli.file(world.snapshot()), "--config", cli.file(settings, "settings.yaml"))
    said = cli("explain", "shop/report-1", *files).stdout
    assert "It serves nothing, and the plan removes it, which clears a pod that failed" in said


def test_explain_says_which_other_pod_keeps_its_node_from_being_emptied(cli):
    world = World()
    world.node("a"), world.node("b")
    web, _ = world.app("web", "a"), world.app("right", "b")
    world.stateful("db", "a")
    view = views(cli, world, web.key)["pack"]
    assert not view["acts"]
    assert "shop/db-5d8f-0" in view["reason"]


def test_explain_says_why_pack_keeps_the_pods_own_node_and_no_other(cli):
    world = hot_and_cold()
    world.stateful("db", "cold"), world.node("idle"), world.app("small", "idle")
    reason = views(cli, world, world.app("web", "hot", cpu=3).key)["pack"]["reason"]
    assert reason == "its node cannot be emptied: one stays if it is hot (1 node)"


def test_explain_blames_no_other_pod_for_one_that_has_no_node(cli):
    world = World()
    world.node("a"), world.node("b")
    world.stateful("db", ["a", "b"])
    lost, waiting = world.app("web", "gone"), pending(world, "large", 20)
    assert views(cli, world, lost.key)["pack"]["reason"] == "its node is unknown"
    assert views(cli, world, key_of(waiting))["pack"]["reason"] == "it is not on a node"
    said = cli("explain", lost.key, "--from", cli.file(world.snapshot())).stdout
    assert "It cannot move: its node is unknown." in said


def test_explain_finds_a_misplaced_pod_that_a_plan_would_not_list(cli):
    world, _ = quiet_with_a_misplaced_pod()
    db = world.stateful("db", ["odd"] * 12, cpu=0.1)
    view = views(cli, world, max(map(key_of, db.pods)))["repair"]
    assert view["code"] == "cannot-surge"
    assert view["reason"].startswith("it breaks the taint team")


def test_explain_says_when_moving_its_siblings_mends_a_pods_rule(cli):
    world = World()
    world.node("a"), world.node("b")
    piled = world.app("web", ["a", "a"]).pods
    moved, staying = (views(cli, world, key_of(pod))["repair"] for pod in piled)
    assert (moved["acts"], staying["acts"]) == (True, False)
    assert "other moves come first" in staying["reason"]


def test_explain_does_not_deny_a_cause_for_a_pod_that_is_never_looked_at(cli):
    world, web = quiet_with_a_misplaced_pod()
    world.node("going", spec=GOING)
    agent = world.app("agent", "going")
    agent.pod["metadata"]["ownerReferences"] = owned_by("DaemonSet", "agent")
    aged(agent.pod, days=30), aged(web.pod, days=30)
    settings = {"planning": {"pod_selector": "app=agent"}, "renew": {"max_age": "7d"}}
    config = ("--config", cli.file(settings, "settings.yaml"))
    reasons = {view["reason"] for view in views(cli, world, agent.key, *config).values()}
    assert reasons == {"it belongs to a DaemonSet"}
    assert views(cli, world, web.key, *config)["renew"]["code"] == "pod-not-selected"
