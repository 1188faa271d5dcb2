"""The one change that an executor makes to a node: the taint of a hold."""

from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus

import msgspec

from trimtab.kube.api import Api, ApiError
from trimtab.objects.kinds import NODES, Json
from trimtab.objects.node_hold import HOLD, expiry_of, hold_taint

_TRIES = 5


async def set_hold(api: Api, node: str, until: datetime) -> None:
    def with_hold(taints: list[Json]) -> list[Json]:
        others = (taint for taint in taints if taint["key"] != HOLD)
        return [*others, msgspec.to_builtins(hold_taint(until))]

    await _edit_taints(api, node, with_hold)


async def lift_hold(api: Api, node: str, until: datetime) -> bool:
    """Lift the hold that expires then, and not one that has been renewed. Whether there was one."""

    def is_that_hold(taint: Json) -> bool:
        return taint["key"] == HOLD and expiry_of(taint.get("value", "")) <= until

    return await _edit_taints(api, node, lambda taints: [t for t in taints if not is_that_hold(t)])


async def _edit_taints(api: Api, node: str, edit: Callable[[list[Json]], list[Json]]) -> bool:
    """Whether that changed the node.

    A patch replaces the whole list. So it copies the other taints as the server has them, and
    names the version that it read.
    """
    path, tries = NODES.path("", node), 0
    while True:
        try:
            found = await api.json("GET", path)
            before = found["spec"].get("taints", [])
            if (taints := edit(before)) == before:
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
