"""Made-up recordings: usage laid on a cluster filled by requests, as a scheduler fills it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from trimtab.base import clock
from trimtab.base.arrays import Counts, Floats
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import Cluster
from trimtab.files.recording import Recording
from trimtab.files.snapshot import SNAPSHOT_KINDS
from trimtab.objects import marks
from trimtab.objects.bandwidth import BANDWIDTH
from trimtab.objects.kinds import Json
from trimtab_lab import manifests

GIB = 2**30
SMALL_NODE = np.array([16, 64 * GIB, 5e9, 5e9])  # cores, bytes, and bits a second in and out
STEP = timedelta(minutes=5)
STEPS_A_DAY = 288
_STEPS_AN_HOUR = 12
_START = datetime(2026, 1, 1, tzinfo=UTC)
_CREATED = _START - timedelta(days=31)
_MOST_PODS = 110
_TEMPLATE_HASH = "5d8f7c9b6"
# By channel. A pod receives three tenths of what it sends.
_NOISE = (0.08, 0.01, 0.1, 0.1)
_PROFILE_UNITS = (1, GIB, 3e8, 1e9)


class SampleDeployment(NamedTuple):
    """A Deployment with one replica."""

    name: str
    node: int
    requests: Floats  # cores and bytes
    pinned: bool = False  # opted out of moves
    critical: bool = False  # high priority, Guaranteed, and slow to start


class _Profile(NamedTuple):
    """A kind of workload in the sample."""

    deployments: int
    activity: Callable[[], Floats]  # draws one Deployment's, from 0 to 1 at each step
    idle: Sequence[float]  # cores, GiB and Gbit/s
    busy: Sequence[float]


def place(
    requests: Floats, allocatable: Floats, rng: np.random.Generator, *, largest_first: bool = False
) -> Counts:
    """Each pod's node: in random order, the one that it leaves least and most evenly requested."""
    requested, pod_counts = np.zeros_like(allocatable), np.zeros(len(allocatable))
    nodes = np.zeros(len(requests), np.int64)
    order = rng.permutation(len(requests))
    if largest_first:
        sizes = (requests / allocatable.sum(axis=0)).max(axis=1)
        order = order[np.argsort(-sizes[order], kind="stable")]
    for pod in order:
        shares = (requested + requests[pod]) / allocatable
        tie_breaker = rng.random(len(allocatable)) * 1e-6
        cost = shares.mean(axis=1) + shares.std(axis=1) + tie_breaker
        cost[(shares.max(axis=1) > 1) | (pod_counts >= _MOST_PODS)] = np.inf
        if np.isinf(cost.min()):
            raise TrimtabError("The pods do not fit. Use more nodes.")
        node = nodes[pod] = cost.argmin()
        requested[node] += requests[pod]
        pod_counts[node] += 1
    return nodes


def build_recording(
    capacity: Floats, deployments: Sequence[SampleDeployment], usage: Floats
) -> Recording:
    """`capacity` is node x channel, and `usage` is step x Deployment x channel."""
    items = [_node(number, row) for number, row in enumerate(capacity)]
    for deployment in deployments:
        items += _manifests(deployment)
    cluster = Cluster(
        SNAPSHOT_KINDS[item["kind"]].read(msgspec.json.encode(item)) for item in items
    )
    return Recording(cluster, list(cluster.pods.by_key), usage.astype(np.float32), _START, STEP)


def sample_recording(seed: int = 0, days: int = 5) -> Recording:
    """A shop on twelve nodes: sites that follow the sun, nightly batches, streams and bursts."""
    rng = np.random.default_rng(seed)
    usage = {
        f"{name}-{number}": _draw_usage(profile, rng)
        for name, profile in _profiles(days, rng).items()
        for number in range(profile.deployments)
    }
    capacity = np.array([SMALL_NODE] * 8 + [2 * SMALL_NODE] * 4)
    cores = rng.choice([0.5, 1, 2, 4], len(usage), p=[0.4, 0.35, 0.2, 0.05])
    requests = np.stack([cores, cores * 4 * GIB], axis=1)
    nodes = place(requests, capacity[:, :2], rng).tolist()
    deployments = [
        SampleDeployment(
            name, node, requested, pinned=rng.random() < 0.05, critical=rng.random() < 0.3
        )
        for name, node, requested in zip(usage, nodes, requests, strict=True)
    ]
    return build_recording(capacity, deployments, np.stack(list(usage.values()), axis=1))


def _profiles(days: int, rng: np.random.Generator) -> dict[str, _Profile]:
    hours = np.arange(days * STEPS_A_DAY) / _STEPS_AN_HOUR

    def daily(peak_hour: float, hours_each_side: float) -> Floats:
        hours_from_peak = (hours - peak_hour + 12) % 24 - 12
        activity: Floats = np.exp(-((hours_from_peak / hours_each_side) ** 4))  # a flat top
        return activity

    def bursts() -> Floats:
        """Two hours long, and about one a day."""
        starts = rng.random(len(hours)) < 1 / 250
        running = np.convolve(starts, np.ones(2 * _STEPS_AN_HOUR))[: len(hours)]
        activity: Floats = np.minimum(running, 1)
        return activity

    return {
        "web": _Profile(40, lambda: daily(rng.normal(14, 1), 6), (0.2, 2, 0.02), (1.6, 3, 0.1)),
        "batch": _Profile(12, lambda: daily(rng.choice([2, 4]), 0.8), (0.1, 1, 0), (6, 10, 0.1)),
        "video": _Profile(8, lambda: daily(20.5, 2), (0.2, 2, 0.1), (0.8, 2, 2)),
        "build": _Profile(12, bursts, (0.1, 1, 0), (4, 8, 0.1)),
        "cache": _Profile(12, lambda: daily(14, 6), (0.2, 10, 0.05), (0.4, 11, 0.2)),
        "api": _Profile(60, lambda: daily(14, 7), (0.3, 1.5, 0.01), (0.5, 1.5, 0.03)),
    }


def _draw_usage(profile: _Profile, rng: np.random.Generator) -> Floats:
    """One Deployment's, as step x channel."""
    swing = np.subtract(profile.busy, profile.idle)
    cores, gib, gbits = np.add(profile.idle, profile.activity()[:, None] * swing).T
    levels = np.stack([cores, gib, gbits, gbits], axis=1)
    noise = rng.lognormal(0, _NOISE, levels.shape)
    size = rng.lognormal(0, 0.25)
    usage: Floats = levels * noise * size * _PROFILE_UNITS
    return usage


def _node(number: int, capacity: Floats) -> Json:
    cores, memory, bandwidth = capacity[:3]
    node = manifests.node(f"node-{number:03}", cpu=f"{cores:.0f}", memory=f"{memory:.0f}")
    node["metadata"]["annotations"] = {BANDWIDTH: f"{bandwidth / 1e9:.0f}G"}
    node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    return node


def _manifests(deployment: SampleDeployment) -> Iterator[Json]:
    """The Deployment, its ReplicaSet and its pod."""
    requests = {
        "cpu": f"{deployment.requests[0] * 1000:.0f}m",
        "memory": f"{deployment.requests[1] / 2**20:.0f}Mi",
    }
    container = {"name": "app", "image": "app:1", "resources": {"requests": requests}}
    spec = {"containers": [container], "priority": 1000 * deployment.critical}
    labels = {"app": deployment.name, "pod-template-hash": _TEMPLATE_HASH}
    meta: Json = {"namespace": "apps", "labels": labels}
    meta["annotations"] = {marks.DO_NOT_DISRUPT: "true"} if deployment.pinned else {}
    template, owners = {"metadata": meta, "spec": spec}, list[Json]()
    replica_set = f"{deployment.name}-{_TEMPLATE_HASH}"
    for kind, name in (("Deployment", deployment.name), ("ReplicaSet", replica_set)):
        yield {
            "kind": kind,
            "metadata": {"namespace": "apps", "name": name, "ownerReferences": owners},
            "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
            "status": dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), 1),
        }
        owners = [{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}]
    ready_at = clock.format_time(_CREATED + timedelta(minutes=2 * deployment.critical))
    yield {
        "kind": "Pod",
        "metadata": {**meta, "name": f"{replica_set}-x2k4q", "ownerReferences": owners},
        "spec": {**spec, "nodeName": f"node-{deployment.node:03}"},
        "status": {
            "phase": "Running",
            "qosClass": "Guaranteed" if deployment.critical else "Burstable",
            "startTime": clock.format_time(_CREATED),
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ready_at}],
        },
    }
