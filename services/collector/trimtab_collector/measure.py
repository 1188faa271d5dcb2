"""From one round of samples to one message for each node."""

import math
from collections import Counter
from datetime import datetime
from itertools import chain, compress, islice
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
from trimtab_collector.closed_nodes import Tolerations, ordinary_tolerations, why_closed
from trimtab_collector.contention import with_contention
from trimtab_collector.requested import requested_samples
from trimtab_collector.sample_checks import trusted, why_implausible, why_no_capacity, why_untrusted
from trimtab_collector.sample_table import SampleTable
from trimtab_collector.samples import Sample, Samples, as_arrays
from trimtab_collector.smoothing import SmoothedUsage


class Survey(NamedTuple):
    """What measuring any node needs to know of the whole cluster in this cycle."""

    samples: Samples
    pod_samples: SampleTable
    now: datetime
    nodes: list[Node]
    capacities: dict[str, Capacities]  # by node
    pools: dict[str, str]  # by node
    pool_sizes: Counter[str]
    tolerations: set[Tolerations]

    @classmethod
    def of(cls, samples: Samples, cluster: Cluster, settings: Settings, now: datetime) -> Self:
        if settings.metrics.source == "requests":  # even if a snapshot or a recording has metrics
            samples = requested_samples(cluster, now)
        nodes = list(cluster.table.nodes)
        pools = {node.name: settings.pool_of(node.labels) for node in nodes}
        capacities = dict(zip(pools, _capacities(cluster, settings), strict=True))
        tolerations = ordinary_tolerations(cluster, settings)
        pod_samples, pool_sizes = SampleTable.of(samples.pods), Counter(pools.values())
        return cls(samples, pod_samples, now, nodes, capacities, pools, pool_sizes, tolerations)


def measure(
    averages: SmoothedUsage, samples: Samples, cluster: Cluster, settings: Settings, now: datetime
) -> tuple[SmoothedUsage, list[NodeUsage]]:
    """Fold the samples into the running averages, and report on every node."""
    survey = Survey.of(samples, cluster, settings, now)
    return measure_nodes(averages, survey.nodes, survey, cluster, settings)


def measure_nodes(
    averages: SmoothedUsage, nodes: list[Node], survey: Survey, cluster: Cluster, settings: Settings
) -> tuple[SmoothedUsage, list[NodeUsage]]:
    """The same for some of the nodes. The averages are of these nodes and their pods alone."""
    samples, now = survey.samples, survey.now
    capacities = [survey.capacities[node.name] for node in nodes]
    faults = {
        node.name: _why_unusable(samples.nodes.get(node.name), node, capacity, settings, now)
        for node, capacity in zip(nodes, capacities, strict=True)
    }
    measured = [node for node in nodes if not faults[node.name]]
    node_times, node_values = as_arrays([samples.nodes[node.name] for node in measured])
    pods = _SampledPods.of(nodes, cluster, survey.pod_samples, settings, now)
    averages = averages.blended(
        pods.identities + [(node.name, node.uid) for node in measured],
        np.concatenate([pods.times, node_times]),
        np.concatenate([pods.values, node_values]),
        settings.metrics.window,
    )
    pods_by_node = pods.usage_by_node(averages.values[: len(pods.identities)], len(nodes))

    pools = [survey.pools[node.name] for node in nodes]
    cycle = cycle_id(now)
    messages = []
    for node, pool, capacity, pod_usage in zip(nodes, pools, capacities, pods_by_node, strict=True):
        fault = faults[node.name]
        message = NodeUsage(
            at=now,
            cycle=cycle,
            pool=pool,
            pool_size=survey.pool_sizes[pool],
            node=node.name,
            reading=None if fault else _reading(node, samples, averages, capacity),
            excluded=_why_left_out(node, settings) or fault,
            closed=why_closed(node, survey.tolerations),
        )
        # A copy skips validation. The pods' figures were checked all at once, which is quicker.
        messages.append(message.model_copy(update={"pods": pod_usage}))
    uids = {node.name: node.uid for node in nodes}
    return with_contention(averages, messages, uids, samples, cluster, settings)


class _SampledPods(NamedTuple):
    """The pods that have a sample to trust, in order of node and then name."""

    identities: list[tuple[str, str]]  # key and UID, since StatefulSet pods reuse names
    node_rows: Indexes
    on_host_network: Mask
    times: Floats
    values: Floats  # pod x channel

    @classmethod
    def of(
        cls,
        nodes: list[Node],
        cluster: Cluster,
        samples: SampleTable,
        settings: Settings,
        now: datetime,
    ) -> Self:
        rosters = [cluster.roster(node.name) for node in nodes]
        keys = chain.from_iterable(roster.keys for roster in rosters)
        identities = chain.from_iterable(roster.identities for roster in rosters)
        created = chain.from_iterable(roster.created for roster in rosters)
        on_host_network = chain.from_iterable(roster.on_host_network for roster in rosters)
        times, values = samples.find(keys)
        kept = trusted(times, values, settings.metrics.max_age, now)
        # A sample from before the pod was created is of an earlier pod of that name.
        kept &= times >= np.fromiter(created, float)
        return cls(
            list(compress(identities, kept.tolist())),
            np.repeat(np.arange(len(nodes)), [len(roster.keys) for roster in rosters])[kept],
            np.fromiter(on_host_network, bool)[kept],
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
