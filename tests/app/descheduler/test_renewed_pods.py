"""What `renew` really plans under imported settings, where it could go further than descheduler."""

import pytest

from tests.app.descheduler.policies import imported, policy, profile
from tests.services.planner.strategies.renew.worlds import aged, finished, nodes, unscheduled

FREEING = [
    {"evictFailedBarePods": True},
    {"podProtections": {"defaultDisabled": ["FailedBarePods"]}},
]


def taken(world, caps=(), **plugins):
    settings, _ = imported(policy(profile(**plugins), **dict(caps)))
    return {move["pod"].removeprefix("shop/") for move in world.plan(**settings)["moves"]}


@pytest.fixture
def world():
    world = nodes()
    finished(world, "failed"), finished(world, "succeeded", exit_code=0)
    finished(world, "bare-failed", owner=None)
    finished(world, "bare-succeeded", owner=None, exit_code=0)
    return world


def test_bare_pods_stay_by_default(world):
    assert taken(world, RemoveFailedPods={}) == {"failed"}


@pytest.mark.parametrize("evictor", FREEING)
def test_of_bare_pods_only_the_failed_are_freed(world, evictor):
    def cleared(*states):
        return taken(world, DefaultEvictor=evictor, PodLifeTime={"states": [*states]})

    assert taken(world, DefaultEvictor=evictor, RemoveFailedPods={}) == {"failed", "bare-failed"}
    assert cleared("Succeeded") == {"succeeded"}
    assert cleared("Failed", "Succeeded") == {"failed", "bare-failed", "succeeded"}


@pytest.mark.parametrize("cap", ["Total", "PerNode", "PerNamespace"])
def test_a_cap_of_zero_holds_for_finished_pods(world, cap):
    assert taken(world, {f"maxNoOfPodsToEvict{cap}": 0}, RemoveFailedPods={}) == set()
    capped = policy(profile(RemoveFailedPods={}), **{f"maxNoOfPodsToEvict{cap}": 5})
    assert "count toward no cap" in imported(capped)[1]


@pytest.mark.parametrize("states", [[], ["Pending"]])
def test_a_pod_with_no_node_is_never_too_old(states):
    world = nodes()
    unscheduled(world.app("waiting", "n1").pod)
    starting = aged(world.app("starting", "n1").pod, days=1)
    starting["status"] |= {"phase": "Pending", "conditions": []}
    lifetime = {"maxPodLifeTimeSeconds": 60, "states": states}
    assert taken(world, PodLifeTime=lifetime) == {"starting-5d8f-0"}


def test_the_evictors_nodes_hold_beside_that():
    world = nodes()
    for node in ("n1", "n2"):
        aged(world.app(node, node).pod, days=1)
    evictor = {"nodeSelector": "kubernetes.io/hostname=n2"}
    lifetime = {"maxPodLifeTimeSeconds": 60}
    assert taken(world, DefaultEvictor=evictor, PodLifeTime=lifetime) == {"n2-5d8f-0"}
