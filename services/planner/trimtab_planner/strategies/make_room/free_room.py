"""The room that each node has, or could have. Arrays are by the rows of the node table."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.cluster.needs import Needs
from trimtab.cluster.resources import ResourceList
from trimtab.cluster.state import Cluster
from trimtab.fit.placement import Placement
from trimtab.guards.pending_pods import is_about_to_go

MOST_MOVES = 3  # for one Pending pod


class FreeRoom:
    """It follows the placement's what-ifs, and counts the room of terminating pods as free."""

    def __init__(self, cluster: Cluster, placement: Placement, now: datetime) -> None:
        self._cluster, self._placement, table = cluster, placement, cluster.table
        self.terminating: dict[int, list[Needs]] = {}  # by row
        self._soon_free = defaultdict[str, Floats](partial(np.zeros, len(table)))
        self._most_freed: dict[str, Floats] = {}
        for pod in [pod for pod in cluster.pods if pod.metadata.deletion_timestamp]:
            row = table.rows.get(pod.spec.node_name)
            if row is not None and not pod.finished and is_about_to_go(pod, now):
                self.terminating.setdefault(row, []).append(cluster.needs(pod))
                for resource, amount in cluster.needs(pod).requests.items():
                    self._soon_free[resource][row] += amount

    def of(self, resource: str) -> Floats:
        return self._placement.free(resource) + self._soon_free[resource]

    def on(self, row: int, resource: str) -> float:
        return float(self._placement.free(resource)[row] + self._soon_free[resource][row])

    def most_freed(self, resource: str) -> Floats:
        """Moves x node: the most that one move off a node could free, then two, and so on."""
        if resource not in self._most_freed:
            largest = np.zeros((len(self._cluster.table), MOST_MOVES))
            for row, requests in enumerate(self._requests_by_row):
                amounts = [each.get(resource, 0) for each in requests]
                top = sorted(amounts, reverse=True)[:MOST_MOVES]
                largest[row, : len(top)] = top
            self._most_freed[resource] = np.ascontiguousarray(largest.cumsum(axis=1).T)
        return self._most_freed[resource]

    @cached_property
    def _requests_by_row(self) -> list[list[ResourceList]]:
        cluster = self._cluster
        return [
            [cluster.needs(pod).requests for pod in cluster.pods_by_node[node.name]]
            for node in cluster.table.nodes
        ]

    @contextmanager
    def without_terminating_pods(self, row: int) -> Iterator[None]:
        node, pods = self._cluster.table.nodes[row].name, self.terminating.get(row, ())
        for needs in pods:
            self._placement.suppose(needs, node, -1)
        yield
        for needs in pods:
            self._placement.suppose(needs, node, 1)
