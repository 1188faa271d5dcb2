"""Keeping the room that moves make for the Pending pod that they are for.

The scheduler keeps pods of equal or lower priority out of a nominated pod's room. But it clears
the nomination whenever it tries that pod in vain, so the keeper nominates the pod again each time.
That same clearing is what tidies up if Trimtab dies.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import Cluster
from trimtab.guards.pending_pods import is_unschedulable, never_preempts
from trimtab.guards.room import has_room_without, waiting_pod
from trimtab.kube.api import Api, ApiError
from trimtab.messages.move import Move
from trimtab.objects.kinds import PODS
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab_executor.outcomes import Outcome
from trimtab_executor.pod_writes import nominate

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05  # of the view, which costs no request
_SECONDS_BETWEEN_WRITES = 0.25
_SECONDS_TO_BE_SCHEDULED = 15  # kube-scheduler backs a pod off for 10 s at most
_TRIES_TO_RELEASE = 3


class RoomKeeper:
    def __init__(self, api: Api, cluster: Cluster, settings: Settings) -> None:
        """`cluster` must be kept up to date."""
        self._api, self._cluster, self._settings = api, cluster, settings
        self._moves: dict[str, Move] = {}  # by id: those that it is keeping room for

    async def during(self, move: Move, moving: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Make the move, and go on keeping the room until its old pod has given it up."""
        if move.for_pod is None:
            return await moving()
        self._moves[move.id] = move
        nominating = asyncio.create_task(self._keep_nominated(move))
        try:
            outcome = await moving()
            if outcome.result == "moved":
                await self._wait_for_pod_to_get_in(move)
        finally:
            nominating.cancel()
            del self._moves[move.id]
        await asyncio.wait([nominating])
        if not self._pods_leaving_for(move):
            await release_room(self._api, move)
        return outcome

    async def _keep_nominated(self, move: Move) -> NoReturn:
        while True:
            pod = self._waiting_pod(move)
            if pod is None or pod.status.nominated_node_name or not self._may_nominate(pod, move):
                await asyncio.sleep(_POLL_SECONDS)
                continue
            try:
                await nominate(self._api, pod, move.source)
            except TrimtabError as error:
                log.debug("Could not nominate %s for %s. %s", move.source, pod.key, error)
            await asyncio.sleep(_SECONDS_BETWEEN_WRITES)

    def _may_nominate(self, pod: Pod, move: Move) -> bool:
        """kube-scheduler never clears the nomination of a pod that does not preempt.

        If Trimtab died, such a pod would hold part of a node for good. So it is nominated only
        once the moves that have begun, which any executor will see through, make all its room.
        """
        return not never_preempts(pod) or self._has_room(pod, move, self._pods_leaving_for(move))

    async def _wait_for_pod_to_get_in(self, move: Move) -> None:
        def old_pod_is_there() -> bool:
            old = self._cluster.pods.get(move.pod_key)
            return bool(old and old.uid == move.pod_uid and self._waiting_pod(move))

        def only_the_scheduler_is_awaited() -> bool:
            pod = self._waiting_pod(move)
            return pod is not None and self._has_room(pod, move, [])

        await _wait_while(old_pod_is_there, self._settings.moving.patience.total_seconds())
        await _wait_while(only_the_scheduler_is_awaited, _SECONDS_TO_BE_SCHEDULED)

    def _waiting_pod(self, move: Move) -> Pod | None:
        pod = waiting_pod(move, self._cluster, self._settings)
        return pod if isinstance(pod, Pod) else None

    def _has_room(self, pod: Pod, move: Move, leaving: list[str]) -> bool:
        cluster, settings = self._cluster, self._settings
        return has_room_without(leaving, pod, move.source, cluster, settings, clock.now())

    def _pods_leaving_for(self, move: Move) -> list[str]:
        """The keys of the pods that we are moving for the same pod, off the same node."""
        purpose = move.for_pod, move.source
        return [
            each.pod_key for each in self._moves.values() if (each.for_pod, each.source) == purpose
        ]


async def release_room(api: Api, move: Move) -> None:
    """Clear the nomination of the pod that the move was for, if it has not got in."""
    if move.for_pod is None:
        return
    namespace, _, name = move.for_pod.partition("/")
    for _try in range(_TRIES_TO_RELEASE):
        try:
            pod = await api.get(PODS, namespace, name)
            if pod and is_unschedulable(pod) and pod.status.nominated_node_name == move.source:
                await nominate(api, pod, "")
        except TrimtabError as error:
            if isinstance(error, ApiError) and error.outdated:
                continue
            log.warning("Could not clear the nomination of %s. %s", move.for_pod, error)
        return


async def _wait_while(holds: Callable[[], bool], most_seconds: float) -> None:
    deadline = time.monotonic() + most_seconds
    while holds() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
