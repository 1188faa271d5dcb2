"""The last look before an eviction, for what has happened since the guards passed it."""

from datetime import timedelta

from tests.services.executor.helpers import budget_counts
from trimtab.messages.move import EVACUATE
from trimtab.objects.kinds import NODES, PODS
from trimtab.workloads.lookup import requested_move
from trimtab_executor.eviction.evict import evict_and_see_it_go, move_by_eviction
from trimtab_executor.pod_writes import evict
from trimtab_lab.lab import until


async def test_a_pod_stays_once_a_siblings_node_has_gone_though_its_pdb_would_let_it_go(scene):
    api, cluster = scene.api, scene.cluster
    pod, *_ = await scene.app("db", ["n1", "n2", "n3"], strategy={"type": "Recreate"})
    await scene.budget("db", minAvailable=2)
    await budget_counts(scene, "db", healthy=3, of=3)
    move = requested_move(pod, "", cluster, EVACUATE, "evict")
    await api.request("DELETE", NODES.path("", "n2"))
    await until(lambda: not cluster.nodes.get("n2"), "n2 to go")
    await evict(api, cluster.pods.get(pod.key), dry_run=True)

    moving = await move_by_eviction(api, cluster, pod, move, scene.settings.moving)
    draining = await evict_and_see_it_go(api, cluster, move, timedelta(0), None)
    assert (moving.code, draining.code) == ("replicas-not-ready", "pdb-exhausted")
    assert (await api.get(PODS, pod.namespace, pod.name)).ready
