"""A pod's workload, and what each kind of workload must say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

from trimtab.base.refusal import Refusal
from trimtab.messages.move import Move, WorkloadRef
from trimtab.objects.controllers import Controller
from trimtab.objects.kinds import Kind, Resource
from trimtab.objects.meta import LabelSelector, Owner, condition
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod, Template


class WorkloadKind(ABC):
    """One kind of controller. `table.py` lists them."""

    # Its API objects, which are then watched, decoded and saved in snapshots.
    api_kind: Kind[Controller] | None = None
    # A custom resource: its CRD may be missing, or RBAC may forbid it.
    optional: bool = False
    # For a kind that runs its pods through ReplicaSets: the label that tells them apart.
    revision_label: str | None = None
    # What a surge needs in the pod's namespace, as (verb, resource), besides the rights over pods.
    rights_to_surge: tuple[tuple[str, Resource], ...] = ()

    @property
    def parent_api_kind(self) -> Kind[Controller] | None:
        """The kind of `Workload.parent`, or None if it has none."""
        return self.api_kind if self.revision_label else None

    @abstractmethod
    def why_cannot_surge(self, workload: "Workload") -> str | None:
        """Why its pods cannot have stand-ins, in words that follow "it cannot surge:"."""

    def why_pdb_cannot_count(self, workload: "Workload", pdb: PodDisruptionBudget) -> str | None:
        """Why it cannot surge under a PDB that uses the replica count of each pod's controller."""
        return None

    def why_halted(self, workload: "Workload") -> Refusal | None:
        """Why its pods must stay although no rollout may show in its counts, as when paused."""
        if workload.top and workload.top.spec.paused:
            ref = workload.ref
            return Refusal(f"{ref} is paused", code="workload-paused", cure=f"resume {ref}")
        return None

    def is_rolling_out(self, workload: "Workload") -> bool:
        """Whether a rollout or a scaling is unfinished. Pauses and readiness are checked apart."""
        top = workload.top
        if top is None:
            return False
        status_is_stale = top.status.observed_generation < top.metadata.generation
        return status_is_stale or top.status.replicas != top.spec.replicas

    def has_outdated(self, workload: "Workload", stand_in: Pod) -> bool:
        """Whether it now wants newer pods than this, even if it has yet to create any."""
        return False

    def selector(self, workload: "Workload") -> LabelSelector | None:
        """What selects its pods, of every revision."""
        return workload.top.spec.selector if workload.top else None

    def why_reported_unwell(self, workload: "Workload") -> Refusal | None:
        """Its controller's own verdict. That may turn on a withdrawal, so it only bars a start."""
        return None

    def template(self, workload: "Workload") -> Template | None:
        """What its next pod would be made from."""
        return workload.owner.spec.template if workload.owner else None

    def stand_in_holder(self, move: Move) -> Owner:
        """The stand-in's controller until the hand-over, so the ReplicaSet does not adopt it.

        That is the ReplicaSet's parent, such as a Deployment. If it has none, it is the old pod.
        """
        if parent := self.parent_api_kind:
            name, uid = move.workload.name, move.workload.uid
            return Owner(parent.name, name, parent.api_version, uid, controller=True)
        return Owner("Pod", move.pod, "v1", move.pod_uid, controller=True)


@dataclass(frozen=True)
class Workload:
    kind: WorkloadKind
    ref: WorkloadRef
    owner: Controller | None  # the pod's own controller, where it is of a kind that we read
    parent: Controller | None = None  # the owner's controller, such as a Deployment

    @property
    def top(self) -> Controller | None:
        """The topmost controller that we can read. It says how many replicas are wanted."""
        return self.parent or self.owner

    def template_for(self, pod: Pod) -> Template:
        """What a move would create. With a controller we don't know, the pod is our best guess."""
        return self.kind.template(self) or Template(pod.metadata, pod.spec)

    def why_not_at_rest(self, pods: Collection[Pod], excused: int = 0) -> Refusal | None:
        """`pods` are the pods of `owner`. Up to `excused` of them are allowed to be unready."""
        live = [pod for pod in pods if pod.live]
        states = [condition(pod.status.conditions, "Ready").status for pod in live]
        unready = len(live) - states.count("True")
        top = self.top
        wanted = top.spec.replicas if top else len(live)
        ready = wanted - unready
        if top:
            if top.terminating:
                return Refusal(f"{self.ref} is being deleted", code="workload-terminating")
            if refusal := self.kind.why_halted(self):
                return refusal
            if self.kind.is_rolling_out(self) or len(live) > wanted:
                reason = f"{self.ref} is in the middle of a rollout or scaling"
                return Refusal(reason, code="workload-rolling-out")
            # Status lags behind the pods, and a snapshot may lack some pods: believe the worse.
            ready = min(ready, top.status.ready_replicas)
        ready += excused
        if ready < wanted:
            reason = f"{self.ref} has {ready} of {wanted} replicas ready"
            return Refusal(reason, code="replicas-not-ready")
        return None
