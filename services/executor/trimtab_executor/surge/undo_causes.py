"""Why a move under way must be undone. This is asked before every step up to the hand-over."""

from trimtab.base.refusal import Refusal
from trimtab.base.strategy_names import REPAIR
from trimtab.cluster.needs import Needs
from trimtab.cluster.node_table import NodeTable
from trimtab.fit.preferences import asked_for_over_own_node
from trimtab.guards import opt_outs, pdbs
from trimtab.guards.evacuation import ANY_TRIGGER, NODE_STAYS, departure_of
from trimtab.guards.replica_spread import ONE_ZONE, why_spread_is_lost
from trimtab.objects import marks
from trimtab.objects.node_health import why_unfit_as_target
from trimtab.objects.pods import Pod
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import BackoffScope, Cause
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.stand_in import is_gated
from trimtab_executor.surge.stand_in_checks import why_altered, why_undersized
from trimtab_executor.surge.stand_in_failures import why_stand_in_failed


def why_undo(situation: Situation, stand_in: Pod, timing: Moving) -> Cause | None:
    """Only causes that waiting would not mend. The protocol waits out the others."""
    move, old = situation.move, situation.live_old_pod
    if _deletion_costs_changed(situation):
        reason = "something else changed the pods' deletion costs during the move"
        return Cause(reason, code="deletion-cost-changed")
    if situation.replica_set is None or _rollout_or_deletion_has_begun(situation, stand_in):
        reason = f"{move.workload} was rolled out or deleted during the move"
        return Cause(reason, code="workload-replaced", backoff=BackoffScope.NONE)
    if refusal := why_altered(stand_in, situation.replica_set.spec.selector, move):
        return Cause.of(refusal)
    if old is None and not _is_ahead_of_the_replacement(situation, stand_in):
        return Cause(
            "the old pod went away during the move", code="pod-gone", backoff=BackoffScope.NONE
        )
    if old and (refusal := _why_guards_refuse(situation, old, stand_in)):
        return Cause.of(refusal, BackoffScope.NONE)
    if is_gated(stand_in) and situation.age_of(stand_in) > timing.schedule_timeout:
        reason = "it was interrupted for so long that its checks are stale"
        return Cause(reason, code="checks-stale", backoff=BackoffScope.NONE)
    is_late = situation.deadline is not None and situation.now > situation.deadline
    if is_late and old and not situation.is_ready_or_withdrawn(stand_in):
        reason = "the drain timed out before the stand-in was Ready"
        return Cause(reason, code="drain-timeout", backoff=BackoffScope.NONE)
    return why_stand_in_failed(situation, stand_in, timing)


def _is_ahead_of_the_replacement(situation: Situation, stand_in: Pod) -> bool:
    """The old pod has gone, and its ReplicaSet is starting another. Would the stand-in be sooner?

    In an evacuation that race is to be expected, so one that has begun to start is kept too.
    """
    is_starting = situation.move.evacuates and bool(stand_in.spec.node_name)
    has_a_head_start = is_starting or situation.is_ready_or_withdrawn(stand_in)
    return has_a_head_start and situation.only_old_pod_is_down


def _deletion_costs_changed(situation: Situation) -> bool:
    """Whether the ReplicaSet might delete another pod, although we lowered the old one's cost."""
    if not situation.old_pod_cost_is_lowered or situation.live_old_pod not in situation.replicas:
        return False
    cheapest = [
        pod.uid
        for pod in situation.replica_set_pods
        if pod.annotations.get(marks.DELETION_COST) == marks.LOWEST_COST
    ]
    return cheapest != [situation.move.pod_uid]


def _rollout_or_deletion_has_begun(situation: Situation, stand_in: Pod) -> bool:
    workload = situation.workload
    replica_set_is_going = workload.owner is not None and workload.owner.terminating
    parent_is_gone = workload.kind.parent_api_kind is not None and workload.parent is None
    has_other_replica_sets = len(situation.replica_set_pods) < len(situation.replicas)
    is_outdated = workload.kind.has_outdated(workload, stand_in)
    return replica_set_is_going or parent_is_gone or has_other_replica_sets or is_outdated


def _why_guards_refuse(situation: Situation, old: Pod, stand_in: Pod) -> Refusal | None:
    """The guards that can turn against a move while it is under way."""
    move = situation.move
    return (
        (None if move.force else _why_opted_out(situation, old))
        or pdbs.why_forbidden(situation.pdbs, old, situation.workload.template_for(old))
        or _why_target_closed(situation, stand_in)
        or (
            _why_source_stays(situation)
            if move.evacuates
            else _why_spread_would_be_lost(situation, old)
        )
        or why_undersized(stand_in, old, move)
    )


def _why_opted_out(situation: Situation, old: Pod) -> Refusal | None:
    return (
        opt_outs.why_pod_opted_out(old, situation.workload.template_for(old), situation.now)
        or opt_outs.why_workload_opted_out(situation.workload)
        or opt_outs.why_namespace_opted_out(situation.namespace)
        or opt_outs.why_node_opted_out(situation.source)
    )


def _why_source_stays(situation: Situation) -> Refusal | None:
    """An uncordon ends an evacuation, as does an autoscaler that changes its mind."""
    source = situation.source
    return NODE_STAYS if source and not departure_of(source, ANY_TRIGGER) else None


def _why_target_closed(situation: Situation, stand_in: Pod) -> Refusal | None:
    target = situation.target
    if target is None:
        return None
    if state := why_unfit_as_target(target):
        return Refusal(f"{target.name} is now {state}", code="target-closed")
    for taint in target.spec.taints:
        if taint.hard and not any(each.tolerates(taint) for each in stand_in.spec.tolerations):
            return Refusal(f"{target.name} now has the taint {taint.key}", code="target-tainted")
    return None


def _why_spread_would_be_lost(situation: Situation, old: Pod) -> Refusal | None:
    source, target, others = situation.source, situation.target, situation.other_replicas_nodes
    if not (source and target):
        return None
    refusal = why_spread_is_lost([source, *others], [target, *others])
    if refusal == ONE_ZONE and situation.move.strategy == REPAIR:
        table = NodeTable([source, target])
        if asked_for_over_own_node(old, Needs.of(old).nodes, table).any():
            return None
    return refusal
