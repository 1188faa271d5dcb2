"""Two nodes beside the busy cluster, on which work is laid out for a strategy."""

import asyncio
import math
from collections.abc import Callable
from http import HTTPStatus

from benchmarks.faults.busy_cluster import POOL, SHOP
from benchmarks.faults.witness import Witness
from trimtab.base.errors import TrimtabError
from trimtab.kube.api import ApiError
from trimtab.objects import marks
from trimtab.objects.kinds import DEPLOYMENTS, NODES, PODS, VOLUMES, Json
from trimtab.objects.pods import Pod
from trimtab_lab import manifests
from trimtab_lab.lab import Lab, until

BORN_ON = "lab.trimtab.io/born-on"  # on a pod: the node that admission binds it to
HOSTNAME = "kubernetes.io/hostname"
_ZONE = "topology.kubernetes.io/zone"
TAINT = {"key": POOL, "effect": "NoSchedule"}  # it keeps the busy cluster's pods out
_DONE_BY_A_LOST_TRY = (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)


def bind_where_born(pod: Json) -> None:
    """So a deleted pod's replacement comes back there too. Only a stand-in goes elsewhere."""
    meta = pod["metadata"]
    if (node := meta.get("annotations", {}).get(BORN_ON)) and marks.STAND_IN not in meta["labels"]:
        pod["spec"]["nodeName"] = node


def pool_node(name: str, pool: str, cores: int = 10) -> Json:
    labels = {POOL: pool, _ZONE: pool}
    return manifests.node(name, cpu=str(cores), labels=labels) | {"spec": {"taints": [TAINT]}}


def pool_app(app: str, pool: str, born_on: str, requests: float = 0.1, **uses: str) -> Json:
    """A Deployment of one pod, which keeps to that pool."""
    deployment = manifests.deployment(SHOP, app, 1, **uses)
    template = deployment["spec"]["template"]
    template["metadata"]["annotations"][BORN_ON] = born_on
    template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = str(requests)
    template["spec"]["tolerations"] = [{"key": POOL, "operator": "Exists"}]
    template["spec"]["nodeSelector"] = {POOL: pool}
    return deployment


def pods_of(app: str, lab: Lab) -> list[Pod]:
    return [pod for pod in lab.cluster.pods.within(SHOP) if pod.labels.get("app") == app]


class SidePool:
    """Whatever it does, it does through any outage and with no deadline. `Chores` has that."""

    def __init__(self, name: str, lab: Lab, witness: Witness) -> None:
        self.name, self.witness, self._lab = name, witness, lab
        self.source, self.target = f"{name}-1", f"{name}-2"
        self._apps: list[str] = []

    async def add_nodes(self) -> None:
        await self._lab.add_nodes(*(pool_node(n, self.name) for n in (self.source, self.target)))

    async def create(self, deployment: Json) -> None:
        self._apps.append(deployment["metadata"]["name"])
        await self._insist("POST", DEPLOYMENTS.path(SHOP), deployment)

    async def deploy(self, app: str, node: str, requests: float = 0.1) -> Pod:
        await self.create(pool_app(app, self.name, node, requests))
        return await self.serves_on(node, app)

    async def patch_pod(self, pod: Pod, **metadata: Json) -> None:
        await self._insist("PATCH", PODS.path(SHOP, pod.name), {"metadata": metadata})

    async def taint(self, node: str, *taints: Json) -> None:
        await self._insist("PATCH", NODES.path("", node), {"spec": {"taints": [TAINT, *taints]}})

    async def serves_on(self, node: str, app: str) -> Pod:
        return await self._only_pod(app, lambda pod: pod.spec.node_name == node)

    async def is_replaced(self, old: Pod) -> None:
        await self._only_pod(old.labels["app"], lambda pod: pod.uid != old.uid)

    async def clear(self) -> None:
        apps, self._apps = self._apps, []
        for app in apps:
            await self._insist("DELETE", DEPLOYMENTS.path(SHOP, app))
        await until(lambda: not any(pods_of(app, self._lab) for app in apps), "", math.inf)

    async def delete_volumes(self) -> None:
        """Each goes once its claim has."""
        await self._insist("DELETE", VOLUMES.path())

    async def _only_pod(self, app: str, is_wanted: Callable[[Pod], bool]) -> Pod:
        def found() -> Pod | None:
            match pods_of(app, self._lab):
                case [pod] if pod.ready and marks.STAND_IN not in pod.labels and is_wanted(pod):
                    return pod
            return None

        return await until(found, app, math.inf)

    async def _insist(self, method: str, path: str, body: Json | None = None) -> None:
        while True:
            try:
                await self._lab.api.request(method, path, body)
            except TrimtabError as error:
                if isinstance(error, ApiError) and error.status in _DONE_BY_A_LOST_TRY:
                    return
                await asyncio.sleep(0.5)
            else:
                return
