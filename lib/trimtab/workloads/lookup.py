"""Finding a pod's workload."""

from contextlib import suppress

from trimtab.cluster.state import Cluster
from trimtab.messages.move import MANUAL, Method, Move, WorkloadRef
from trimtab.objects.controllers import Controller
from trimtab.objects.kinds import REPLICA_SETS, Kind
from trimtab.objects.meta import Owner
from trimtab.objects.pods import Pod
from trimtab.workloads.interface import Workload, WorkloadKind
from trimtab.workloads.table import UNKNOWN_KIND, UNSEEN_KIND, WORKLOAD_KINDS, kind_of


class OwnerMissingError(LookupError):
    def __init__(self, owner: Owner) -> None:
        super().__init__(f"its owner, {owner.kind} {owner.name}, is missing")


def workload_of(pod: Pod, owner: Owner, cluster: Cluster) -> Workload:
    """Follow a pod's controllers upwards. Raises OwnerMissingError."""
    namespace, kind = pod.namespace, kind_of(owner)
    # A Deployment, say, replaces only its ReplicaSets' pods. If it controls a pod directly, as it
    # does a stand-in, we cannot say what would replace that pod, so the kind counts as unknown.
    if kind.api_kind is None or kind.parent_api_kind:
        return Workload(UNKNOWN_KIND, _ref(namespace, owner), None)
    if _is_unseen(kind, cluster):
        return Workload(UNSEEN_KIND, _ref(namespace, owner), None)
    controller = _find(cluster, kind.api_kind, namespace, owner)
    above = controller.controller if kind.api_kind is REPLICA_SETS else None
    if above is None:
        return Workload(kind, _ref(namespace, owner), controller)
    kind = kind_of(above)
    if kind.parent_api_kind is None:
        return Workload(UNKNOWN_KIND, _ref(namespace, above), controller)
    if _is_unseen(kind, cluster):
        return Workload(UNSEEN_KIND, _ref(namespace, above), controller)
    parent = _find(cluster, kind.parent_api_kind, namespace, above)
    return Workload(kind, _ref(namespace, above), controller, parent)


def workload_if_any(pod: Pod, cluster: Cluster) -> Workload | None:
    if owner := pod.controller:
        with suppress(OwnerMissingError):
            return workload_of(pod, owner, cluster)
    return None


def workload_ref_of(pod: Pod, cluster: Cluster) -> WorkloadRef:
    """A pod that has no workload stands for itself."""
    if workload := workload_if_any(pod, cluster):
        return workload.ref
    return WorkloadRef(
        api_version="v1", kind="Pod", namespace=pod.namespace, name=pod.name, uid=pod.uid
    )


def requested_move(
    pod: Pod, target: str, cluster: Cluster, strategy: str = MANUAL, method: Method = "surge"
) -> Move:
    """The move that was asked for, whether or not the guards allow it."""
    return Move.of(pod, workload_ref_of(pod, cluster), target, method, strategy)


def parent_by_labels(pod: Pod, owner: Owner) -> str | None:
    """The controller of the pod's ReplicaSet, such as `Deployment/web`, from the pod alone."""
    if owner.kind == REPLICA_SETS.name:
        for kind in WORKLOAD_KINDS:
            revision = pod.labels.get(kind.revision_label) if kind.revision_label else None
            if revision and kind.api_kind:
                return f"{kind.api_kind.name}/{owner.name.removesuffix(f'-{revision}')}"
    return None


def _is_unseen(kind: WorkloadKind, cluster: Cluster) -> bool:
    """With none of an optional kind's objects, we cannot tell that this one is missing."""
    return kind.optional and kind.api_kind is not None and not cluster.of_kind(kind.api_kind)


def _find(cluster: Cluster, kind: Kind[Controller], namespace: str, owner: Owner) -> Controller:
    found = cluster.of_kind(kind).get(f"{namespace}/{owner.name}")
    if found is None or (owner.uid and found.uid and owner.uid != found.uid):
        raise OwnerMissingError(owner)
    return found


def _ref(namespace: str, owner: Owner) -> WorkloadRef:
    return WorkloadRef(
        api_version=owner.api_version,
        kind=owner.kind,
        namespace=namespace,
        name=owner.name,
        uid=owner.uid,
    )
