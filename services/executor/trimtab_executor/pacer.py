"""Keeping the stored pacing up to date: each start and each outcome is counted there."""

from datetime import datetime

from trimtab.base import clock
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.pacing import Pacing, hourly_budget
from trimtab.messages.move import Move
from trimtab.settings import Settings
from trimtab_executor.outcomes import BackoffScope, Outcome
from trimtab_executor.pacing_state import PacingState


class Pacer:
    def __init__(self, state: PacingState, cluster: Cluster, settings: Settings) -> None:
        self._state, self._cluster, self._settings = state, cluster, settings

    def hourly_budget(self, *, already_charged: bool = False) -> int:
        """A retried move was charged at its first try, so that charge must not block it now."""
        budget = hourly_budget(self._settings, len(self._cluster.nodes))
        return budget + 1 if already_charged else budget

    async def count_start(self, move: Move, *, already_charged: bool) -> Refusal | None:
        """Charge the move to the hourly budget, or return why pacing forbids it to start.

        This reads the ConfigMap afresh, as the copy in the watched cluster may lag behind.
        """
        budget, now = self.hourly_budget(already_charged=already_charged), clock.now()

        def why_barred(pacing: Pacing) -> Refusal | None:
            if move.evacuates:
                return pacing.why_paused(now, evacuating=True)
            if move.clears:
                return pacing.why_paused(now) or pacing.why_backing_off(move.backoff_key, now)
            return pacing.why_stopped(budget, now) or pacing.why_backing_off(move.workload.key, now)

        def count(pacing: Pacing) -> Pacing:
            is_free = already_charged or move.evacuates or move.clears
            return pacing if is_free or why_barred(pacing) else pacing.after_start(now)

        before, _ = await self._state.update(count)
        return why_barred(before)

    async def count_outcome(self, move: Move, outcome: Outcome) -> str | None:
        """Update backoff and breaker. Returns why moving is paused, if this outcome paused it."""
        budget, now = self.hourly_budget(), clock.now()
        before, after = await self._state.update(
            lambda pacing: pacing_after(pacing, move, outcome, self._settings, now)
        )
        newly_paused = (
            after.breaker_pause is not None and after.breaker_pause != before.breaker_pause
        )
        refusal = after.why_stopped(budget, now) if newly_paused else None
        return refusal.reason if refusal else None


def pacing_after(
    pacing: Pacing, move: Move, outcome: Outcome, settings: Settings, now: datetime
) -> Pacing:
    if outcome.result == "moved":
        # That a finished pod could be deleted says nothing of whether pods can move.
        return pacing if move.clears else pacing.after_success(move, now)
    if outcome.backoff is BackoffScope.NONE:
        return pacing
    if outcome.result == "refused" or move.only_removes:
        # The planner cannot foresee what admission refuses, and would ask again for ever. And a
        # workload that was failing already must not trip the breaker for the others.
        return pacing.after_rejection(move.backoff_key, outcome.reason, settings, now)
    on_target = outcome.backoff is BackoffScope.WORKLOAD_AND_TARGET and bool(move.target)
    return pacing.after_failure(move, outcome.reason, settings, now, on_target=on_target)
