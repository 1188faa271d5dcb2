"""Scoring a run of moves on a recording, with none of the product's guards or figures."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from trimtab.base.arrays import Counts, Floats, Mask
from trimtab.files.recording import Recording
from trimtab.objects import bandwidth, marks
from trimtab.objects.meta import Resources
from trimtab_app.simulator.replay import ReplayResult

WEIGHTS = np.array([4, 2, 1]) / 7  # of CPU, memory and network
CPU_AND_MEMORY = slice(0, 2)  # of the channels, which go on with traffic in and out
_CHANNELS = 4
OVERLOAD_SHARE = 0.9
_MOST_PODS_A_NODE = 110
_ROUNDING = 1e-9

Move = tuple[int, int, int]  # the step that it was decided at, the pod, and its target


def cpu_memory_network(shares: Floats) -> Floats:
    """From shares by channel, on the last axis. A link's busier direction counts."""
    cpu, memory, traffic_in, traffic_out = np.moveaxis(shares, -1, 0)
    return np.stack([cpu, memory, np.maximum(traffic_in, traffic_out)], axis=-1)


class Figures(NamedTuple):
    imbalance: float
    overload_hours: float
    moves: int
    critical_moves: int  # of pods with a priority
    cramped_hours: float  # with no node that has room for the largest request
    illegal: int  # moves
    repeats: int  # moves of one pod within an hour


@dataclass(frozen=True)
class RecordedCluster:
    """A recording as plain arrays. A `placement` gives each pod's node."""

    nodes: list[str]
    pods: list[str]
    capacity: Floats  # node x channel
    requests: Floats  # pod x (cores, bytes)
    first_placement: Counts
    movable: Mask
    critical: Mask
    usage: Floats  # step x pod x channel
    hours_a_step: float

    @classmethod
    def of(cls, recording: Recording) -> Self:
        nodes = sorted(recording.cluster.nodes, key=lambda node: node.name)
        names = [node.name for node in nodes]
        pods = [recording.cluster.pods.by_key[key] for key in recording.pods]
        sizes = [_cores_and_bytes(node.status.allocatable) for node in nodes]
        links = np.array([bandwidth.link_capacity(node.metadata) for node in nodes], float)
        requests = [_cores_and_bytes(pod.spec.containers[0].resources.requests) for pod in pods]
        return cls(
            nodes=names,
            pods=recording.pods,
            capacity=np.column_stack([sizes, links, links]),
            requests=np.array(requests),
            first_placement=np.array([names.index(pod.spec.node_name) for pod in pods]),
            movable=np.array([marks.DO_NOT_DISRUPT not in pod.annotations for pod in pods]),
            critical=np.array([pod.spec.priority > 0 for pod in pods]),
            usage=recording.usage[..., :_CHANNELS].astype(float),
            hours_a_step=recording.step.total_seconds() / 3600,
        )

    @property
    def allocatable(self) -> Floats:
        return self.capacity[:, CPU_AND_MEMORY]

    def sum_by_node(self, by_pod: Floats, placement: Counts) -> Floats:
        sums = [np.bincount(placement, column, len(self.nodes)) for column in by_pod.T]
        return np.stack(sums, axis=-1)

    def nodes_with_room(self, pod: int, placement: Counts) -> Mask:
        """For its requests. Its own node is judged without it."""
        requested = self.sum_by_node(self.requests, placement)
        pod_counts = np.bincount(placement, minlength=len(self.nodes))
        requested[placement[pod]] -= self.requests[pod]
        pod_counts[placement[pod]] -= 1
        fits = requested + self.requests[pod] <= self.allocatable * (1 + _ROUNDING)
        with_room: Mask = fits.all(axis=1) & (pod_counts < _MOST_PODS_A_NODE)
        return with_room

    def moves_of(self, run: ReplayResult) -> list[Move]:
        return [(m.step, self.pods.index(m.pod), self.nodes.index(m.target)) for m in run.moves]

    def judge(self, moves: list[Move]) -> Figures:
        """A move holds from the step after its own. An illegal one is counted, and not made."""
        by_step = defaultdict(list)
        for step, pod, target in moves:
            by_step[step].append((pod, target))
        placement = self.first_placement.copy()
        last_moved = np.full(len(self.pods), -np.inf)  # by pod: the step
        most_cpu_request = self.requests[self.requests[:, 0].argmax()]
        imbalances = []
        overloaded_node_steps = cramped_steps = illegal = repeated = 0
        for step, usage in enumerate(self.usage):
            shares = cpu_memory_network(self.sum_by_node(usage, placement) / self.capacity)
            imbalances.append((shares @ WEIGHTS).std())
            overloaded_node_steps += int((shares.max(axis=1) > OVERLOAD_SHARE).sum())
            free = self.allocatable - self.sum_by_node(self.requests, placement)
            cramped_steps += not (free >= most_cpu_request).all(axis=1).any()
            for pod, target in by_step[step]:
                if self.movable[pod] and self.nodes_with_room(pod, placement)[target]:
                    repeated += int((step - last_moved[pod]) * self.hours_a_step < 1)
                    placement[pod], last_moved[pod] = target, step
                else:
                    illegal += 1
        return Figures(
            imbalance=float(np.mean(imbalances)),
            overload_hours=overloaded_node_steps * self.hours_a_step,
            moves=len(moves),
            critical_moves=sum(int(self.critical[pod]) for _, pod, _ in moves),
            cramped_hours=cramped_steps * self.hours_a_step,
            illegal=illegal,
            repeats=repeated,
        )


def _cores_and_bytes(resources: Resources) -> list[float]:
    return [float(resources["cpu"]), float(resources["memory"])]
