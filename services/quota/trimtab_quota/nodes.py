"""Which nodes count towards a DynamicQuota's capacity."""

from collections.abc import Collection, Iterable

from trimtab.objects import node_health, node_traits
from trimtab.objects.meta import Requirement, Selector, selects
from trimtab.objects.nodes import Node
from trimtab.objects.temporary_taints import TEMPORARY_KEYS, is_temporary
from trimtab_quota.amounts import NODE_RESOURCES

# Selecting by these labels, or by the values below, never brings in dedicated nodes, even at a time
# when no ordinary node has the label.
_COMMON_LABELS = frozenset(
    {
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
        "node-role.kubernetes.io/worker",
    }
)
_COMMON_VALUES = {
    "kubernetes.io/os": "linux",
    "beta.kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    "beta.kubernetes.io/arch": "amd64",
    "karpenter.sh/capacity-type": "on-demand",
    "eks.amazonaws.com/capacityType": "ON_DEMAND",
}
_HOSTNAME = "kubernetes.io/hostname"


def selected_nodes(nodes: Iterable[Node], selector: Selector) -> list[Node]:
    return [node for node in nodes if node.ready and selects(selector, node.labels)]


def counted_nodes(nodes: Collection[Node], selector: Selector) -> list[Node]:
    """The Ready nodes that match the selector and count towards capacity.

    A dedicated node, such as a tainted GPU node, counts only if the selector picks it by a label
    that no ordinary node has. `nodes` must therefore be all of the cluster's nodes.
    """
    ordinary = [node for node in nodes if not _is_dedicated(node)]
    ordinary_values = {each.key: _label_values(each.key, ordinary) for each in selector}

    def is_asked_for(node: Node) -> bool:
        return any(_asks_for(each, node, ordinary_values[each.key]) for each in selector)

    return [n for n in selected_nodes(nodes, selector) if not _is_dedicated(n) or is_asked_for(n)]


def is_in_service(node: Node) -> bool:
    """Whether it is neither starting, sick, cordoned nor on its way out."""
    return not (
        node.terminating
        or node_health.why_closed_to_moves(node)
        or any(taint.hard and is_temporary(taint) for taint in node.spec.taints)
        or any(taint.key in TEMPORARY_KEYS for taint in node.spec.taints)
    )


def may_be_leaving(node: Node) -> bool:
    """Whether it is cordoned or has a temporary taint, as a node is that will be replaced."""
    return node.terminating or node.spec.unschedulable or any(map(is_temporary, node.spec.taints))


def allocatable(nodes: Iterable[Node]) -> dict[str, int]:
    total = dict.fromkeys(NODE_RESOURCES, 0)
    for node in nodes:
        for key in NODE_RESOURCES:
            if room := node.status.allocatable.get(key):
                total[key] += room.units(key)
    return total


def _is_dedicated(node: Node) -> bool:
    """Whether ordinary pods cannot use the node: it has a lasting taint, or is virtual."""
    reserved = any(taint.hard and not is_temporary(taint) for taint in node.spec.taints)
    return reserved or node_traits.is_virtual(node)


def _label_values(key: str, nodes: Iterable[Node]) -> set[str]:
    return {node.labels[key] for node in nodes if key in node.labels}


def _asks_for(requirement: Requirement, node: Node, ordinary_values: Collection[str]) -> bool:
    """Whether the requirement picks this node by a label that no ordinary node has.

    `ordinary_values` are the values that ordinary nodes have for the requirement's key.
    """
    key = requirement.key
    if requirement.operator in ("NotIn", "DoesNotExist") or key in _COMMON_LABELS:
        return False
    if requirement.operator == "Exists" and ordinary_values:
        return key == _HOSTNAME  # the way to ask for every node
    value = node.labels.get(key)
    return value not in ordinary_values and value != _COMMON_VALUES.get(key)
