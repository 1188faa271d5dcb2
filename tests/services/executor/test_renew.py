"""`renew`, against the real controllers."""

import asyncio
import json

from tests.services.executor.helpers import command
from trimtab.base import clock
from trimtab.guards.movable import Guards
from trimtab.guards.renewal import FAILED_PREDECESSORS
from trimtab.objects.kinds import PODS
from trimtab_executor.mover import Mover
from trimtab_lab.kubelet import EXIT_CODE, READY, RESTARTS
from trimtab_lab.lab import until

CRASHING = {READY: "false", RESTARTS: "9"}


async def shown(scene, pod, is_so):
    """The pod as the watch shows it, once this holds."""
    return await until(lambda: is_so(now := scene.cluster.pods.get(pod.key)) and now, "its state")


async def crash(scene, pod):
    await scene.annotate(pod, **CRASHING)
    return await shown(scene, pod, lambda now: not now.all_containers_run)


async def fail(scene, pod):
    await scene.annotate(pod, **{EXIT_CODE: "1"})
    return await shown(scene, pod, lambda now: now.finished)


async def test_an_old_a_crashing_and_a_failed_pod_are_renewed_in_one_pass(scene):
    (old,), (sick, _), (failed,) = await asyncio.gather(
        scene.app("old", ["n1"]), scene.app("sick", ["n2", "n3"]), scene.app("failed", ["n3"])
    )
    await scene.budget("sick", minAvailable=1)
    await asyncio.gather(crash(scene, sick), fail(scene, failed))
    scopes = [{"pod_selector": "app=old", "max_age": "1s"}, {}]
    terms = {"max_restarts": 5, "failed_after": "0s", "scopes": scopes}
    scene.configure(planning={"strategies": ["renew"]}, renew=terms)
    await until(lambda: (clock.now() - old.created).total_seconds() > 1, "the pod to age")
    async with scene.witness(old=1) as endpoints:
        result = await scene.trimtab("run", "--once", "--apply")
    assert (result.code, endpoints.dips) == (0, {})
    await until(lambda: not any(scene.cluster.pods.get(p.key) for p in (old, sick, failed)), "them")
    assert scene.where("old") == ["n1"]
    counts = sorted(pod.annotations.get(FAILED_PREDECESSORS, "") for pod in scene.pods("sick"))
    assert counts == ["", "1"]
    assert [reason for reason, _ in await scene.events()] == ["PodMoved"] * 3
    assert sum((await scene.pacing()).started.values()) == 2  # clearing is free


async def test_a_replacement_that_fails_too_backs_only_its_workload_off(scene, executor):
    scene.configure(renew={"max_restarts": 5}, moving={"max_failures": 1})
    (pod,) = await scene.app("web", ["n1"])
    pod = await crash(scene, pod)
    scene.lab.kubelet.broken_nodes |= {"n1", "n2", "n3"}
    scene.stack.callback(scene.lab.kubelet.broken_nodes.clear)
    await executor.start()
    await executor.bus.publish(command(pod, "", method="evict", strategy="renew"))
    (new,) = await until(lambda: [p for p in scene.pods() if p.uid != pod.uid], "a replacement")
    await scene.annotate(new, **CRASHING)
    assert (await executor.results(1), executor.records[0].code) == (
        ["missed"],
        "replacement-fails",
    )
    pacing = await scene.pacing()
    assert list(pacing.backoffs) == [f"{scene.namespace}/Deployment/web"]
    assert (pacing.breaker_pause, pacing.target_backoffs) == (None, {})


async def test_a_pod_that_turns_ready_after_its_last_check_stays(scene):
    scene.configure(renew={"max_restarts": 5})
    (pod,) = await scene.app("web", ["n1"])
    pod = await crash(scene, pod)
    removable = Guards(scene.cluster, scene.settings, clock.now(), None).judge_removal(pod)
    await scene.annotate(pod, **{READY: "true"})
    await shown(scene, pod, lambda now: now.ready)
    mover = Mover(scene.api, scene.cluster, scene.settings)
    outcome = await mover.start(removable, removable.move_to("", "renew"))
    assert (outcome.result, outcome.code) == ("refused", "pod-changed")
    assert (await scene.api.get(PODS, pod.namespace, pod.name)).ready


async def test_a_saved_plan_clears_a_failed_pod_and_is_harmless_twice(scene):
    scene.configure(planning={"strategies": ["renew"]}, renew={"failed_after": "0s"})
    (pod,) = await scene.app("web", ["n1"])
    await fail(scene, pod)
    plan = (await scene.trimtab("plan", "-o", "json")).json()
    (file := scene.folder / "plan.json").write_text(json.dumps(plan))
    assert (await scene.trimtab("apply", file)).out.startswith("1 move planned: 1 moved.")
    assert await scene.api.get(PODS, pod.namespace, pod.name) is None
    assert "1 done earlier" in (await scene.trimtab("apply", file)).out
