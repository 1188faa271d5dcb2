"""Whether a move still makes room for the Pending pod that it was planned for."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.fit.objections import Fit
from trimtab.fit.placement import Placement
from trimtab.guards import pending_pods
from trimtab.guards.rivals import Rivals
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.settings import Settings


def waiting_pod(move: Move, cluster: Cluster, settings: Settings) -> Pod | Refusal:
    """The pod that the move is for, while it still waits for room on the move's source."""
    pod = cluster.pods.get(move.for_pod or "")
    if pod is None or not pod.live:
        ending = "has gone"
    elif pod.spec.node_name:
        ending = f"is on {pod.spec.node_name}"
    elif pod.status.nominated_node_name not in ("", move.source):
        ending = f"is nominated for {pod.status.nominated_node_name}"
    elif not pending_pods.is_unschedulable(pod):
        ending = "has not been found unschedulable"
    elif refusal := pending_pods.why_no_room_is_made(pod, cluster, settings):
        return replace(refusal, reason=f"no room is made for {pod.key}: {refusal.reason}")
    else:
        return pod
    return Refusal(
        f"it was to make room for {move.for_pod}, which {ending}", code="room-not-needed"
    )


def why_room_is_not_made(
    move: Move,
    to_leave: Mapping[str, str | None],
    cluster: Cluster,
    settings: Settings,
    now: datetime,
) -> Refusal | None:
    """`to_leave` has the keys of the other pods that are to move, each with its `for_pod`.

    So if one move for a pod fails, the others that have yet to start are given up.
    """
    if move.for_pod is None:
        return None
    pod = waiting_pod(move, cluster, settings)
    if isinstance(pod, Refusal):
        return pod
    underway = {other.pod_key: other.for_pod for other in cluster.moves_in_flight()}
    leaving = {**to_leave, **underway, move.pod_key: move.for_pod}
    placement = _placement_without(leaving, pod, move.source, cluster, settings, now)
    if why := _why_not_fit(pod, move.source, placement, cluster):
        reason = f"the moves that are left would not let {pod.key} onto {move.source}: {why}"
        return Refusal(reason, code="room-incomplete", transient=True)

    row = cluster.table.rows[move.source]
    pieces = [
        cluster.needs(other).requests
        for other in cluster.pods_by_node[move.source]
        if other.live and leaving.get(other.key) == pod.key
    ]

    def free_before(resource: str) -> float:
        return float(placement.free(resource)[row]) - sum(each.get(resource, 0) for each in pieces)

    rivals = Rivals(_rival_pods(move, leaving, cluster), cluster, placement)
    return rivals.why_room_would_be_taken(pod, row, free_before, pieces)


def has_room_without(
    leaving: Collection[str],
    pod: Pod,
    node: str,
    cluster: Cluster,
    settings: Settings,
    now: datetime,
) -> bool:
    """Whether the node has room for the pod once these and any terminating pods have gone."""
    placement = _placement_without(leaving, pod, node, cluster, settings, now)
    return _why_not_fit(pod, node, placement, cluster) is None


def _placement_without(
    leaving: Collection[str],
    pod: Pod,
    node: str,
    cluster: Cluster,
    settings: Settings,
    now: datetime,
) -> Placement:
    """Also without `pod` itself, which counts on the node while it is nominated."""
    placement = Placement(cluster, settings.metrics.default_bandwidth)
    for other in cluster.pods_by_node[node]:
        if other.key in leaving or other.key == pod.key or pending_pods.is_about_to_go(other, now):
            placement.suppose(cluster.needs(other), node, -1)
    return placement


def _why_not_fit(pod: Pod, node: str, placement: Placement, cluster: Cluster) -> str | None:
    """Rules between pods are left out, as they depend on where all the planned moves end."""
    if (row := cluster.table.rows.get(node)) is None:
        return "the node has gone"
    needs = pending_pods.needs_with_volumes(pod, cluster)
    return Fit(placement.node_objections(needs, None)).why_not(row)


def _rival_pods(move: Move, leaving: Mapping[str, str | None], cluster: Cluster) -> list[Pod]:
    """A pod that we have nominated for another node would still take room here that came first."""
    others = filter(None, (cluster.pods.get(key) for key in set(leaving.values()) if key))
    nominated = [
        pod
        for pod in others
        if pending_pods.is_unschedulable(pod)
        and pod.status.nominated_node_name not in ("", move.source)
    ]
    return [*pending_pods.unschedulable_pods(cluster), *nominated]


def is_being_made(pod: Pod, cluster: Cluster, now: datetime) -> bool:
    """Whether room is on its way for a pod on its nominated node, so that it should keep that."""
    node = pod.status.nominated_node_name
    if not node:
        return False
    if any((move.for_pod, move.source) == (pod.key, node) for move in cluster.moves_in_flight()):
        return True
    return any(pending_pods.is_about_to_go(other, now) for other in cluster.pods_by_node[node])
