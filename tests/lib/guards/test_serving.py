"""Pods that still show as Ready on a lost node."""

import pytest

from tests.support.world import NOW, World, key_of, merge
from trimtab.base.refusal import Refusal
from trimtab.guards.evictable import why_pdb_forbids_eviction, why_quorum_is_at_stake
from trimtab.guards.movable import Guards
from trimtab.guards.serving import why_a_sibling_is_down, why_too_few_serve_for_its_pdb
from trimtab.settings import Settings

SILENT = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}


def three_nodes():
    world = World()
    return world, [world.node(name) for name in "abc"]


def code(check, world, pod):
    cluster = world.cluster()
    refusal = check(cluster.pods.get(key_of(pod)), cluster)
    return refusal and refusal.code


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (why_too_few_serve_for_its_pdb, "pdb-exhausted"),
        (why_pdb_forbids_eviction, "pdb-exhausted"),
        (why_a_sibling_is_down, "replicas-not-ready"),
        (why_quorum_is_at_stake, "replicas-not-ready"),
    ],
)
def test_a_replica_on_a_lost_node_keeps_the_others_from_eviction_but_may_go_itself(check, expected):
    world, nodes = three_nodes()
    first, stranded, _ = world.stateful("db", ["a", "b", "c"]).pods
    if expected == "pdb-exhausted":
        world.budget("db", "db", healthy=3, desired=2)
    assert code(check, world, first) is None
    merge(nodes[1], SILENT)
    assert (code(check, world, first), code(check, world, stranded)) == (expected, None)


def by_the_guards(pod, cluster):
    verdict = Guards(cluster, Settings(planning={"evict": True}), NOW, None).judge(pod)
    return verdict if isinstance(verdict, Refusal) else None


@pytest.mark.parametrize("check", [why_too_few_serve_for_its_pdb, by_the_guards])
@pytest.mark.parametrize(("desired", "expected"), [(1, None), (2, "pdb-exhausted")])
def test_a_pdb_is_counted_over_all_of_its_workloads_and_no_other(check, desired, expected):
    world, nodes = three_nodes()
    racks = [world.stateful(f"rack-{node}", node).pod for node in "abc"]
    for pod in racks:
        pod["metadata"]["labels"]["app"] = "db"
    world.app("web", "c")
    world.budget("db", "db", healthy=3, desired=desired)
    merge(nodes[1], SILENT)
    assert code(check, world, racks[0]) == expected


def test_the_stranded_pods_follow_changes_to_nodes_and_pods():
    world, nodes = three_nodes()
    pod = world.stateful("db", "b").pod
    cluster = world.cluster()
    assert not cluster.stranded_pods["shop"]
    merge(nodes[1], SILENT)
    cluster.put(world.cluster().nodes.get("b"))
    assert [each.key for each in cluster.stranded_pods["shop"]] == [key_of(pod)]
    merge(pod, SILENT)
    cluster.put(world.cluster().pods.get(key_of(pod)))
    assert not cluster.stranded_pods["shop"]
