"""Pods that serve nothing are removed, unless that would only churn a broken workload."""

import pytest

from tests.services.planner.strategies.renew.worlds import (
    aged,
    code,
    crash_looping,
    moves,
    nodes,
    renew,
    restarted,
    settings,
    unready,
    unscheduled,
)
from tests.support.world import HOST, ago, key_of, merge, mounting, owned_by
from trimtab.guards.renewal import FAILED_PREDECESSORS


def removed(*pods):
    return [(key_of(pod), "evict", None) for pod in pods]


def sick_replicas(sick, on, **options):
    world = nodes()
    web = world.app("web", on, cpu=0.1, **options)
    crash_looping(*web.pods[:sick])
    web.deployment["status"]["readyReplicas"] = len(on) - sick
    return world, web


@pytest.mark.parametrize(
    ("sick", "on"),
    [(2, ["n1", "n2"] * 5), (2, ["n1", "n2"] * 2), (1, ["n1"]), (2, ["n1", "n1", "n2"])],
)
def test_a_few_sick_replicas_or_those_of_one_node_are_removed(sick, on):
    world, web = sick_replicas(sick, on)
    assert moves(renew(world, max_restarts=5)) == removed(*web.pods[:sick])


@pytest.mark.parametrize("sick", [3, 4])
def test_a_workload_that_fails_everywhere_is_left_alone(sick):
    world, web = sick_replicas(sick, ["n1", "n2"] * 2)
    plan = renew(world, max_restarts=5)
    assert (plan["moves"], code(plan, web.pod)) == ([], "workload-broken")


def test_old_replicas_are_planned_behind_the_sick_one_that_holds_them_back():
    world, web = sick_replicas(1, ["n1", "n2"])
    aged(web.pods[1], days=9)
    plan = renew(world, max_age="1h")
    assert moves(plan) == [*removed(web.pod), (key_of(web.pods[1]), "surge", "n2")]
    assert code(renew(world, max_age="2d"), web.pods[1]) == "replicas-not-ready"


def test_a_bad_rollout_is_left_alone():
    world, web = sick_replicas(1, ["n1", "n2", "n2"])
    web.deployment["status"] |= {"replicas": 4, "updatedReplicas": 1}
    assert code(renew(world, max_restarts=5), web.pod) == "workload-rolling-out"


@pytest.mark.parametrize(
    ("predecessors", "hours", "goes"),
    [("1", 1.1, True), ("3", 3.9, False), ("3", 4.1, True), ("99", 23, False), ("99", 25, True)],
)
def test_each_replacement_that_fails_too_is_left_twice_as_long(predecessors, hours, goes):
    marks = {FAILED_PREDECESSORS: predecessors, "trimtab.io/moved-at": ago(hours=hours)}
    world, _ = sick_replicas(1, ["n1"], marks=marks)
    for terms in ({"max_restarts": 5}, {"max_age": "1m"}):
        codes = [skip["code"] for skip in renew(world, **terms)["skipped"]]
        assert codes == ([] if goes else ["fails-again"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"spec": mounting(emptyDir={})}, "empty-dir"),
        ({"marks": {"trimtab.io/move": "false"}}, "pod-opted-out"),
    ],
)
def test_local_data_and_opt_outs_hold(options, expected):
    world, web = sick_replicas(1, ["n1"], **options)
    assert code(renew(world, max_restarts=5), web.pod) == expected


def test_a_pod_that_nothing_would_replace_or_that_its_job_would_count_stays():
    world, web = sick_replicas(1, ["n1"])
    for owners, expected in (([], "no-controller"), (owned_by("Job", "report"), "job")):
        web.pod["metadata"]["ownerReferences"] = owners
        assert code(renew(world, max_restarts=5), web.pod) == expected


def test_a_pdb_that_is_short_keeps_the_pod_unless_its_policy_says_otherwise():
    world, web = sick_replicas(1, ["n1", "n2"])
    budget = world.budget("web", "web", healthy=1, desired=1, minAvailable=1)
    assert moves(renew(world, max_restarts=5)) == removed(web.pod)
    budget["status"]["desiredHealthy"] = 2
    assert code(renew(world, max_restarts=5), web.pod) == "pdb-keeps-unready"
    budget["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    assert moves(renew(world, max_restarts=5)) == removed(web.pod)


@pytest.mark.parametrize("state", [{}, {"terminated": {"exitCode": 1}}])
def test_an_old_pod_is_not_removed_for_a_moment_of_unreadiness(state):
    world = nodes()
    web = world.app("web", "n1")
    unready(restarted(web.pod, 0, state=state), seconds=5)
    assert code(renew(world, max_age="1h"), web.pod) == "just-turned-unready"
    unready(web.pod, minutes=5)
    assert moves(renew(world, max_age="1h")) == removed(web.pod)


def test_a_stateful_pod_that_runs_needs_evict_and_one_that_crashes_does_not():
    world = nodes()
    db = world.stateful("db", "n1")
    restarted(unready(db.pod), 9)
    for terms in ({"max_age": "1h"}, {"max_restarts": 5}):
        assert code(renew(world, **terms), db.pod) == "cannot-surge"
    crash_looping(db.pod)
    for terms in ({"max_age": "1h"}, {"max_restarts": 5}):
        assert moves(renew(world, **terms)) == removed(db.pod)


@pytest.mark.parametrize(
    "status",
    [
        {"containerStatuses": [{"name": "app"}, {"name": "setup", "state": {"terminated": {}}}]},
        {"phase": "Pending", "initContainerStatuses": [{"name": "restore"}]},
    ],
)
def test_an_old_stateful_pod_with_any_container_at_work_needs_evict(status):
    world = nodes()
    db = merge(unready(world.stateful("db", "n1").pod), {"status": status})
    assert code(renew(world, max_age="1h"), db) == "cannot-surge"
    assert moves(renew(world, {"evict": True}, max_age="1h")) == removed(db)


def test_a_pod_of_an_unknown_controller_needs_evict_even_if_it_crashes():
    world, step = sick_replicas(1, ["n1"])
    step.pod["metadata"]["ownerReferences"] = owned_by("TaskRun", "build", "tekton.dev/v1")
    assert code(renew(world, max_restarts=5), step.pod) == "cannot-surge"
    assert moves(renew(world, {"evict": True}, max_restarts=5)) == removed(step.pod)


def test_pods_that_are_stuck_starting_are_planned_once_even_with_no_node():
    world = nodes(3)
    waiting, starting, _ = (world.app(name, "n2").pod for name in ("a", "b", "running"))
    gated = unscheduled(world.app("gated", "n2").pod)
    gated["spec"]["schedulingGates"] = [{"name": "queue"}]
    unscheduled(waiting)
    initializing = [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}]
    merge(unready(starting), {"status": {"containerStatuses": initializing}})
    terms = settings(max_age="1h", states=["Pending", "PodInitializing"])
    plan = world.plan(pool_label=HOST, **terms)
    assert moves(plan) == removed(waiting, starting)
    assert [skip["code"] for skip in plan["skipped"]] == ["awaiting-its-turn"]
