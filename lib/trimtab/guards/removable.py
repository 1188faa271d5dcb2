"""Whether `renew` may remove a pod that serves nothing: one that is not Ready, or has finished."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from trimtab.base.clock import format_duration
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import local_data, opt_outs, pdbs, pods
from trimtab.guards.checks import Checks, PodFacts, Verdicts
from trimtab.guards.renewal import Due, Trigger
from trimtab.messages.move import Method, Move, WorkloadRef, finished_pods_key
from trimtab.objects import marks
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod, Template
from trimtab.settings import Settings
from trimtab.workloads.lookup import workload_if_any, workload_ref_of

_BARE_POD = Refusal(
    "it has no controller, so it may be the only record of what ran; "
    "renew.bare_pods would clear it",
    code="bare-pod",
    cure="set renew.bare_pods",
)


@dataclass(frozen=True)
class Removable:
    """A pod that has passed the guards. It gets no stand-in, and so no target."""

    due: Due
    workload: WorkloadRef

    @property
    def pod(self) -> Pod:
        return self.due.pod

    @property
    def method(self) -> Method:
        return "delete" if self.pod.finished else "evict"

    def move_to(self, target: str, strategy: str) -> Move:
        return Move.of(self.pod, self.workload, target, self.method, strategy)


class RemovalChecks:
    """As in checks.py, each group yields its verdicts one by one."""

    def __init__(self, checks: Checks, cluster: Cluster, settings: Settings, now: datetime) -> None:
        self._checks, self._cluster, self._settings, self._now = checks, cluster, settings, now
        self._has_live_pod: dict[str, bool] = {}  # by owner
        self._why_unwell: dict[str, Refusal | None] = {}  # likewise

    def judge(self, due: Due, *, bare_pods: bool) -> Removable | Refusal:
        pod = due.pod
        verdicts = self._of_finished(pod, bare_pods) if pod.finished else self._of_unready(due)
        refusal = next(filter(None, verdicts), None)
        return refusal or Removable(due, workload_ref_of(pod, self._cluster))

    def _of_finished(self, pod: Pod, bare_pods: bool) -> Verdicts:
        """No PDB counts it. Its logs and its status go with it."""
        never_moved = pods.why_never_moved(pod)
        yield pods.why_critical(pod) if never_moved is pods.JOB else never_moved
        yield from self._checks.of_scope(pod)
        yield self._checks.why_node_is_outside(pod)
        yield opt_outs.why_node_opted_out(self._cluster.nodes.get(pod.spec.node_name))
        if marks.STAND_IN in pod.labels:
            yield pods.IS_STAND_IN
        if pod.controller is None and not (bare_pods or marks.consents(pod.metadata)):
            yield _BARE_POD
        workload = workload_if_any(pod, self._cluster)
        template = workload.template_for(pod) if workload else Template(pod.metadata, pod.spec)
        yield opt_outs.why_workload_opted_out(workload) if workload else None
        yield opt_outs.why_pod_opted_out(pod, template, self._now)
        yield self._why_a_volume_would_go(pod)
        if workload and workload.owner is None:
            yield self._why_its_job_needs_it(pod, is_plain_job=never_moved is pods.JOB)
        yield self._checks.why_key_backs_off(finished_pods_key(workload_ref_of(pod, self._cluster)))

    def _why_a_volume_would_go(self, pod: Pod) -> Refusal | None:
        """The kubelet has already removed its other local data. An ephemeral claim outlasts it."""
        claims = [
            each for each in pod.spec.volumes if each.goes_with_the_pod and not each.empty_dir
        ]
        if not claims:
            return None
        template = Template(pod.metadata, replace(pod.spec, volumes=tuple(claims)))
        waivers = (*self._settings.planning.allow, "data-stores")
        return local_data.why_data_would_be_lost(pod, template, waivers)

    def _why_its_job_needs_it(self, pod: Pod, *, is_plain_job: bool) -> Refusal | None:
        """A Job keeps its counts in its status. Another controller may have only its pods to go by.

        A pod with a reason, such as Evicted, was ended by its node, so it records no work.
        """
        if not self._has_live_sibling(pod):
            return None
        if is_plain_job and pod.status.phase == "Failed":
            reason = "its Job is still running, and its logs say why that had to try again"
        elif not is_plain_job and not pod.status.reason:
            reason = "its controller still has pods running, and might run it again if it went"
        else:
            return None
        return Refusal(reason, code="job-running")

    def _has_live_sibling(self, pod: Pod) -> bool:
        owner, known = owner_key(pod), self._has_live_pod
        if owner not in known:
            known[owner] = any(each.live for each in self._cluster.pods_by_owner[owner])
        return known[owner]

    def _of_unready(self, due: Due) -> Verdicts:
        checks, pod = self._checks, due.pod
        yield pods.why_never_moved(pod)
        yield from checks.of_scope(pod)
        node = self._cluster.nodes.get(pod.spec.node_name)
        yield from checks.of_node(node) if node else [checks.why_node_is_outside(pod)]
        facts = checks.facts_of(pod)
        if isinstance(facts, Refusal):
            yield facts
            return
        yield from self._of_spec(facts)
        yield checks.why_backing_off(facts)
        yield checks.why_too_soon(pod, due)
        yield checks.why_workload_is_moving(facts.workload)
        yield self._why_workload_is_unwell(facts)
        yield from self._of_state(due, facts)
        yield pdbs.why_unready_pod_stays(facts.pdbs, pod, facts.template)

    def _of_spec(self, facts: PodFacts) -> Verdicts:
        pod, template = facts.pod, facts.template
        yield opt_outs.why_workload_opted_out(facts.workload)
        yield opt_outs.why_pod_opted_out(pod, template, self._now)
        if pod.spec.node_name:
            yield local_data.why_data_would_be_lost(pod, template, self._settings.planning.allow)
        if why_smaller := pods.why_replacement_is_smaller(pod, template):
            cure = "give its template the pod's present size"
            yield Refusal(why_smaller, code="resized-in-place", cure=cure)

    def _of_state(self, due: Due, facts: PodFacts) -> Verdicts:
        pod = due.pod
        if not pod.spec.node_name and (pod.spec.scheduling_gates or pod.status.nominated_node_name):
            reason = "it is gated, or room is being made for it, and it would lose its turn"
            yield Refusal(reason, code="awaiting-its-turn")
        is_crashing = due.trigger is Trigger.RESTARTS and not pod.all_containers_run
        if not is_crashing:
            yield self._why_it_may_recover(pod)
        # A standby, a database that is recovering and a pipeline's step all work while unready.
        may_be_at_work = not is_crashing and _runs_anything(pod)
        may_not_be_replaced = facts.workload.owner is None
        if facts.why_no_surge and (may_be_at_work or may_not_be_replaced):
            yield self._checks.why_no_eviction(facts)

    def _why_it_may_recover(self, pod: Pod) -> Refusal | None:
        patience = self._settings.moving.patience
        unready_since = condition(pod.status.conditions, "Ready").last_transition_time
        if unready_since is None or self._now - unready_since >= patience:
            return None
        reason = f"it has been unready for less than {format_duration(patience)}"
        return Refusal(reason, code="just-turned-unready")

    def _why_workload_is_unwell(self, facts: PodFacts) -> Refusal | None:
        owner, known = owner_key(facts.pod), self._why_unwell
        if owner not in known:
            replicas = [pod for pod in self._cluster.pods_by_owner[owner] if pod.live]
            unrest = facts.workload.why_not_at_rest(replicas)
            is_only_unready = unrest is None or unrest.code == "replicas-not-ready"
            known[owner] = _why_broken(facts.workload.ref, replicas) if is_only_unready else unrest
        return known[owner]


def _runs_anything(pod: Pod) -> bool:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    states = (each.state for each in statuses)
    return pod.all_containers_run or any(not (each.waiting or each.terminated) for each in states)


def _why_broken(workload: WorkloadRef, replicas: list[Pod]) -> Refusal | None:
    """If all that fail share a node, even a single replica, then that node may be the cause."""
    unready = [pod for pod in replicas if not pod.ready]
    nodes = {pod.spec.node_name for pod in unready} - {""}
    if 2 * len(unready) <= len(replicas) or len(nodes) < 2:
        return None
    return Refusal(
        f"{len(unready)} of the {len(replicas)} replicas of {workload} are not Ready, "
        f"on {len(nodes)} nodes, so a new pod would most likely fail too",
        code="workload-broken",
        cure="mend the workload",
    )
