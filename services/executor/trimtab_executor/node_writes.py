"""The one change that an executor makes to a node: the taint of a hold."""

from datetime import datetime
from http import HTTPStatus

import msgspec

from trimtab.kube.api import Api, ApiError
from trimtab.objects.kinds import NODES
from trimtab.objects.node_hold import HOLD, hold_taint

_TRIES = 5


async def set_hold(api: Api, node: str, until: datetime | None) -> bool:
    """With None, lift it. Returns whether that changed the node.

    A patch replaces the whole list of taints. So it copies the others as the server has them, and
    names the version that it read.
    """
    path, tries = NODES.path("", node), 0
    ours = [msgspec.to_builtins(hold_taint(until))] if until else []
    while True:
        try:
            found = await api.json("GET", path)
            before = found["spec"].get("taints", [])
            taints = [taint for taint in before if taint["key"] != HOLD] + ours
            if taints == before:
                return False
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            await api.request("PATCH", path, {"metadata": version, "spec": {"taints": taints}})
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return False
            if error.status != HTTPStatus.CONFLICT or (tries := tries + 1) == _TRIES:
                raise
        else:
            return True
