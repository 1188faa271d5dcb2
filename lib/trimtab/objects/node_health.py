"""Which conditions say that a node is sick. node_removal.py has the marks of one that is going.

A node that is sick or going:
- is no target for a move (guards/targets.py);
- has any move to it undone (the executor's surge/undo_causes.py);
- is left out of its pool's mean (the collector's closed_nodes.py);
- is not in service for a DynamicQuota (the quota service's nodes.py).

Also, a state taint does not reserve a node for certain pods. That decides which nodes a
DynamicQuota counts, and which taints guards/like_for_like.py ignores.
"""

from trimtab.objects import marks
from trimtab.objects.node_hold import HOLD
from trimtab.objects.node_removal import is_removal_taint, sign_of_going
from trimtab.objects.nodes import Node, Taint

# Conditions are listed by name, as many that are true mean no harm: GKE's SysctlChanged, for one.
_SICK_WHEN_TRUE = frozenset(
    {
        # Kubernetes
        "MemoryPressure",
        "DiskPressure",
        "PIDPressure",
        "NetworkUnavailable",
        # node-problem-detector
        "KernelDeadlock",
        "ReadonlyFilesystem",
        "XfsShutdown",
        "DiskBadBlock",
        "CperHardwareErrorFatal",
        "CorruptDockerOverlay2",
        "FrequentKubeletRestart",
        "FrequentContainerdRestart",
        "FrequentDockerRestart",
        "FrequentUnregisterNetDevice",
        "KubeletUnhealthy",
        "KubeProxyUnhealthy",
        "ContainerRuntimeUnhealthy",
        "NTPProblem",
        # AKS
        "FilesystemCorruptionProblem",
        "KubeletProblem",
        "ContainerRuntimeProblem",
        "GPUMissing",
        "NVLinkStatusInactive",
        "XIDErrors",
        "IBLinkFlapping",
        "GPUClockThrottling",
        "UnhealthyNvidiaDevicePlugin",
        # GKE
        "ReadOnlyRootFileSystem",
        "StoragePressureRootFileSystem",
        "ResourceExhausted",
    }
)
_SICK_WHEN_FALSE = frozenset(  # EKS's node monitoring agent
    {
        "KernelReady",
        "ContainerRuntimeReady",
        "NetworkingReady",
        "StorageReady",
        "AcceleratedHardwareReady",
    }
)
# By name, since people and clouds also set nodes aside with taints under node.kubernetes.io/.
_STATE_TAINTS = frozenset(
    {
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/unschedulable",
        "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/disk-pressure",
        "node.kubernetes.io/pid-pressure",
        "node.kubernetes.io/network-unavailable",
        "node.cloudprovider.kubernetes.io/uninitialized",
        HOLD,
    }
)


def why_unfit_as_target(node: Node) -> str | None:
    """Why no pod may be moved to this node, in words that follow "it is"."""
    return marks.why_out_of_service(node) or why_closed_to_moves(node)


def why_closed_to_moves(node: Node) -> str | None:
    """Why a node takes no pods, although pods may leave it."""
    if node.spec.unschedulable:
        return "cordoned"
    if sign := sign_of_going(node):
        return f"going soon ({sign})"
    if sickness := symptom(node):
        return f"sick ({sickness})"
    return None


def is_state_taint(taint: Taint) -> bool:
    """Whether the taint says how the node is doing, and not whom it is for."""
    return taint.key in _STATE_TAINTS or is_removal_taint(taint)


def symptom(node: Node) -> str | None:
    """The first condition that says the node is sick."""
    for condition in node.status.conditions:
        if condition.status == "True" and condition.type in _SICK_WHEN_TRUE:
            return condition.type
        if condition.status == "False" and condition.type in _SICK_WHEN_FALSE:
            return f"{condition.type} is False"
    return None
