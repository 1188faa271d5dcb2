"""Playing the part of the cluster, its metric source and the executor, from a recording."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from trimtab.base import clock
from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.base.errors import BadInputError
from trimtab.cluster.state import Cluster
from trimtab.files.recording import Recording
from trimtab.guards.pods import keeps_node_in_use
from trimtab.objects import marks
from trimtab.objects.metrics import Stall
from trimtab_collector.sample_table import SampleTable
from trimtab_collector.samples import Sample, Samples

_WEEK = timedelta(weeks=1)
_LATEST_YEAR = 9000  # well before datetime overflows


class SimulatedCluster:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.cluster = _copy_with_no_move_in_flight(recording.cluster)
        self._start = _simulated_start(recording)
        self._node_rows = self.cluster.table.rows
        self._pod_columns = {key: column for column, key in enumerate(recording.pods)}
        self._node_of_pod: Indexes = np.array([self._node_row(key) for key in recording.pods])
        self._in_use = np.array([self._has_ordinary_pods(name) for name in self._node_rows], bool)
        # A recording that is older than a channel has NaN for it throughout.
        self._unrecorded_channels = np.isnan(recording.usage[0]).all(axis=0)
        self._changed_nodes: set[str] = set()  # those that have gained or lost a pod

    def time(self, step: int) -> datetime:
        return self._start + step * self._recording.step

    def node_usage(self, step: int) -> Floats:
        """Node x channel: the sum of the pods that each node holds now."""
        nodes = len(self._node_rows)
        sums = [
            np.bincount(self._node_of_pod, weights=channel, minlength=nodes + 1)[:nodes]
            for channel in self._recording.usage[step].T
        ]
        usage: Floats = np.stack(sums, axis=1, dtype=float)
        usage[:, self._unrecorded_channels] = np.nan  # on an empty node too
        return usage

    def nodes_in_use(self) -> Mask:
        """Those that a node autoscaler could not give back now."""
        return self._in_use.copy()

    def samples(self, step: int) -> Samples:
        at, recording = self.time(step), self._recording
        times = np.full(len(recording.pods), at.timestamp())
        return Samples(
            nodes=_as_samples(self._node_rows, self.node_usage(step), at),
            pods=SampleTable(recording.pods, times, recording.usage[step]),
            stalls=self._stalls(step),
        )

    def _stalls(self, step: int) -> dict[str, Stall]:
        """Nobody knows how long a node's tasks would have waited with other pods there."""
        recorded = self._recording.stalls.at(step) if self._recording.stalls else {}
        return {key: stall for key, stall in recorded.items() if key not in self._changed_nodes}

    def idle_samples(self) -> Samples:
        return Samples(_as_samples(self._node_rows, self.node_usage(0) * 0, self.time(0)), {})

    def move(self, key: str, target: str, now: datetime) -> None:
        pod = self.cluster.pods.by_key[key]
        if pod.finished or not pod.spec.node_name:  # `renew` removes it, and it has no load
            self.cluster.remove("Pod", key)
            return
        source = pod.spec.node_name
        target = target or source
        statuses = tuple(replace(each, restart_count=0) for each in pod.status.container_statuses)
        pod = replace(pod, status=replace(pod.status, container_statuses=statuses))
        annotations = pod.annotations | {marks.MOVED_AT: clock.format_time(now)}
        metadata = replace(pod.metadata, annotations=annotations)
        self.cluster.put(replace(pod, metadata=metadata, spec=replace(pod.spec, node_name=target)))
        self._node_of_pod[self._pod_columns[key]] = self._node_rows[target]
        self._changed_nodes |= {source, target}
        for name in (source, target):
            self._in_use[self._node_rows[name]] = self._has_ordinary_pods(name)

    def _has_ordinary_pods(self, node: str) -> bool:
        return any(map(keeps_node_in_use, self.cluster.pods_by_node[node]))

    def _node_row(self, pod_key: str) -> int:
        """A pod on no known node goes in a spare row after the last."""
        pod, spare = self.cluster.pods.get(pod_key), len(self._node_rows)
        return self._node_rows.get(pod.spec.node_name, spare) if pod else spare


def _as_samples(keys: Iterable[str], usage: NDArray[Any], at: datetime) -> dict[str, Sample]:
    return dict(zip(keys, map(Sample, repeat(at), usage.tolist()), strict=True))


def _copy_with_no_move_in_flight(recorded: Cluster) -> Cluster:
    """A copy without the pods' move records, since no simulated executor would finish them."""
    cluster = Cluster(chain(*recorded.by_kind.values(), recorded.unreadable.values()))
    for pod in recorded.pods:
        if marks.MOVE_RECORD in pod.annotations:
            annotations = dict(pod.annotations)
            del annotations[marks.MOVE_RECORD]
            cluster.put(replace(pod, metadata=replace(pod.metadata, annotations=annotations)))
    return cluster


def _simulated_start(recording: Recording) -> datetime:
    """The simulated time of the first step.

    The cluster was saved at the end of the recorded period. At the true start its pods might not
    yet exist, and the guards would refuse them as too young or too recently moved. So the start is
    put off by whole weeks, which keeps the weekday and the time of day.
    """
    cluster = recording.cluster
    times = [pod.started for pod in cluster.pods]
    times += (node.metadata.creation_timestamp for node in cluster.nodes)
    times += (hpa.status.last_scale_time for hpa in cluster.hpas)
    latest = max(filter(None, [recording.start, *times]))
    if latest.year > _LATEST_YEAR:
        raise BadInputError(f"The recording's cluster holds a date in the year {latest.year}.")
    whole_weeks = (latest - recording.start) // _WEEK
    return recording.start + _WEEK * (whole_weeks + 2)  # at least a week after `latest`
