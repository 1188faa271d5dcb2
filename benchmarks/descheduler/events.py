"""What befalls a staged cluster before the tools run: pods grow old, restart or fail."""

import base64
import json
import random
from datetime import timedelta

import aiohttp

from benchmarks.descheduler.layout import NAMESPACE
from trimtab.base import clock
from trimtab.objects.kinds import PODS, Json
from trimtab.objects.pods import Pod
from trimtab_lab import kubelet
from trimtab_lab.lab import Lab, until

JSON_IN_ETCD = "--storage-media-type=application/json"  # the API server's flag, for `_back_date`
LONG_AGO = timedelta(days=10)
MANY_RESTARTS = 40


async def grow_old(lab: Lab, rng: random.Random) -> None:
    for pod in rng.sample(_pods(lab), 12):
        await _back_date(lab, pod)


async def restart(lab: Lab, rng: random.Random) -> None:
    """Eight pods have restarted often, and are Ready now. Four more have done so only twice."""
    for pod, times in zip(rng.sample(_pods(lab), 12), [MANY_RESTARTS] * 8 + [2] * 4, strict=True):
        await _restart(lab, pod, times, ready=True)


async def crash(lab: Lab, rng: random.Random) -> None:
    """One replica of each Deployment of three or more keeps crashing. A new one would not."""
    for deployment in sorted(lab.cluster.deployments, key=lambda each: each.name):
        if deployment.spec.replicas >= 3:
            replicas = [pod for pod in _pods(lab) if pod.labels["app"] == deployment.name]
            await _restart(lab, rng.choice(replicas), MANY_RESTARTS, ready=False)


async def fail(lab: Lab, rng: random.Random) -> None:
    """Kubelets evicted eight pods, which have been replaced since, and three Jobs have failed."""
    for number, sibling in enumerate(rng.sample(_pods(lab), 8)):
        whole = await lab.api.json("GET", PODS.path(NAMESPACE, sibling.name))
        name = f"{whole['metadata']['ownerReferences'][0]['name']}-dead{number}"
        meta = {"namespace": NAMESPACE, "name": name}
        await lab.create({**whole, "metadata": meta, "status": {}})
        await _fail(lab, name, {"reason": "Evicted"}, exit_code=137)
        # Only now may its ReplicaSet see it, or that would delete a pod as one too many.
        owned = {key: whole["metadata"][key] for key in ("labels", "ownerReferences")}
        await lab.api.request("PATCH", PODS.path(NAMESPACE, name), {"metadata": owned})
    for number, node in enumerate(rng.sample(sorted(lab.cluster.nodes.by_key), 3)):
        await _fail(lab, await _start_job(lab, f"job-{number}", node), {}, exit_code=1)


def _pods(lab: Lab) -> list[Pod]:
    """In an order that is the same in each tool's lab, which their names are not."""
    return sorted(lab.cluster.pods, key=lambda pod: (pod.labels.get("app", ""), pod.spec.node_name))


async def _restart(lab: Lab, pod: Pod, times: int, *, ready: bool) -> None:
    annotations = {kubelet.RESTARTS: str(times), kubelet.READY: str(ready).lower()}
    await lab.annotate(PODS.path(NAMESPACE, pod.name), annotations)

    def is_reported() -> bool:
        now = lab.cluster.pods.get(pod.key)
        return now is not None and now.status.container_statuses[0].restart_count == times

    await until(is_reported, f"{pod.name} to restart")
    await _back_date(lab, pod)


async def _start_job(lab: Lab, name: str, node: str) -> str:
    """The name of its pod."""
    container = {"name": "app", "image": f"{name}:1", "resources": {"requests": {"cpu": "100m"}}}
    template = {"spec": {"nodeName": node, "restartPolicy": "Never", "containers": [container]}}
    await lab.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"namespace": NAMESPACE, "name": name},
            "spec": {"backoffLimit": 0, "template": template},
        }
    )
    pods = await until(lambda: [p for p in _pods(lab) if p.labels.get("job-name") == name], name)
    return pods[0].name


async def _fail(lab: Lab, name: str, status: Json, exit_code: int) -> None:
    pod = await until(
        lambda: next((p for p in _pods(lab) if p.name == name and p.ready), None), name
    )
    path, now = PODS.path(NAMESPACE, name), clock.format_time(clock.now())
    whole = await lab.api.json("GET", path)
    ended = {"exitCode": exit_code, "reason": "Error", "startedAt": now, "finishedAt": now}
    whole["status"] |= {"phase": "Failed", **status}
    for container in whole["status"]["containerStatuses"]:
        container |= {"ready": False, "started": False, "state": {"terminated": ended}}
    for condition in whole["status"]["conditions"]:
        if condition["type"] in ("Ready", "ContainersReady"):
            condition |= {"status": "False", "reason": "PodFailed"}
    await lab.api.request("PATCH", f"{path}/status", {"status": whole["status"]})
    await _back_date(lab, pod)


async def _back_date(lab: Lab, pod: Pod) -> None:
    """Every time in the pod becomes long ago.

    descheduler goes by creationTimestamp, which the API lets no one set, so this edits the lab's
    etcd. A limit short enough to wait for would let replacements come of age during the run.
    """
    then = clock.format_time(clock.now() - LONG_AGO)
    times = {"creationTimestamp", "startTime", "lastTransitionTime", "startedAt", "finishedAt"}

    def dated(fields: Json) -> Json:
        return fields | dict.fromkeys(times & fields.keys(), then)

    key = _base64(f"/registry/pods/{pod.key}")
    async with aiohttp.ClientSession(lab.plane.etcd_url, raise_for_status=True) as etcd:
        written = False
        while not written:  # a controller may write to the pod meanwhile
            (stored,) = (await (await etcd.post("/v3/kv/range", json={"key": key})).json())["kvs"]
            value = json.dumps(json.loads(base64.b64decode(stored["value"]), object_hook=dated))
            unchanged = {"key": key, "target": "MOD", "mod_revision": stored["mod_revision"]}
            put = {"request_put": {"key": key, "value": _base64(value)}}
            answer = await etcd.post("/v3/kv/txn", json={"compare": [unchanged], "success": [put]})
            written = (await answer.json()).get("succeeded", False)


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
