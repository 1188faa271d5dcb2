"""Applying a plan: ask what is next, start it, and stop when every move has ended."""

import asyncio
import logging
from collections.abc import Callable

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.base.refusal import Refusal
from trimtab.guards.executors import KnownExecutors
from trimtab.guards.pacing import Pacing
from trimtab.kube.api import Api
from trimtab.kube.executors import ExecutorFinder
from trimtab.kube.view import ChangeSignal, ClusterView
from trimtab.messages.audit import AuditRecord
from trimtab.process.logs import DeduplicatingLog
from trimtab.settings import Settings
from trimtab_app.apply.decisions import ApplyDecisions, Start
from trimtab_app.apply.report import MoveReport
from trimtab_app.live_cluster import measurements_if_any
from trimtab_executor import events
from trimtab_executor.mover import Mover
from trimtab_executor.outcomes import SLOT_TAKEN, BackoffScope, audit_record, refused
from trimtab_planner.node_loads import Measurements
from trimtab_planner.other_executors import scope_beside

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 1  # between passes, unless a move ends sooner
_BURST_SECONDS = 0.1  # moves end in bursts, and the watch needs a moment to show each


class ApplyDriver:
    def __init__(
        self,
        api: Api,
        view: ClusterView,
        decisions: ApplyDecisions,
        settings: Settings,
        audit: Callable[[AuditRecord], None],
    ) -> None:
        self._api, self._view, self._decisions, self._settings = api, view, decisions, settings
        self._mover = Mover(api, view.cluster, settings)
        self._measurements = Measurements()
        self._measure_at = self._usable_until = clock.now()
        self._move_ended = ChangeSignal()
        self._waits = DeduplicatingLog(log, logging.INFO)
        self._audit = audit

    async def run(self) -> None:
        decisions, last_answered_at = self._decisions, clock.now()
        async with self._mover.room_keeper.tending(), asyncio.TaskGroup() as self._tasks:
            while decisions.unstarted or decisions.running:  # a running move may be requeued
                try:
                    if decisions.unstarted:
                        await self._take_steps()
                    last_answered_at = clock.now()
                except TrimtabError as error:
                    self._waits.report("outage", f"Starting no move for now. {error}")
                    if clock.now() - last_answered_at > self._settings.moving.patience:
                        decisions.give_up(_interrupted(error))
                if decisions.unstarted or decisions.running:
                    await self._move_ended.wait_at_most(_LONGEST_WAIT_SECONDS)
                    await asyncio.sleep(_BURST_SECONDS)

    async def _take_steps(self) -> None:
        await self._measure_if_due()
        pacing = await self._read_pacing()
        if not self._view.synced:
            raise TrimtabError("The API server is out of reach.")
        steps = self._decisions.next_steps(self._measurements, pacing, clock.now())
        for start in steps.starts:
            self._tasks.create_task(self._make(start))
        for report in steps.given_up:
            await self._record(report)
        for saved, refusal in steps.waiting:
            self._waits.report(saved.pod, f"Waiting to move {saved.pod}: {refusal.reason}.")

    async def _measure_if_due(self) -> None:
        """A long plan outlasts its first figures. If a read fails, they last for `max_age`."""
        settings, now = self._settings, clock.now()
        if now >= self._measure_at:
            fresh = await measurements_if_any(self._api, self._view.cluster, settings)
            self._measure_at = clock.now() + settings.interval
            if now >= self._usable_until or any(node.reading for node in fresh.nodes.values()):
                self._measurements, self._usable_until = fresh, now + settings.metrics.max_age

    async def _read_pacing(self) -> Pacing:
        """With an operator's pause from any namespace, since each stops all moving."""
        pauses = await ExecutorFinder(self._api).operator_pauses()
        known = KnownExecutors(home="", operator_pauses=pauses)
        return scope_beside(known, self._view.cluster, self._settings, clock.now()).pacing

    async def _make(self, start: Start) -> None:
        saved, move, movable = start
        try:
            if movable and move.only_removes:
                log.info("Removing %s.", move.pod_key)
                outcome = await self._mover.start(movable, move)
            elif movable:
                log.info("Moving %s from %s to %s.", move.pod_key, move.source, move.destination)
                outcome = await self._mover.start(movable, move, self._decisions.running.values())
            else:
                log.info("Resuming the move of %s to %s.", move.pod_key, move.destination)
                outcome = await self._mover.resume(move)
        except TrimtabError as error:
            outcome = refused(_interrupted(error), BackoffScope.NONE)
        if outcome.code == SLOT_TAKEN:
            self._decisions.requeue(saved, clock.now())
            return
        report = self._decisions.note_outcome(saved, outcome, clock.now())
        self._move_ended.set()
        await self._record(report)

    async def _record(self, report: MoveReport) -> None:
        if move := report.move:
            outcome, level = report.outcome, logging.INFO if report.succeeded else logging.WARNING
            self._audit(audit_record(move, outcome, clock.now()))
            await events.post_outcome(self._api, move, outcome)
            log.log(level, "%s %s: %s.", move.pod_key, outcome.result, outcome.reason)


def _interrupted(error: TrimtabError) -> Refusal:
    return Refusal(str(error).rstrip("."), code="interrupted", cure="apply again")
