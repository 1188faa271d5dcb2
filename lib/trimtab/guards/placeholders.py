"""Finding placeholders: gated pods that hold a node's room for a Pending pod, and never run."""

from collections.abc import Iterator

from trimtab.cluster.state import Cluster
from trimtab.objects.pods import Pod

# The name of the scheduling gate, and a label whose value is the Pending pod's UID.
PLACEHOLDER = "trimtab.io/placeholder"


def all_placeholders(cluster: Cluster) -> Iterator[Pod]:
    for namespace in cluster.pods.by_namespace.groups:
        for pods in cluster.pods_by_label(namespace, PLACEHOLDER).groups.values():
            yield from filter(_is_placeholder, pods.values())


def placeholders_of(pending: Pod, cluster: Cluster) -> list[Pod]:
    labelled = cluster.pods_by_label(pending.namespace, PLACEHOLDER)[pending.uid]
    return list(filter(_is_placeholder, labelled))


def held_for(placeholder: Pod) -> str:
    """The key of the Pending pod."""
    return f"{placeholder.namespace}/{placeholder.metadata.owner_references[0].name}"


def _is_placeholder(pod: Pod) -> bool:
    """Placeholders get deleted, so the label alone is not enough: a running pod could have it."""
    is_gated = any(gate.name == PLACEHOLDER for gate in pod.spec.scheduling_gates)
    return is_gated and pod.live and bool(pod.metadata.owner_references)
