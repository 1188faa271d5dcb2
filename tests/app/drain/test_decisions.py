"""What a drain waits for, and when it gives up."""

from datetime import timedelta

import pytest

from tests.services.planner.strategies.evacuate.worlds import CORDONED, going_and_spare
from tests.support.world import (
    NOW,
    ZONE,
    World,
    ago,
    apart,
    asking,
    key_of,
    merge,
    owned_by,
)
from trimtab.messages.move import EVACUATE
from trimtab.settings import Settings
from trimtab.workloads.lookup import requested_move
from trimtab_app.drain.decisions import DrainDecisions
from trimtab_app.drain.request import DrainRequest
from trimtab_executor.outcomes import BackoffScope, Cause, Outcome, undone
from trimtab_executor.surge import stand_in
from trimtab_planner.node_loads import Measurements

NEVER_READY = undone(Cause("never", code="ready-timeout", backoff=BackoffScope.WORKLOAD_AND_TARGET))
UNREADY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}


def after(seconds):
    return NOW + timedelta(seconds=seconds)


def decisions(world, *, evict=False, force=False, timeout=None):
    cluster = world.cluster()
    order = DrainRequest.of(["going"], None, evict=evict, force=force).resolve(cluster)
    return DrainDecisions(
        order, cluster, Settings(), Measurements(), NOW, timeout and after(timeout)
    )


def summary(drain, seconds, running=()):
    steps = drain.next_steps(running, after(seconds))
    found = {
        "surge": len(steps.surges),
        "evict": len(steps.evictions),
        "wait": [skip.code for skip in steps.waiting],
        "stay": [skip.code for skip in steps.staying],
    }
    return {key: value for key, value in found.items() if value}


def test_evictions_wait_until_the_surges_have_ended():
    world = going_and_spare(**CORDONED)
    world.stateful("db", "going")
    world.app("web", "going")
    drain = decisions(world, evict=True)
    steps = drain.next_steps([], NOW)
    assert (len(steps.surges), steps.evictions) == (1, [])
    assert "evict" not in summary(drain, 1, [steps.surges[0].planned.move])


def test_a_workload_with_several_pods_to_move_gets_the_first_slot():
    world = going_and_spare(**CORDONED)
    world.app("big", "going", cpu=3)
    world.app("pair", ["going", "going"], cpu=0.1)
    started = [
        surge.planned.move.workload.name for surge in decisions(world).next_steps([], NOW).surges
    ]
    assert started == ["pair", "big"]


def test_pods_under_one_pdb_are_evicted_one_at_a_time():
    world = going_and_spare(**CORDONED)
    for name in ("a", "b"):
        job = world.app(name, "going")
        merge(
            job.pod["metadata"], {"ownerReferences": owned_by("Job", name), "labels": {"app": "x"}}
        )
    assert summary(decisions(world, evict=True), 0)["evict"] == 2
    world.budget("jobs", "x", healthy=2, desired=1)
    assert summary(decisions(world, evict=True), 0)["evict"] == 1


def test_a_broken_workload_is_waited_for_briefly_or_until_the_timeout():
    world = going_and_spare(**CORDONED)
    merge(world.app("web", ["going", *["spare"] * 4]).pods[1], UNREADY)
    code = ["replicas-not-ready"]
    assert [summary(decisions(world), at) for at in (59, 61)] == [{"wait": code}, {"stay": code}]
    patient = decisions(world, timeout=300)
    assert [summary(patient, at) for at in (299, 301)] == [{"wait": code}, {"stay": code}]
    evicting = decisions(world, evict=True)
    assert [summary(evicting, at) for at in (59, 61)] == [{"wait": code}, {"evict": 1}]


def test_a_replica_that_is_starting_is_waited_for_before_the_next_is_evicted():
    world = going_and_spare(**CORDONED)
    starting = world.stateful("db", ["going", *["spare"] * 4]).pods[1]
    merge(merge(starting, UNREADY), {"status": {"startTime": ago(seconds=0)}})
    drain = decisions(world, evict=True)
    assert [summary(drain, at) for at in (599, 601)] == [
        {"wait": ["replicas-not-ready"]},
        {"evict": 1},
    ]


def test_a_pdb_that_could_never_allow_the_eviction_is_not_waited_for():
    world = going_and_spare(**CORDONED)
    world.stateful("db", "going")
    world.budget("db", "db", minAvailable=1)["status"]["expectedPods"] = 1
    assert summary(decisions(world, evict=True, timeout=300), 0) == {"stay": ["pdb-exhausted"]}


def test_a_pod_whose_stand_ins_never_start_is_evicted_only_by_force():
    def after_two_failures(**flags):
        world = going_and_spare(**CORDONED)
        world.node("third")
        world.app("web", "going")
        drain, tried = decisions(world, **flags), set()
        for seconds in (0, 10):
            (surge,) = drain.next_steps([], after(seconds)).surges
            tried.add(surge.planned.move.target)
            drain.note_outcome(surge.planned.move, NEVER_READY, after(seconds))
        assert tried == {"spare", "third"}
        return summary(drain, 20)

    assert after_two_failures(evict=True) == {"stay": ["ready-timeout"]}
    assert after_two_failures(evict=True, force=True) == {"evict": 1}


def test_a_terminating_pod_is_waited_for_until_well_past_its_grace_period():
    world = going_and_spare(**CORDONED)
    world.app("web", "going").pod["metadata"]["deletionTimestamp"] = ago(seconds=-30)
    code = ["pod-terminating"]
    assert [summary(decisions(world), at) for at in (89, 91)] == [{"wait": code}, {"stay": code}]


def test_nothing_starts_after_the_timeout_or_an_uncordon():
    world = going_and_spare(**CORDONED)
    world.app("web", "going")
    assert summary(decisions(world, timeout=5), 6) == {"stay": ["drain-timeout"]}
    world.items[0]["spec"]["unschedulable"] = False
    assert summary(decisions(world, evict=True), 0) == {"stay": ["node-stays"]}


def test_a_short_workload_with_no_pdb_keeps_its_majority_unless_forced():
    world = going_and_spare(**CORDONED)
    on_local_disks = world.claim("ReadWriteOnce", spec={"local": {"path": "/d"}})
    evicted = world.stateful("db", ["going"] * 3, spec=on_local_disks).pods[0]
    assert summary(decisions(world, evict=True), 0)["evict"] == 1

    merge(
        merge(evicted, UNREADY), {"spec": {"nodeName": ""}, "status": {"startTime": ago(seconds=0)}}
    )
    assert summary(decisions(world, evict=True, force=True), 599).keys() == {"wait"}
    assert summary(decisions(world, evict=True), 601) == {"stay": ["local-volume"] * 2}
    assert summary(decisions(world, evict=True, force=True), 601)["evict"] == 1


@pytest.mark.parametrize("has_a_pdb", [False, True])
def test_a_replica_on_a_lost_node_is_waited_for_though_it_shows_as_ready(has_a_pdb):
    world = going_and_spare(**CORDONED)
    node = world.node("lost")
    world.stateful("db", ["going", "lost", "spare"])
    if has_a_pdb:
        world.budget("db", "db", healthy=3, desired=2)
    assert summary(decisions(world, evict=True), 0) == {"evict": 1}
    merge(node, UNREADY)
    drain, code = decisions(world, evict=True, timeout=300), ["replicas-not-ready"]
    assert [summary(drain, at) for at in (299, 301)] == [{"wait": code}, {"stay": code}]


def test_a_pod_that_only_an_unfit_node_would_take_is_evicted_only_by_force():
    world = World()
    world.node("going", **CORDONED)
    world.node("next", spec={"taints": [{"key": "UpdateInProgress", "effect": "PreferNoSchedule"}]})
    world.app("web", "going")
    assert summary(decisions(world, evict=True), 0) == {"stay": ["fits-no-target"]}
    assert summary(decisions(world, evict=True, force=True), 0) == {"evict": 1}


def test_a_replacement_that_comes_back_is_not_evicted_again():
    world = going_and_spare(**CORDONED)
    pinned = world.app("pinned", "going", spec={"nodeName": "going"})
    drain = decisions(world, evict=True)
    (eviction,) = drain.next_steps([], NOW).evictions
    drain.note_outcome(eviction.move, Outcome("moved", "evicted"), NOW)
    pinned.pod["metadata"]["uid"] = "its-replacement"
    drain._cluster.put(world.cluster().pods.get(pinned.key))
    assert summary(drain, 1) == {"stay": ["back-on-source"]}


def test_a_stand_in_that_waits_for_a_node_holds_no_eviction_up():
    world = going_and_spare(**CORDONED)
    world.app("huge", "going", spec=asking(cpu="11"))
    world.stateful("db", "going")
    assert summary(decisions(world, evict=True), 0) == {"surge": 1, "evict": 1}


def test_a_surge_that_fits_only_after_an_eviction_does_not_hold_that_up():
    world = World()
    for name, zone in (("going", "a"), ("going-too", "b"), ("spare-b", "b"), ("spare-c", "c")):
        world.node(name, zone=zone, **(CORDONED if "going" in name else {}))
    world.stateful("db", "going-too", cpu=3, spec={"nodeSelector": {ZONE: "c"}})
    world.app("web", "going", spec=apart("db", ZONE))
    cluster = world.cluster()
    order = DrainRequest.of(["going", "going-too"], None, evict=True, force=False).resolve(cluster)
    drain = DrainDecisions(order, cluster, Settings(), Measurements(), NOW, None)
    assert summary(drain, 0)["evict"] == 1


@pytest.mark.parametrize("stand_in_on", ["spare", "going"])
def test_an_abandoned_move_that_is_in_the_way_is_resumed(stand_in_on):
    """It is either a sibling's, or its stand-in has landed on the node."""
    world = going_and_spare(**CORDONED)
    world.node("elsewhere")
    web = world.app("web", ["going" if stand_in_on == "spare" else "spare", "elsewhere"])
    cluster = world.cluster()
    old = cluster.pods.get(key_of(web.pods[1]))
    move = requested_move(old, "", cluster, EVACUATE)
    new = stand_in.manifest(move, web.template, old)
    world.items.append(
        merge(new, {"metadata": {"namespace": "shop"}, "spec": {"nodeName": stand_in_on}})
    )
    world.usage[key_of(new)] = (0, 0, 0)
    steps = decisions(world).next_steps([], after(120))
    assert (steps.resumed, steps.staying) == ([move], [])
