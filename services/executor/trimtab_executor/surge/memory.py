"""What a driver remembers from one step to the next, and how it reacts to a refused write.

Like the protocol, this does no I/O. None of it is stored. A driver that resumes a move starts with
an empty memory: it times its waits afresh, and undoes the move only if it finds a cause itself.
"""

from dataclasses import replace
from datetime import datetime
from enum import Enum, auto

from trimtab.objects.pods import Pod
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import Cause, Outcome, held, undone
from trimtab_executor.surge.protocol import held_in_undo, next_step
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.steps import Action, SurgeStep
from trimtab_executor.surge.withdrawal import EndpointHistory

# These clean up, in an undo or after the hand-over. If one is refused, the move can only be held.
_ACTIONS_WITH_NO_FALLBACK = (
    Action.RESTORE_OLD_POD,
    Action.REFUND_PDB_FOR_OLD_POD,
    Action.RESET_OLD_POD_COST,
    Action.TIDY,
    Action.RESTORE_STAND_IN,
    Action.REFUND_PDB_FOR_STAND_IN,
    Action.DELETE_STAND_IN,
)
_OUT_OF_SCOPE = "outside the scope that the chart's settings give Trimtab"  # says its policy


class Reaction(Enum):
    """How a move goes on after a refused write."""

    TRY_AGAIN = auto()
    SKIP_WITHDRAWAL = auto()  # of the stand-in
    BEGIN_UNDO = auto()


class DriverMemory:
    def __init__(self, timing: Moving, deadline: datetime | None = None) -> None:
        self._timing, self._deadline = timing, deadline
        self._undo_cause: Cause | None = None
        self._handed_over_at: datetime | None = None
        self._pdb_refusing_since: datetime | None = None  # cleared by any write that succeeds
        self._out_of_scope_since: datetime | None = None
        # By pod UID, for each of the two pods that is in a Service. The observer updates them.
        self.endpoint_histories: dict[str, EndpointHistory] = {}

    def decide(self, situation: Situation) -> SurgeStep | Outcome:
        if situation.is_handed_over:
            self._handed_over_at = self._handed_over_at or situation.now
        situation = replace(
            situation,
            undo_cause=self._undo_cause,
            handed_over_at=self._handed_over_at,
            deadline=self._deadline,
        )
        step = next_step(situation, self._timing)
        if isinstance(step, SurgeStep):
            # An undo takes several steps. Keep its cause, so that it does not turn back halfway.
            self._undo_cause = self._undo_cause or step.cause
        return step

    def before_withdrawing(self, pod: Pod, now: datetime) -> None:
        history = self.endpoint_histories[pod.uid]
        self.endpoint_histories[pod.uid] = history.after_withdrawal_attempt(now)

    def after_success(self, step: SurgeStep, pod: Pod, now: datetime) -> Outcome | None:
        """The step's write to `pod` succeeded. Returns the outcome if that ended the move."""
        self._pdb_refusing_since = None
        match step.action:
            case Action.RESTORE_OLD_POD | Action.RESTORE_STAND_IN:
                # We made the pod Ready ourselves. Its history would take that for a kubelet sync.
                self.endpoint_histories.pop(pod.uid, None)
            case Action.HAND_OVER | Action.HAND_OVER_EARLY:
                self._handed_over_at = now
            case Action.DELETE_STAND_IN | Action.EVICT_STAND_IN if step.cause:
                return undone(step.cause)
        return None

    def after_refusal(
        self, step: SurgeStep, situation: Situation, message: str, now: datetime, *, by_pdb: bool
    ) -> Reaction | Outcome:
        """The API server refused the step. Returns `held` if the move can go no further.

        Otherwise the reaction is remembered, and the next call of `decide` carries it out.
        """
        reason = f"the API server refused to {step.action.value} ({message})"
        write_refused = Cause(reason, code="write-refused")
        if step.action is Action.EVICT_STAND_IN:
            return held_in_undo(step.cause or write_refused)
        if step.action in _ACTIONS_WITH_NO_FALLBACK:
            return held(write_refused)
        if by_pdb:
            return self._after_pdb_refusal(step, situation, now)
        if step.action is Action.LOWER_OLD_POD_COST and _OUT_OF_SCOPE in message:
            # A drain goes further than we may. If it is still running, it will take this step.
            self._out_of_scope_since = self._out_of_scope_since or now
            if now - self._out_of_scope_since <= self._timing.patience:
                return Reaction.TRY_AGAIN
        if step.action is Action.WITHDRAW_STAND_IN and situation.stand_in:
            history = EndpointHistory(withdrawal_refused=True)
            self.endpoint_histories[situation.stand_in.uid] = history
            return Reaction.SKIP_WITHDRAWAL
        return self._begin_undo(write_refused)

    def after_outage(self) -> None:
        for uid, history in self.endpoint_histories.items():
            self.endpoint_histories[uid] = history.after_outage()

    def _after_pdb_refusal(
        self, step: SurgeStep, situation: Situation, now: datetime
    ) -> Reaction | Outcome:
        """Ask the PDB again until `moving.patience` has passed, and then give up.

        If the old pod is withdrawn, a refusal means that the PDB is short until that pod is back,
        so we do not wait. We ask just once more, in case the kubelet had briefly restored the pod.
        """
        if self._pdb_refusing_since is None:
            self._pdb_refusing_since = now
            return Reaction.TRY_AGAIN
        old = situation.live_old_pod
        old_is_withdrawn = old is not None and situation.is_withdrawn(old)
        has_patience_left = now - self._pdb_refusing_since <= self._timing.patience
        if has_patience_left and not old_is_withdrawn:
            return Reaction.TRY_AGAIN
        if step.cause:  # the refused step is itself part of an undo
            return held_in_undo(step.cause)
        return self._begin_undo(Cause("its PDB allows no disruption", code="pdb-exhausted"))

    def _begin_undo(self, cause: Cause) -> Reaction:
        self._undo_cause = cause
        return Reaction.BEGIN_UNDO
