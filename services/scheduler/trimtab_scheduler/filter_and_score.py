"""The filter and the score, for one pod against every node."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.base.words import pluralize
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.objections import Fit
from trimtab.fit.pod_counts import PodQuery
from trimtab.objects import bandwidth
from trimtab.objects.pods import Pod, WeightedNodeTerm
from trimtab.settings.scheduler import Scheduler
from trimtab_scheduler import USE_KUBE_SCHEDULER
from trimtab_scheduler.bwna import bwna
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.default_spread import peers_of, spread_costs
from trimtab_scheduler.pod_filter import placement_without, yielding_nominees
from trimtab_scheduler.preferences import InterPodPreferences, node_preference_costs
from trimtab_scheduler.volumes import claims


@dataclass(frozen=True, slots=True)
class PodInfo:
    """A pod's needs and preferences. Pods that share their `Needs` share these too."""

    needs: Needs
    owner: str
    preferred_node_affinity: tuple[WeightedNodeTerm, ...]
    inter_pod_preferences: InterPodPreferences | None
    peers: PodQuery | None  # the pods that it is spread from by default
    bandwidth_error: str | None  # why its bandwidth request cannot be read

    @classmethod
    def of(cls, pod: Pod, needs: Needs, cluster: Cluster) -> Self:
        return cls(
            needs,
            owner_key(pod),
            pod.spec.affinity.node_affinity.preferred,
            InterPodPreferences.of(pod.spec, needs),
            peers_of(pod, cluster),
            bandwidth.why_unreadable(pod.metadata, bandwidth.REQUEST_KEYS),
        )

    @property
    def equivalence_key(self) -> Hashable:
        """Pods with the same key get the same `node_fit` and `node_scores`."""
        needs = self.needs
        requests = frozenset(needs.requests.items())
        return requests, needs.nodes, needs.volume_affinity, self.preferred_node_affinity


class FilterAndScore:
    def __init__(self, cache: Cache, settings: Scheduler) -> None:
        self._cache, self._settings = cache, settings

    def why_unschedulable(self, pod: Pod, info: PodInfo) -> str | None:
        """Why no node will do, whatever it has free: kube-scheduler's PreFilter."""
        if info.bandwidth_error:
            return f"{info.bandwidth_error}."
        if pod.spec.resource_claims:
            return f"Trimtab does not allocate resource claims. {USE_KUBE_SCHEDULER}"
        return claims.why_unschedulable(pod, self._cache)

    def node_fit(self, pod: Pod, needs: Needs) -> Fit:
        """The part of the filter that depends on the node alone."""
        placement = placement_without(yielding_nominees(pod, self._cache), self._cache)
        return Fit(placement.node_objections(needs, None))

    def node_scores(self, info: PodInfo) -> Floats:
        """The part of the score that depends on the node alone."""
        arrays, settings, requests = self._cache.arrays, self._settings, info.needs.requests
        scores = bwna(arrays.shares.with_pod(requests), arrays.shares.demand(requests), settings)
        costs = node_preference_costs(arrays.table, info.needs, info.preferred_node_affinity)
        return scores - settings.preferences * costs

    def scores(self, info: PodInfo, node_scores: Floats, feasible: Mask) -> Floats:
        """The whole score of the feasible nodes, and minus infinity for the others."""
        arrays, settings = self._cache.arrays, self._settings
        scores = np.where(feasible, node_scores, -np.inf)
        if info.inter_pod_preferences and feasible.any():
            costs = info.inter_pod_preferences.costs(arrays.placement.pod_counts, feasible)
            scores -= settings.preferences * costs
        if info.peers and settings.spread and feasible.any():
            costs = spread_costs(info.peers, info.needs, arrays.placement.pod_counts, feasible)
            scores -= settings.spread * costs
        if siblings := self._cache.siblings.get(info.owner):
            # Nodes that are not in the table all go to a spare row at the end.
            rows = np.fromiter(map(arrays.table.rows.get, siblings, repeat(len(scores))), np.int64)
            on_node = np.bincount(rows, np.fromiter(siblings.values(), float), len(scores) + 1)
            scores -= settings.siblings / siblings.total() * on_node[:-1]
        return scores

    def sibling_penalty(self, info: PodInfo, node: str) -> float:
        """What one node loses in `scores` for the pod's siblings that it holds."""
        siblings = self._cache.siblings[info.owner]
        return self._settings.siblings * siblings[node] / siblings.total()


def why_no_node_fits(fit: Fit) -> str:
    nodes = len(fit.ok)
    if not nodes:
        return "The cluster has no nodes."
    return f"0/{pluralize(nodes, 'node')} can take it: {fit.explain(np.ones(nodes, dtype=bool))}."
