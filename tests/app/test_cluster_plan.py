"""What a plan of the whole cluster adds to those of its pools."""

import json

import pytest

from tests.support.going import BOTH, REMOVAL, going_and_hot, pause
from tests.support.world import hot_and_cold, routes


def test_a_plan_says_that_it_is_out_of_hours():
    world = hot_and_cold()
    world.app("web", "hot", cpu=3)
    assert (
        "outside planning.windows (Mon, UTC)"
        in world.plan(planning={"windows": ["Mon"]})["notes"][-1]
    )


def planned(cli, world, *flags):
    return json.loads(
        cli("plan", "--from", cli.file(world.snapshot()), "-o", "json", *flags).stdout
    )


def test_each_move_has_its_pods_uid_and_its_strategy(cli):
    world = going_and_hot()
    for pod in world.of_kind("Pod"):
        pod["metadata"]["uid"] = f"uid-of-{pod['metadata']['labels']['app']}"
    assert [(m["uid"], m["to"], m["strategy"]) for m in planned(cli, world, *BOTH)["moves"]] == [
        ("uid-of-huge", None, "evacuate"),
        ("uid-of-small", "cold", "evacuate"),
        ("uid-of-web", "cold", "balance"),
    ]


@pytest.mark.parametrize("policy", ["trimtab", "ktahp"])
def test_only_the_named_nodes_lose_pods_or_are_explained(cli, monkeypatch, policy):
    monkeypatch.setenv("TRIMTAB_PLANNING__POLICY", policy)
    world = going_and_hot()
    world.node("hotter", cpu=6)
    world.node("older", spec=REMOVAL)
    for name in ("spare", "idle"):
        world.node(name)
    world.app("api", "hotter", cpu=3)
    world.app("mail", "older")
    for nodes in (["hot"], ["old"], ["node/hotter", "older"]):
        plan = planned(cli, world, *BOTH, *(f"--node={node}" for node in nodes))
        named = {node.removeprefix("node/") for node in nodes}
        assert {move["from"] for move in plan["moves"]} == named
        assert {skip["node"] for skip in plan["skipped"]} <= named
        assert not {"hot", "hotter", "old", "older"} - named & {n.split()[0] for n in plan["notes"]}


def test_a_named_node_that_is_not_hot_or_not_there(cli):
    world = going_and_hot()
    plan = planned(cli, world, "--node", "cold", "--node", "old")
    assert (plan["moves"], plan["skipped"]) == ([], [])
    cold, old = plan["notes"]
    assert cold.startswith("cold is not hot (")
    assert old == "old is excluded (marked for removal), so balance moves no pod off it."
    assert "None of the named nodes" in planned(cli, world, *BOTH, "--node", "hot")["notes"][0]
    file = cli.file(world.snapshot())
    assert "There is no node 'hto'" in cli.fails("plan", "--from", file, "--node", "hto")


def test_namespaces_may_be_globs(cli):
    world = hot_and_cold()
    world.node("old", spec=REMOVAL)
    ours = world.app("web", "hot", cpu=3, namespace="team-a")
    leaving = world.app("mail", "old", cpu=0, namespace="team-b")
    world.app("api", ["hot", "old"], cpu=1)
    world.app("dns", "cold", cpu=0, namespace="kube-system")
    plan = planned(cli, world, *BOTH, "-n", "team-*", "-n", "taem-?", "-n", "kube-*")
    assert routes(plan) == [(leaving.key, "cold"), (ours.key, "cold")]
    assert plan["notes"][0] == "No pod of the namespaces that were asked for would stay on old."
    typo, system = plan["warnings"]
    assert typo == "taem-? matches no namespace that has pods. Is it spelled right?"
    assert system.startswith("No pod of namespace kube-system may move")


def test_evacuations_wait_for_no_budget_or_window_but_a_pause_stops_them():
    world = going_and_hot()

    def notes(*strategies, **planning):
        _, *others = world.plan(planning={"strategies": strategies, **planning})["notes"]
        return [note for note in others if not note.startswith("After these moves, no node is hot")]

    assert notes("evacuate", "balance", max_moves_per_hour=1) == []
    assert notes("evacuate", max_moves_per_hour=0, windows=["Mon"]) == []
    (note,) = notes("evacuate", "balance", windows=["Mon"])
    assert note.startswith("No move but an evacuation can start")
    pause(world)
    assert notes("evacuate")[0].startswith("No move can start: an operator paused")
