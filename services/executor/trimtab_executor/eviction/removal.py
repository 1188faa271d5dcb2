"""Taking away a pod that serves nothing, for `renew`: one that is not Ready, or has finished."""

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.removable import Removable
from trimtab.kube.api import Api, ApiError
from trimtab.messages.move import Move
from trimtab.objects.kinds import PODS
from trimtab.settings.moving import Moving
from trimtab_executor.eviction.evict import refused_eviction, wait_for_replacement
from trimtab_executor.outcomes import BackoffScope, Outcome, refused
from trimtab_executor.pod_writes import evict, preconditions, was_refused

CLEARED = Outcome("moved", "it had finished, and was deleted")
_CHANGED = Refusal("the pod changed or went after it was checked", code="pod-changed")


async def remove(
    api: Api, cluster: Cluster, removable: Removable, move: Move, timing: Moving
) -> Outcome:
    """The pod must be just as the guards saw it, so one that has turned Ready meanwhile stays."""
    pod = removable.pod
    earlier_uids = {sibling.uid for sibling in cluster.pods_by_owner[move.owner_key]}
    try:
        if move.clears:
            path = PODS.path(pod.namespace, pod.name)
            await api.request("DELETE", path, {"preconditions": preconditions(pod)})
            return CLEARED
        await evict(api, pod, if_unchanged=True)
    except ApiError as error:
        if error.outdated:
            return refused(_CHANGED, BackoffScope.NONE)
        if not was_refused(error):
            raise
        if move.clears:
            reason = f"the API server refused to delete it ({error.message})"
            return refused(Refusal(reason, code="write-refused"))
        return refused_eviction(error)
    annotations = removable.due.replacement_annotations
    return await wait_for_replacement(api, cluster, move, earlier_uids, timing, annotations)
