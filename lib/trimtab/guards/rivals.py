"""Pending pods of higher priority, which no placeholder keeps out of the room that is made."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.resources import ResourceList
from trimtab.cluster.state import Cluster
from trimtab.fit.placement import Placement
from trimtab.guards.pending_pods import needs_with_volumes, why_needs_are_unknown
from trimtab.guards.placeholders import placeholders_of
from trimtab.objects.pods import Pod


class Rivals:
    def __init__(self, pods: Iterable[Pod], cluster: Cluster, placement: Placement) -> None:
        """`pods` are unschedulable."""
        self._cluster, self._placement = cluster, placement
        self._pods = [
            pod
            for pod in pods
            if not (why_needs_are_unknown(pod, cluster) or placeholders_of(pod, cluster))
        ]
        self._priorities = np.array([pod.spec.priority for pod in self._pods])
        requests = [cluster.needs(pod).requests for pod in self._pods]
        self._resources = sorted({name for each in requests for name in each})
        self._requests = np.array([self._as_array(each) for each in requests])  # pod x resource
        self._accepted_nodes: dict[int, Mask] = {}

    def why_room_would_be_taken(
        self,
        pod: Pod,
        row: int,
        free: Callable[[str], float],
        pieces: Sequence[ResourceList],
        served: Collection[str],
    ) -> Refusal | None:
        """`free` gives the node's room before the `pieces` are added to it.

        The pods whose keys are in `served` have room of their own.
        """
        outranking = self._priorities > pod.spec.priority
        if not outranking.any():
            return None
        before = np.array([free(name) for name in self._resources])
        after = before + sum(map(self._as_array, pieces))
        takes = outranking & self._fitting(after)
        takes &= ~self._fitting(before)  # something other than room keeps those out

        spare = after - self._as_array(self._cluster.needs(pod).requests)
        for index in np.flatnonzero(takes).tolist():
            rival = self._pods[index]
            if rival.key not in served and self._accepts(index, row):
                spare -= self._requests[index]
                if (spare[self._requests[index] > 0] < 0).any():
                    node = self._cluster.table.nodes[row].name
                    reason = f"{rival.key} outranks it, and would take the room on {node} first"
                    return Refusal(reason, code="room-would-be-taken", transient=True)
        return None

    def _fitting(self, room: Floats) -> Mask:
        return np.asarray((self._requests <= np.maximum(room, 0)).all(axis=1))

    def _accepts(self, index: int, row: int) -> bool:
        if index not in self._accepted_nodes:
            needs = needs_with_volumes(self._pods[index], self._cluster)
            self._accepted_nodes[index] = self._placement.fit(replace(needs, requests={})).ok
        return bool(self._accepted_nodes[index][row])

    def _as_array(self, requests: ResourceList) -> Floats:
        return np.array([requests.get(name, 0) for name in self._resources], float)
