"""What one observation of a move found: its two pods, their workload, and their nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from trimtab.guards.pdbs import selecting
from trimtab.messages.move import Move
from trimtab.objects import marks
from trimtab.objects.controllers import Controller, ReplicaSet
from trimtab.objects.meta import Namespace
from trimtab.objects.nodes import Node
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod
from trimtab.workloads.interface import Workload
from trimtab.workloads.table import kind_of
from trimtab_executor.outcomes import Cause
from trimtab_executor.surge.stand_in import is_gated
from trimtab_executor.surge.withdrawal import EndpointHistory, is_withdrawn


@dataclass(frozen=True)
class Situation:
    move: Move
    now: datetime
    # The namespace and the two pods are each None once they are terminating or gone.
    namespace: Namespace | None
    old_pod: Pod | None = None  # set even if it has failed, as our annotations must still come off
    stand_in: Pod | None = None
    replica_set: ReplicaSet | None = None
    parent: Controller | None = None  # the ReplicaSet's controller, such as a Deployment
    source: Node | None = None
    target: Node | None = None  # the node that `target_name` names

    # These are read only if `depends_on_replicas`. Otherwise they are empty.
    replicas: tuple[Pod, ...] = ()  # the workload's live pods, in any of its ReplicaSets
    other_replicas_nodes: tuple[Node, ...] = ()  # not all, but enough to judge the spread by
    # Those that select either pod. They are also read while the old pod's cost is lowered.
    pdbs: tuple[PodDisruptionBudget, ...] = ()
    pdb_needs_stand_in: bool = False  # a PDB counted the stand-in, and so let another pod go
    # By pod UID. A pod has an entry only if a withdrawal would take it out of a Service.
    endpoint_histories: Mapping[str, EndpointHistory] = field(default_factory=dict)

    # What the driver remembers from earlier steps.
    undo_cause: Cause | None = None
    handed_over_at: datetime | None = None
    deadline: datetime | None = None  # `trimtab drain --timeout`

    @property
    def target_name(self) -> str:
        """An evacuation takes the node that the scheduler chose. Empty while it has no node."""
        scheduled_on = self.stand_in.spec.node_name if self.stand_in else ""
        return (scheduled_on if self.move.evacuates else "") or self.move.target

    @property
    def target_is_deleted(self) -> bool:
        return bool(self.target_name) and self.target is None

    @property
    def live_old_pod(self) -> Pod | None:
        return self.old_pod if self.old_pod and self.old_pod.live else None

    @property
    def old_pod_cost_is_lowered(self) -> bool:
        """Its deletion cost, by which the ReplicaSet chooses the pod to delete."""
        return self.old_pod is not None and marks.SAVED_COST in self.old_pod.annotations

    @property
    def workload(self) -> Workload:
        ref = self.move.workload
        return Workload(kind_of(ref), ref, self.replica_set, self.parent)

    @property
    def replica_set_pods(self) -> list[Pod]:
        return [pod for pod in self.replicas if self._is_in_replica_set(pod)]

    @property
    def desired_replicas(self) -> int:
        top = self.workload.top
        return top.spec.replicas if top and not top.terminating else 0

    @property
    def ready_or_withdrawn_replicas(self) -> int:
        return sum(map(self.is_ready_or_withdrawn, self.replicas))

    @property
    def stranded_replicas(self) -> int:
        """Those that still show as Ready on the old pod's node, though that is lost."""
        if self.source and self.source.ready:
            return 0
        return sum(pod.ready for pod in self.replicas if pod.spec.node_name == self.move.source)

    @property
    def is_handed_over(self) -> bool:
        """Whether we have made the ReplicaSet the stand-in's controller.

        We never hand over a gated stand-in. If the ReplicaSet controls one, then something has
        stripped its owner reference, and the ReplicaSet has adopted it as an orphan.
        """
        pod = self.stand_in
        return pod is not None and self._is_in_replica_set(pod) and not is_gated(pod)

    @property
    def stand_in_is_spare(self) -> bool:
        """Whether the workload and its PDB can do without it."""
        dependable = self.ready_or_withdrawn_replicas - self.stranded_replicas
        return dependable >= self.desired_replicas and not self.pdb_needs_stand_in

    @property
    def only_old_pod_is_down(self) -> bool:
        """Whether the workload is short because its old pod has gone, or alone is unready.

        A ReplicaSet deletes unready pods first. If another replica were unready too, a hand-over
        might make it delete that one.
        """
        if self.replica_set is None or self.replica_set.spec.replicas != self.desired_replicas:
            return False
        old, missing = self.live_old_pod, self.desired_replicas - self.ready_or_withdrawn_replicas
        if old is None:
            return missing > 0
        return missing == 1 and not self.is_ready_or_withdrawn(old)

    def age_of(self, pod: Pod) -> timedelta:
        return self.now - (pod.metadata.creation_timestamp or self.now)

    def depends_on_replicas(self, stand_in: Pod) -> bool:
        """Whether the next step can depend on the other replicas, which cost a list to read."""
        was_evicted = self.move.evacuates and self.live_old_pod is None
        return self.is_ready_or_withdrawn(stand_in) or self.is_handed_over or was_evicted

    def is_withdrawn(self, pod: Pod) -> bool:
        """Whether the pod is unready only because we withdrew it.

        Its node must be Ready too. When a node is lost, Kubernetes does not update the pods on it
        that are already unready, so a withdrawn pod would keep our reason.
        """
        node = self.source if pod.uid == self.move.pod_uid else self.target
        return is_withdrawn(pod, self.now) and node is not None and node.ready

    def is_ready_or_withdrawn(self, pod: Pod) -> bool:
        return pod.ready or self.is_withdrawn(pod)

    def pdbs_debited_for(self, pod: Pod) -> list[PodDisruptionBudget]:
        return [pdb for pdb in self.pdbs if pod.name in pdb.status.disrupted_pods]

    def pdbs_that_count(self, pod: Pod) -> list[PodDisruptionBudget]:
        """Those that count it whenever it is Ready."""
        pdbs = selecting(pod, self.pdbs)
        return [pdb for pdb in pdbs if pod.name not in pdb.status.disrupted_pods]

    def lacks_readiness_probe(self, pod: Pod) -> bool:
        """Only the template's containers count, and not the sidecars that a webhook injects."""
        containers = self.workload.template_for(pod).spec.containers
        return any(container.readiness_probe is None for container in containers)

    def _is_in_replica_set(self, pod: Pod) -> bool:
        owner = pod.controller
        return owner is not None and (owner.kind, owner.name) == ("ReplicaSet", self.move.owner)
