"""Pods and their templates."""

from datetime import datetime
from typing import Generic, TypeVar

from msgspec import field

from trimtab.objects.meta import (
    EMPTY,
    Condition,
    LabelSelector,
    Meta,
    Object,
    Present,
    Resources,
    Struct,
    Time,
    condition,
)
from trimtab.objects.nodes import NodeSelector, NodeSelectorTerm, Toleration
from trimtab.objects.storage import Volume

Required = TypeVar("Required")
Preferred = TypeVar("Preferred")

_FINISHED_PHASES = ("Succeeded", "Failed")


class Requirements(Struct, frozen=True):
    requests: Resources = EMPTY
    limits: Resources = EMPTY


class Port(Struct, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class VolumeMount(Struct, frozen=True):
    name: str = ""
    mount_path: str = ""
    read_only: bool = False


class Container(Struct, frozen=True):
    name: str = ""
    image: str = ""
    resources: Requirements = Requirements()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    volume_mounts: tuple[VolumeMount, ...] = ()
    readiness_probe: Present | None = None


class PodAffinityTerm(Struct, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodTerm(Struct, frozen=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class WeightedNodeTerm(Struct, frozen=True):
    weight: int
    preference: NodeSelectorTerm


class AffinityRules(Struct, Generic[Required, Preferred], frozen=True):
    required: Required | None = field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: tuple[Preferred, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Struct, frozen=True):
    node_affinity: AffinityRules[NodeSelector, WeightedNodeTerm] = AffinityRules()
    pod_affinity: AffinityRules[tuple[PodAffinityTerm, ...], WeightedPodTerm] = AffinityRules()
    pod_anti_affinity: AffinityRules[tuple[PodAffinityTerm, ...], WeightedPodTerm] = AffinityRules()


class SpreadConstraint(Struct, frozen=True):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Named(Struct, frozen=True):
    """A field of which only the name is read."""

    name: str = ""


class ReadinessGate(Struct, frozen=True):
    condition_type: str


class PodSpec(Struct, frozen=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements = Requirements()
    overhead: Resources = EMPTY
    resource_claims: tuple[Present, ...] = ()
    volumes: tuple[Volume, ...] = ()
    node_selector: dict[str, str] = EMPTY
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    host_network: bool = False
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    active_deadline_seconds: int | None = None
    scheduling_gates: tuple[Named, ...] = ()
    readiness_gates: tuple[ReadinessGate, ...] = ()

    @property
    def long_running(self) -> tuple[Container, ...]:
        """The containers, with the init containers that are sidecars."""
        if not self.init_containers:
            return self.containers
        sidecars = (each for each in self.init_containers if each.restart_policy == "Always")
        return (*self.containers, *sidecars)


class Waiting(Struct, frozen=True):
    reason: str = ""


class Terminated(Struct, frozen=True):
    reason: str = ""
    exit_code: int = 0
    finished_at: Time | None = None


class ContainerState(Struct, frozen=True):
    """With neither of these, it is running."""

    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Struct, frozen=True):
    name: str = ""
    resources: Requirements = Requirements()
    restart_count: int = 0
    state: ContainerState = ContainerState()


class PodStatus(Struct, frozen=True):
    phase: str = ""
    reason: str = ""  # such as Evicted
    qos_class: str = ""
    start_time: Time | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Template(Struct, frozen=True):
    metadata: Meta = Meta()
    spec: PodSpec = PodSpec()


class Pod(Object, frozen=True):
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in _FINISHED_PHASES

    @property
    def live(self) -> bool:
        return (
            self.metadata.deletion_timestamp is None and self.status.phase not in _FINISHED_PHASES
        )

    @property
    def ready(self) -> bool:
        return self.live and condition(self.status.conditions, "Ready").status == "True"

    @property
    def ready_since(self) -> datetime | None:
        ready = condition(self.status.conditions, "Ready")
        return ready.last_transition_time if self.ready else None

    @property
    def started(self) -> datetime | None:
        return self.status.start_time or self.metadata.creation_timestamp

    @property
    def created(self) -> datetime | None:
        return self.metadata.creation_timestamp or self.status.start_time

    @property
    def all_containers_run(self) -> bool:
        states = (each.state for each in self.status.container_statuses)
        is_down = any(state.waiting or state.terminated for state in states)
        return self.status.phase == "Running" and not is_down

    @property
    def finished_at(self) -> datetime | None:
        """Of a finished pod. Nothing records that time, so this is the last that it does record."""
        status = self.status
        times = [self.started, *(each.last_transition_time for each in status.conditions)]
        for container in (*status.init_container_statuses, *status.container_statuses):
            if container.state.terminated:
                times.append(container.state.terminated.finished_at)
        return max(filter(None, times), default=None)
