"""Contention, as the kubelets report it."""

import asyncio

from tests.services.collector.test_kubelets import grant_node_stats
from tests.support.world import node_of, skip_of
from trimtab.objects.kinds import NODES
from trimtab_lab.usage import CPU, THROTTLED, WAITING, WAITING_ABOVE


async def test_a_contended_node_is_relieved_and_a_throttled_pod_is_left_alone(scene):
    """n1 and n2 are both at 60% CPU, and the tasks of both wait half of the time."""
    nodes = {
        "n1": {CPU: "2", WAITING: "0.5", WAITING_ABOVE: "5"},
        "n2": {CPU: "4", WAITING: "0"},
        "n3": {CPU: "4"},
    }
    for name, notes in nodes.items():
        await scene.api.request("PATCH", NODES.path("", name), {"metadata": {"annotations": notes}})
    resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}
    limited = {"containers": [{"name": "app", "image": "app:1", "resources": resources}]}
    _, (batch,), _ = await asyncio.gather(
        scene.app("web", ["n1", "n1"], cpu="2"),
        scene.app("batch", ["n2"], cpu="2", marks={THROTTLED: "0.5"}, pod=limited),
        grant_node_stats(scene),
    )

    scene.configure(metrics={"source": "kubelet"}, scoring={"confirm": 1})
    done = (await scene.trimtab("run", "--once", "--apply", "-o", "json")).json()
    assert [move["result"] for move in done["moves"]] == ["moved"]
    await scene.ends_up(web=["n1", "n3"], batch=["n2"])
    plan = (await scene.trimtab("plan", "-o", "json")).json()
    assert (node_of(plan, "n1")["contention"]["for_cores"], plan["moves"]) == (0, [])
    assert skip_of(plan, batch.key)["code"] == "own-cpu-limit"
