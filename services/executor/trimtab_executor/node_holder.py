"""Keeping new pods off the nodes that `pack` empties, and lifting each hold in the end."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from contextvars import Context
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import View
from trimtab.guards.pods import keeps_node_in_use
from trimtab.kube.api import Api
from trimtab.objects.node_hold import PACK, expiries_of_holds
from trimtab.process.logs import DeduplicatingLog
from trimtab.settings import Settings
from trimtab_executor.node_writes import lift_hold, set_hold

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_SECONDS_TO_LIFT_AT_STOP = 5
# A node with pods and no move is held this long, as the planner may order its moves afresh.
_IDLE_CYCLES, _LEAST_IDLE = 3, timedelta(seconds=5)


@dataclass
class _Hold:
    until: datetime
    last_useful: datetime  # when its node was last seen to be empty, or to have a move


class NodeHolder:
    """A hold only helps, so a failure to write one is logged and stops no move."""

    def __init__(self, api: Api, view: View, settings: Settings) -> None:
        self._api, self._view, self._settings = api, view, settings
        self._ours: dict[str, _Hold] = {}  # by node
        self._problems = DeduplicatingLog(log)

    async def hold(self, node: str) -> None:
        """For `pack.hold` from now, whether or not it is held already."""
        now = clock.now()
        hold = self._ours[node] = _Hold(now + self._settings.pack.hold, now)
        try:
            await set_hold(self._api, node, hold.until)
        except TrimtabError as error:
            self._problems.report(node, f"Could not keep new pods off {node}. {error}")

    async def run(self, nodes_with_moves: Callable[[], Collection[str]]) -> NoReturn:
        # Any hold that is there at the start was left by an executor that died.
        is_leftover = PACK in self._settings.planning.strategies
        try:
            while True:
                if self._view.synced:
                    now, shown = clock.now(), expiries_of_holds(self._view.cluster.nodes)
                    spent = {
                        node: until
                        for node, until in shown.items()
                        if node not in self._ours and (is_leftover or until <= now)
                    }
                    await self._lift(spent | self._ours_that_are_spent(nodes_with_moves(), now))
                    is_leftover = False
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            # By now the Lease's write permit is revoked. This needs none, since it can lift only
            # our own taints, and never one that a successor has set.
            await asyncio.create_task(self._lift_all_ours(), context=Context())

    def _ours_that_are_spent(
        self, with_moves: Collection[str], now: datetime
    ) -> dict[str, datetime]:
        """Those that have expired, and those on nodes that turn out to keep some pods."""
        pods_by_node, spent = self._view.cluster.pods_by_node, {}
        longest_idle = max(_IDLE_CYCLES * self._settings.interval, _LEAST_IDLE)
        for node, hold in self._ours.items():
            if node in with_moves or not any(map(keeps_node_in_use, pods_by_node[node])):
                hold.last_useful = now
            if hold.until <= now or now - hold.last_useful > longest_idle:
                spent[node] = hold.until
        return spent

    async def _lift_all_ours(self) -> None:
        lifts = (self._lift({node: hold.until}) for node, hold in self._ours.items())
        try:
            async with asyncio.timeout(_SECONDS_TO_LIFT_AT_STOP):
                await asyncio.gather(*lifts)
        except TimeoutError:
            log.warning("Could not lift every node's hold in time. `trimtab cleanup` does that.")

    async def _lift(self, expiries: Mapping[str, datetime]) -> None:
        for node, until in expiries.items():
            try:
                if await lift_hold(self._api, node, until):
                    log.info("Lifted the hold on %s.", node)
            except TrimtabError as error:
                self._problems.report(node, f"Could not lift the hold on {node}. {error}")
                continue
            self._problems.clear(node)
            if node in self._ours and self._ours[node].until == until:  # or a move has renewed it
                del self._ours[node]
