"""The planner's guards, asked again of the cluster as it is now."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.base.strategy_names import REPAIR
from trimtab.cluster.needs import Needs
from trimtab.cluster.resources import pod_limits
from trimtab.cluster.state import Cluster
from trimtab.fit.violations.rulebook import Rulebook
from trimtab.guards import quotas
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.in_place import why_not_in_place
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.targets import TargetRules
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.settings import Settings


def recheck(
    pod: Pod,
    target: str,
    cluster: Cluster,
    settings: Settings,
    now: datetime,
    *,
    pacing: Pacing | None,
    underway: Collection[Move] = (),
    admitted: Pod | None = None,
    evacuation: Evacuation | None = None,
    strategy: str | None = None,
) -> Movable | Refusal:
    """Whether the pod may move to the target. `admitted` is its stand-in, as a dry run created it.

    The target may already hold another replica, unless all replicas would then be on one node.
    Whether doubling up is worthwhile depends on the load, which only the planner or user can weigh.
    """
    waits_for_a_node = evacuation is not None and not target
    if cluster.nodes.get(target) is None and not waits_for_a_node:
        return Refusal(f"there is no node {target}", code="no-such-node")
    movable = Guards(cluster, settings, now, pacing, evacuation).judge(pod, strategy)
    if isinstance(movable, Refusal):
        return movable
    if strategy == REPAIR and not admitted and not Rulebook(cluster).broken_by(pod):
        # An earlier move of the same plan may yet put it at fault.
        reason = "it breaks no rule where it is"
        return Refusal(reason, code="nothing-to-mend", transient=bool(underway))
    needs = movable.needs
    if admitted:
        needs = replace(Needs.of(admitted), volume_affinity=needs.volume_affinity)
        resource_quotas, limits = cluster.quotas.within(pod.namespace), pod_limits(admitted.spec)
        if refusal := quotas.why_no_room(resource_quotas, admitted.spec, needs.requests, limits):
            return replace(refusal, transient=True)
    if waits_for_a_node:
        return movable

    targets, arriving = TargetRules(cluster, settings, now, pacing), replace(movable, needs=needs)
    others = {move.id: move for move in (*underway, *cluster.moves_in_flight())}
    in_place = movable.due is not None and target == pod.spec.node_name
    # The pod must fit while the other moves have both their pods, and after their old pods go.
    for count_move in (targets.suppose_started, targets.suppose_finished):
        for move in others.values():
            if move.pod_uid != pod.uid:
                count_move(move)
        if in_place:
            why = why_not_in_place(targets, arriving)
        else:
            why = targets.fit(arriving).why_not(cluster.table.rows[target])
        if why:
            # In place, the room may still be taken by the old pod of the move before.
            reason, may_pass = f"it cannot go to {target}: {why}", bool(others) or in_place
            return Refusal(reason, code="does-not-fit-target", transient=may_pass)
    return movable
