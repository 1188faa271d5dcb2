"""Choosing a node. With PPS, one pod's search of the nodes serves equal pods that follow it.

A shared search, which the docs and metrics call a cycle, keeps the scores of the nodes that could
take its first pod. Each later pod with the same needs takes the best node that is left, down to
`min_node_score`. A node that has changed since the search, as when a pod arrives, is passed over.
So any node that is left still has room. Rules between pods, such as affinity and spread, depend on
other nodes too, so they are checked again for each pod that they concern.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Fit, Objection
from trimtab.objects.pods import Pod
from trimtab.settings.scheduler import Scheduler
from trimtab_scheduler.cache import Cache, NodeArrays
from trimtab_scheduler.filter_and_score import FilterAndScore, PodInfo, why_no_node_fits
from trimtab_scheduler.pod_filter import PodFilter, yielding_nominees
from trimtab_scheduler.volumes.claims import has_storage
from trimtab_scheduler.volumes.promise import VolumePromise

SHARED_SEARCH_SECONDS = 1  # after this, search again, to find nodes that have been freed since
_VOLUME_FAILURE_POINTS = 10_000  # more than any difference in score
_MAX_POD_GROUPS = 1024
_BEST_SCORE = 100  # on the scale of `min_node_score`, a search's best node has this


class ScheduleResult(NamedTuple):
    node: str
    found_by: Literal["search", "cycle", "nomination"]  # a cycle is another pod's search
    score: float | None = None
    volumes: VolumePromise | None = None  # for claims that are to be bound before the pod is


class Unschedulable(NamedTuple):
    why: str
    invalid_bandwidth: bool = False
    preemption_may_help: bool = False  # the nodes were looked at, and none would do


@dataclass(slots=True)
class _SharedSearch:
    """One for each `equivalence_key`, run again whenever it has expired or run out of nodes."""

    feasible: Mask = field(default_factory=lambda: np.zeros(0, dtype=bool))
    node_scores: Floats = field(default_factory=lambda: np.zeros(0))
    generation: int = 0  # `NodeArrays.generation` when the search was run
    expires_at: float = -np.inf
    min_score: float = 0  # `min_node_score`, on the scale of `node_scores`
    rows_left: list[int] | None = None  # the best last; sorted when a second pod comes


@dataclass(slots=True)
class _PodGroup:
    """What is remembered of the pods that share one `Needs`, such as a ReplicaSet's."""

    info: PodInfo
    search: _SharedSearch
    expires_at: float  # its Services and its controller may change
    has_inter_pod_rules: bool = False  # its own, or others' anti-affinity
    # `NodeArrays.anti_affinity_generation` when `has_inter_pod_rules` was worked out.
    anti_affinity_generation: int = -1


class NodeFinder:
    def __init__(self, cache: Cache, settings: Scheduler) -> None:
        self._cache, self._settings = cache, settings
        self._filter_and_score = FilterAndScore(cache, settings)
        self._max_below_best = _BEST_SCORE - settings.min_node_score
        self._arrays: NodeArrays | None = None  # those that the groups and searches refer to
        # By id() of the `Needs`. Each group keeps its `Needs` alive, so the id is not reused.
        self._groups: dict[int, _PodGroup] = {}
        self._searches: dict[Hashable, _SharedSearch] = {}

    def find_node(self, pod: Pod, now: float) -> ScheduleResult | Unschedulable:
        """Choose a node for a pod of the cached cluster.

        The caller must assume the pod on that node before it calls again.
        """
        arrays = self._cache.arrays
        group = self._group_of(pod, arrays, now)
        info = group.info
        needs_pre_filter = info.bandwidth_error or pod.spec.resource_claims or has_storage(pod)
        if needs_pre_filter and (why := self._filter_and_score.why_unschedulable(pod, info)):
            return Unschedulable(why, invalid_bandwidth=bool(info.bandwidth_error))
        if (
            needs_pre_filter
            or not self._settings.pps
            or self._nominations_matter(pod, info, arrays)
        ):
            return self._search_alone(pod, info, arrays)
        if now < group.search.expires_at:
            is_spread = info.peers and self._settings.spread
            if is_spread or info.inter_pod_preferences or self._has_inter_pod_rules(group, arrays):
                result = self._take_best_after_inter_pod_rules(group, arrays)
            else:
                result = self._take_best_left(info, group.search, arrays)
            if result:
                return result
        return self._search_and_share(group, arrays, now)

    def _group_of(self, pod: Pod, arrays: NodeArrays, now: float) -> _PodGroup:
        if arrays is not self._arrays or len(self._groups) > _MAX_POD_GROUPS:
            self._arrays, self._groups, self._searches = arrays, {}, {}
        needs = self._cache.cluster.needs(pod)
        group = self._groups.get(id(needs))
        if group is None or now >= group.expires_at:
            info = PodInfo.of(pod, needs, self._cache.cluster)
            search = self._searches.setdefault(info.equivalence_key, _SharedSearch())
            group = self._groups[id(needs)] = _PodGroup(info, search, now + SHARED_SEARCH_SECONDS)
        return group

    def _nominations_matter(self, pod: Pod, info: PodInfo, arrays: NodeArrays) -> bool:
        """Whether it would be wrong to treat every nominated pod as already there."""
        if not (nominees := self._cache.nominated.values()):
            return False
        inter_pod = InterPodFilter(arrays.placement.pod_counts, info.needs)
        return bool(yielding_nominees(pod, self._cache)) or any(
            inter_pod.is_affected_by(nominee.needs) for nominee in nominees
        )

    def _has_inter_pod_rules(self, group: _PodGroup, arrays: NodeArrays) -> bool:
        if group.anti_affinity_generation != arrays.anti_affinity_generation:
            group.anti_affinity_generation = arrays.anti_affinity_generation
            info = group.info
            others_rules = arrays.placement.pod_counts.rules_concerning(info.needs)
            is_avoided = any(rules.anti_affinity for rules in others_rules)
            group.has_inter_pod_rules = is_avoided or any(info.needs.rules)
        return group.has_inter_pod_rules

    def _search_alone(
        self, pod: Pod, info: PodInfo, arrays: NodeArrays
    ) -> ScheduleResult | Unschedulable:
        pod_filter = PodFilter(self._cache, pod, info.needs)
        fit, nominated = pod_filter.fit(), pod.status.nominated_node_name
        row, failed_on = arrays.table.rows.get(nominated), self._cache.volume_failures.get(pod.key)
        if row is not None and fit.ok[row] and nominated not in (failed_on or ()):
            return ScheduleResult(nominated, "nomination", None, pod_filter.volumes_on(nominated))
        node_scores = self._filter_and_score.node_scores(info)
        if failed_on:
            node_scores -= _VOLUME_FAILURE_POINTS * pod_filter.volume_failures
        result = self._best_node(info, fit, node_scores, arrays)
        if isinstance(result, Unschedulable):
            return result
        score = None if failed_on else result.score  # the penalties would make nonsense of it
        return result._replace(score=score, volumes=pod_filter.volumes_on(result.node))

    def _search_and_share(
        self, group: _PodGroup, arrays: NodeArrays, now: float
    ) -> ScheduleResult | Unschedulable:
        info, search = group.info, group.search
        fit = Fit(arrays.placement.node_objections(info.needs, None))
        search.feasible = fit.ok
        search.node_scores = self._filter_and_score.node_scores(info)
        search.generation = arrays.generation
        search.expires_at = now + SHARED_SEARCH_SECONDS
        search.rows_left = None
        if self._has_inter_pod_rules(group, arrays):
            fit = _with_inter_pod_rules(fit.objections, info, arrays)
        return self._best_node(info, fit, search.node_scores, arrays)

    def _best_node(
        self, info: PodInfo, fit: Fit, node_scores: Floats, arrays: NodeArrays
    ) -> ScheduleResult | Unschedulable:
        if not fit.ok.any():
            return Unschedulable(why_no_node_fits(fit), preemption_may_help=True)
        scores = self._filter_and_score.scores(info, node_scores, fit.ok)
        row = int(scores.argmax())
        return ScheduleResult(arrays.table.nodes[row].name, "search", float(scores[row]))

    def _take_best_left(
        self, info: PodInfo, search: _SharedSearch, arrays: NodeArrays
    ) -> ScheduleResult | None:
        if search.rows_left is None:
            scores = np.where(search.feasible, search.node_scores, -np.inf)
            search.min_score = float(scores.max(initial=-np.inf)) - self._max_below_best
            rows = np.flatnonzero(search.feasible & (scores >= search.min_score))
            search.rows_left = rows[np.argsort(scores[rows])].tolist()
        nodes_with_siblings = self._cache.siblings.get(info.owner, ())
        while search.rows_left:
            row = search.rows_left.pop()
            if arrays.node_generations.item(row) <= search.generation:
                node, score = arrays.table.nodes[row].name, search.node_scores.item(row)
                if node in nodes_with_siblings:
                    score -= self._filter_and_score.sibling_penalty(info, node)
                if score >= search.min_score:
                    return ScheduleResult(node, "cycle", score)
        return None

    def _take_best_after_inter_pod_rules(
        self, group: _PodGroup, arrays: NodeArrays
    ) -> ScheduleResult | None:
        info, search = group.info, group.search
        feasible = search.feasible
        if self._has_inter_pod_rules(group, arrays):
            # The reason is never shown: if no node is left, the caller searches afresh.
            feasible = _with_inter_pod_rules([("", ~feasible)], info, arrays).ok
        left = feasible & (arrays.node_generations <= search.generation)
        if not left.any():
            return None
        scores = self._filter_and_score.scores(info, search.node_scores, feasible)
        row = int(np.where(left, scores, -np.inf).argmax())
        if scores[row] < scores.max() - self._max_below_best:
            return None
        return ScheduleResult(arrays.table.nodes[row].name, "cycle", float(scores[row]))


def _with_inter_pod_rules(objections: list[Objection], info: PodInfo, arrays: NodeArrays) -> Fit:
    return Fit([*objections, *InterPodFilter(arrays.placement.pod_counts, info.needs).objections()])
