"""The failures that make the rest of a plan not worth trying, as an executor would judge them.

Nothing is stored, so a bad plan pauses no executor.
"""

from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.base.words import pluralize
from trimtab.guards.pacing import Pacing
from trimtab.messages.move import Move
from trimtab.settings import Settings
from trimtab_executor.outcomes import BackoffScope, Outcome

_CURE = "mend the cause, and apply again"


class Failures:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._in_a_row = settings, Pacing()
        self._by_workload: dict[str, Refusal] = {}
        self._for_all: Refusal | None = None

    def note(self, move: Move, outcome: Outcome, now: datetime) -> None:
        if outcome.result == "moved":
            self._in_a_row = self._in_a_row if move.clears else Pacing()
        elif outcome.backoff is not BackoffScope.NONE:
            reason = f"an earlier move of {move.workload} failed: {outcome.reason}"
            self._by_workload[move.backoff_key] = Refusal(reason, code="backing-off", cure=_CURE)
            if outcome.result != "refused" and not move.only_removes:
                self._in_a_row = self._in_a_row.with_failure_counted(move, now)
            if self._in_a_row.failures_are_widespread(self._settings):
                reason = f"{pluralize(self._in_a_row.failures_in_a_row, 'move')} in a row failed"
                self._for_all = Refusal(reason, code="paused-by-failures", cure=_CURE)

    def why_not_try(self, move: Move) -> Refusal | None:
        return self._by_workload.get(move.backoff_key) or self._for_all
