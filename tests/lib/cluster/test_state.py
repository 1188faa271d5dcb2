"""The cluster's indexes and arrays keep in step with its objects."""

import weakref

from tests.support.world import (
    apart,
    hot_and_cold,
)
from trimtab.objects.kinds import PODS


def test_the_arrays_follow_the_cluster_as_it_changes():
    world = hot_and_cold()
    web = world.app("web", ["hot", "hot"], spec=apart("db"))
    cluster = world.cluster()
    assert list(cluster.table.requested["cpu"]) == [0, 200]
    world.carry_out({"pod": web.key, "to": "cold"})
    cluster.put(world.cluster().pods.get(web.key))
    assert list(cluster.table.requested["cpu"]) == [100, 100]
    for pod in list(cluster.pods):
        cluster.remove(PODS.name, pod.key)
    cluster.remove("Node", "cold")
    assert list(cluster.table.requested["cpu"]) == [0]
    assert (cluster.nodes_by_rules, cluster.pods_by_node.groups) == ({}, {})


def test_a_roster_follows_the_pods_of_its_node():
    world = hot_and_cold()
    web = world.app("web", ["hot"])
    stays = world.app("db", ["cold"])
    cluster = world.cluster()

    def rosters():
        return [cluster.roster(node).keys for node in ("hot", "cold")]

    assert rosters() == [[web.key], [stays.key]]
    world.carry_out({"pod": web.key, "to": "cold"})
    cluster.put(world.cluster().pods.get(web.key))
    assert rosters() == [[], [stays.key, web.key]]
    cluster.remove(PODS.name, stays.key)
    assert rosters() == [[], [web.key]]


def test_an_outdated_table_is_freed_without_the_garbage_collector():
    cluster = hot_and_cold().cluster()
    table = weakref.ref(cluster.table)
    cluster.remove("Node", next(iter(cluster.nodes)).name)
    assert table() is None
