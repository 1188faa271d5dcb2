"""Whatever siblings share, each gets the answer that it would get if it were asked about alone."""

import random
from collections import Counter

import numpy as np
import pytest

from tests.support.random_world import random_world
from tests.support.world import NOW, World, ago, asking, hot_and_cold, labelled, merge, mounting
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.replica_spread import ReplicaSpread
from trimtab.guards.targets import TargetRules
from trimtab.guards.twins import are_twins
from trimtab.settings import Settings

SETTINGS = Settings.model_validate({"planning": {"pod_selector": "!pinned"}})


def guards_of(cluster):
    return Guards(cluster, SETTINGS, NOW, Pacing())


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


@pytest.mark.parametrize("odd_one", [0, 1])
@pytest.mark.parametrize(
    "difference",
    [
        labelled({"pinned": "yes"}),
        annotated("trimtab.io/move", "false"),
        annotated("karpenter.sh/do-not-disrupt", "48h"),
        annotated("trimtab.io/moved-at", ago(seconds=10)),
        annotated("controller.kubernetes.io/pod-deletion-cost", str(-(2**31))),
        annotated("trimtab.io/bandwidth", "1G"),
        {"spec": {"priority": 2_000_000_000}},
        {"spec": {"schedulerName": "other"}},
        {"spec": mounting(persistentVolumeClaim={"claimName": "missing"})},
        {"spec": asking(cpu="2")},
        {"status": {"startTime": ago(seconds=10)}},
    ],
)
def test_a_sibling_that_differs_gets_its_own_verdict(difference, odd_one):
    world = hot_and_cold()
    merge(world.app("web", ["hot"] * 3).pods[odd_one], difference)
    cluster = world.cluster()
    guards = guards_of(cluster)
    for pod in cluster.pods:
        assert guards.judge(pod) == guards_of(cluster).judge(pod)


def test_the_name_of_a_token_volume_sets_no_siblings_apart():
    world = hot_and_cold()
    for pod, suffix in zip(world.app("web", ["hot", "cold"]).pods, ("x2k4q", "9zq7b"), strict=True):
        name = f"kube-api-access-{suffix}"
        pod["spec"]["volumes"] = [{"name": name, "projected": {}}]
        pod["spec"]["containers"][0]["volumeMounts"] = [{"name": name, "mountPath": "/var/run"}]
    cluster = world.cluster()
    one, other = cluster.pods
    assert are_twins(one, other)
    assert cluster.needs(one) is cluster.needs(other)


def varied_cluster(seed):
    rng, (world, _) = random.Random(seed), random_world(seed)
    for node in world.of_kind("Node"):
        traits = [{"kubernetes.io/arch": "arm64"}, {"karpenter.sh/capacity-type": "spot"}]
        merge(node, labelled(rng.choice(traits + [{}] * 6)))
    return world.cluster()


def test_pods_of_one_likeness_fit_the_same_nodes():
    compared = 0
    for seed in range(150):
        cluster = varied_cluster(seed)
        guards, rules = guards_of(cluster), TargetRules(cluster, SETTINGS, NOW, Pacing())
        first_of = {}
        for movable in map(guards.judge, cluster.pods):
            if isinstance(movable, Movable):
                fit = rules.fit(movable)
                alone = TargetRules(cluster, SETTINGS, NOW, Pacing()).fit(movable)
                assert np.array_equal(fit.ok, alone.ok), seed
                first, its_fit = first_of.setdefault(rules.likeness(movable), (movable, fit))
                rows = set(range(len(fit.ok))) - {first.replaced_pod.row, movable.replaced_pod.row}
                assert all(fit.why_not(row) == its_fit.why_not(row) for row in rows), seed
                compared += first.replaced_pod.row != movable.replaced_pod.row
    assert compared > 100


def test_a_fit_is_not_shared_across_a_planned_move():
    world = hot_and_cold()
    world.app("web", ["hot", "hot"], spec=asking(cpu="6"))
    cluster = world.cluster()
    one, other = map(guards_of(cluster).judge, cluster.pods)
    rules, cold = TargetRules(cluster, SETTINGS, NOW, Pacing()), cluster.table.rows["cold"]
    assert rules.fit(one).ok[cold]
    rules.suppose(one, "cold", 1)
    assert rules.fit(other).why_not(cold) == "no room for its cpu request"


@pytest.mark.parametrize("replicas", [5, 400])
def test_doubling_up_follows_the_planned_moves(replicas):
    rng, world = random.Random(0), World()
    names = [world.node(f"n{number:03}")["metadata"]["name"] for number in range(150)]
    world.app("web", rng.choices(names, k=replicas))
    cluster = world.cluster()
    spread, pods = ReplicaSpread(cluster), list(cluster.pods)
    node_of = {pod.key: pod.spec.node_name for pod in pods}
    for pod in rng.choices(pods, k=30):
        others = Counter(node for key, node in node_of.items() if key != pod.key)
        expected = [others[name] > others[pod.spec.node_name] for name in names]
        assert spread.doubling_up(pod).tolist() == expected
        assert [not spread.is_apart_on_any(pod, [row]) for row in range(len(names))] == expected
        node_of[pod.key] = rng.choice(names)
        spread.put(pod, node_of[pod.key])
