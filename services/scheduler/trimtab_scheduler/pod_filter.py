"""The whole filter for one pod, with the what-ifs that nominations and preemption need."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import PlacedPod
from trimtab.fit.attachments import claims_of
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Fit, Objection
from trimtab.fit.placement import Placement
from trimtab.fit.pod_counts import PodCounts
from trimtab.guards.placeholders import placeholders_of
from trimtab.objects.pods import Pod
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.volumes import claims
from trimtab_scheduler.volumes.failures import volume_failures_near
from trimtab_scheduler.volumes.in_use import VolumesInUse
from trimtab_scheduler.volumes.late_binding import LateBinding
from trimtab_scheduler.volumes.promise import VolumePromise


def yielding_nominees(pod: Pod, cache: Cache) -> set[str]:
    """The nominated pods whose room this pod may take.

    They are itself, the placeholder with which make-room holds room for it, and any pod of lower
    priority.
    """
    if not cache.nominated:
        return set()
    own = {pod.key, *(each.key for each in placeholders_of(pod, cache.cluster))}
    return {
        key
        for key, nominee in cache.nominated.items()
        if key in own or nominee.pod.spec.priority < pod.spec.priority
    }


def placement_without(nominees: set[str], cache: Cache) -> Placement:
    if not nominees:
        return cache.arrays.placement
    placement = Placement(cache.cluster, cache.default_bandwidth)
    for key in nominees:
        _, node, needs = cache.nominated[key]
        placement.suppose(needs, node, -1)
    return placement


class PodFilter:
    """Valid until the cluster next changes. No what-if touches the cache.

    A pod's *neighbours* are the pods that bear on it other than by taking room: through affinity,
    spread, host ports or volumes. As in kube-scheduler, a nominated pod is a neighbour only on its
    own node, and there the pod must fit both with it and without it.
    """

    def __init__(self, cache: Cache, pod: Pod, needs: Needs) -> None:
        self._cache, cluster = cache, cache.cluster
        self._in_use: VolumesInUse | None = None
        self._late_binding: LateBinding | None = None
        if its_claims := claims.existing_claims(pod, cluster):
            needs = replace(needs, volume_affinity=claims.node_affinity(pod, cluster))
            self._in_use = VolumesInUse(cache, pod)
            if unbound := [claim for claim in its_claims if not claim.bound]:
                self._late_binding = LateBinding(cluster, unbound, cache.promised_volumes.values())
        self.pod, self.needs = pod, needs

        yielding = yielding_nominees(pod, cache)
        self.placement = placement_without(yielding, cache)
        self._inter_pod = InterPodFilter(cache.arrays.placement.pod_counts, needs)
        self._is_affected_by: dict[int, bool] = {}  # by id() of the `Needs`, which siblings share
        self._nominated_neighbours: defaultdict[str, list[PlacedPod]] = defaultdict(list)  # by node
        for key, nominee in cache.nominated.items():
            if nominee.node in cluster.table.rows and self.is_neighbour(nominee.pod):
                self._suppose_inter_pod(nominee, -1)
                if key not in yielding:
                    self._nominated_neighbours[nominee.node].append(nominee)

    @cached_property
    def volume_failures(self) -> Counts:
        return volume_failures_near(self.pod, self._cache)

    def fit(self) -> Fit:
        table = self.placement.table
        objections = [*self.placement.node_objections(self.needs, None), *self._of_late_binding()]
        objections += self._of_neighbours()
        for node in self._nominated_neighbours:
            if why := self._why_not_beside_nominees(node):
                objections.append((why, np.arange(len(table)) == table.rows[node]))
        return Fit(objections)

    def fit_on_emptied_nodes(self) -> Fit:
        """Where preemption might help."""
        return Fit([*self.placement.unresolvable_objections(self.needs), *self._of_late_binding()])

    def volumes_on(self, node: str) -> VolumePromise | None:
        return self._late_binding.promise(node) if self._late_binding else None

    def is_neighbour(self, other: Pod) -> bool:
        needs = self._cache.cluster.needs(other)
        if (is_affected := self._is_affected_by.get(id(needs))) is None:
            is_affected = self._is_affected_by[id(needs)] = self._inter_pod.is_affected_by(needs)
        return is_affected or bool(self._in_use and claims_of(other))

    def where_neighbours_object(self) -> Mask:
        """There, no victim helps unless it is a neighbour."""
        nowhere = "", np.zeros(len(self.placement.table), bool)
        return ~Fit([nowhere, *self._of_neighbours()]).ok

    def suppose(self, neighbour: PlacedPod, sign: int) -> None:
        """Suppose that a neighbour came to its node (+1), or left it (-1).

        As in kube-scheduler, a terminating pod is taken off a spread that never counted it. The
        pod may then need a second preemption, once that one has gone.
        """
        self._suppose_inter_pod(neighbour, sign)
        if self._in_use:
            self._in_use.suppose(neighbour, sign)

    def neighbours_allow(self, node: str) -> bool:
        return not (self._why_neighbours_object(node) or self._why_not_beside_nominees(node))

    def _suppose_inter_pod(self, neighbour: PlacedPod, sign: int) -> None:
        if self._inter_pod.pod_counts is self._cache.arrays.placement.pod_counts:
            self._inter_pod = InterPodFilter(PodCounts(self._cache.cluster), self.needs)
        self._inter_pod.pod_counts.suppose(neighbour.needs, neighbour.node, sign)

    def _of_late_binding(self) -> list[Objection]:
        return self._late_binding.objections if self._late_binding else []

    def _of_neighbours(self) -> Iterator[Objection]:
        if self._in_use:
            yield from self._in_use.objections()
        yield from self._inter_pod.objections()

    def _why_neighbours_object(self, node: str) -> str | None:
        row = self.placement.table.rows[node]
        return next((why for why, nodes in self._of_neighbours() if nodes[row]), None)

    def _why_not_beside_nominees(self, node: str) -> str | None:
        if not (nominees := self._nominated_neighbours.get(node)):
            return None
        for nominee in nominees:
            self.suppose(nominee, 1)
        why = self._why_neighbours_object(node)
        for nominee in nominees:
            self.suppose(nominee, -1)
        return why
