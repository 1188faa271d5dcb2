"""A Pending pod, as the search sees it."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.objections import Fit, Objection
from trimtab.fit.placement import Placement
from trimtab.guards.pending_pods import needs_with_volumes
from trimtab.objects.pods import Pod
from trimtab_planner.node_loads import requests_by_channel
from trimtab_planner.pool import Pool

_MOST_SIBLINGS_READ = 20


class PendingPod:
    def __init__(self, pod: Pod, cluster: Cluster, pool: Pool) -> None:
        self.pod, self._cluster, self._pool = pod, cluster, pool

    @cached_property
    def needs(self) -> Needs:
        return needs_with_volumes(self.pod, self._cluster)

    @cached_property
    def usage(self) -> Floats:
        """What it is expected to use, by channel."""
        return _expected_usage(self.pod, self._cluster, self._pool)

    def signature(self, placement: Placement) -> Hashable:
        """Where two pods' are equal, what fails for one fails for the other."""
        needs = self.needs
        labels_matter = any(needs.rules) or placement.pod_counts.rules_concerning(needs)
        return (
            (needs.namespace, *sorted(needs.labels.items())) if labels_matter else None,
            tuple(needs.requests.items()),
            (needs.nodes, needs.rules, needs.volume_affinity),
            self.pod.spec.priority,
            self.usage.tobytes(),
        )

    def fit_on_empty_nodes(self, placement: Placement) -> Fit:
        """By the rows of the node table."""
        objections: list[Objection] = [
            *placement.node_objections(replace(self.needs, requests={}), None)
        ]
        for resource, amount in self.needs.requests.items():
            too_small: Mask = placement.table.allocatable(resource) < amount
            objections.append((f"too little {resource}", too_small))
        return Fit(objections)


def _expected_usage(pod: Pod, cluster: Cluster, pool: Pool) -> Floats:
    """What its running siblings use on average, or else what it requests."""
    measured = []
    for sibling in cluster.pods_by_owner[owner_key(pod)] if pod.controller else ():
        if sibling.spec.node_name and (
            usage := pool.pod_usage(sibling.key, sibling.spec.node_name)
        ):
            measured.append(usage)
            if len(measured) == _MOST_SIBLINGS_READ:
                break
    if not measured:
        return requests_by_channel(cluster.needs(pod).requests)
    mean: Floats = np.mean(measured, axis=0)
    return mean
