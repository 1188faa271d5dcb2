"""From one round of samples to one message for each node."""

import math
from collections import Counter
from datetime import datetime
from itertools import compress, islice
from typing import NamedTuple, Self

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.cluster.resources import INGRESS
from trimtab.cluster.state import Cluster
from trimtab.criteria.arrays import COLUMNS
from trimtab.criteria.table import CRITERION_OF, NETWORK
from trimtab.guards.scope import NODE_NOT_SELECTED
from trimtab.messages.cycles import cycle_id
from trimtab.messages.metrics import LONGEST_SPAN_SECONDS, Amounts, NodeUsage, PodUsage, Reading
from trimtab.objects import marks
from trimtab.objects.nodes import Node
from trimtab.settings import Settings
from trimtab_collector.capacity import Capacities, capacities_of
from trimtab_collector.closed_nodes import ordinary_tolerations, why_closed
from trimtab_collector.requested import requested_samples
from trimtab_collector.sample_checks import trusted, why_implausible, why_no_capacity, why_untrusted
from trimtab_collector.samples import Sample, Samples, as_arrays
from trimtab_collector.smoothing import SmoothedUsage


def measure(
    averages: SmoothedUsage, samples: Samples, cluster: Cluster, settings: Settings, now: datetime
) -> tuple[SmoothedUsage, list[NodeUsage]]:
    """Fold the samples into the running averages, and report on every node."""
    if settings.metrics.source == "requests":  # even if a snapshot or a recording has metrics
        samples = requested_samples(cluster, now)
    nodes = cluster.table.nodes
    capacities = _capacities(cluster, settings)
    faults = {
        node.name: _why_unusable(samples.nodes.get(node.name), node, capacity, settings, now)
        for node, capacity in zip(nodes, capacities, strict=True)
    }
    measured = [node for node in nodes if not faults[node.name]]
    node_times, node_values = as_arrays([samples.nodes[node.name] for node in measured])
    pods = _SampledPods.of(cluster, samples, settings, now)
    averages = averages.blended(
        pods.identities + [(node.name, node.uid) for node in measured],
        np.concatenate([pods.times, node_times]),
        np.concatenate([pods.values, node_values]),
        settings.metrics.window,
    )
    pods_by_node = pods.usage_by_node(averages.values[: len(pods.identities)], len(nodes))

    pools = [settings.pool_of(node.labels) for node in nodes]
    pool_sizes = Counter(pools)
    tolerations = ordinary_tolerations(cluster, settings)
    cycle = cycle_id(now)
    messages = []
    for node, pool, capacity, pod_usage in zip(nodes, pools, capacities, pods_by_node, strict=True):
        fault = faults[node.name]
        message = NodeUsage(
            at=now,
            cycle=cycle,
            pool=pool,
            pool_size=pool_sizes[pool],
            node=node.name,
            reading=None if fault else _reading(node, samples, averages, capacity),
            excluded=_why_left_out(node, settings) or fault,
            closed=why_closed(node, tolerations),
        )
        # A copy skips validation. The pods' figures were checked all at once, which is quicker.
        messages.append(message.model_copy(update={"pods": pod_usage}))
    return averages, messages


class _SampledPods(NamedTuple):
    """The pods that have a sample to trust, in order of node and then name."""

    identities: list[tuple[str, str]]  # key and UID, since StatefulSet pods reuse names
    node_rows: Indexes
    on_host_network: Mask
    times: Floats
    values: Floats  # pod x channel

    @classmethod
    def of(cls, cluster: Cluster, samples: Samples, settings: Settings, now: datetime) -> Self:
        identities, found, node_rows, on_host_network = [], [], [], []
        for node_name, row in cluster.table.rows.items():
            pods = cluster.pods_by_node.groups.get(node_name, {})
            for key in sorted(pods):
                sample, pod = samples.pods.get(key), pods[key]
                created = pod.metadata.creation_timestamp
                # A sample from before the pod was created is of an earlier pod of that name.
                if sample and (created is None or sample.at >= created):
                    identities.append((key, pod.metadata.uid))
                    found.append(sample)
                    node_rows.append(row)
                    on_host_network.append(pod.spec.host_network)
        times, values = as_arrays(found)
        kept = trusted(times, values, settings.metrics.max_age, now)
        return cls(
            list(compress(identities, kept.tolist())),
            np.array(node_rows, np.int64)[kept],
            np.array(on_host_network, bool)[kept],
            times[kept],
            values[kept],
        )

    def usage_by_node(self, smoothed: Floats, node_count: int) -> list[dict[str, PodUsage]]:
        usage = np.where(np.isnan(smoothed), 0, smoothed)
        usage[self.on_host_network, COLUMNS[NETWORK]] = 0  # these report the whole node's traffic
        columns = [
            column.round(criterion.decimals).tolist()  # more digits would only fill the topic
            for column, criterion in zip(usage.T, CRITERION_OF.values(), strict=True)
        ]
        keys = (key for key, _ in self.identities)
        pods_in_order = zip(keys, zip(*columns, strict=True), strict=True)
        counts = np.bincount(self.node_rows, minlength=node_count).tolist()
        return [dict(islice(pods_in_order, count)) for count in counts]


def _capacities(cluster: Cluster, settings: Settings) -> list[Capacities]:
    default = settings.metrics.default_bandwidth
    bandwidths = cluster.table.allocatable(INGRESS).tolist()  # NaN where a node states none
    return [
        capacities_of(node, default if math.isnan(bandwidth) else bandwidth)
        for node, bandwidth in zip(cluster.table.nodes, bandwidths, strict=True)
    ]


def _why_left_out(node: Node, settings: Settings) -> str | None:
    selected = settings.planning.selects_node(node.labels)
    return marks.why_out_of_service(node) if selected else NODE_NOT_SELECTED


def _why_unusable(
    sample: Sample | None, node: Node, capacities: Capacities, settings: Settings, now: datetime
) -> str | None:
    if sample is None:
        return "it has no metrics"
    reason = why_untrusted(sample, settings.metrics.max_age, now) or why_no_capacity(capacities)
    if settings.metrics.source == "requests":  # they are no measurement, so none is implausible
        return reason
    return reason or why_implausible(sample, node, capacities)


def _reading(
    node: Node, samples: Samples, averages: SmoothedUsage, capacities: Capacities
) -> Reading:
    smoothed = averages[node.name, node.uid]
    usage: dict[str, float] = {}
    allocatable: dict[str, float | None] = {}
    for (channel, criterion), used in zip(CRITERION_OF.items(), smoothed, strict=True):
        allocatable[channel.name] = capacities[criterion]
        if not math.isnan(used):
            usage[channel.name] = used
        elif not all(map(math.isnan, smoothed[COLUMNS[criterion]])):
            usage[channel.name] = 0  # so that the criterion's other channel still counts
    return Reading(
        sampled_at=samples.nodes[node.name].at,
        span_seconds=min(samples.span.total_seconds(), LONGEST_SPAN_SECONDS),
        usage=Amounts(**usage),
        allocatable=Amounts(**allocatable),
    )
