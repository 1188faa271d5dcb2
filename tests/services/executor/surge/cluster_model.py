"""A small model of a cluster in which Deployment `web` has a pod moving from n1 to n2.

It is pure: time passes only when it is told to, and all chance comes from one seed.
"""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec import structs

from trimtab.messages.move import Move, WorkloadRef
from trimtab.objects import marks
from trimtab.objects.controllers import ControllerSpec, ControllerStatus, Deployment, ReplicaSet
from trimtab.objects.meta import Condition, LabelSelector, Meta, Owner, Present
from trimtab.objects.nodes import Node, NodeSpec, NodeStatus
from trimtab.objects.pdbs import PdbSpec, PdbStatus, PodDisruptionBudget
from trimtab.objects.pods import (
    Container,
    ContainerStatus,
    Named,
    Pod,
    PodSpec,
    PodStatus,
    Template,
)
from trimtab_executor.surge import withdrawal

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
TICK_SECONDS = 0.5
KUBELET_SYNC_SECONDS = 10
FOR_GOOD = float("inf")
FIRST_REVISION, SECOND_REVISION = "web-1", "web-2"
WEB = WorkloadRef(api_version="apps/v1", kind="Deployment", namespace="shop", name="web", uid="web")
MOVE = Move(pod="old", pod_uid="old", owner=FIRST_REVISION, workload=WEB, source="n1", target="n2")
LABELS = {"app": "web"}


def timestamp(seconds):
    return START + timedelta(seconds=int(seconds))  # Kubernetes keeps whole seconds


@dataclass
class ModelPod:
    """Times are in seconds from the start."""

    name: str
    owner: str  # a revision, or the Deployment while it holds the stand-in
    created_at: float
    node: str = ""
    gated: bool = False
    nominated: str = ""
    unschedulable: bool = False
    down_until: float = 0  # it is starting, or failing its probe
    healthy: bool = False  # its containers are ready
    healthy_since: float = 0
    ready: bool = False  # its Ready condition, which follows that unless it is withdrawn
    ready_changed_at: float = 0
    next_sync_at: float = 0
    out_of_endpoints_since: float | None = 0
    restarts: int = 0
    labels: dict = field(default_factory=LABELS.copy)
    annotations: dict = field(default_factory=dict)
    version: int = 0

    @property
    def withdrawn(self):
        return self.healthy and not self.ready

    def change(self, **fields):
        vars(self).update(fields)
        self.version += 1

    def as_read(self):
        def condition(type_, true, since, reason=""):
            return Condition(type_, str(true), reason, timestamp(since))

        why_unready = withdrawal.REASON if self.withdrawn else ""
        why_unscheduled = "Unschedulable" if self.unschedulable else ""
        conditions = (
            condition("Ready", self.ready, self.ready_changed_at, why_unready),
            condition("ContainersReady", self.healthy, self.healthy_since),
            condition("PodScheduled", bool(self.node), self.created_at, why_unscheduled),
        )
        kind = "Deployment" if self.owner == WEB.name else "ReplicaSet"
        meta = Meta(
            name=self.name,
            namespace=WEB.namespace,
            uid=self.name,
            resource_version=str(self.version),
            creation_timestamp=timestamp(self.created_at),
            labels=dict(self.labels),
            annotations=dict(self.annotations),
            owner_references=(Owner(kind, self.owner, "apps/v1", self.owner, controller=True),),
        )
        gates = (Named(marks.STAND_IN),) if self.gated else ()
        status = PodStatus(
            nominated_node_name=self.nominated,
            conditions=conditions,
            container_statuses=(ContainerStatus("app", restart_count=self.restarts),),
        )
        return Pod(meta, PodSpec(node_name=self.node, scheduling_gates=gates), status)


class ClusterModel:
    """It begins with the workload at rest, and its stand-in just created."""

    def __init__(self, random):
        self.random, self.seconds = random, 0.0
        self.desired = random.choice([1, 1, 2, 3])
        self.has_probe = random.random() < 0.7
        self.has_pre_stop = random.random() < 0.3
        self.in_a_service = random.random() < 0.9
        self.min_ready_seconds = random.choice([0, 0, 4])
        self.pdb_slack = random.choice([None, 0, 0, 1])  # the disruptions that it allows at rest
        self.peer_down_until = 0  # a pod of another workload, under the same PDB
        self.debited = set()  # the PDB's disruptedPods
        self.pdb_status, self.pdb_version = PdbStatus(), 0  # as last written, so it lags
        self.target_is_cordoned = self.target_is_full = False
        self.replicas_of = {FIRST_REVISION: self.desired}
        self.generation = 1
        self.pods, self._numbers = {}, itertools.count()
        self.deleted_by_replica_set = []

        self.old = self._add_running(MOVE.pod, MOVE.source)
        self.old.annotations = random.choice([{}, {marks.DELETION_COST: "7"}])
        for number in range(1, self.desired):
            self._add_running(f"sibling-{number}", "n3")
        self.stand_in = self._add(MOVE.stand_in, WEB.name, gated=True)
        self.stand_in.labels[marks.STAND_IN] = "true"
        self.stand_in.annotations[marks.MOVE_RECORD] = MOVE.model_dump_json()
        self._update_status()
        self._update_pdb()

    @property
    def now(self):
        return START + timedelta(seconds=self.seconds)

    @property
    def replicas(self):
        """The pods that a ReplicaSet controls."""
        return [pod for pod in self.pods.values() if pod.owner != WEB.name]

    @property
    def serving(self):
        return sum(pod.ready for pod in self.pods.values())

    @property
    def peer_is_down(self):
        return self.seconds < self.peer_down_until

    @property
    def disruptions_allowed(self):
        if self.pdb_slack is None:
            return FOR_GOOD
        counted = sum(pod.ready and pod.name not in self.debited for pod in self.pods.values())
        return counted - self.desired + self.pdb_slack - self.peer_is_down

    def pdb_allows_evicting(self, pod):
        return self.disruptions_allowed >= (1 if pod.ready else 0)

    def debit_pdb(self, pod):
        self.debited.add(pod.name)
        self._write_pdb(disruptions_allowed=max(0, self.pdb_status.disruptions_allowed - 1))

    def refund_pdb(self, pod):
        self.debited.remove(pod.name)
        self._write_pdb()

    def exists(self, pod):
        return pod.name in self.pods

    def delete(self, pod):
        self.pods.pop(pod.name, None)

    def set_ready(self, pod, ready):
        pod.change(ready=ready, ready_changed_at=self.seconds)

    def fail(self, pod, seconds):
        pod.down_until = self.seconds + seconds
        self._run_kubelet(pod)

    def read_node(self, name):
        cordoned = name == MOVE.target and self.target_is_cordoned
        ready = NodeStatus(conditions=(Condition("Ready", "True"),))
        return Node(Meta(name), spec=NodeSpec(unschedulable=cordoned), status=ready)

    def read_pdbs(self):
        meta = Meta(WEB.name, WEB.namespace, resource_version=str(self.pdb_version))
        pdb = PodDisruptionBudget(meta, PdbSpec(LabelSelector(LABELS)), self.pdb_status)
        return () if self.pdb_slack is None else (pdb,)

    def read_deployment(self):
        meta = Meta(WEB.name, WEB.namespace, WEB.uid, generation=self.generation)
        spec = ControllerSpec(
            self.desired, LabelSelector(LABELS), min_ready_seconds=self.min_ready_seconds
        )
        return Deployment(meta, spec, self._status)

    def read_replica_set(self):
        container = Container("app", readiness_probe=Present() if self.has_probe else None)
        template = Template(spec=PodSpec(containers=(container,)))
        spec = ControllerSpec(self.replicas_of[FIRST_REVISION], LabelSelector(LABELS), template)
        return ReplicaSet(Meta(FIRST_REVISION, WEB.namespace, FIRST_REVISION), spec)

    def tick(self):
        """The kubelet is punctual. Each controller may lag."""
        self.seconds += TICK_SECONDS
        for pod in self.pods.values():
            self._run_kubelet(pod)
        for controller in (
            self._scale_replica_sets,
            self._run_replica_sets,
            self._schedule,
            self._update_endpoints,
            self._update_status,
            self._update_pdb,
        ):
            if self.random.random() < 0.8:
                controller()

    def pass_time(self, seconds):
        end = self.seconds + seconds
        while self.seconds < end:
            self.tick()

    def _add(self, name, owner, **fields):
        self.pods[name] = ModelPod(name, owner, self.seconds, **fields)
        self.pods[name].next_sync_at = self.seconds + self.random.uniform(0, KUBELET_SYNC_SECONDS)
        return self.pods[name]

    def _add_running(self, name, node):
        pod = self._add(name, FIRST_REVISION, node=node, healthy=True, ready=True)
        pod.created_at, pod.out_of_endpoints_since = -3600, None
        return pod

    def _run_kubelet(self, pod):
        healthy = bool(pod.node) and self.seconds >= pod.down_until
        if healthy != pod.healthy:
            pod.change(healthy=healthy, healthy_since=self.seconds)
            self.set_ready(pod, healthy)
        if self.seconds >= pod.next_sync_at:
            pod.next_sync_at += KUBELET_SYNC_SECONDS
            if pod.withdrawn:
                self.set_ready(pod, True)

    def _scale_replica_sets(self):
        """A rollout starts all its new pods at once, and retires an old one as each is Ready."""
        if SECOND_REVISION not in self.replicas_of:
            self.replicas_of[FIRST_REVISION] = self.desired
            return
        new_and_ready = sum(pod.ready for pod in self._pods_of(SECOND_REVISION))
        still_needed = max(0, self.desired - new_and_ready)
        self.replicas_of[SECOND_REVISION] = self.desired
        self.replicas_of[FIRST_REVISION] = min(self.replicas_of[FIRST_REVISION], still_needed)

    def _run_replica_sets(self):
        def worth_keeping(pod):
            cost = int(pod.annotations.get(marks.DELETION_COST, 0))
            return bool(pod.node), pod.ready, cost, -pod.created_at

        for revision, wanted in self.replicas_of.items():
            pods = sorted(self._pods_of(revision), key=worth_keeping, reverse=True)
            for pod in pods[wanted:]:
                self.delete(pod)
                self.deleted_by_replica_set.append(pod)
            for _ in range(wanted - len(pods)):
                self._add(f"{revision}-{next(self._numbers)}", revision)

    def _schedule(self):
        for pod in self.pods.values():
            if pod.node or pod.gated or pod.unschedulable:
                continue
            if pod.nominated and self.target_is_full:
                pod.change(unschedulable=True)
                continue
            node = pod.nominated if pod.nominated and not self.target_is_cordoned else "n3"
            started_at = self.seconds + self.random.uniform(0.5, 3)
            pod.change(node=node, down_until=max(pod.down_until, started_at))

    def _update_endpoints(self):
        for pod in self.pods.values():
            if pod.ready:
                pod.out_of_endpoints_since = None
            elif pod.out_of_endpoints_since is None:
                pod.out_of_endpoints_since = self.seconds

    def _update_status(self):
        self._status = ControllerStatus(
            observed_generation=self.generation,
            replicas=len(self.replicas),
            ready_replicas=sum(pod.ready for pod in self.replicas),
            updated_replicas=len(self._pods_of(max(self.replicas_of))),
        )

    def _update_pdb(self):
        if self.pdb_slack is not None:
            self.debited &= self.pods.keys()
            spare, needed = self.disruptions_allowed, self.desired - self.pdb_slack
            self._write_pdb(
                current_healthy=needed + spare,
                desired_healthy=needed,
                disruptions_allowed=max(0, spare),
            )

    def _write_pdb(self, **counts):
        listed = dict.fromkeys(self.debited, START)
        status = structs.replace(self.pdb_status, disrupted_pods=listed, **counts)
        self.pdb_version += status != self.pdb_status
        self.pdb_status = status

    def _pods_of(self, revision):
        return [pod for pod in self.pods.values() if pod.owner == revision]


def _some_seconds(cluster):
    return cluster.random.choice([2, 8, 60])


def stand_in_turns_unready(cluster):
    cluster.fail(cluster.stand_in, cluster.random.choice([2, 8, 100]))


def stand_in_restarts(cluster):
    cluster.stand_in.change(restarts=cluster.stand_in.restarts + 1)
    cluster.fail(cluster.stand_in, 1)


def stand_in_is_deleted(cluster):
    cluster.delete(cluster.stand_in)


def target_fills_up(cluster):
    cluster.target_is_full = True


def target_is_cordoned(cluster):
    cluster.target_is_cordoned = not cluster.target_is_cordoned


def old_pod_is_deleted(cluster):
    cluster.delete(cluster.old)


def a_replica_turns_unready(cluster):
    if cluster.replicas:
        cluster.fail(cluster.random.choice(cluster.replicas), _some_seconds(cluster))


def workload_is_scaled(cluster):
    cluster.desired = max(0, cluster.desired + cluster.random.choice([-1, 1]))
    cluster.generation += 1


def workload_is_rolled_out(cluster):
    cluster.replicas_of.setdefault(SECOND_REVISION, 0)
    cluster.generation += 1


def pdb_is_exhausted(cluster):
    cluster.peer_down_until = cluster.seconds + _some_seconds(cluster)


def a_drain_evicts_a_sibling(cluster):
    """The API server goes by the PDB's status."""
    siblings = [pod for pod in cluster.replicas if pod.ready and pod.name.startswith("sibling")]
    if siblings and cluster.pdb_status.disruptions_allowed:
        cluster.debit_pdb(siblings[0])
        cluster.delete(siblings[0])


def kubelet_syncs_early(cluster):
    for pod in cluster.pods.values():
        pod.next_sync_at = cluster.seconds


def someone_writes_to_both_pods(cluster):
    """If that falls between an observation and the write that follows it, the write conflicts."""
    cluster.old.change()
    cluster.stand_in.change()


EVENTS = (
    stand_in_turns_unready,
    stand_in_restarts,
    stand_in_is_deleted,
    target_fills_up,
    target_is_cordoned,
    old_pod_is_deleted,
    a_replica_turns_unready,
    a_replica_turns_unready,
    workload_is_scaled,
    workload_is_rolled_out,
    pdb_is_exhausted,
    kubelet_syncs_early,
    someone_writes_to_both_pods,
)
