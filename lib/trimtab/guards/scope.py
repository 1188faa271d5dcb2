"""Which pods and nodes the settings let Trimtab work on. Only a drain goes beyond them."""

from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.node_table import NodeTable
from trimtab.cluster.state import Cluster
from trimtab.fit.objections import Objection
from trimtab.objects import namespaces
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod
from trimtab.objects.priority_classes import BUILT_IN_PRIORITIES, PRIORITY_CLASSES
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings import Settings

NODE_NOT_SELECTED = "outside planning.node_selector"  # in words that follow "it is"


class Scope:
    def __init__(self, cluster: Cluster, settings: Settings, *, evacuating: bool) -> None:
        self._settings, self._evacuating = settings, evacuating
        self._priority_limit = priority_limit(cluster, settings.planning.max_priority)

    def of_pod(self, pod: Pod) -> Iterator[Refusal | None]:
        planning = self._settings.planning
        if not self._covers(pod.namespace):
            yield Refusal(
                f"namespace {pod.namespace} is excluded by the settings",
                code="namespace-excluded",
                cure="name it in include_namespaces, and not in exclude_namespaces",
            )
        if not planning.selects_pod(pod.labels):
            yield Refusal(
                f"it is outside planning.pod_selector ({planning.pod_selector})",
                code="pod-not-selected",
                cure="widen planning.pod_selector",
            )
        yield self._why_priority_forbids(pod)

    def why_node_is_outside(self, node: Node) -> Refusal | None:
        planning = self._settings.planning
        if planning.selects_node(node.labels):
            return None
        return Refusal(
            f"its node is {NODE_NOT_SELECTED} ({planning.node_selector})",
            code="node-not-selected",
            cure="widen planning.node_selector",
        )

    def _covers(self, namespace: str) -> bool:
        """A system namespace's pods leave a node that is going, unless a list rules that out."""
        settings = self._settings
        if self._evacuating and not settings.include_namespaces:
            return not namespaces.matches(namespace, settings.exclude_namespaces)
        return settings.covers(namespace)

    def _why_priority_forbids(self, pod: Pod) -> Refusal | None:
        limit, as_set = self._priority_limit, self._settings.planning.max_priority
        if not isinstance(limit, int):
            return limit
        if pod.spec.priority >= limit:
            named = f", that of {as_set}" if isinstance(as_set, str) else ""
            detail = f"it has {pod.spec.priority}, and the limit is {limit}{named}"
        elif pod.spec.priority_class_name == as_set:
            # A pod keeps its priority when its class is made anew with a higher one.
            detail = f"it is of the class {as_set}"
        else:
            return None
        return Refusal(
            f"its priority is at or above planning.max_priority ({detail})",
            code="priority-too-high",
            cure="raise planning.max_priority",
        )


def unselected_nodes(table: NodeTable, settings: Settings) -> list[Objection]:
    if selector := settings.planning.node_selector:
        return [(f"the node is {NODE_NOT_SELECTED}", ~selected_nodes(table, selector))]
    return []


def selected_nodes(table: NodeTable, selector: str) -> Mask:
    return table.cached(
        (selected_nodes, selector),
        lambda: np.array([selects_text(selector, node.labels) for node in table.nodes], bool),
    )


def priority_limit(cluster: Cluster, limit: int | str | None) -> int | Refusal | None:
    """A `max_priority` as a number. An unknown class refuses every pod."""
    if not isinstance(limit, str):
        return limit
    if limit in BUILT_IN_PRIORITIES:
        return BUILT_IN_PRIORITIES[limit]
    if found := cluster.of_kind(PRIORITY_CLASSES).get(limit):
        return found.value
    # Every cluster has the built-in classes, so to see none is to be unable to see them.
    if cluster.keys(PRIORITY_CLASSES.name):
        cause, cure = "which does not exist or cannot be read", "create it, or correct the name"
    else:
        cause = "but Trimtab sees no PriorityClasses"
        cure = "let it list and watch priorityclasses, add them to the snapshot, or give a number"
    return Refusal(
        f"planning.max_priority names the PriorityClass {limit}, {cause}",
        code="priority-class-unknown",
        cure=cure,
    )
