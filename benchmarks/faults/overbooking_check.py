"""Checking that Trimtab's scheduler gives away no CPU twice, from raw objects alone."""

from datetime import datetime

from trimtab.base.quantity import parse_quantity
from trimtab.objects.kinds import Json


class OverbookingCheck:
    """A pod holds its requests until it has finished or gone, so a victim does while it stops."""

    def __init__(self) -> None:
        self.violations: list[str] = []
        self._allocatable: dict[str, int] = {}  # millicores, by node
        self._pods: dict[str, Json] = {}  # by UID: those that hold room

    def see(self, before: Json | None, after: Json | None, at: datetime) -> None:
        match before, after:
            case _, {"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": size}}:
                self._allocatable[name] = parse_quantity(size["cpu"]).units("cpu")
            case {"kind": "Node", "metadata": {"name": name}}, None:
                self._allocatable.pop(name, None)
            case {"kind": "Pod", "metadata": {"uid": uid}}, None:
                self._pods.pop(uid, None)
            case _, {"kind": "Pod", "metadata": meta, "status": {"phase": "Failed" | "Succeeded"}}:
                self._pods.pop(meta["uid"], None)
            case _, {"kind": "Pod", "metadata": meta, "spec": {"nodeName": node} as spec} if after:
                self._pods[meta["uid"]] = after
                is_binding = before and "nodeName" not in before["spec"]
                if is_binding and spec["schedulerName"] == "trimtab":
                    self._check_binding(meta["name"], node, at)

    def _check_binding(self, name: str, node: str, at: datetime) -> None:
        millicores = sum(
            parse_quantity(container["resources"].get("requests", {}).get("cpu", "0")).units("cpu")
            for pod in self._pods.values()
            if pod["spec"]["nodeName"] == node
            for container in pod["spec"]["containers"]
        )
        if node in self._allocatable and millicores > self._allocatable[node]:
            self.violations.append(f"{at:%T} {name} overbooked {node}, to {millicores}m of CPU")
