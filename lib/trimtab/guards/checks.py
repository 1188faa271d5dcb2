"""Every guard on whether a pod may move, in groups. A new guard goes here.

Each group yields its verdicts one by one, with None for a guard that passes. `Guards.judge` stops
at the first refusal, and `Obstacles` collects them all.

Twins share the verdicts of `of_scope`, `facts_of`, `of_spec` and `of_autoscaling`. So a guard in
those groups may read only what twins.py compares.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from trimtab.base.refusal import Refusal
from trimtab.cluster.resources import larger, pod_limits, pod_requests
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import cronhpas, hpas, local_data, opt_outs, pdbs, pods, quotas, renewal
from trimtab.guards.evacuation import ANY_TRIGGER, NODE_STAYS, Evacuation, departure_of
from trimtab.guards.indexes import NamespaceIndexes
from trimtab.guards.pacing import Pacing
from trimtab.guards.scope import Scope
from trimtab.guards.serving import serves, why_a_sibling_is_stranded, why_pdb_counts_on_stranded
from trimtab.guards.volumes import VolumeRestrictions, volume_restrictions
from trimtab.messages.move import Method, stand_in_name
from trimtab.objects import kinds, marks
from trimtab.objects.node_traits import is_virtual
from trimtab.objects.nodes import Node
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod, Template
from trimtab.settings import Settings
from trimtab.workloads.interface import Workload
from trimtab.workloads.lookup import OwnerMissingError, workload_of

Verdicts = Iterator[Refusal | None]

# One of these that cannot be read may be protecting any pod of its namespace.
_PROTECTIVE_KINDS = (kinds.PDBS.name, kinds.HPAS.name, kinds.NAMESPACES.name)


class PodFacts(NamedTuple):
    """What several guards need to know of a pod, looked up once."""

    pod: Pod
    workload: Workload
    template: Template
    pdbs: tuple[PodDisruptionBudget, ...]
    volumes: VolumeRestrictions
    why_no_surge: str | None

    @property
    def method(self) -> Method:
        return "evict" if self.why_no_surge else "surge"


class Checks:
    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        now: datetime,
        pacing: Pacing | None,
        evacuation: Evacuation | None,
    ) -> None:
        self._cluster, self._settings, self._now = cluster, settings, now
        self._pacing = None if evacuation else pacing
        self._evacuation = evacuation
        self._draining = evacuation is not None and evacuation.drain
        self._forced = evacuation is not None and evacuation.force
        self._scope = Scope(cluster, settings, evacuating=evacuation is not None)
        self._indexes = NamespaceIndexes(cluster)
        self._move_by_workload = {move.workload.key: move for move in cluster.moves_in_flight()}
        self._unreadable_by_namespace = {
            item.key.partition("/")[0]: item
            for item in cluster.unreadable.values()
            if item.kind in _PROTECTIVE_KINDS
        }
        self._not_at_rest_by_owner: dict[str, Refusal | None] = {}
        self._stranded_by_owner_and_pdb: dict[tuple[str, str], Refusal | None] = {}
        self._cheapest_by_owner: dict[str, list[Pod]] = {}
        self._replaced_by_owner = Counter[str]()

    def suppose_replaced(self, unready: Pod) -> None:
        self._replaced_by_owner[owner_key(unready)] += 1
        self._not_at_rest_by_owner.pop(owner_key(unready), None)

    def of_scope(self, pod: Pod) -> Verdicts:
        if not self._draining:
            yield from self._scope.of_pod(pod)
        if not self._forced:
            yield opt_outs.why_namespace_opted_out(self._cluster.namespaces.get(pod.namespace))
        if unreadable := self._unreadable_by_namespace.get(pod.namespace):
            what = f"{unreadable.kind} {unreadable.key}"
            reason = f"{what} cannot be read, and may protect it"
            yield Refusal(reason, code="unreadable-object", cure=f"correct {what}")

    def of_node(self, node: Node) -> Verdicts:
        if not self._draining:
            yield self._scope.why_node_is_outside(node)
        if not self._forced:
            yield opt_outs.why_node_opted_out(node)
        if self._evacuation and not is_virtual(node):
            triggers = ANY_TRIGGER if self._draining else self._settings.evacuate.when
            yield None if departure_of(node, triggers) else NODE_STAYS
        elif state := marks.why_unusable(node):
            yield Refusal(f"its node is {state}", code="node-out-of-service")

    def why_node_is_outside(self, pod: Pod) -> Refusal | None:
        """For a pod that may have no node, which no selector then selects."""
        if node := self._cluster.nodes.get(pod.spec.node_name):
            return self._scope.why_node_is_outside(node)
        if selector := self._settings.planning.node_selector:
            reason = f"it is on no node that planning.node_selector selects ({selector})"
            return Refusal(reason, code="node-not-selected", cure="widen planning.node_selector")
        return None

    def facts_of(self, pod: Pod) -> PodFacts | Refusal:
        """A refusal if the pod has no workload of its own, which the later groups need."""
        if pod.controller is None:
            return pods.NO_CONTROLLER
        if marks.STAND_IN in pod.labels:
            return pods.IS_STAND_IN
        try:
            workload = workload_of(pod, pod.controller, self._cluster)
        except OwnerMissingError as missing:
            return Refusal(str(missing), code="owner-missing")
        template, its_pdbs = workload.template_for(pod), self._indexes.pdbs_selecting(pod)
        volumes = volume_restrictions(pod, template, self._cluster)
        why_no_surge = (
            workload.kind.why_cannot_surge(workload)
            or volumes.why_cannot_surge
            or pods.why_scheduler_may_ignore_target(pod, template)
        )
        if not why_no_surge and any(map(pdbs.uses_replica_count, its_pdbs)):
            why_no_surge = workload.kind.why_pdb_cannot_count(workload, its_pdbs[0])
        return PodFacts(pod, workload, template, its_pdbs, volumes, why_no_surge)

    def of_spec(self, facts: PodFacts) -> Verdicts:
        """Whether the pod can ever move. Waiting would not change this."""
        pod, template = facts.pod, facts.template
        if not self._forced:
            yield opt_outs.why_workload_opted_out(facts.workload)
            yield opt_outs.why_pod_opted_out(pod, template, self._now)
        yield pods.why_cannot_be_placed(pod, template)
        yield facts.volumes.why_pinned
        if not self._forced:
            yield local_data.why_data_would_be_lost(pod, template, self._settings.planning.allow)
        yield pdbs.why_forbidden(facts.pdbs, pod, template)
        if facts.why_no_surge:
            yield self.why_no_eviction(facts)

    def why_backing_off(self, facts: PodFacts) -> Refusal | None:
        return self.why_key_backs_off(facts.workload.ref.key)

    def why_key_backs_off(self, key: str) -> Refusal | None:
        return self._pacing.why_backing_off(key, self._now) if self._pacing else None

    def why_too_soon(self, pod: Pod, due: renewal.Due | None = None) -> Refusal | None:
        if not self._pacing:
            return None
        if due:
            return renewal.why_too_soon(due, self._settings, self._now)
        return pods.why_too_soon(pod, self._settings.planning, self._now)

    def why_workload_is_moving(self, workload: Workload) -> Refusal | None:
        if self._move_by_workload and (move := self._move_by_workload.get(workload.ref.key)):
            reason = f"{workload.ref} has a move in flight ({move.pod} to {move.destination})"
            return Refusal(reason, code="workload-moving")
        return None

    def of_autoscaling(self, facts: PodFacts) -> Verdicts:
        if self._evacuation:
            return
        ref, top = facts.workload.ref, facts.workload.top
        for hpa in self._indexes.hpas_scaling(ref):
            refusal = hpas.why_busy(hpa, self._settings.planning.hpa_cooldown, self._now)
            if not refusal and top and facts.method == "surge":
                refusal = hpas.why_may_scale_up(hpa, top.spec.replicas)
            yield refusal
        if self._cluster.cron_hpas:
            yield cronhpas.why_near_a_firing(ref, self._cluster, self._settings.cronhpa, self._now)

    def of_busy_workload(self, pod: Pod, facts: PodFacts) -> Verdicts:
        """Refusals that another move of this workload can cause, and that end when it does.

        For example, its stand-in may fill the quota. `facts` may be those of a twin.
        """
        owner = owner_key(pod)
        if refusal := self.why_workload_is_moving(facts.workload):
            yield refusal
            return  # that move may be the cause of all the rest
        yield self._why_not_at_rest(owner, facts.workload)
        if facts.pdbs:
            yield pdbs.why_exhausted(facts.pdbs[0], facts.method)
        if facts.method == "surge":
            yield self._why_stand_in_name_is_taken(pod)
            yield self._why_a_sibling_might_go(pod, owner)
            yield self._why_no_quota(pod, facts.template)
        elif serves(pod, self._cluster):
            yield self._why_others_are_stranded(pod, owner, facts.pdbs)

    def why_no_eviction(self, facts: PodFacts) -> Refusal | None:
        no_surge = f"it cannot surge: {facts.why_no_surge}"
        if why_smaller := pods.why_replacement_is_smaller(facts.pod, facts.template):
            return Refusal(
                f"{no_surge}; nor can it be evicted: {why_smaller}",
                code="resized-in-place",
                cure="give its template the pod's present size",
            )
        if self._evacuation and self._evacuation.drain:
            return None if self._evacuation.evict else Refusal(no_surge, code="cannot-surge")
        if self._settings.planning.evict:
            return None
        reason = f"{no_surge}; planning.evict would move it by eviction"
        return Refusal(reason, code="cannot-surge", cure="set planning.evict")

    def _why_others_are_stranded(
        self, pod: Pod, owner: str, its_pdbs: tuple[PodDisruptionBudget, ...]
    ) -> Refusal | None:
        known, pdb = self._stranded_by_owner_and_pdb, next(iter(its_pdbs), None)
        if (key := (owner, pdb.name if pdb else "")) not in known:
            known[key] = why_a_sibling_is_stranded(pod, self._cluster) or (
                why_pdb_counts_on_stranded(pdb, self._cluster) if pdb else None
            )
        return known[key]

    def _why_not_at_rest(self, owner: str, workload: Workload) -> Refusal | None:
        known = self._not_at_rest_by_owner
        if owner not in known:
            replicas, excused = self._cluster.pods_by_owner[owner], self._replaced_by_owner[owner]
            refusal = workload.why_not_at_rest(replicas, excused)
            known[owner] = refusal or workload.kind.why_reported_unwell(workload)
        return known[owner]

    def _why_stand_in_name_is_taken(self, pod: Pod) -> Refusal | None:
        owner, meta = pod.controller, pod.metadata
        assert owner is not None
        name = stand_in_name(owner.name, meta.uid)
        if self._cluster.pods.get(f"{meta.namespace}/{name}"):
            reason = f"{name}, the stand-in of an earlier move of it, still exists"
            return Refusal(reason, code="earlier-stand-in-exists")
        return None

    def _why_a_sibling_might_go(self, pod: Pod, owner: str) -> Refusal | None:
        known = self._cheapest_by_owner
        if owner not in known:
            known[owner] = [
                replica
                for replica in self._cluster.pods_by_owner[owner]
                if replica.metadata.annotations.get(marks.DELETION_COST) == marks.LOWEST_COST
                and replica.live
            ]
        for sibling in known[owner]:
            if sibling is not pod:
                return Refusal(
                    f"{sibling.name} has the lowest deletion cost, and might go in its place",
                    code="sibling-has-lowest-cost",
                    cure=f"raise {marks.DELETION_COST} on {sibling.name}",
                )
        return None

    def _why_no_quota(self, pod: Pod, template: Template) -> Refusal | None:
        its_quotas = self._cluster.quotas.within(pod.metadata.namespace)
        if not its_quotas:
            return None
        from_template = pod_requests(template.metadata, template.spec)
        requests = larger(self._cluster.needs(pod).requests, from_template)
        limits = larger(pod_limits(pod.spec), pod_limits(template.spec))
        return quotas.why_no_room(its_quotas, pod.spec, requests, limits)
