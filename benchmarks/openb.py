"""Alibaba's openb trace (cluster-trace-gpu-v2023) as a cluster. It has requests, and no usage."""

import csv
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from trimtab.base.arrays import Counts, Floats
from trimtab.base.quantity import Quantity
from trimtab.files.recording import Recording
from trimtab.objects.meta import Resources
from trimtab_lab.recordings import SampleDeployment, build_recording

NODE_LIST, POD_LIST = "openb_node_list_all_node.csv", "openb_pod_list_default.csv"
GPU = "nvidia.com/gpu"
_UNITS = np.array([1e-3, 2**20, 1])  # the files have millicores, MiB and GPUs
_LINK = 1e10


def openb_recording(folder: Path, seed: int, fraction: float = 1) -> Recording:
    """One step, in which that fraction of the Running pods use just what they request.

    A pod that shares a GPU in the trace takes a whole one, as it must with the stock plugin.
    """
    rng = np.random.default_rng(seed)
    with (folder / NODE_LIST).open() as nodes, (folder / POD_LIST).open() as pods:
        sizes = [(r["cpu_milli"], r["memory_mib"], r["gpu"]) for r in csv.DictReader(nodes)]
        running = (row for row in csv.DictReader(pods) if row["pod_phase"] == "Running")
        asked = [(row["cpu_milli"], row["memory_mib"], row["num_gpu"]) for row in running]
    allocatable, requests = np.array(sizes, float) * _UNITS, np.array(asked, float) * _UNITS
    requests = requests[rng.random(len(requests)) < fraction]
    node_of = _spread(requests, allocatable, rng)
    requests, node_of = requests[node_of >= 0], node_of[node_of >= 0]

    deployments = [
        SampleDeployment(f"app-{pod:04}", node, requests[pod, :2])
        for pod, node in enumerate(node_of.tolist())
    ]
    capacity = np.column_stack([allocatable[:, :2], np.full((len(allocatable), 2), _LINK)])
    usage = np.column_stack([requests[:, :2], np.zeros((len(requests), 2))])
    recording = build_recording(capacity, deployments, usage[None])
    _add_gpus(recording, allocatable[:, 2], requests[:, 2])
    return recording


def _spread(requests: Floats, allocatable: Floats, rng: np.random.Generator) -> Counts:
    """Each pod's node, as kube-scheduler's LeastAllocated picks it. -1 if none has room."""
    free, nodes = allocatable.copy(), np.full(len(requests), -1)
    for pod in rng.permutation(len(requests)):
        left = free - requests[pod]
        score = (left[:, :2] / allocatable[:, :2]).mean(axis=1) + rng.random(len(free)) * 1e-6
        if (fits := (left >= -1e-9).all(axis=1)).any():
            node = nodes[pod] = np.where(fits, score, -1).argmax()
            free[node] = left[node]
    return nodes


def _add_gpus(recording: Recording, by_node: Floats, by_pod: Floats) -> None:
    def with_gpus(resources: Resources, count: float) -> Resources:
        return {**resources, GPU: Quantity(f"{count:.0f}")} if count else resources

    cluster = recording.cluster
    for node, count in zip(list(cluster.nodes), by_node.tolist(), strict=True):
        status = replace(node.status, allocatable=with_gpus(node.status.allocatable, count))
        cluster.put(replace(node, status=status))
    for key, count in zip(recording.pods, by_pod.tolist(), strict=True):
        pod = cluster.pods.by_key[key]
        (container,) = pod.spec.containers
        requests = with_gpus(container.resources.requests, count)
        container = replace(container, resources=replace(container.resources, requests=requests))
        cluster.put(replace(pod, spec=replace(pod.spec, containers=(container,))))
