"""The executor's loop: queue commands, start them as slots free up, and adopt abandoned moves."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NoReturn

from trimtab import clock
from trimtab.bus import Bus
from trimtab.cluster import View
from trimtab.errors import TrimtabError
from trimtab.guards.verdicts import Movable, Refusal
from trimtab.kube.api import Api
from trimtab.logs import Changes
from trimtab.messages import AuditRecord, MoveCommand, expired
from trimtab.moves import Move
from trimtab.objects.pods import Pod
from trimtab.pacing import Pacing, hourly_budget, out_of_hours
from trimtab.settings import Settings
from trimtab.store import Store
from trimtab.telemetry import HEALTH, IN_FLIGHT, MOVES, OLDEST_MOVE, QUEUED
from trimtab_executor import events
from trimtab_executor.clerk import Clerk
from trimtab_executor.docket import Docket
from trimtab_executor.mover import Mover
from trimtab_executor.outcomes import audit_record, barred, learn
from trimtab_executor.protocol import Outcome
from trimtab_executor.recheck import describe, recheck
from trimtab_executor.state import PacingState

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_SETTLING_SECONDS = 10  # how long a command waits for a fleeting refusal to pass
_ECHO_SECONDS = 5  # how long the view may go on showing a move that has ended


class Executor:
    def __init__(
        self,
        api: Api,
        view: View,
        bus: Bus,
        store: Store,
        settings: Settings,
        namespace: str,
        leading: Callable[[], Awaitable[None]],
    ) -> None:
        """`leading` returns only while no other executor can be active."""
        self._api, self._view, self._settings, self._leading = api, view, settings, leading
        self._mover = Mover(api, view.cluster, settings)
        self._state = PacingState(api, namespace)
        self._clerk = Clerk(bus, store, settings.planning.command_ttl, leading)
        self._running: dict[str, Move] = {}
        self._refused_since: dict[str, float] = {}
        self._leave_until: dict[str, float] = {}
        self._held: set[str] = set()
        self._problems = Changes(log)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._clerk.take_commands())
            await self._dispatch()

    @property
    def _docket(self) -> Docket:
        return self._clerk.docket

    async def _dispatch(self) -> NoReturn:
        with HEALTH.loop("The executor", seconds=300) as beat:
            while True:
                await self._leading()
                if self._view.synced:
                    self._adopt_abandoned()
                    try:
                        await self._start_queued()
                    except TrimtabError as error:
                        self._problems.report("queue", str(error))
                OLDEST_MOVE.set(self._oldest_move())
                IN_FLIGHT.set(len(self._running))
                QUEUED.set(len(self._docket.open.keys() - self._running.keys()))
                beat()
                await asyncio.sleep(_TICK_SECONDS)

    def _oldest_move(self) -> float:
        """Its age in seconds, by its stand-in. One that is held counts too."""
        cluster, now = self._view.cluster, clock.now()
        stand_ins = (
            cluster.pods.get(f"{m.namespace}/{m.stand_in}") for m in cluster.moves_in_flight()
        )
        born = [pod.metadata.creation_timestamp or now for pod in stand_ins if pod]
        born += (start.at for start in self._docket.started.values())
        return (now - min(born, default=now)).total_seconds()

    def _adopt_abandoned(self) -> None:
        """Finish what a dead executor, or an interrupted `trimtab move`, left on the pods."""
        visible = {move.id: move for move in self._view.cluster.moves_in_flight()}
        now = time.monotonic()
        self._held &= visible.keys() | self._running.keys()
        self._leave_until = {id_: until for id_, until in self._leave_until.items() if now < until}
        for id_, move in visible.items():
            if id_ not in self._running and id_ not in self._leave_until:
                if id_ not in self._held:
                    log.info("Resuming the move of %s to %s.", move.pod_key, move.target)
                self._launch(move, partial(self._mover.resume, move))

    async def _start_queued(self) -> None:
        cluster = self._view.cluster
        pacing = Pacing.of(cluster) if self._docket.open else Pacing()
        for id_, command in list(self._docket.open.items()):
            if id_ in self._running or id_ not in self._docket.open:
                continue
            if start := self._docket.started.get(id_):  # by a predecessor, or before an outage
                self._launch(start.move, partial(self._mover.resume, start.move, start.at))
                continue
            pod = cluster.pods.get(command.pod)
            if pod is None or pod.uid != command.pod_uid or not pod.live:
                await self._refuse(command, None, "the pod has already gone")
                continue
            move = describe(pod, command.target, cluster)
            verdict = self._consider(command, pod, move, pacing)
            if isinstance(verdict, Refusal):
                await self._refuse(command, move, verdict.reason)
            elif verdict:
                move = verdict.move_to(command.target)
                permit = partial(self._spend_budget, move)
                self._launch(
                    move, partial(self._mover.start, verdict, move, self._running.values(), permit)
                )

    def _consider(
        self, command: MoveCommand, pod: Pod, move: Move, pacing: Pacing
    ) -> Movable | Refusal | None:
        """Start the command, refuse it, or leave it in the queue (None)."""
        cluster, settings, now = self._view.cluster, self._settings, clock.now()
        if command.id != move.id:
            return Refusal("the command's id does not derive from its pod and target")
        if expired(command, settings.planning.command_ttl, now):
            return Refusal("the command expired before its turn came")
        ends = filter(None, map(cluster.nodes.get, (move.source, move.target)))
        if len({settings.pool_of(node.labels) for node in ends}) > 1:
            return Refusal(f"{move.target} is in another pool")
        if stopped := pacing.stopped(self._budget, now) or out_of_hours(settings, now):
            return Refusal(stopped)
        # A held stand-in blocks its own workload, through the guards, but takes up no slot.
        visible = (each for each in cluster.moves_in_flight() if each.id not in self._leave_until)
        in_flight = {m.id: m for m in (*visible, *self._running.values()) if m.id not in self._held}
        refused_since = self._refused_since.pop(move.id, time.monotonic())
        if not pacing.has_slot(move, in_flight.values(), settings):
            return None
        verdict = recheck(
            pod, command.target, cluster, settings, now, pacing=pacing, underway=in_flight.values()
        )
        if isinstance(verdict, Refusal):
            if verdict.fleeting and time.monotonic() - refused_since < _SETTLING_SECONDS:
                self._refused_since[move.id] = refused_since
                return None
        elif verdict.method != command.method:
            return Refusal(f"it was planned as a move by {command.method}, which no longer holds")
        return verdict

    @property
    def _budget(self) -> int:
        return hourly_budget(self._settings, len(self._view.cluster.nodes))

    async def _spend_budget(self, move: Move) -> str | None:
        """Count the move before making it, by what is stored and not by our cached copy."""
        now = clock.now()
        bar = partial(barred, move=move, budget=self._budget, now=now)
        await self._clerk.note_start(move)
        before, _ = await self._state.update(lambda p: p if bar(p) else p.after_start(now))
        return bar(before)

    def _launch(self, move: Move, work: Callable[[], Awaitable[Outcome]]) -> None:
        self._running[move.id] = move
        self._tasks.create_task(self._see_through(move, work))

    async def _see_through(self, move: Move, work: Callable[[], Awaitable[Outcome]]) -> None:
        pause: float = _ECHO_SECONDS
        try:
            outcome = await work()
            if outcome.result == "held":
                pause = max(pause, self._settings.interval.total_seconds())
            if move.id not in self._held or outcome.result != "held":
                await self._conclude(move, outcome)
        except TrimtabError as error:
            log.warning("The move of %s is interrupted, and will resume. %s", move.pod_key, error)
            await asyncio.sleep(_ECHO_SECONDS)  # its command is still open: don't hurry back to it
        finally:
            del self._running[move.id]
            self._leave_until[move.id] = time.monotonic() + pause

    async def _conclude(self, move: Move, outcome: Outcome) -> None:
        await self._leading()
        paused = None
        if move.id not in self._held:  # a held move has already been counted as a failure
            try:
                paused = await self._learn_from(move, outcome)
            except TrimtabError as error:
                log.warning("Could not store the outcome for %s. %s", move.pod_key, error)
        if outcome.result == "held":
            self._held.add(move.id)
        await events.report(self._api, move, outcome)
        await self._clerk.loaded.wait()  # a move can be adopted while the store is down
        command, source = self._docket.open.get(move.id), self._view.cluster.nodes.get(move.source)
        pool = command.pool if command else self._settings.pool_of(source.labels if source else {})
        cycle = command.cycle if command else None
        records = [audit_record(move, outcome, clock.now(), pool, cycle)]
        if paused:
            await events.emit(self._api, move, events.PAUSED, paused, warning=True)
            records.append(
                AuditRecord(at=clock.now(), pool=pool, kind="pause", reason=paused, move=move.id)
            )
        await self._close(move.id, *records)

    async def _learn_from(self, move: Move, outcome: Outcome) -> str | None:
        """Update backoff and breaker. Returns why moving is paused, if this outcome paused it."""
        budget, now = self._budget, clock.now()
        before, after = await self._state.update(
            lambda pacing: learn(pacing, move, outcome, budget, self._settings, now)
        )
        return after.stopped(budget, now) if after.pause and after.pause != before.pause else None

    async def _refuse(self, command: MoveCommand, move: Move | None, reason: str) -> None:
        if move:  # an Event about a pod that has moved would only mislead
            await events.report(self._api, move, Outcome("refused", reason))
        refusal = {"kind": "refusal", "result": "refused", "reason": reason, "at": clock.now()}
        await self._close(command.id, AuditRecord.about(command, **refusal))

    async def _close(self, id_: str, *records: AuditRecord) -> None:
        MOVES.labels(records[0].result).inc()
        self._refused_since.pop(id_, None)
        await self._clerk.close(id_, *records)
