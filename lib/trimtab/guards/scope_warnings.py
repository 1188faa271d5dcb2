"""Settings that are valid, but match nothing in this cluster."""

from collections.abc import Iterable, Iterator

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.scope import priority_limit
from trimtab.objects import namespaces
from trimtab.objects.meta import Object
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings import Settings
from trimtab.settings.scopes import Scope


def scope_warnings(cluster: Cluster, settings: Settings) -> list[str]:
    """For `pool_label`, selectors, priorities and scopes. The cluster must have all it watches."""
    warnings = [*_unmatched_pool_labels(cluster, settings), *_idle_selectors(cluster, settings)]
    if isinstance(unknown := priority_limit(cluster, settings.planning.max_priority), Refusal):
        warnings.append(f"Only a drain can move pods: {unknown.reason}. Cure: {unknown.cure}.")
    for strategy in settings.planning.strategies:
        for number, scope in enumerate(settings.scopes_of(strategy)):
            key = f"{strategy.replace('-', '_')}.scopes.{number}"
            warnings += _about_scope(key, scope, cluster, settings)
    return warnings


def _about_scope(key: str, scope: Scope, cluster: Cluster, settings: Settings) -> Iterator[str]:
    """Only what looks like a mistake: a scope that covers no pod just now may be meant to."""
    names = sorted(cluster.keys("Namespace") | cluster.pods.by_namespace.groups.keys())
    for entry in dict.fromkeys(scope.include_namespaces):
        matched = [name for name in names if namespaces.matches(name, [entry])]
        if not matched:
            yield f"{entry} in {key}.include_namespaces matches no namespace. Is it spelled right?"
        elif not any(map(settings.covers, matched)):
            why = settings.why_not_covered(matched[0])
            yield f"{entry} in {key} adds nothing. {matched[0]} is out of the shared scope: {why}."
    for entry in dict.fromkeys(scope.exclude_namespaces):
        if not any(namespaces.matches(name, [entry]) for name in names):
            yield f"{entry} in {key}.exclude_namespaces matches no namespace. Is it spelled right?"
    selectors: dict[str, tuple[str, Iterable[Object]]] = {
        "namespace": (scope.namespace_selector, cluster.namespaces),
        "pod": (scope.pod_selector, cluster.pods),
        "node": (scope.node_selector, cluster.nodes),
    }
    for kind, (selector, objects) in selectors.items():
        if selector and not any(selects_text(selector, each.labels) for each in objects):
            yield f"{selector} in {key}.{kind}_selector matches no {kind}. Is it spelled right?"
    if isinstance(unknown := priority_limit(cluster, scope.max_priority), Refusal):
        yield (
            f"{key} covers no pod, as Trimtab sees no PriorityClass {scope.max_priority}. "
            f"Cure: {unknown.cure}."
        )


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
