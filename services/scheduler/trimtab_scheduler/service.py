"""The scheduler's loop: pop a pod, find its node, assume it there, and bind in the background."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from typing import NoReturn

from trimtab.base.errors import TrimtabError
from trimtab.bus.interface import Bus
from trimtab.kube.api import Api, ApiError, UnreachableError
from trimtab.kube.view import ChangeSignal, ClusterView
from trimtab.objects import bandwidth
from trimtab.objects.kinds import (
    CLAIMS,
    CSI_NODES,
    NAMESPACES,
    NODES,
    PODS,
    VOLUME_ATTACHMENTS,
    VOLUMES,
)
from trimtab.objects.pods import Pod
from trimtab.process.health import HEALTH
from trimtab.process.serving import serving
from trimtab.process.telemetry import DECISIONS, MEASURED_NODES, PENDING, SCHEDULED
from trimtab.settings import Settings
from trimtab.store.interface import Store
from trimtab_scheduler import SCHEDULER_NAME
from trimtab_scheduler.binding import bind, set_nomination
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.extender.server import Extender
from trimtab_scheduler.pps import NodeFinder, ScheduleResult, Unschedulable
from trimtab_scheduler.preemption.decider import Decider
from trimtab_scheduler.preemption.decision import Decision
from trimtab_scheduler.preemption.preemptor import Preemptor
from trimtab_scheduler.preemption.victims import Candidate
from trimtab_scheduler.queue import SchedulingQueue
from trimtab_scheduler.real_load import RealLoadReader
from trimtab_scheduler.reports import INVALID_BANDWIDTH, Reports
from trimtab_scheduler.volumes.binder import VolumesNotBoundError, request_volumes, wait_for_volumes
from trimtab_scheduler.volumes.claims import KINDS_FOR_LATE_BINDING
from trimtab_scheduler.volumes.promise import VolumePromise
from trimtab_scheduler.write_slots import WriteSlots

_IDLE_SECONDS = 0.25
_REBUILD_ARRAYS_SECONDS = 300  # PodCounts keeps a count for each selector that it has ever met
_STORAGE_KINDS = (VOLUMES, CLAIMS, CSI_NODES, VOLUME_ATTACHMENTS, *KINDS_FOR_LATE_BINDING)
_AUDIT_REASONS = {
    "search": "the best of all nodes",
    "cycle": "the best that its cycle had left",
    "nomination": "the node that was nominated for it",
}


class Scheduler:
    def __init__(
        self, api: Api, view: ClusterView, bus: Bus, store: Store, settings: Settings
    ) -> None:
        self._api, self._view, self._cluster, self._settings = api, view, view.cluster, settings
        self._cache = Cache(view.cluster, settings.metrics.default_bandwidth, view.sees)
        self._finder = NodeFinder(self._cache, settings.scheduler)
        self._reports = Reports(api, bus, store, view.cluster, settings)
        self._real_load = RealLoadReader(bus, self._cache, settings.metrics.max_age)
        self._queue = SchedulingQueue()
        self._wakeup = ChangeSignal()
        self._decider = Decider(self._cache, settings.scheduler)
        self._slots = WriteSlots(settings.scheduler.max_binds, self._wakeup.set)
        self._preempting: set[str] = set()  # UIDs. These pods are in no queue
        self._bandwidth_errors: dict[str, str] = {}  # by node, as last reported
        self._cache.on_change = self._on_cluster_change

    async def run(self) -> None:
        view, settings = self._view, self._settings
        async with AsyncExitStack() as stack:
            stack.enter_context(self._cache.following())
            stack.enter_context(view.listening(self._on_pod, PODS))
            stack.enter_context(view.listening(self._on_node, NODES))
            stack.enter_context(view.listening(self._on_namespace, NAMESPACES))
            stack.enter_context(
                view.listening(lambda _: self._on_cluster_change(), *_STORAGE_KINDS)
            )
            for key in self._cluster.pods.by_key:
                self._on_pod(key)
            for name in self._cluster.nodes.by_key:
                self._on_node(name)
            if settings.extender.port is not None:
                extender = Extender(self._api, view, self._cache, self._reports, settings.scheduler)
                await stack.enter_async_context(
                    serving(extender.routes(), settings.extender, "extender", "the extender")
                )
            async with asyncio.TaskGroup() as self._tasks:
                self._tasks.create_task(self._reports.run())
                self._tasks.create_task(self._real_load.run())
                self._tasks.create_task(self._update_gauges())
                self._tasks.create_task(self._rebuild_arrays_regularly())
                self._tasks.create_task(self._schedule_pods())

    def _on_pod(self, key: str) -> None:
        pod = self._cluster.pods.get(key)
        if pod and (pod.uid in self._preempting or self._cache.is_assumed(pod)):
            return  # its task puts it back in the queue, if need be
        if pod and _is_ours_to_schedule(pod):
            self._queue.add_or_update(pod)
            self._wakeup.set()
        else:
            self._queue.delete(key)
            self._reports.forget(key)
            self._decider.pauses.note_fate(key, pod, time.monotonic())
            self._cache.volume_failures.pop(key, None)

    def _on_node(self, name: str) -> None:
        node = self._cluster.nodes.get(name)
        reported = self._bandwidth_errors.pop(name, None)
        if node and (bandwidth_error := bandwidth.why_unreadable(node.metadata)):
            self._bandwidth_errors[name] = bandwidth_error
            if bandwidth_error != reported:
                self._reports.add_event(
                    node, INVALID_BANDWIDTH, f"{bandwidth_error}. Until then it is ignored."
                )
        self._on_cluster_change()

    def _on_namespace(self, _: str) -> None:
        self._cache.drop_arrays()
        self._on_cluster_change()

    def _on_cluster_change(self, pod_added: bool = False) -> None:
        if self._queue.note_cluster_change(pod_added):
            self._wakeup.set()

    async def _schedule_pods(self) -> NoReturn:
        with HEALTH.expecting_heartbeats("The scheduler") as beat:
            while True:
                beat()
                # Take a pod only when its binding can start at once, so that a pod of higher
                # priority that arrives meanwhile goes first.
                can_bind = self._slots.has_free and self._view.synced
                key = self._queue.pop(time.monotonic()) if can_bind else None
                if key is None:
                    await self._wakeup.wait_at_most(_IDLE_SECONDS)
                    continue
                pod = self._cluster.pods.get(key)
                if pod and _is_ours_to_schedule(pod) and (result := self._try_to_place(pod)):
                    await self._set_aside_or_preempt(pod, result)
                    # Yield, or a long run of unschedulable pods would delay the Lease's renewal.
                    await asyncio.sleep(0)

    def _try_to_place(self, pod: Pod) -> Unschedulable | None:
        began = time.perf_counter()
        result = self._finder.find_node(pod, time.monotonic())
        found_by = result.found_by if isinstance(result, ScheduleResult) else "search"
        DECISIONS.labels(found_by).observe(time.perf_counter() - began)
        if isinstance(result, Unschedulable):
            return result
        self._cache.assume(pod, result.node)
        if result.volumes:
            self._cache.promised_volumes[pod.uid] = result.volumes
        self._slots.take()
        self._tasks.create_task(self._bind(pod, result))
        return None

    async def _set_aside_or_preempt(self, pod: Pod, result: Unschedulable) -> None:
        # First, so that the queue notes whatever changes during a search.
        rules = self._cluster.needs(pod).rules
        self._queue.add_unschedulable(pod, new_pods_may_help=bool(rules.affinity or rules.spreads))
        epoch = self._queue.epoch
        decision = (
            await self._decider.decide(pod, epoch) if result.preemption_may_help else Decision()
        )
        if decision is None or not self._view.synced:
            self._on_cluster_change()
            return
        why, candidate = f"{result.why} {decision.remark}".rstrip(), decision.candidate
        failed_nomination = "" if decision.is_nominated else pod.status.nominated_node_name
        is_new = self._reports.report_failure(pod, why, unnominate=failed_nomination)
        if is_new and result.invalid_bandwidth:
            self._reports.add_event(pod, INVALID_BANDWIDTH, why)
        SCHEDULED.labels("scheduler", "preempting" if candidate else "unschedulable").inc()
        if candidate:
            self._queue.take_out(pod.key)
            self._preempting.add(pod.uid)
            self._cache.assume_nominated(pod, candidate.node)
            self._cache.budgets.debit(candidate.victims)
            self._slots.take()
            self._tasks.create_task(self._preempt(pod, candidate))

    async def _preempt(self, pod: Pod, candidate: Candidate) -> None:
        preemptor = Preemptor(self._api, self._cache, self._reports, pod, candidate)
        failure: TrimtabError | None = None
        try:
            await preemptor.preempt()
        except TrimtabError as error:
            failure = error
        finally:
            self._slots.give_back()
        await preemptor.wait_for_the_watch()
        self._preempting.remove(pod.uid)
        if preemptor.deleted:
            self._decider.pauses.note_victims(pod, time.monotonic())
        if failure:
            why = f"It could not preempt on {candidate.node}."
            self._back_off(pod, candidate.node, why, failure)
        self._cache.forget(pod)
        self._on_pod(pod.key)

    async def _bind(self, pod: Pod, result: ScheduleResult) -> None:
        try:
            if result.volumes:
                await self._bind_volumes(pod, result.volumes)
            await bind(self._api, self._cache, self._reports.unaudited, pod, result.node)
        except TrimtabError as error:
            self._back_off(pod, result.node, f"It could not be bound to {result.node}.", error)
        else:
            SCHEDULED.labels("scheduler", "bound").inc()
            score = "" if result.score is None else f", with a score of {result.score:.1f}"
            why = _AUDIT_REASONS[result.found_by] + score
            self._reports.report_scheduled(pod, result.node, why)
        finally:
            self._slots.give_back()

    async def _bind_volumes(self, pod: Pod, promise: VolumePromise) -> None:
        try:
            # The nomination holds the room if we restart, and shows it to the planner.
            await set_nomination(self._api, pod, promise.node)
            await request_volumes(self._api, promise)
            async with self._slots.lent():
                timeout = self._settings.scheduler.volume_timeout
                await wait_for_volumes(self._cluster, pod, promise, timeout)
        except VolumesNotBoundError:
            if self._cache.is_assumed(pod):
                self._cache.volume_failures.setdefault(pod.key, Counter())[promise.node] += 1
            raise
        finally:
            del self._cache.promised_volumes[pod.uid]

    def _back_off(self, pod: Pod, node: str, what_failed: str, error: TrimtabError) -> None:
        SCHEDULED.labels("scheduler", "failed").inc()
        self._cache.forget(pod)
        latest = self._cluster.pods.get(pod.key)
        if not (latest and latest.uid == pod.uid and _is_ours_to_schedule(latest)):
            return
        self._queue.back_off(latest, time.monotonic())
        if isinstance(error, ApiError) and error.outdated:
            return
        # In an outage it keeps its nomination, or its victims' replacements would take the room.
        keeps_room = _is_outage(error)
        if not keeps_room:
            self._decider.pauses.note_room_given_up(pod, time.monotonic())
        self._reports.report_failure(
            latest,
            f"{what_failed} {error}",
            "SchedulerError",
            unnominate="" if keeps_room else node,
        )

    async def _update_gauges(self) -> NoReturn:
        while True:
            sizes = self._queue.sizes() | {"volumes": len(self._cache.promised_volumes)}
            for state, size in sizes.items():
                PENDING.labels(state).set(size)
            MEASURED_NODES.set(self._real_load.measured_nodes)
            await asyncio.sleep(1)

    async def _rebuild_arrays_regularly(self) -> NoReturn:
        while True:
            await asyncio.sleep(_REBUILD_ARRAYS_SECONDS)
            self._cache.drop_arrays()
            self._on_cluster_change()


def _is_ours_to_schedule(pod: Pod) -> bool:
    spec = pod.spec
    unplaced = not (spec.node_name or spec.scheduling_gates)
    return unplaced and spec.scheduler_name == SCHEDULER_NAME and pod.live


def _is_outage(error: TrimtabError) -> bool:
    return isinstance(error, UnreachableError) or (isinstance(error, ApiError) and error.transient)
