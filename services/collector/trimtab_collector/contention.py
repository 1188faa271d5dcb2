"""Adding contention to the readings of the nodes that report pressure stall figures."""

from dataclasses import replace

import numpy as np

from trimtab.cluster.state import Cluster
from trimtab.criteria.arrays import COLUMNS
from trimtab.criteria.table import CONTENTION, CPU
from trimtab.load.contention import usable_part, waits_beside_idle_cores
from trimtab.messages.metrics import Contention, NodeUsage
from trimtab.objects.metrics import Stall
from trimtab.settings import Settings
from trimtab.settings.scoring import Scoring
from trimtab_collector.sample_checks import trusted_stall
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_collector.stall_causes import PodStall, throttled_pods, waiting_for_cores

_CPU = COLUMNS[CPU].start
_NO_STALL = Stall()


def with_contention(
    averages: SmoothedUsage,
    nodes: list[NodeUsage],
    uids: dict[str, str],
    samples: Samples,
    cluster: Cluster,
    settings: Settings,
) -> tuple[SmoothedUsage, list[NodeUsage]]:
    """The cause is told from each sample by itself, and only the result is smoothed."""
    scoring = settings.scoring
    if not (samples.stalls and scoring.contention):
        return replace(averages, waiting=None), nodes

    readings, figures, throttled = {}, [], []
    for node in nodes:
        waiting = trusted_stall(samples.stalls.get(node.node, _NO_STALL)).waiting
        if node.reading and waiting is not None:
            pods = _pod_stalls(node, samples, cluster)
            cores = samples.nodes[node.node].values[_CPU]
            readings[node.node] = node.reading
            figures.append((waiting, waiting_for_cores(waiting, cores, pods)))
            throttled.append(throttled_pods(pods, scoring.contention))
    smoothed = (averages.waiting or SmoothedUsage(values=np.empty((0, 2)))).blended(
        [(name, uids[name]) for name in readings],
        np.array([reading.sampled_at.timestamp() for reading in readings.values()]),
        np.array(figures, float).reshape(-1, 2),
        settings.metrics.window,
    )

    by_name = {node.node: node for node in nodes}
    rounded = smoothed.values.round(CONTENTION.decimals).tolist()
    for name, (waiting, for_cores), keys in zip(readings, rounded, throttled, strict=True):
        by_name[name] = _contended(by_name[name], waiting, for_cores, keys, scoring)
    return replace(averages, waiting=smoothed), list(by_name.values())


def _contended(
    node: NodeUsage, waiting: float, for_cores: float, throttled: tuple[str, ...], scoring: Scoring
) -> NodeUsage:
    assert node.reading is not None
    share = node.reading.usage.cpu / node.reading.allocatable.cpu
    usable = usable_part(share, for_cores, scoring)
    contention = Contention(
        waiting=waiting, for_cores=for_cores, usable=usable, throttled=throttled
    )
    closed = node.closed
    if not closed and waits_beside_idle_cores(share, contention, scoring):
        closed = "contended, though many of its cores are idle"
    reading = node.reading.model_copy(update={"contention": contention})
    return node.model_copy(update={"reading": reading, "closed": closed})


def _pod_stalls(node: NodeUsage, samples: Samples, cluster: Cluster) -> list[PodStall]:
    """A pod with no sample to trust is listed too, since its limit may cause the node's waiting."""
    return [
        PodStall.of(
            pod,
            samples.pods[pod.key].values[_CPU],
            trusted_stall(samples.stalls.get(pod.key, _NO_STALL)),
        )
        if pod.key in node.pods
        else PodStall.of(pod, None, _NO_STALL)
        for pod in cluster.pods_by_node[node.node]
        if not pod.finished
    ]
