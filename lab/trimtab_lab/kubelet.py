"""Plays the kubelet for every node. It runs no images: it only reports that pods are Ready."""

import asyncio
import ipaddress
import itertools
from contextlib import aclosing, suppress
from typing import NamedTuple, NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import Cluster
from trimtab.kube.api import Api, ApiError
from trimtab.objects.kinds import LEASES, PODS, Json
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod
from trimtab_lab.containers import Containers
from trimtab_lab.processes import LOOPBACK

READY = "lab.trimtab.io/ready"  # "false" makes a pod unready
READY_AFTER = "lab.trimtab.io/ready-after"  # seconds
STOP_AFTER = "lab.trimtab.io/stop-after"  # seconds, as a preStop hook would sleep
RESTARTS = "lab.trimtab.io/restarts"  # how often its containers have restarted
EXIT_CODE = "lab.trimtab.io/exit-code"  # its containers end for good with this
NODE_LEASES = "kube-node-lease"
SYNC_SECONDS = 10.0  # like the real one, it undoes others' edits of a pod's status only so often
_TICK_SECONDS = 0.05


class _Health(NamedTuple):
    ready: bool
    restarts: int = 0
    exit_code: int | None = None

    @property
    def phase(self) -> str:
        if self.exit_code is None:
            return "Running"
        return "Failed" if self.exit_code else "Succeeded"

    def container_state(self, started: str, now: str) -> Json:
        if self.exit_code is not None:
            reason = "Error" if self.exit_code else "Completed"
            return {"terminated": {"exitCode": self.exit_code, "reason": reason, "finishedAt": now}}
        if self.restarts and not self.ready:
            return {"waiting": {"reason": "CrashLoopBackOff"}}
        return {"running": {"startedAt": started}}


class Kubelet:
    def __init__(self, api: Api, cluster: Cluster) -> None:
        self._api, self._cluster = api, cluster
        self.start_up_seconds = 0.5
        self.sync_seconds = SYNC_SECONDS
        self.broken_nodes: set[str] = set()  # pods that start on these never turn Ready
        self.containers = Containers()
        self._since: dict[tuple[str, bool], float] = {}  # by each pod's `_phase`
        self._handled: dict[str, str] = {}
        self._reported: dict[str, _Health] = {}  # by UID
        self._synced_at = 0.0
        # Only data, never dialled. EndpointSlices refuse loopback, so use the benchmarking range.
        self._addresses = (str(ipaddress.ip_address("198.18.0.1") + n) for n in itertools.count())

    async def run(self) -> None:
        async with aclosing(self.containers):
            await asyncio.gather(self._sync_pods(), self._renew_leases())

    async def _sync_pods(self) -> NoReturn:
        while True:
            pods = [
                pod for pod in self._cluster.pods if self._cluster.nodes.get(pod.spec.node_name)
            ]
            now = asyncio.get_running_loop().time()
            self._since = {phase: self._since.get(phase, now) for phase in map(_phase, pods)}
            self._handled = {pod.uid: self._handled.get(pod.uid, "") for pod in pods}
            self._reported = {p.uid: self._reported[p.uid] for p in pods if p.uid in self._reported}
            if syncing := now - self._synced_at >= self.sync_seconds:
                self._synced_at = now
            due = [
                (pod, health)
                for pod in pods
                if self._handled[pod.uid] != pod.metadata.resource_version
                and (health := self._change_due(pod, now - self._since[_phase(pod)], syncing))
            ]
            await asyncio.gather(*itertools.starmap(self._sync_pod, due))
            await asyncio.sleep(_TICK_SECONDS)

    def _change_due(self, pod: Pod, age: float, syncing: bool) -> _Health | None:
        """What to report, if there is anything to do for this pod."""
        if pod.terminating:
            return _Health(False) if age >= float(pod.annotations.get(STOP_AFTER, 0)) else None
        last = self._reported.get(pod.uid)
        started = age >= float(pod.annotations.get(READY_AFTER, self.start_up_seconds))
        running = last.ready if last else pod.ready
        can_be_ready = running or (started and pod.spec.node_name not in self.broken_nodes)
        exit_code = pod.annotations.get(EXIT_CODE)
        health = _Health(
            can_be_ready and pod.annotations.get(READY) != "false" and exit_code is None,
            int(pod.annotations.get(RESTARTS, 0)),
            None if exit_code is None else int(exit_code),
        )
        edited = condition(pod.status.conditions, "Ready").status != str(health.ready)
        return health if pod.live and (health != last or (edited and syncing)) else None

    async def _sync_pod(self, pod: Pod, health: _Health) -> None:
        path = PODS.path(pod.namespace, pod.name)
        with suppress(TrimtabError):  # it changed, or the server is down: the next tick tries again
            if pod.terminating:
                await self.containers.stop(pod)
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
                await self._api.request("DELETE", path, options)
            else:
                await self.containers.start(pod)
                await self._report(path, pod, health)
            self._handled[pod.uid] = pod.metadata.resource_version

    async def _report(self, path: str, pod: Pod, health: _Health) -> None:
        whole = await self._api.json("GET", path)
        if whole["metadata"]["resourceVersion"] != pod.metadata.resource_version:
            return
        status, now = whole["status"], clock.format_time(clock.now())
        address, started = (
            status.get("podIP") or next(self._addresses),
            status.get("startTime", now),
        )
        ours = {"Initialized": True, "ContainersReady": health.ready, "Ready": health.ready}
        # A sync only puts back what it last said, so no time of a transition changes.
        unchanged = health == self._reported.get(pod.uid)
        last_change = condition(pod.status.conditions, "ContainersReady").last_transition_time
        since = clock.format_time(last_change) if unchanged and last_change else now
        status |= {
            "phase": health.phase,
            "hostIP": LOOPBACK,
            "podIP": address,
            "podIPs": [{"ip": address}],
            "startTime": started,
            "conditions": [
                *(other for other in status.get("conditions", ()) if other["type"] not in ours),
                *(
                    {"type": t, "status": str(s), "lastTransitionTime": since}
                    for t, s in ours.items()
                ),
            ],
            "containerStatuses": [
                {
                    "name": container["name"],
                    "image": container["image"],
                    "resources": container["resources"],  # without them, no resize is accepted
                    "imageID": "",
                    "ready": health.ready,
                    "started": True,
                    "restartCount": health.restarts,
                    "state": health.container_state(started, now),
                }
                for container in whole["spec"]["containers"]
            ],
        }
        await self._api.request("PUT", f"{path}/status", whole)
        self._reported[pod.uid] = health

    async def _renew_leases(self) -> NoReturn:
        while True:
            await asyncio.sleep(60)
            for name in list(self._cluster.nodes.by_key):
                with suppress(TrimtabError):
                    await self._renew(name)

    async def _renew(self, node: str) -> None:
        spec = {"holderIdentity": node, "renewTime": clock.format_micro_time(clock.now())}
        try:
            await self._api.request("PATCH", LEASES.path(NODE_LEASES, node), {"spec": spec})
        except ApiError:
            lease = {"metadata": {"name": node}, "spec": spec}
            await self._api.request("POST", LEASES.path(NODE_LEASES), lease)


def _phase(pod: Pod) -> tuple[str, bool]:
    return pod.uid, pod.terminating
