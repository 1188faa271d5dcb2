"""What the pod itself rules out."""

from datetime import datetime

from trimtab.base.clock import format_duration
from trimtab.base.refusal import Refusal
from trimtab.cluster.resources import resource_list
from trimtab.objects import bandwidth, marks
from trimtab.objects.pods import Pod, Requirements, Template
from trimtab.settings.planning import Planning

_SYSTEM_PRIORITY = 2_000_000_000
_SYSTEM_CLASSES = ("system-cluster-critical", "system-node-critical")
# Trimtab's own, and kube-scheduler under its other names: each tries a nominated node first.
_SCHEDULERS_THAT_HONOUR_NOMINATIONS = frozenset(
    {
        "",
        "default-scheduler",
        "trimtab",
        "gke.io/default-scheduler",
        "gke.io/optimize-utilization-scheduler",
        "gke.io/high-throughput-scheduler",
        "gke.io/first-fit",
        "koord-scheduler",
        "scheduler-plugins-scheduler",
        "stork",
    }
)

# Made once, as they are asked for of every pod in every cycle.
FINISHED = Refusal("it has finished", code="pod-finished")
TERMINATING = Refusal("it is terminating", code="pod-terminating")
NO_CONTROLLER = Refusal("it has no controller, so nothing would replace it", code="no-controller")
IS_STAND_IN = Refusal("it is the stand-in of a move in flight", code="is-stand-in")
_STATIC_POD = Refusal("it is a static pod", code="static-pod")
_DAEMON_SET = Refusal("it belongs to a DaemonSet", code="daemon-set")
JOB = Refusal("it belongs to a Job, whose work would be lost", code="job")
_SYSTEM_CRITICAL = Refusal("it is system-critical", code="system-critical")


def why_part_of_its_node(pod: Pod) -> Refusal | None:
    """Even a drain leaves such a pod where it is."""
    owner = pod.controller
    kind = owner.kind if owner else ""
    from_file = pod.annotations.get(marks.CONFIG_SOURCE, "api") != "api"
    if kind == "Node" or marks.MIRROR in pod.annotations or from_file:
        return _STATIC_POD
    if kind == "DaemonSet" or marks.annotated_true(pod.metadata, marks.DAEMONSET_POD):
        return _DAEMON_SET
    return None


def keeps_node_in_use(pod: Pod) -> bool:
    return pod.live and not why_part_of_its_node(pod)


def why_never_moved(pod: Pod, *, evacuating: bool = False) -> Refusal | None:
    """Such a pod is part of its node, or of the system, rather than load to be balanced."""
    if refusal := why_part_of_its_node(pod):
        return refusal
    if (owner := pod.controller) and owner.kind == "Job":
        return JOB
    return None if evacuating else why_critical(pod)


def why_critical(pod: Pod) -> Refusal | None:
    if pod.spec.priority >= _SYSTEM_PRIORITY or pod.spec.priority_class_name in _SYSTEM_CLASSES:
        return _SYSTEM_CRITICAL
    return None


def why_cannot_be_placed(pod: Pod, template: Template) -> Refusal | None:
    """Why we could not choose a node for its replacement."""
    if pod.spec.resource_claims or template.spec.resource_claims:
        return Refusal("it has resource claims", code="resource-claims")
    # Where the pod itself serves as the template, its nodeName is only the scheduler's choice.
    if template.spec.node_name and template.spec is not pod.spec:
        return Refusal(
            f"its template names the node {template.spec.node_name}",
            code="template-names-node",
            cure="remove nodeName from its template",
        )
    if problem := bandwidth.why_unreadable(pod.metadata) or bandwidth.why_unreadable(
        template.metadata
    ):
        return Refusal(
            f"its bandwidth request cannot be read ({problem})",
            code="unreadable-bandwidth",
            cure="write it as a quantity, such as 500M",
        )
    return None


def why_scheduler_may_ignore_target(pod: Pod, template: Template) -> str | None:
    """A stand-in reaches its target by a nomination, which a scheduler is free to ignore."""
    if marks.consents(pod.metadata, template.metadata):
        return None
    for name in (pod.spec.scheduler_name, template.spec.scheduler_name):
        if name not in _SCHEDULERS_THAT_HONOUR_NOMINATIONS:
            cure = f"if it does, set {marks.HOW_TO_CONSENT}"
            return f"its scheduler, {name}, is not known to honour a nominated node ({cure})"
    return None


def why_replacement_is_smaller(pod: Pod, template: Template) -> str | None:
    """A pod that was resized in place comes back at its template's size."""
    # Since 1.33 a pod's generation counts the changes to its spec. Before that, it has none.
    generation = pod.metadata.generation
    if generation == 1:
        return None
    in_template = {container.name: container.resources for container in template.spec.long_running}
    sizes = [
        (container.resources, in_template[container.name])
        for container in pod.spec.long_running
        if container.name in in_template
    ]
    sizes.append((pod.spec.resources, template.spec.resources))
    for live, original in sizes:
        if grown := _grown_resource(live, original, count_unstated=generation > 1):
            return f"it was resized in place ({grown}), and would come back at its template's size"
    return None


def _grown_resource(
    live: Requirements, original: Requirements, *, count_unstated: bool
) -> str | None:
    """A request or limit that is larger than in the template, such as `memory limit 2Gi`.

    One that the template omits may be a LimitRange's default, so it needs `count_unstated`.
    """
    original_requests = original.limits | original.requests  # a request defaults to the limit
    for what, now, before in (
        ("limit", live.limits, resource_list(original.limits)),
        ("request", live.requests, resource_list(original_requests)),
    ):
        for name, amount in now.items():
            if (count_unstated or name in before) and amount.units(name) > before.get(name, 0):
                return f"{name} {what} {amount.text}"
    return None


def why_too_soon(pod: Pod, planning: Planning, now: datetime) -> Refusal | None:
    rest, min_age = planning.rest, planning.min_pod_age
    if moved_at := pod.annotations.get(marks.MOVED_AT):
        try:
            since_move = now - datetime.fromisoformat(moved_at)
        except (ValueError, TypeError):
            reason = f"its {marks.MOVED_AT} annotation is not a time with a zone"
            return Refusal(reason, code="unreadable-moved-at", cure=f"remove {marks.MOVED_AT}")
        if rest and since_move < rest:
            ago, limit = format_duration(since_move), format_duration(rest)
            reason = f"it is resting: moved {ago} ago (rest is {limit})"
            return Refusal(reason, code="resting", cure="lower planning.rest")
    if min_age and pod.started and (age := now - pod.started) < min_age:
        ago, limit = format_duration(age), format_duration(min_age)
        reason = f"it is young: started {ago} ago (min_pod_age is {limit})"
        return Refusal(reason, code="too-young", cure="lower planning.min_pod_age")
    return None
