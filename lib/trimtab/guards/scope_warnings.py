"""Settings that are valid, but match nothing in this cluster."""

from collections.abc import Iterator

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.scope import priority_limit
from trimtab.settings import Settings


def scope_warnings(cluster: Cluster, settings: Settings) -> list[str]:
    """For `pool_label`, the selectors and `max_priority`. The cluster must have all it watches."""
    warnings = [*_unmatched_pool_labels(cluster, settings), *_idle_selectors(cluster, settings)]
    if isinstance(unknown := priority_limit(cluster, settings.planning.max_priority), Refusal):
        warnings.append(f"Only a drain can move pods: {unknown.reason}. Cure: {unknown.cure}.")
    return warnings


def _unmatched_pool_labels(cluster: Cluster, settings: Settings) -> Iterator[str]:
    labels = settings.pool_label
    unmatched = [key for key in labels if not any(key in node.labels for node in cluster.nodes)]
    effect = "all are in one pool" if len(unmatched) == len(labels) else "it divides no pool"
    for label in unmatched:
        yield f"No node has the pool_label {label}, so {effect}."


def _idle_selectors(cluster: Cluster, settings: Settings) -> Iterator[str]:
    planning = settings.planning
    nodes, pods = planning.node_selector, planning.pod_selector
    if nodes and not any(planning.selects_node(node.labels) for node in cluster.nodes):
        yield f"{nodes} in planning.node_selector matches no node. Is it spelled right?"
    if pods and not any(planning.selects_pod(pod.labels) for pod in cluster.pods):
        yield f"{pods} in planning.pod_selector matches no pod. Is it spelled right?"
