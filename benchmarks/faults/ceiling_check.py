"""Checking that no node is made worse than the ceiling allows, from raw objects alone."""

from datetime import datetime

from trimtab.base.quantity import parse_quantity
from trimtab.objects.kinds import Json
from trimtab_lab.usage import CPU

_CEILING = 0.8  # the default of `scoring.ceiling`
_MOST_GAINED_ABOVE_IT = 0.005


class CeilingCheck:
    """A pod counts on its node from its binding until it has gone, be it a stand-in or stopping."""

    def __init__(self) -> None:
        self.violations: list[str] = []
        self._nodes: dict[str, Json] = {}
        self._pods: dict[str, Json] = {}  # by UID
        self._limits: dict[str, float] = {}  # by node

    def guard(self, node: str) -> None:
        """From now on, and until the node goes. Only moves may change its load."""
        self._limits[node] = max(_CEILING, self._share(node) + _MOST_GAINED_ABOVE_IT)

    def see(self, before: Json | None, after: Json | None, at: datetime) -> None:
        match before, after:
            case _, {"kind": "Node", "metadata": {"name": name}} if after:
                self._nodes[name] = after
            case {"kind": "Node", "metadata": {"name": name}}, None:
                del self._nodes[name]
                self._limits.pop(name, None)
            case {"kind": "Pod", "metadata": {"uid": uid}}, None:
                self._pods.pop(uid, None)
            case _, {"kind": "Pod", "metadata": meta, "spec": {"nodeName": node}} if after:
                arrives = meta["uid"] not in self._pods
                self._pods[meta["uid"]] = after
                if arrives and node in self._limits and self._share(node) > self._limits[node]:
                    self.violations.append(
                        f"{at:%T} {meta['name']} took {node} to {self._share(node):.1%} of its CPU"
                    )

    def _share(self, name: str) -> float:
        node = self._nodes[name]
        users = (node, *(pod for pod in self._pods.values() if pod["spec"]["nodeName"] == name))
        cores = (each["metadata"].get("annotations", {}).get(CPU, "0") for each in users)
        capacity = float(parse_quantity(node["status"]["allocatable"]["cpu"]))
        return sum(float(parse_quantity(each)) for each in cores) / capacity
