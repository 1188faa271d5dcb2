"""The kubelets' summary API. Like a real kubelet, it asks the API server who may read it."""

from datetime import UTC, datetime

from aiohttp import web

from trimtab.base import clock
from trimtab.kube.api import Api
from trimtab.objects.kinds import Json
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod
from trimtab_lab.exporters import nics
from trimtab_lab.processes import free_ports
from trimtab_lab.usage import Usage


class Summaries:
    def __init__(self, api: Api, usage: Usage) -> None:
        self._api, self._usage = api, usage
        (self.port,) = free_ports(1)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/stats/summary", self._summary)]

    async def _summary(self, request: web.Request) -> web.Response:
        await self._authorize(request.headers.get("Authorization", "").removeprefix("Bearer "))
        dialled = request.get_extra_info("sockname")[0]
        for node in self._usage.nodes():
            if node.status.addresses[0].address == dialled:
                pods = [
                    {"podRef": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid}}
                    | self._stats(pod, "eth0")
                    for pod in self._usage.pods_on(node)
                ]
                stats = {"nodeName": node.name} | self._stats(node, *nics(node), "cali1a2b3c")
                return web.json_response({"node": stats, "pods": pods})
        raise web.HTTPServiceUnavailable

    async def _authorize(self, token: str) -> None:
        path = "/apis/authentication.k8s.io/v1/tokenreviews"
        who = (await self._api.json("POST", path, {"spec": {"token": token or "none"}}))["status"]
        if not who.get("authenticated"):
            raise web.HTTPUnauthorized
        asked = {
            "user": who["user"]["username"],
            "groups": who["user"]["groups"],
            "resourceAttributes": {"verb": "get", "resource": "nodes", "subresource": "stats"},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        if not (await self._api.json("POST", path, {"spec": asked}))["status"]["allowed"]:
            raise web.HTTPForbidden

    def _stats(self, user: Node | Pod, *interfaces: str) -> Json:
        use, totals = self._usage.of(user), self._usage.totals(user)
        time = clock.format_micro_time(datetime.fromtimestamp(totals.at, UTC))
        traffic = {"rxBytes": round(totals.rx_bytes), "txBytes": round(totals.tx_bytes)}
        cpu: Json = {"time": time, "usageNanoCores": round(use.cpu * 1e9)}
        if (waiting := self._usage.waiting(user)) is not None:
            averages = dict.fromkeys(("avg10", "avg60", "avg300"), 100 * waiting)
            cpu["psi"] = {"some": {"total": round(totals.waiting_seconds * 1e6), **averages}}
        return {
            "cpu": cpu,
            "memory": {"time": time, "workingSetBytes": round(use.memory)},
            "network": {"time": time, "interfaces": [{"name": n, **traffic} for n in interfaces]},
        }
