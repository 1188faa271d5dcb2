"""Keeping new pods off the nodes that `pack` empties, and lifting each hold in the end."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import View
from trimtab.guards.pods import keeps_node_in_use
from trimtab.kube.api import Api
from trimtab.objects.node_hold import PACK, held_until
from trimtab.process.logs import DeduplicatingLog
from trimtab.settings import Settings
from trimtab_executor.node_writes import set_hold

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_SECONDS_TO_LIFT_AT_STOP = 5
# A node with pods and no move is held this long, as the planner may order its moves afresh.
_IDLE_CYCLES, _LEAST_IDLE = 3, timedelta(seconds=5)


class NodeHolder:
    """A hold only helps, so a failure to write one is logged and stops no move."""

    def __init__(self, api: Api, view: View, settings: Settings) -> None:
        self._api, self._view, self._settings = api, view, settings
        # By name of a node that we hold: when it was last seen to be empty, or to have a move.
        self._last_useful: dict[str, datetime] = {}
        self._problems = DeduplicatingLog(log)

    async def hold(self, node: str) -> None:
        """For `pack.hold` from now, whether or not it is held already."""
        now = self._last_useful[node] = clock.now()
        await self._write(node, now + self._settings.pack.hold)

    async def run(self, sources_of_moves: Callable[[], Collection[str]]) -> NoReturn:
        try:
            while not self._view.synced:
                await asyncio.sleep(_POLL_SECONDS)
            if PACK in self._settings.planning.strategies:
                await self._lift(self._expiries().keys() - self._last_useful.keys())  # a dead one's
            while True:
                if self._view.synced:
                    await self._lift(self._spent(sources_of_moves(), clock.now()))
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            await self._lift_at_stop()

    def _expiries(self) -> dict[str, datetime]:
        nodes = self._view.cluster.nodes
        return {node.name: until for node in nodes if (until := held_until(node))}

    def _spent(self, sources_of_moves: Collection[str], now: datetime) -> set[str]:
        """The holds that have expired, and ours on nodes that have gone or turn out to stay."""
        cluster = self._view.cluster
        spent = {name for name, until in self._expiries().items() if until <= now}
        longest_idle = max(_IDLE_CYCLES * self._settings.interval, _LEAST_IDLE)
        for name, last_useful in self._last_useful.items():
            is_empty = not any(map(keeps_node_in_use, cluster.pods_by_node[name]))
            if name in sources_of_moves:
                self._last_useful[name] = now
                spent.discard(name)  # its next move renews it
            elif is_empty and cluster.nodes.get(name):
                self._last_useful[name] = now
            elif now - last_useful > longest_idle:
                spent.add(name)
        return spent

    async def _lift_at_stop(self) -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_LIFT_AT_STOP):
                await asyncio.gather(*(self._write(name, None) for name in self._last_useful))
        except TimeoutError:
            log.warning("Could not lift every node's hold in time. `trimtab cleanup` does that.")

    async def _lift(self, nodes: Iterable[str]) -> None:
        for name in sorted(nodes):
            last_useful = self._last_useful.get(name)
            # Unless a move has held it again meanwhile.
            if await self._write(name, None) and self._last_useful.get(name) == last_useful:
                self._last_useful.pop(name, None)

    async def _write(self, node: str, until: datetime | None) -> bool:
        try:
            changed = await set_hold(self._api, node, until)
        except TrimtabError as error:
            verb = "set" if until else "lift"
            self._problems.report(node, f"Could not {verb} the hold on {node}. {error}")
            return False
        self._problems.clear(node)
        if changed and not until:
            log.info("Lifted the hold on %s.", node)
        return True
