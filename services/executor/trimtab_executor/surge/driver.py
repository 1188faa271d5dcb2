"""Driving a surge against the API server: observe, ask the protocol for a step, and perform it.

Every write carries a precondition, so a write that rests on an outdated observation fails.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.base.retry import Retry
from trimtab.kube.api import Api, ApiError
from trimtab.kube.patches import patch_if_unchanged
from trimtab.messages.move import Move
from trimtab.objects import marks
from trimtab.objects.kinds import PDBS, PODS, REPLICA_SETS, Json
from trimtab.objects.meta import Owner
from trimtab.objects.pods import Pod
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import Outcome
from trimtab_executor.pod_writes import (
    evict,
    nominate,
    patch_metadata,
    preconditions,
    set_ready,
    was_refused,
)
from trimtab_executor.surge.memory import DriverMemory
from trimtab_executor.surge.observer import Observer
from trimtab_executor.surge.pdb_debit import debit_patch, refund_patch
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.stand_in import controller_reference, is_gated
from trimtab_executor.surge.steps import Action, SurgeStep

log = logging.getLogger(__name__)

_POLL_SECONDS = 1  # between observations, unless one of the two pods changes sooner
_LONGEST_OUTAGE_SECONDS = 60


class SurgeDriver:
    """Takes a move whose stand-in has been created, from wherever it stands, to an outcome."""

    def __init__(
        self,
        api: Api,
        move: Move,
        timing: Moving,
        deadline: datetime | None = None,
        before_ungating: Callable[[Pod], Awaitable[Outcome | None]] | None = None,
    ) -> None:
        """`before_ungating` is given the stand-in, and may end the move by returning an outcome."""
        self._api, self._move, self._before_ungating = api, move, before_ungating
        self._memory = DriverMemory(timing, deadline)
        endpoint_histories = self._memory.endpoint_histories if timing.withdraw else None
        self._observer = Observer(api, move, endpoint_histories)
        self._retry = Retry(first=0.1, longest=2)
        self.saw_the_gate_lifted = False

    async def finish(self) -> Outcome:
        """Raises TrimtabError if the API server stays out of reach. The move can be resumed."""
        watching = asyncio.create_task(self._observer.watch_pods())
        try:
            return await self._take_steps()
        finally:
            watching.cancel()

    async def _take_steps(self) -> Outcome:
        last_answered = time.monotonic()
        while True:
            try:
                if outcome := await self._take_step():
                    return outcome
                last_answered = time.monotonic()
            except TrimtabError as error:
                if time.monotonic() - last_answered > _LONGEST_OUTAGE_SECONDS:
                    raise
                log.debug("Move of %s: trying again. %s", self._move.pod_key, error)
                self._memory.after_outage()
                if isinstance(error, ApiError):
                    await asyncio.sleep(error.seconds_to_wait or 0)
                await self._retry.wait()

    async def _take_step(self) -> Outcome | None:
        self._observer.pods_changed.clear()
        situation = await self._observer.observe()
        if situation.stand_in and not is_gated(situation.stand_in):
            self.saw_the_gate_lifted = True
        step = self._memory.decide(situation)
        if isinstance(step, Outcome):
            return step
        log.debug("Move of %s: %s", self._move.pod_key, step.action.value)
        if step.action is Action.WAIT:
            await self._wait(step.until)
            return None
        pod = situation.old_pod if step.action.is_on_old_pod else situation.stand_in
        assert pod is not None
        last_check = self._before_ungating if step.action is Action.UNGATE else None
        if last_check and (ended := await last_check(pod)):
            return ended
        try:
            await self.perform(step, pod, situation)
        except ApiError as error:
            return await self._after_error(step, situation, error)
        self._retry.reset()
        return self._memory.after_success(step, pod, clock.now())

    async def _wait(self, until: datetime | None) -> None:
        seconds: float = _POLL_SECONDS
        if until:
            seconds = min(seconds, (until - clock.now()).total_seconds())
        await self._observer.pods_changed.wait_at_most(seconds)

    async def _after_error(
        self, step: SurgeStep, situation: Situation, error: ApiError
    ) -> Outcome | None:
        situation_was_stale = error.outdated or error.namespace_terminating
        if not situation_was_stale:
            if not was_refused(error):
                raise error
            reaction = self._memory.after_refusal(
                step, situation, error.message, clock.now(), by_pdb=error.pdb_refusal
            )
            if isinstance(reaction, Outcome):
                return reaction
        await self._retry.wait()
        return None

    async def perform(self, step: SurgeStep, pod: Pod, situation: Situation) -> None:
        api = self._api
        if step.ask_pdb_about:
            await evict(api, step.ask_pdb_about, dry_run=True)
        if step.debit_pdb_for:
            await self.debit_pdbs(step.debit_pdb_for, situation)
        match step.action:
            case Action.NOMINATE:
                await nominate(api, pod, self._move.target)
            case Action.UNGATE:
                await self._ungate(pod)
            case Action.LOWER_OLD_POD_COST:
                await patch_metadata(api, pod, annotations=_cost_lowering_patch(pod, self._move))
            case Action.RESET_OLD_POD_COST:
                await patch_metadata(api, pod, annotations=_cost_resetting_patch(pod))
            case Action.WITHDRAW_OLD_POD | Action.WITHDRAW_STAND_IN:
                self._memory.before_withdrawing(pod, clock.now())
                await set_ready(api, pod, ready=False)
            case Action.RESTORE_OLD_POD | Action.RESTORE_STAND_IN:
                await set_ready(api, pod, ready=True)
            case Action.REFUND_PDB_FOR_OLD_POD | Action.REFUND_PDB_FOR_STAND_IN:
                for pdb in situation.pdbs_debited_for(pod):
                    await patch_if_unchanged(api, PDBS, pdb, refund_patch(pod), "status")
            case Action.HAND_OVER | Action.HAND_OVER_EARLY:
                await self._hand_over(pod, situation)
            case Action.TIDY:
                labels, annotations = {marks.STAND_IN: None}, {marks.MOVE_RECORD: None}
                await patch_metadata(api, pod, labels=labels, annotations=annotations)
            case Action.DELETE_STAND_IN:
                options: Json = {"preconditions": preconditions(pod)}
                if step.force:
                    options["gracePeriodSeconds"] = 0
                await api.request("DELETE", PODS.path(pod.namespace, pod.name), options)
            case Action.EVICT_STAND_IN:
                await evict(api, pod)

    async def debit_pdbs(self, pod: Pod, situation: Situation) -> None:
        for pdb in situation.pdbs_that_count(pod):
            patch = debit_patch(pdb, pod, clock.now())
            await patch_if_unchanged(self._api, PDBS, pdb, patch, "status")

    async def _ungate(self, stand_in: Pod) -> None:
        gates = stand_in.spec.scheduling_gates
        kept = [{"name": gate.name} for gate in gates if gate.name != marks.STAND_IN]
        body = {"metadata": preconditions(stand_in), "spec": {"schedulingGates": kept or None}}
        await self._api.request("PATCH", PODS.path(stand_in.namespace, stand_in.name), body)

    async def _hand_over(self, stand_in: Pod, situation: Situation) -> None:
        replica_set = situation.replica_set
        assert replica_set is not None
        controller = Owner(
            REPLICA_SETS.name, replica_set.name, REPLICA_SETS.api_version, replica_set.uid
        )
        other_owners = [
            {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": ref.uid}
            for ref in stand_in.metadata.owner_references
            if not ref.controller
        ]
        await patch_metadata(
            self._api,
            stand_in,
            ownerReferences=[controller_reference(controller), *other_owners],
            annotations={marks.MOVED_AT: clock.format_time(clock.now())},
        )


def _cost_lowering_patch(old: Pod, move: Move) -> Json:
    """Annotations that lower the old pod's deletion cost, save its own, and record the move."""
    return {
        marks.DELETION_COST: marks.LOWEST_COST,
        marks.SAVED_COST: old.annotations.get(marks.DELETION_COST, ""),
        marks.MOVE_RECORD: move.model_dump_json(),
    }


def _cost_resetting_patch(old: Pod) -> Json:
    patch: Json = {marks.SAVED_COST: None, marks.MOVE_RECORD: None}
    # If someone else has changed the cost since we lowered it, their value stays.
    if old.annotations.get(marks.DELETION_COST) == marks.LOWEST_COST:
        patch[marks.DELETION_COST] = old.annotations[marks.SAVED_COST] or None
    return patch
