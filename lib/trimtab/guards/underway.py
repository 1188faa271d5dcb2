"""Counting moves that are under way before the watch shows them."""

from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.workloads.lookup import OwnerMissingError, workload_of


def old_pod(move: Move, cluster: Cluster) -> Pod | None:
    """The pod that the move replaces, while it is still live."""
    pod = cluster.pods.get(move.pod_key)
    return pod if pod and pod.live and pod.uid == move.pod_uid else None


def pod_is_still_there(move: Move, cluster: Cluster) -> bool:
    """As `old_pod`, but a pod that is to be cleared has finished, and counts all the same."""
    pod = cluster.pods.get(move.pod_key)
    if pod is None or pod.uid != move.pod_uid:
        return False
    return not pod.terminating if move.clears else pod.live


def arriving_needs(move: Move, pod: Pod, cluster: Cluster) -> Needs | None:
    """What the pod's replacement needs, for as long as the cluster does not show it."""
    if pod.controller is None or cluster.pods.get(f"{move.namespace}/{move.stand_in}"):
        return None
    try:
        template = workload_of(pod, pod.controller, cluster).template_for(pod)
    except OwnerMissingError:
        return None
    return Needs.of_replacement(pod, cluster.needs(pod), template, ())
