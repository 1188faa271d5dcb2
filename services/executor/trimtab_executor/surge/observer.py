"""Reading a move's situation from the API server. A cache might not show our own last write."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NoReturn

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.guards.pdbs import is_met_only_with, is_spent, selecting
from trimtab.guards.replica_spread import why_spread_is_lost
from trimtab.kube.api import Api
from trimtab.kube.view import ChangeSignal
from trimtab.messages.move import Move, recorded_move
from trimtab.objects import kinds, marks
from trimtab.objects.controllers import Controller
from trimtab.objects.kinds import PODS, Json
from trimtab.objects.meta import LabelSelector, requirements, selects
from trimtab.objects.nodes import Node
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod
from trimtab.workloads.table import kind_of
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.stand_in import has_temporary_controller
from trimtab_executor.surge.traffic import lacks_pre_stop_sleep, services_to_leave
from trimtab_executor.surge.traffic_reads import get_raw_spec, list_endpoint_slices, list_services
from trimtab_executor.surge.withdrawal import EndpointHistory, is_ready_endpoint, withdrawn_at

_REWATCH_SECONDS = 1


class Observer:
    def __init__(
        self, api: Api, move: Move, endpoint_histories: dict[str, EndpointHistory] | None
    ) -> None:
        """Each observation updates `endpoint_histories`. Pass None if withdrawal is turned off."""
        self._api, self._move, self._endpoint_histories = api, move, endpoint_histories
        self._services: list[Json] | None = None
        self._nodes: dict[str, Node | None] = {}  # read once, as only their zones matter
        self._began_at = clock.now()  # of the latest observation
        self.pods_changed = ChangeSignal()

    async def watch_pods(self) -> None:
        """Set `pods_changed` as soon as either pod changes. That only makes us observe sooner."""
        await asyncio.gather(self._watch_pod(self._move.pod), self._watch_pod(self._move.stand_in))

    async def observe(self) -> Situation:
        """The reads are concurrent, as a withdrawal leaves only seconds for its last steps."""
        api, move, self._began_at = self._api, self._move, clock.now()
        namespace, source, target = await asyncio.gather(
            api.get(kinds.NAMESPACES, "", move.namespace),
            self._get_node(move.source),
            self._get_node(move.target),
        )
        if namespace is None or namespace.terminating:  # our Role there may be gone: read no more
            return Situation(move, clock.now(), namespace=None)
        replica_set, parent, stand_in, old_pod = await asyncio.gather(
            api.get(kinds.REPLICA_SETS, move.namespace, move.owner),
            self._get_parent(),
            api.get(PODS, move.namespace, move.stand_in),
            api.get(PODS, move.namespace, move.pod),
        )
        if stand_in and (stand_in.terminating or not _is_stand_in_of(stand_in, move)):
            stand_in = None
        if old_pod and (old_pod.terminating or old_pod.uid != move.pod_uid):
            old_pod = None
        situation = Situation(
            move, clock.now(), namespace, old_pod, stand_in, replica_set, parent, source, target
        )
        if situation.target_name != move.target:
            situation = replace(situation, target=await self._get_node(situation.target_name))
        workload = situation.workload
        needs_replicas = workload.top and stand_in and situation.depends_on_replicas(stand_in)
        if needs_replicas or situation.old_pod_cost_is_lowered:
            # Before the replicas, so that an eviction shows in one or the other, or fails a debit.
            situation = replace(situation, pdbs=await self._list_pdbs(old_pod, stand_in))
        if needs_replicas and stand_in:
            return await self._with_replicas(situation, stand_in, workload.kind.selector(workload))
        return situation

    async def _get_node(self, name: str) -> Node | None:
        return await self._api.get(kinds.NODES, "", name) if name else None

    async def _get_parent(self) -> Controller | None:
        ref = self._move.workload
        api_kind = kind_of(ref).parent_api_kind
        return await self._api.get(api_kind, ref.namespace, ref.name) if api_kind else None

    async def _with_replicas(
        self, situation: Situation, stand_in: Pod, selector: LabelSelector | None
    ) -> Situation:
        listed = await self._list_pods(selector)
        # Take the move's two pods from this list too, so that all pods are seen at one moment.
        present = {pod.uid: pod for pod in listed if not pod.terminating}
        if stand_in.uid not in present and selects(requirements(selector), stand_in.labels):
            return replace(situation, stand_in=None)  # it has just been deleted
        stand_in, old_pod = present.get(stand_in.uid, stand_in), present.get(self._move.pod_uid)
        pdb_needs_stand_in, _ = await asyncio.gather(
            self._pdb_relies_on_stand_in(stand_in, situation.pdbs_that_count(stand_in)),
            self._update_endpoint_histories(old_pod, stand_in),
        )
        replicas = tuple(pod for pod in present.values() if _is_live_replica(pod, self._move))
        return replace(
            situation,
            old_pod=old_pod,
            stand_in=stand_in,
            replicas=replicas,
            other_replicas_nodes=await self._other_replicas_nodes(situation, replicas),
            pdb_needs_stand_in=pdb_needs_stand_in,
            endpoint_histories=dict(self._endpoint_histories or {}),
            now=clock.now(),
        )

    async def _other_replicas_nodes(
        self, situation: Situation, replicas: Iterable[Pod]
    ) -> tuple[Node, ...]:
        """There may be hundreds, so stop reading once those found show that no spread is lost."""
        source, target = situation.source, situation.target
        if source is None or target is None or self._move.evacuates:
            return ()
        names = {pod.spec.node_name for pod in replicas if pod.uid != self._move.pod_uid}
        found = []
        for name in sorted(names - {""}):
            if name not in self._nodes:
                self._nodes[name] = await self._api.get(kinds.NODES, "", name)
            if node := self._nodes[name]:
                found.append(node)
                if not why_spread_is_lost([source, *found], [target, *found]):
                    break
        return tuple(found)

    async def _list_pods(self, selector: LabelSelector | None) -> list[Pod]:
        query = _as_query(selector)
        found, _ = await self._api.list_all(PODS, self._move.namespace, labelSelector=query)
        return [pod for pod in found if isinstance(pod, Pod)]

    async def _list_pdbs(self, *pods: Pod | None) -> tuple[PodDisruptionBudget, ...]:
        found, _ = await self._api.list_all(kinds.PDBS, self._move.namespace)
        pdbs = (each for each in found if isinstance(each, PodDisruptionBudget))
        return tuple(pdb for pdb in pdbs if any(pod and selecting(pod, [pdb]) for pod in pods))

    async def _pdb_relies_on_stand_in(
        self, stand_in: Pod, pdbs: Iterable[PodDisruptionBudget]
    ) -> bool:
        """Whether a PDB seems to have let another pod be evicted because it counted the stand-in.

        This is a heuristic, as a PDB does not record why it allowed an eviction. We assume so if
        its last disruption is being spent, or if it is met only with the stand-in and one of its
        pods shows signs of an eviction.
        """
        if withdrawn_at(stand_in):  # no PDB counts an unready pod
            return False
        created_at = stand_in.metadata.creation_timestamp or clock.now()
        for pdb in pdbs:
            if is_spent(pdb):
                return True
            if not is_met_only_with(pdb, stand_in):
                continue
            pods = await self._list_pods(pdb.spec.selector)
            if any(_suggests_eviction_since(created_at, pod) for pod in pods):
                return True
        return False

    async def _update_endpoint_histories(self, old_pod: Pod | None, stand_in: Pod) -> None:
        api, namespace, endpoint_histories = (
            self._api,
            self._move.namespace,
            self._endpoint_histories,
        )
        if endpoint_histories is None:
            return
        if self._services is None:
            self._services = await list_services(api, namespace)
        for pod in filter(None, (old_pod, stand_in)):
            services = services_to_leave(pod, self._services)
            if not services:
                continue
            in_endpoints = True
            if withdrawn_at(pod):
                endpoint_slices = await list_endpoint_slices(api, namespace, services)
                in_endpoints = is_ready_endpoint(pod, endpoint_slices)
            known = endpoint_histories.get(pod.uid)
            if known is None:
                known = EndpointHistory(lacks_pre_stop_sleep(await get_raw_spec(api, pod)))
            now = clock.now()
            endpoint_histories[pod.uid] = known.after_observing(
                pod, now, in_endpoints=in_endpoints, took=now - self._began_at
            )

    async def _watch_pod(self, name: str) -> NoReturn:
        while True:
            events = self._api.watch(
                PODS, "0", self._move.namespace, fieldSelector=f"metadata.name={name}"
            )
            with suppress(TrimtabError):  # `observe` will meet the same fault, and report it
                async for change, _, _ in events:
                    if change != "BOOKMARK":
                        self.pods_changed.set()
            await asyncio.sleep(_REWATCH_SECONDS)


def _suggests_eviction_since(moment: datetime, pod: Pod) -> bool:
    """An evicted pod is terminating, and its replacement is new and not yet Ready."""
    is_new = (pod.metadata.creation_timestamp or moment) >= moment
    is_starting = is_new and not (pod.ready or withdrawn_at(pod))
    return pod.terminating or is_starting


def _is_stand_in_of(pod: Pod, move: Move) -> bool:
    """Whether this pod is the move's, and not another's with the same name."""
    if recorded := recorded_move(pod):
        return recorded.id == move.id
    # The record has gone: either we have tidied the pod, or a webhook has stripped it.
    return marks.MOVED_AT in pod.annotations or has_temporary_controller(pod, move)


def _is_live_replica(pod: Pod, move: Move) -> bool:
    """Selectors can overlap, so one of the workload's ReplicaSets must control it."""
    owner = pod.controller
    if not pod.live or owner is None or owner.kind != "ReplicaSet":
        return False
    name_without_hash = owner.name.rpartition("-")[0]
    return owner.name == move.owner or name_without_hash == move.workload.name


def _as_query(selector: LabelSelector | None) -> str:
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = requirements(selector) or ()
    return ",".join(forms[term.operator].format(term.key, ",".join(term.values)) for term in terms)
