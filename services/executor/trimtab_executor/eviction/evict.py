"""Moving a pod that cannot surge: evict it, and see where the scheduler puts its replacement."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.serving import why_a_sibling_is_down, why_too_few_serve_for_its_pdb
from trimtab.guards.underway import old_pod
from trimtab.kube.api import Api, ApiError
from trimtab.messages.move import RENEW, Move
from trimtab.objects import marks
from trimtab.objects.kinds import PODS
from trimtab.objects.meta import EMPTY
from trimtab.objects.pods import Pod
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import (
    BackoffScope,
    Cause,
    Outcome,
    missed,
    moved,
    namespace_deleted,
    refused,
    undone,
)
from trimtab_executor.pod_writes import evict, was_refused

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1


async def move_by_eviction(
    api: Api,
    cluster: Cluster,
    pod: Pod,
    move: Move,
    timing: Moving,
    annotations: Mapping[str, str] = EMPTY,
) -> Outcome:
    """`cluster` must be kept up to date meanwhile. The `annotations` go on the replacement."""
    if down := why_a_sibling_is_down(pod, cluster):
        return refused(down, BackoffScope.NONE)
    earlier_uids = {sibling.uid for sibling in cluster.pods_by_owner[move.owner_key]}
    refusal = await _try_to_evict(api, cluster, pod)
    return refusal or await wait_for_replacement(
        api, cluster, move, earlier_uids, timing, annotations
    )


async def evict_and_see_it_go(
    api: Api, cluster: Cluster, move: Move, patience: timedelta, deadline: datetime | None
) -> Outcome:
    """For a drain, which waits for no replacement: a Job's pod, for one, may have none."""
    pod = old_pod(move, cluster)
    if pod is None:
        return refused(Refusal("the pod has gone", code="pod-gone"), BackoffScope.NONE)
    if refusal := await _try_to_evict(api, cluster, pod):
        return refusal
    evicted_at = clock.now()
    while (shown := cluster.pods.get(pod.key)) and shown.uid == pod.uid:
        overdue_at = (shown.metadata.deletion_timestamp or evicted_at) + patience
        if clock.now() > min(overdue_at, deadline or overdue_at):
            return Outcome("moved", "evicted, but still terminating")
        await asyncio.sleep(_POLL_SECONDS)
    return Outcome("moved", "evicted")


async def _try_to_evict(api: Api, cluster: Cluster, pod: Pod) -> Outcome | None:
    """Returns the outcome if the eviction is refused."""
    if too_few := why_too_few_serve_for_its_pdb(pod, cluster):
        return refused(too_few, BackoffScope.NONE)
    try:
        await evict(api, pod)
    except ApiError as error:
        if not was_refused(error):
            raise
        return refused_eviction(error)
    return None


def refused_eviction(error: ApiError) -> Outcome:
    reason = f"the API server refused the eviction ({error.message})"
    return refused(Refusal(reason, code="pdb-exhausted" if error.pdb_refusal else "write-refused"))


async def resume_eviction(
    api: Api, cluster: Cluster, move: Move, begun: datetime, timing: Moving
) -> Outcome:
    pod = await api.get(PODS, move.namespace, move.pod)
    if pod and pod.live and pod.uid == move.pod_uid:
        reason = "the executor stopped before it had evicted the pod"
        return undone(Cause(reason, code="interrupted", backoff=BackoffScope.NONE))
    begun = begun.replace(microsecond=0)  # creation timestamps are whole seconds
    siblings = cluster.pods_by_owner[move.owner_key]
    earlier_uids = {p.uid for p in siblings if (p.metadata.creation_timestamp or begun) < begun}
    return await wait_for_replacement(api, cluster, move, earlier_uids | {move.pod_uid}, timing)


async def wait_for_replacement(
    api: Api,
    cluster: Cluster,
    move: Move,
    earlier_uids: set[str],
    timing: Moving,
    annotations: Mapping[str, str] = EMPTY,
) -> Outcome:
    deadline = clock.now() + timing.ready_timeout
    annotated = False
    while clock.now() < deadline:
        namespace = cluster.namespaces.get(move.namespace)
        if namespace is None or namespace.terminating:
            deleted = namespace_deleted(move)
            reason = f"evicted, and then {deleted.reason}"
            return missed(Cause(reason, code=deleted.code, backoff=BackoffScope.NONE))
        siblings = cluster.pods_by_owner[move.owner_key]
        new = next((p for p in siblings if p.live and p.uid not in earlier_uids), None)
        if new and not annotated:
            annotated = await _annotate_moved_at(api, new, annotations)
        if new and new.ready:
            node = new.spec.node_name
            if node == move.source and move.strategy != RENEW:
                cause = Cause(f"the scheduler put it back on {node}", code="back-on-source")
                return missed(cause, new.name, node)
            return moved(f"evicted; {new.name} replaced it on {node}", new.name, node)
        if new and move.only_removes and _keeps_restarting(new):
            cause = Cause(f"evicted, but {new.name} keeps restarting too", code="replacement-fails")
            return missed(cause, new.name, new.spec.node_name)
        await asyncio.sleep(_POLL_SECONDS)
    limit = clock.format_duration(timing.ready_timeout)
    return missed(
        Cause(f"evicted, but no replacement was Ready within {limit}", code="ready-timeout")
    )


def _keeps_restarting(pod: Pod) -> bool:
    """One restart may be a slow dependency's doing."""
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    return any(status.restart_count > 1 for status in statuses)


async def _annotate_moved_at(api: Api, pod: Pod, others: Mapping[str, str]) -> bool:
    """`planning.rest` counts from this annotation. Returns whether the write succeeded."""
    annotations = {**others, marks.MOVED_AT: clock.format_time(clock.now())}
    meta = {"uid": pod.uid, "annotations": annotations}
    try:
        await api.request("PATCH", PODS.path(pod.namespace, pod.name), {"metadata": meta})
    except TrimtabError:
        await asyncio.sleep(_RETRY_SECONDS)
        return False
    return True
