"""Marks, meaning labels, annotations and taints: Trimtab's own, and other tools' opt-outs."""

from datetime import datetime

from trimtab.base.clock import format_duration, parse_duration
from trimtab.objects.meta import Meta
from trimtab.objects.node_removal import has_autoscaler_taint
from trimtab.objects.node_traits import is_virtual
from trimtab.objects.nodes import Node

MOVE = "trimtab.io/move"
HOW_TO_CONSENT = f'{MOVE}: "true" as an annotation on the pod template'  # for a refusal to suggest
MOVED_AT = "trimtab.io/moved-at"
STAND_IN = "trimtab.io/stand-in"  # a label, and the name of the scheduling gate
STEER = "trimtab.io/steer"  # the scheduling gate on an evicted pod's replacement
MOVE_RECORD = "trimtab.io/move-record"  # on both pods of a move in flight
SAVED_COST = "trimtab.io/saved-deletion-cost"  # the old pod's own, to restore if it stays
COST = "trimtab.io/cost"  # on a node: the price of an hour

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
LOWEST_COST = str(-(2**31))
MIRROR = "kubernetes.io/config.mirror"
CONFIG_SOURCE = "kubernetes.io/config.source"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DO_NOT_CONSOLIDATE = "karpenter.sh/do-not-consolidate"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
DAEMONSET_POD = "cluster-autoscaler.kubernetes.io/daemonset-pod"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"

_CAST_AI_OPT_OUTS = (
    "autoscaling.cast.ai/removal-disabled",
    "beta.evictor.cast.ai/eviction-disabled",
)
# The values by which each key keeps a pod where it is.
_POD_OPT_OUTS = {
    DO_NOT_DISRUPT: ("true",),
    "karpenter.sh/do-not-evict": ("true",),
    SAFE_TO_EVICT: ("false", "on-completion"),
    # descheduler takes any value of this key as consent. Whoever wrote "false" meant no.
    "descheduler.alpha.kubernetes.io/evict": ("false",),
    "scheduling.koordinator.sh/eviction-cost": (str(2**31 - 1),),
    "kubeturbo.io/controllable": ("false",),
    "kubeturbo.io/monitored": ("false",),
    **dict.fromkeys(_CAST_AI_OPT_OUTS, ("true",)),
    "spotinst.io/restrict-scale-down": ("true",),
    "cluster.x-k8s.io/drain": ("skip", "wait-completed"),
}
_NODE_OPT_OUTS = (DO_NOT_DISRUPT, DO_NOT_CONSOLIDATE, *_CAST_AI_OPT_OUTS)
# Other tools' annotations that Trimtab reads, and so keeps in a snapshot.
FOREIGN_ANNOTATIONS = frozenset(
    {
        *_POD_OPT_OUTS,
        *(DELETION_COST, MIRROR, CONFIG_SOURCE, DO_NOT_CONSOLIDATE),
        *(DISPOSABLE_VOLUMES, DAEMONSET_POD, PREFER_NO_EVICTION),
    }
)


def _normalised(value: str) -> str:
    return value.strip().lower()


def annotated_true(meta: Meta, key: str) -> bool:
    return key in meta.annotations and _normalised(meta.annotations[key]) == "true"


def opt_out(meta: Meta) -> str | None:
    """Trimtab's own opt-out. Any value but "true" counts, so a slip errs on the safe side."""
    for marks in (meta.annotations, meta.labels):
        if MOVE in marks and _normalised(marks[MOVE]) != "true":
            return f"{MOVE}: {marks[MOVE]}"
    return None


def consents(*metas: Meta) -> bool:
    """Whether any has `trimtab.io/move: "true"`, which waives refusals such as `empty-dir`."""
    return any(annotated_true(meta, MOVE) for meta in metas if meta.annotations)


def pod_opt_out(meta: Meta, started: datetime | None, now: datetime) -> str | None:
    """The mark, ours or another tool's, that asks for this pod to be left alone."""
    if own := opt_out(meta):
        return own
    for marks in (meta.annotations, meta.labels):  # tools differ in which they read
        for key, value in marks.items():
            if key == PREFER_NO_EVICTION or (
                key in _POD_OPT_OUTS and _normalised(value) in _POD_OPT_OUTS[key]
            ):
                return f"{key}: {value}"
    if DO_NOT_DISRUPT not in meta.annotations:
        return None
    try:
        protected_for = parse_duration(meta.annotations[DO_NOT_DISRUPT])
    except ValueError:  # Karpenter ignores a value that it cannot read
        return None
    if started is None or now - started < protected_for:
        return f"{DO_NOT_DISRUPT}: {format_duration(protected_for)}"
    return None


def node_opt_out(node: Node) -> str | None:
    """The mark that forbids moving pods off this node."""
    for key in _NODE_OPT_OUTS:
        if annotated_true(node.metadata, key) or _normalised(node.labels.get(key, "")) == "true":
            return f"{key}: true"
    return opt_out(node.metadata)


def marked_for_removal(node: Node) -> bool:
    return node.terminating or has_autoscaler_taint(node)


def why_out_of_service(node: Node) -> str | None:
    """Why this node is neither source nor target."""
    mark = opt_out(node.metadata)
    return why_unusable(node) or (f"opted out ({mark})" if mark else None)


def why_unusable(node: Node) -> str | None:
    """The causes of being out of service that are not an opt-out."""
    if not node.ready:
        return "not Ready"
    if marked_for_removal(node):
        return "marked for removal"
    return "a Fargate or virtual node" if is_virtual(node) else None
