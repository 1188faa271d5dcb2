"""Pods that serve: which are due, and where their replacements go."""

import pytest

from tests.services.planner.strategies.renew.worlds import (
    aged,
    carry_out,
    code,
    moves,
    nodes,
    renew,
    restarted,
)
from tests.support.world import HOST, ago, apart, asking, key_of, merge, owned_by, spread

HOST_PORT = {"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]}


def test_with_no_trigger_a_note_says_so():
    world = nodes()
    world.app("web", "n1")
    plan = renew(world, states=["Running"])
    assert plan["moves"] == []
    assert any("renew does nothing until" in note for note in plan["notes"])


def test_old_pods_are_replaced_on_their_own_nodes_oldest_first_and_only_once():
    world = nodes()
    old, young, oldest = world.app("web", ["n1", "n1", "n2"]).pods
    aged(old, days=8), aged(young, days=6), aged(oldest, days=30)
    plan = renew(world, max_age="7d")
    assert moves(plan) == [(key_of(oldest), "surge", "n2"), (key_of(old), "surge", "n1")]
    assert plan["moves"][0]["reason"] == "renews it at an age of 30d (max_age is 7d)"
    assert plan["imbalance"]["before"] == plan["imbalance"]["after"]
    carry_out(world, plan)
    assert renew(world, max_age="7d")["moves"] == []


def test_a_spread_over_hosts_is_kept():
    world = nodes(3)
    world.app("web", ["n1", "n2", "n3"], spec=spread("web", HOST))
    assert [to for *_, to in moves(renew(world, max_age="1h"))] == ["n1", "n2", "n3"]


@pytest.mark.parametrize("spec", [asking(cpu="6"), apart("web"), HOST_PORT])
def test_a_stand_in_that_does_not_fit_beside_its_pod_goes_elsewhere_or_the_pod_stays(spec):
    for count, expected in ((2, ["n2"]), (1, [])):
        world = nodes(count)
        web = world.app("web", "n1", spec=spec)
        plan = renew(world, max_age="1h")
        assert [to for *_, to in moves(plan)] == expected
    assert plan["skipped"][0]["pod"] == web.key
    assert "its own node cannot take its replacement" in plan["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("count", "gib", "expected"), [(2, 2, ["n1"]), (2, 6, ["n2"]), (1, 6, ["n1"]), (1, 9, [])]
)
def test_real_memory_must_hold_both_pods(count, gib, expected):
    world = nodes(count)
    world.usage["n1"] = (1, 24, None)  # of 40 GiB
    world.app("web", "n1", memory=gib)
    assert [to for *_, to in moves(renew(world, max_age="1h"))] == expected


def test_a_node_with_no_metrics_takes_no_stand_in():
    world = nodes()
    web = world.app("web", "n1")
    world.silent.add("n1")
    assert moves(renew(world, max_age="1h")) == [(web.key, "surge", "n2")]


@pytest.mark.parametrize(("count", "target"), [(2, "n2"), (1, "n1")])
def test_a_pod_that_restarts_prefers_another_node(count, target):
    world = nodes(count)
    web = world.app("web", "n1")
    restarted(web.pod, 5)
    assert moves(renew(world, max_restarts=5, max_age="1h")) == [(web.key, "surge", target)]


def test_restarts_are_summed_and_init_containers_can_be_left_out():
    world = nodes()
    web = world.app("web", "n1")
    counts = [{"name": "a", "restartCount": 2}, {"name": "b", "restartCount": 1}]
    merge(web.pod, {"status": {"containerStatuses": counts, "initContainerStatuses": counts}})
    assert renew(world, max_restarts=6)["moves"]
    assert not renew(world, max_restarts=7)["moves"]
    assert not renew(world, max_restarts=4, init_containers=False)["moves"]


def test_a_pod_that_cannot_surge_needs_evict_and_may_then_reuse_its_own_room_and_port():
    world = nodes(1)
    container = HOST_PORT["containers"][0] | {"resources": {"requests": {"cpu": "8"}}}
    db = world.stateful("db", "n1", memory=30, spec={"containers": [container]})
    assert code(renew(world, max_age="1h"), db.pod) == "cannot-surge"
    assert moves(renew(world, {"evict": True}, max_age="1h")) == [(db.key, "evict", "n1")]


def test_a_short_max_age_overrides_rest_and_min_pod_age_but_restarts_do_not():
    world = nodes()
    web = world.app("web", "n1", marks={"trimtab.io/moved-at": ago(minutes=3)})
    merge(restarted(web.pod, 5), {"status": {"startTime": ago(minutes=4)}})
    assert moves(renew(world, max_age="2m")) == [(web.key, "surge", "n1")]
    assert renew(world, max_age="3m30s")["moves"] == []  # counted from the hand-over
    assert code(renew(world, max_restarts=5), web.pod) == "resting"


def test_a_pod_is_due_if_any_scope_that_covers_it_says_so():
    world = nodes()
    web, api = world.app("web", "n1"), world.app("api", "n1")
    world.app("other", "n1", namespace="bank")
    scopes = [
        {"max_age": "30d"},
        {"pod_selector": "app=web"},
        {"include_namespaces": ["shop"], "exclude_owner_kinds": ["Deployment"]},
    ]
    plan = renew(world, max_age="1h", scopes=scopes)
    assert (moves(plan), plan["skipped"]) == ([(web.key, "surge", "n1")], [])
    restarted(api.pod, 3)
    plan = renew(world, scopes=[{"max_age": "1h", "pod_selector": "app=api"}, {"max_restarts": 3}])
    assert moves(plan) == [(api.key, "surge", "n2")]


def test_an_opt_out_is_explained_and_a_daemon_set_is_not():
    world = nodes()
    shy = world.app("shy", "n1", marks={"trimtab.io/move": "false"})
    world.app("agent", "n1").pod["metadata"]["ownerReferences"] = owned_by("DaemonSet", "agent")
    skips = [(skip["pod"], skip["code"]) for skip in renew(world, max_age="1h")["skipped"]]
    assert skips == [(shy.key, "pod-opted-out")]
