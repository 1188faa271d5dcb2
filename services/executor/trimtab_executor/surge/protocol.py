"""The protocol of a surge, as a pure function from a situation to the next step.

The stand-in has all of the template's labels, so Services send it traffic. But something else
controls it, such as the Deployment, so the ReplicaSet ignores it. Once the stand-in is Ready, the
old pod gets the lowest deletion cost and the stand-in is handed over to the ReplicaSet. The
ReplicaSet then has one pod too many, and deletes the old one. The two pods show how far the move
has got, so any process that reads them can carry on.

The numbers in `_choose_step` are the steps of docs/moving.md. `mover.py` does steps 1 and 2.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from trimtab.base.clock import format_duration
from trimtab.objects import marks
from trimtab.objects.pods import Pod
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import (
    STAND_IN_DELETED,
    BackoffScope,
    Cause,
    Outcome,
    held,
    missed,
    moved,
    namespace_deleted,
    undone,
)
from trimtab_executor.surge import deadlines
from trimtab_executor.surge.pdb_debit import with_pdb_debit
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.stand_in import is_gated
from trimtab_executor.surge.steps import Action, SurgeStep
from trimtab_executor.surge.undo_causes import why_undo
from trimtab_executor.surge.withdrawal import WITHDRAWAL_TIMEOUT

# How often to check whether a withdrawn pod has left its EndpointSlices.
_ENDPOINT_POLL_INTERVAL = timedelta(seconds=0.25)


def next_step(situation: Situation, timing: Moving) -> SurgeStep | Outcome:
    step = _choose_step(situation, timing)
    return with_pdb_debit(step, situation) if isinstance(step, SurgeStep) else step


def _choose_step(situation: Situation, timing: Moving) -> SurgeStep | Outcome:
    move, stand_in = situation.move, situation.stand_in
    if situation.namespace is None:
        # Deleting the namespace deletes both pods, so there is nothing left for us to clean up.
        return undone(Cause.of(namespace_deleted(move), BackoffScope.NONE))
    if stand_in is None:
        return _revert_old_pod(situation) or _outcome_without_stand_in(situation)
    if situation.is_handed_over:
        return _finish_after_hand_over(situation, stand_in, timing)  # 9
    if situation.target_is_deleted and stand_in.spec.node_name in ("", situation.target_name):
        return _revert_old_pod(situation) or _delete_from_deleted_target(situation, stand_in)
    if cause := situation.undo_cause or why_undo(situation, stand_in, timing):
        return _undo(situation, stand_in, cause, timing)
    # Each of these gives None if it has nothing left to do.
    return (
        _nominate_and_ungate(situation, stand_in)  # 3
        or _wait_for_stand_in(situation, stand_in, timing)  # 4
        or _wait_for_workload(situation, stand_in, timing)  # 4
        or _lower_old_pod_cost(situation)  # 5
        or _withdraw_old_pod(situation, stand_in, timing)  # 6 and 7
        or SurgeStep(Action.HAND_OVER, ask_pdb_about=situation.live_old_pod)  # 6 and 8
    )


def held_in_undo(cause: Cause) -> Outcome:
    """The outcome of an undo that cannot yet remove its stand-in."""
    reason = f"{cause.reason}; the stand-in stays until the workload can do without it"
    return held(replace(cause, reason=reason))


def _nominate_and_ungate(situation: Situation, stand_in: Pod) -> SurgeStep | None:
    if not is_gated(stand_in):
        return None
    nominated = stand_in.status.nominated_node_name == situation.move.target
    return SurgeStep(Action.UNGATE if nominated else Action.NOMINATE)


def _wait_for_stand_in(situation: Situation, stand_in: Pod, timing: Moving) -> SurgeStep | None:
    """Wait for Ready, for `moving.settle` if there is no readiness probe, and minReadySeconds."""
    if not situation.is_ready_or_withdrawn(stand_in):
        return _revert_old_pod(situation) or SurgeStep(Action.WAIT)
    if deadlines.is_settling(situation, stand_in, timing):
        return _revert_old_pod(situation) or _let_stand_in_settle(situation, stand_in)
    if revert := _revert_stand_in(situation, stand_in):
        return revert
    available_at = deadlines.available_at(situation, stand_in)
    if situation.now < available_at:
        return _revert_old_pod(situation) or SurgeStep(Action.WAIT, until=available_at)
    return None


def _let_stand_in_settle(situation: Situation, stand_in: Pod) -> SurgeStep:
    """The stand-in may not be listening yet, so withdraw it, unless the workload needs it."""
    history = situation.endpoint_histories.get(stand_in.uid)
    can_withdraw = history is not None and not history.withdrawal_refused
    if can_withdraw and situation.stand_in_is_spare:
        return SurgeStep(Action.WITHDRAW_STAND_IN if stand_in.ready else Action.WAIT)
    return _revert_stand_in(situation, stand_in) or SurgeStep(Action.WAIT)


def _wait_for_workload(
    situation: Situation, stand_in: Pod, timing: Moving
) -> SurgeStep | Outcome | None:
    cause = _why_not_at_rest(situation)
    if cause is None:
        return None
    if situation.only_old_pod_is_down:
        return SurgeStep(Action.HAND_OVER_EARLY, ask_pdb_about=situation.live_old_pod)
    if deadlines.is_out_of_patience(situation, stand_in, timing):
        return _undo(situation, stand_in, cause, timing)
    return _revert_old_pod(situation) or SurgeStep(Action.WAIT)


def _why_not_at_rest(situation: Situation) -> Cause | None:
    move = situation.move
    ready, desired = situation.ready_or_withdrawn_replicas, situation.desired_replicas
    if ready < desired:  # the pods show a shortage sooner than the workload's status does
        reason = f"{move.workload} has {ready} of {desired} replicas ready"
        return Cause(reason, code="replicas-not-ready")
    # The status counts a withdrawn pod as unready, even for a moment after it is Ready again.
    is_in_a_service = move.pod_uid in situation.endpoint_histories
    may_be_withdrawn = situation.old_pod_cost_is_lowered and is_in_a_service
    refusal = situation.workload.why_not_at_rest(
        situation.replica_set_pods, excused=1 if may_be_withdrawn else 0
    )
    return Cause.of(refusal) if refusal else None


def _lower_old_pod_cost(situation: Situation) -> SurgeStep | None:
    return None if situation.old_pod_cost_is_lowered else SurgeStep(Action.LOWER_OLD_POD_COST)


def _withdraw_old_pod(
    situation: Situation, stand_in: Pod, timing: Moving
) -> SurgeStep | Outcome | None:
    """None once the old pod can stop without losing requests."""
    old, history = situation.live_old_pod, situation.endpoint_histories.get(situation.move.pod_uid)
    if old is None or history is None or not history.lacks_pre_stop_sleep:
        return None
    safe_to_stop_at = history.safe_to_stop_at(timing.withdraw, situation.now)
    if safe_to_stop_at and situation.now >= safe_to_stop_at:
        return None
    if history.withdrawal_has_failed(situation.now):
        reason = (
            f"for {format_duration(WITHDRAWAL_TIMEOUT)}, the old pod did not stay out of its "
            "Services for as long as moving.withdraw"
        )
        return _undo(situation, stand_in, Cause(reason, code="withdrawal-failed"), timing)
    if old.ready:
        return SurgeStep(Action.WITHDRAW_OLD_POD, ask_pdb_about=old)
    return _wait_out_of_services(situation, safe_to_stop_at)


def _finish_after_hand_over(
    situation: Situation, stand_in: Pod, timing: Moving
) -> SurgeStep | Outcome:
    """After the hand-over there is no undo: the stand-in is a replica, and we never delete it."""
    replica_set, handed_over_at = situation.replica_set, situation.handed_over_at
    if replica_set and len(situation.replica_set_pods) > replica_set.spec.replicas:
        if handed_over_at and situation.now - handed_over_at > timing.patience:
            reason = "the ReplicaSet has not yet deleted the old pod"
            return held(Cause(reason, code="old-pod-not-deleted"))
        return SurgeStep(Action.WAIT)
    if revert := _revert_old_pod(situation):
        return revert
    if marks.MOVE_RECORD in stand_in.annotations:
        # A second driver may have begun an undo just as we handed over.
        return _revert_stand_in(situation, stand_in) or SurgeStep(Action.TIDY)
    name, node = stand_in.name, stand_in.spec.node_name
    if situation.live_old_pod:
        reason = "the ReplicaSet deleted another pod, and kept the old one"
        return missed(Cause(reason, code="other-pod-deleted"), name, node)
    return moved(f"{name} replaced it on {node}", name, node)


def _undo(situation: Situation, stand_in: Pod, cause: Cause, timing: Moving) -> SurgeStep | Outcome:
    """First revert the old pod. Then remove the stand-in, as gently as its state calls for."""
    if revert := _revert_old_pod(situation):
        return revert._replace(cause=cause)
    delete = SurgeStep(Action.DELETE_STAND_IN, cause)
    if not situation.is_ready_or_withdrawn(stand_in):  # it serves no requests
        return delete
    if situation.stand_in_is_spare:
        return _withdraw_stand_in(situation, stand_in, cause, timing) or delete
    return _undo_with_needed_stand_in(situation, stand_in, cause, timing)


def _undo_with_needed_stand_in(
    situation: Situation, stand_in: Pod, cause: Cause, timing: Moving
) -> SurgeStep | Outcome:
    """The workload or its PDB is short of ready pods, and the stand-in is making up for that.

    The stand-in serves for `moving.patience`, in case they recover. It is then evicted and not
    deleted, so that the PDB can refuse. If no replica is ready it stays, and the move is held.
    So it does while the PDB would count replicas that are stranded.
    """
    out_of_patience = deadlines.is_out_of_patience(situation, stand_in, timing)
    a_replica_is_ready = situation.ready_or_withdrawn_replicas > 0
    if out_of_patience and a_replica_is_ready and not situation.stranded_replicas:
        # The eviction of a Ready pod makes a debit of its own.
        refund = _revert_stand_in(situation, stand_in) if stand_in.ready else None
        evict = SurgeStep(Action.EVICT_STAND_IN, cause)
        return _withdraw_stand_in(situation, stand_in, cause, timing) or refund or evict
    if revert := _revert_stand_in(situation, stand_in):
        return revert
    return held_in_undo(cause) if out_of_patience else SurgeStep(Action.WAIT)


def _withdraw_stand_in(
    situation: Situation, stand_in: Pod, cause: Cause, timing: Moving
) -> SurgeStep | None:
    """Take a stand-in that has been serving out of its Services. None once it may be removed."""
    history = situation.endpoint_histories.get(stand_in.uid)
    if history is None or not history.lacks_pre_stop_sleep:
        return None
    if history.withdrawal_has_failed(situation.now):  # the undo goes ahead without a withdrawal
        return None
    if stand_in.ready:
        needed = None if situation.stand_in_is_spare else stand_in
        return SurgeStep(Action.WITHDRAW_STAND_IN, cause, ask_pdb_about=needed)
    safe_to_stop_at = history.safe_to_stop_at(timing.withdraw, situation.now)
    if safe_to_stop_at and situation.now >= safe_to_stop_at:
        return None
    return _wait_out_of_services(situation, safe_to_stop_at)._replace(cause=cause)


def _wait_out_of_services(situation: Situation, safe_to_stop_at: datetime | None) -> SurgeStep:
    return SurgeStep(Action.WAIT, until=safe_to_stop_at or situation.now + _ENDPOINT_POLL_INTERVAL)


def _revert_old_pod(situation: Situation) -> SurgeStep | None:
    """The next step that takes back what we did to the old pod, or None if nothing is left.

    This comes before any undo and any long wait, so that the old pod serves in the meantime.
    """
    old = situation.live_old_pod
    if old and situation.is_withdrawn(old):
        return SurgeStep(Action.RESTORE_OLD_POD)
    if not situation.old_pod_cost_is_lowered:  # so any debit for it is an eviction's, not ours
        return None
    if old and situation.pdbs_debited_for(old):
        return SurgeStep(Action.REFUND_PDB_FOR_OLD_POD)
    return SurgeStep(Action.RESET_OLD_POD_COST)


def _revert_stand_in(situation: Situation, stand_in: Pod) -> SurgeStep | None:
    """The next step that lets the stand-in serve and count again, or None if it does."""
    if situation.is_withdrawn(stand_in):
        return SurgeStep(Action.RESTORE_STAND_IN)
    is_debited = bool(situation.pdbs_debited_for(stand_in))
    return SurgeStep(Action.REFUND_PDB_FOR_STAND_IN) if is_debited else None


def _delete_from_deleted_target(situation: Situation, stand_in: Pod) -> SurgeStep:
    was_scheduled = bool(stand_in.spec.node_name)
    return SurgeStep(Action.DELETE_STAND_IN, _target_deleted(situation), force=was_scheduled)


def _outcome_without_stand_in(situation: Situation) -> Outcome:
    """The stand-in has gone. The move is undone only if we know that it replaced nothing."""
    cause = _why_stand_in_is_gone(situation)
    if situation.handed_over_at:
        reason = "the stand-in was deleted after the hand-over"
        return missed(Cause(reason, code="deleted-after-hand-over", backoff=cause.backoff))
    if situation.live_old_pod is None:  # an earlier driver may have handed over
        return missed(cause)
    return undone(cause)


def _why_stand_in_is_gone(situation: Situation) -> Cause:
    if situation.live_old_pod is None:
        reason = "the old pod and its stand-in are both gone"
        return Cause(reason, code="both-pods-gone", backoff=BackoffScope.NONE)
    if situation.target_is_deleted:
        return _target_deleted(situation)
    # A drain's move has any installed executor as a second driver, and either may have undone it.
    backoff = BackoffScope.NONE if situation.move.evacuates else BackoffScope.WORKLOAD
    deleted = Cause("the stand-in was deleted", code=STAND_IN_DELETED, backoff=backoff)
    return situation.undo_cause or deleted


def _target_deleted(situation: Situation) -> Cause:
    return Cause(
        f"node {situation.target_name} was deleted",
        code="target-deleted",
        backoff=BackoffScope.NONE,
    )
