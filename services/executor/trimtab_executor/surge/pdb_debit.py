"""Debiting a PDB before a surge takes a Ready pod away, as the API server does for an eviction.

A PDB's status lags behind its pods. Until it showed a withdrawal or a deletion, a drain could spend
the same disruption on another replica. So we first take one off `disruptionsAllowed`, on condition
that the PDB is unchanged, and list the pod in `disruptedPods`. Kubernetes does not count a listed
pod, even while it is Ready. It drops the entry once the pod terminates, or after two minutes.
"""

from datetime import datetime

from trimtab.base import clock
from trimtab.guards.pdbs import is_met
from trimtab.objects.kinds import Json
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.steps import Action, SurgeStep


def with_pdb_debit(step: SurgeStep, situation: Situation) -> SurgeStep:
    pod = _pod_taken_away(step, situation)
    if pod is None or not pod.ready:
        return step
    if situation.pdbs_that_count(pod):
        return step._replace(debit_pdb_for=pod)
    debited = situation.pdbs_debited_for(pod)
    # An eviction would need a second disruption for this pod, so it cannot be the question.
    return step._replace(ask_pdb_about=None) if debited and all(map(is_met, debited)) else step


def debit_patch(pdb: PodDisruptionBudget, pod: Pod, now: datetime) -> Json:
    """It allows none if it has yet to count a stand-in that has just turned Ready."""
    allowed = max(0, pdb.status.disruptions_allowed - 1)
    entry = {pod.name: clock.format_time(now)}
    return {"status": {"disruptionsAllowed": allowed, "disruptedPods": entry}}


def refund_patch(pod: Pod) -> Json:
    """Kubernetes then counts the pod again, and raises `disruptionsAllowed` itself."""
    return {"status": {"disruptedPods": {pod.name: None}}}


def _pod_taken_away(step: SurgeStep, situation: Situation) -> Pod | None:
    match step.action:
        case Action.WITHDRAW_OLD_POD | Action.HAND_OVER:
            return situation.live_old_pod
        case Action.WITHDRAW_STAND_IN | Action.DELETE_STAND_IN:
            return situation.stand_in
    return None
