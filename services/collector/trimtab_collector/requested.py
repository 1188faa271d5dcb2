"""Requests in place of usage, for `metrics.source: requests`."""

from datetime import datetime

import numpy as np

from trimtab.cluster.resources import EGRESS, INGRESS
from trimtab.cluster.state import Cluster
from trimtab.criteria.table import CPU, CRITERION_OF
from trimtab_collector.samples import Sample, Samples

_BANDWIDTH = {"rx": INGRESS, "tx": EGRESS}
# By channel: the resource that pods request it as, and how many of its units make the channel's.
_RESOURCES = [_BANDWIDTH.get(channel.name, of.name) for channel, of in CRITERION_OF.items()]
_UNITS = np.array([1000 if criterion is CPU else 1 for criterion in CRITERION_OF.values()])
_OPTIONAL = np.array([criterion.optional for criterion in CRITERION_OF.values()])


def requested_samples(cluster: Cluster, now: datetime) -> Samples:
    """A pod counts from its binding until it has finished or gone, as it does for the scheduler."""
    rows = cluster.table.rows
    pods = [pod for pod in cluster.pods if pod.spec.node_name in rows and not pod.finished]
    requests = (cluster.needs(pod).requests for pod in pods)
    amounts = [[each.get(resource, 0) for resource in _RESOURCES] for each in requests]
    of_pods = np.array(amounts, float).reshape(len(pods), len(_RESOURCES)) / _UNITS
    of_nodes = np.zeros((len(rows), len(_RESOURCES)))
    np.add.at(of_nodes, np.array([rows[pod.spec.node_name] for pod in pods], int), of_pods)
    # Where no pod requests bandwidth, the links are unknown rather than idle.
    of_nodes[:, _OPTIONAL & ~of_pods.any(axis=0)] = np.nan

    by_node = {name: Sample(now, of_nodes[row].tolist()) for name, row in rows.items()}
    by_pod = {
        # The API server's clock may be ahead of ours, and a sample must not predate its pod.
        pod.key: Sample(max(now, pod.metadata.creation_timestamp or now), values)
        for pod, values in zip(pods, of_pods.tolist(), strict=True)
    }
    return Samples(by_node, by_pod)
