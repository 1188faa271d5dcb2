"""The taints that an ordinary node has for a while, as when it starts or is unwell."""

from trimtab.objects.node_health import is_state_taint
from trimtab.objects.nodes import Taint

TEMPORARY_KEYS = frozenset(  # besides those that `node_health` knows
    {
        "karpenter.sh/unregistered",
        "node.cluster.x-k8s.io/uninitialized",
        "eks.amazonaws.com/nodegroup",  # on a group's old nodes during an update
        "NodeWithImpairedVolumes",
    }
)
_PREFIXES = (
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
)
_SUFFIX = "/agent-not-ready"  # Cilium's and the CSI drivers'


def is_temporary(taint: Taint) -> bool:
    return (
        is_state_taint(taint)
        or taint.key in TEMPORARY_KEYS
        or taint.key.startswith(_PREFIXES)
        or taint.key.endswith(_SUFFIX)
    )
