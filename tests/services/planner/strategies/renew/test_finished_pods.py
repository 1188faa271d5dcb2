"""Which finished pods are cleared."""

import json

import pytest

from tests.services.planner.strategies.renew.worlds import (
    carry_out,
    code,
    crash_looping,
    finished,
    moves,
    nodes,
    renew,
    settings,
)
from tests.support.world import HOST, NOW, ago, mounting, owned_by
from trimtab.cluster.state import Cluster
from trimtab.files.snapshot import SNAPSHOT_KINDS, write_snapshot
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan


def cleared(plan):
    assert {(method, to) for _, method, to in moves(plan)} <= {("delete", None)}
    return [pod.removeprefix("shop/") for pod, *_ in moves(plan)]


def test_each_phase_has_its_own_time_counted_from_the_end():
    world = nodes()
    finished(world, "failed", hours=2), finished(world, "just-failed", hours=0.5)
    finished(world, "succeeded", exit_code=0, hours=5)
    assert cleared(renew(world, max_age="1h")) == []
    assert cleared(renew(world, failed_after="1h")) == ["failed"]
    assert cleared(renew(world, failed_after="0s", succeeded_after="6h")) == [
        "failed",
        "just-failed",
    ]
    plan = renew(world, failed_after="1h", succeeded_after="1h")
    assert cleared(plan) == ["succeeded", "failed"]
    carry_out(world, plan)
    assert cleared(renew(world, failed_after="1h", succeeded_after="1h")) == []


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"states": ["Evicted"]}, ["evicted"]),
        ({"states": ["Error"]}, ["one", "two"]),
        ({"exit_codes": [2]}, ["two"]),
        ({"states": ["Evicted"], "exit_codes": [2]}, []),
    ],
)
def test_states_and_exit_codes_narrow(terms, expected):
    world = nodes()
    finished(world, "one"), finished(world, "two", exit_code=2)
    finished(world, "evicted", status={"reason": "Evicted", "containerStatuses": None})
    assert cleared(renew(world, failed_after="1h", **terms)) == expected


def test_an_evicted_pod_with_no_container_status_is_timed_by_its_conditions():
    world = nodes()
    conditions = [{"type": "DisruptionTarget", "lastTransitionTime": ago(minutes=10)}]
    finished(world, "evicted", status={"containerStatuses": None, "conditions": conditions})
    assert cleared(renew(world, failed_after="1h")) == []
    assert cleared(renew(world, failed_after="5m")) == ["evicted"]


def test_a_bare_pod_stays_unless_asked_for():
    world = nodes()
    bare = finished(world, "bare", owner=None)
    assert code(renew(world, failed_after="1h"), bare) == "bare-pod"
    assert cleared(renew(world, failed_after="1h", bare_pods=True)) == ["bare"]


def test_a_running_job_keeps_the_logs_of_its_failures():
    world = nodes()
    failed = finished(world, "first-try")
    world.app("retry", "n1").pod["metadata"]["ownerReferences"] = owned_by("Job", "report")
    assert code(renew(world, failed_after="1h"), failed) == "job-running"


def test_an_unknown_controller_keeps_its_record_of_work_until_its_last_pod_ends():
    world, owner = nodes(), ("PyTorchJob", "train", "kubeflow.org/v1")
    done = finished(world, "done", owner=owner, exit_code=0)
    finished(world, "evicted", owner=owner, status={"reason": "Evicted"})
    worker = world.app("worker", "n1").pod
    worker["metadata"]["ownerReferences"] = owned_by(*owner)
    plan = renew(world, failed_after="1h", succeeded_after="1h")
    assert (cleared(plan), code(plan, done)) == (["evicted"], "job-running")
    world.items.remove(worker)
    assert cleared(renew(world, succeeded_after="1h")) == ["done"]


def test_a_snapshot_keeps_what_makes_a_pod_due():
    world = nodes()
    finished(world, "failed", exit_code=2), finished(world, "just-failed", exit_code=2, hours=0.5)
    crash_looping(world.app("web", "n1").pod)
    scopes = [
        {"failed_after": "1h", "states": ["Error"], "exit_codes": [2]},
        {"max_restarts": 9, "states": ["CrashLoopBackOff"]},
    ]
    items = write_snapshot(world.cluster())["items"]
    saved = Cluster(SNAPSHOT_KINDS[i["kind"]].read(json.dumps(i).encode()) for i in items)
    plan = ClusterPlan.of(saved, Settings(**settings(scopes=scopes)), NOW)
    assert [planned.move.pod for planned in plan.moves] == ["web-5d8f-0", "failed"]


def test_only_data_that_outlasts_the_containers_holds_a_pod_and_so_does_an_opt_out():
    world = nodes()
    finished(world, "scratch", spec=mounting(emptyDir={}))
    claim = finished(world, "claim", spec=mounting(ephemeral={}))
    shy = finished(world, "shy", metadata={"annotations": {"trimtab.io/move": "false"}})
    plan = renew(world, failed_after="1h")
    assert cleared(plan) == ["scratch"]
    assert (code(plan, claim), code(plan, shy)) == ("empty-dir", "pod-opted-out")


def test_a_pod_whose_node_or_owner_has_gone_is_cleared_once():
    world = nodes(3)
    finished(world, "stray", "gone", owner=("ReplicaSet", "gone")), finished(world, "placed", "n3")
    assert cleared(world.plan(pool_label=HOST, **settings(failed_after="1h"))) == [
        "stray",
        "placed",
    ]
