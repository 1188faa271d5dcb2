"""Usage from the metrics.k8s.io API."""

import logging
from typing import TypeVar

from trimtab.base.errors import TrimtabError
from trimtab.kube.api import Api, ApiError
from trimtab.objects.kinds import NODE_METRICS, POD_METRICS, Kind, Unreadable
from trimtab.objects.meta import Object
from trimtab.process.logs import DeduplicatingLog
from trimtab_collector.samples import Samples

T = TypeVar("T", bound=Object)

_MOST_REPORTED = 5


class MetricsServer:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._problems = DeduplicatingLog(logging.getLogger(__name__))

    async def read(self) -> Samples:
        return Samples.of(await self._list(NODE_METRICS), await self._list(POD_METRICS))

    async def _list(self, kind: Kind[T]) -> list[T]:
        try:
            items, _ = await self._api.list_all(kind)
        except ApiError as error:
            if error.status not in (404, 503):
                raise
            state, cure = (
                ("installed", "Install it") if error.status == 404 else ("answering", "Mend it")
            )
            raise TrimtabError(
                f"metrics-server is not {state} (metrics.k8s.io gave {error.status}). "
                f"{cure}, and check that `kubectl top nodes` works. "
                "To go by the pods' requests instead, set metrics.source to requests."
            ) from error
        if unreadable := [item for item in items if isinstance(item, Unreadable)]:
            self._problems.report(kind.name, " ".join(map(str, unreadable[:_MOST_REPORTED])))
        return [item for item in items if not isinstance(item, Unreadable)]
