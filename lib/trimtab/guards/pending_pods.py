"""Which Pending pods room may be made for, and what they need."""

from dataclasses import replace
from datetime import datetime, timedelta

from trimtab.base.refusal import Refusal
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster
from trimtab.fit.attachments import claims_of, volumes_of
from trimtab.guards.pods import why_scheduler_may_ignore_target
from trimtab.guards.volumes import node_selectors_of
from trimtab.objects import marks
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod, Template
from trimtab.settings import Settings

_LONGEST_OVERRUN = timedelta(minutes=1)  # of a grace period, before a pod counts as stuck


def is_unschedulable(pod: Pod) -> bool:
    """Whether its scheduler has tried it, and found no node. A gated pod has not been tried."""
    if pod.spec.node_name or pod.spec.scheduling_gates or not pod.live:
        return False
    scheduled = condition(pod.status.conditions, "PodScheduled")
    return (scheduled.status, scheduled.reason) == ("False", "Unschedulable")


def unschedulable_pods(cluster: Cluster) -> list[Pod]:
    """Those with no nominated node, highest priority first, and then oldest first."""

    def place_in_queue(pod: Pod) -> tuple[int, float, str]:
        created = pod.metadata.creation_timestamp
        return -pod.spec.priority, created.timestamp() if created else 0, pod.key

    return sorted(filter(is_unschedulable, cluster.pods_by_node[""]), key=place_in_queue)


def is_about_to_go(pod: Pod, now: datetime) -> bool:
    """Whether a pod is terminating, so that its room will soon be free."""
    grace_ends_at = pod.metadata.deletion_timestamp
    return grace_ends_at is not None and now < grace_ends_at + _LONGEST_OVERRUN


def needs_with_volumes(pod: Pod, cluster: Cluster) -> Needs:
    selectors = [each for volume in volumes_of(pod, cluster) for each in node_selectors_of(volume)]
    needs = cluster.needs(pod)
    return replace(needs, volume_affinity=tuple(selectors)) if selectors else needs


def why_no_room_is_made(pod: Pod, cluster: Cluster, settings: Settings) -> Refusal | None:
    """For an unschedulable pod. These reasons hold whatever room there is."""
    if not settings.covers(pod.namespace):
        return Refusal(
            f"namespace {pod.namespace} is excluded by the settings",
            code="namespace-excluded",
            cure="name it in include_namespaces, and not in exclude_namespaces",
        )
    if not settings.planning.selects_pod(pod.labels):
        return Refusal(
            f"it is outside planning.pod_selector ({settings.planning.pod_selector})",
            code="pod-not-selected",
            cure="widen planning.pod_selector",
        )
    if marks.STAND_IN in pod.labels:
        return Refusal("it is a stand-in, whose old pod still serves", code="pending-stand-in")
    if why := why_scheduler_may_ignore_target(pod, Template(pod.metadata, pod.spec)):
        return Refusal(why, code="pending-other-scheduler")
    return why_needs_are_unknown(pod, cluster)


def why_needs_are_unknown(pod: Pod, cluster: Cluster) -> Refusal | None:
    """Something besides room may keep the pod out, and we cannot tell from which nodes."""
    if pod.spec.resource_claims:
        return Refusal("it has resource claims", code="resource-claims")
    why = _why_volumes_may_not_attach(pod, cluster)
    return Refusal(why, code="pending-on-volume") if why else None


def _why_volumes_may_not_attach(pod: Pod, cluster: Cluster) -> str | None:
    for volume in pod.spec.volumes:
        if volume.is_block_device:
            return f"there is no telling where its inline disk {volume.name} may attach"
    for key in claims_of(pod):
        claim = cluster.claims.get(key)
        if claim is None or claim.terminating or not cluster.volumes.get(claim.spec.volume_name):
            return f"its claim {key} is missing, or is not bound"
        if "ReadWriteOncePod" in claim.spec.access_modes:
            for other in cluster.pods.within(pod.namespace):
                if other.spec.node_name and not other.finished and key in claims_of(other):
                    return f"its claim {key} is ReadWriteOncePod, and {other.name} is using it"
    return None
