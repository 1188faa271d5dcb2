"""Public usage traces, and recordings made from them. No data is kept in this repository."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Floats
from trimtab.criteria.table import FEWEST_CHANNELS
from trimtab.files.recording import SERIES, Recording
from trimtab_lab.recordings import (
    SMALL_NODE,
    STEP,
    STEPS_A_DAY,
    SampleDeployment,
    build_recording,
    place,
)

STEPS_A_WEEK = 7 * STEPS_A_DAY
_FIRST_DAY = datetime(2013, 8, 8, tzinfo=UTC)
_STEPS_READ = 2 * STEPS_A_WEEK
_MOST_MISSING = 0.05  # of the steps; a machine that lacks more is left out
_KIB = 1024

# How a trace is scaled to a cluster.
_MEAN_SHARES = np.array([0.4, 0.3, 0.15, 0.15])  # of the cluster by channel, before capping
_LARGEST_POD = 0.5  # of the smallest node
_REQUESTED_SHARE = 0.6  # of the cluster's CPU and memory
_LARGEST_REQUEST_PERCENTILE = 95
_REQUEST_UNITS = np.array([1e-3, 2**20])  # whole millicores and MiB
_PINNED_FRACTION = 0.1  # of the pods


class Trace(NamedTuple):
    usage: NDArray[np.float32]  # workload x step x channel
    provisioned: NDArray[np.float32]  # workload x (cores, bytes)


def read_trace(path: Path, first_day: datetime = _FIRST_DAY) -> Trace:
    """A month's folder of Bitbrains' GWA-T-12 files, or arrays that were converted beforehand."""
    if path.is_file():
        data = np.load(path)
        sizes = data["cpu_provisioned_cores"], data["memory_provisioned_bytes"]
        usage = [data[name] for name in SERIES[:FEWEST_CHANNELS]]
        return Trace(np.stack(usage, axis=-1), np.stack(sizes, axis=-1))
    files = sorted(path.glob("*.csv"), key=lambda file: int(file.stem))
    machines = list(filter(None, (_read_machine(file, first_day) for file in files)))
    if not machines:
        raise SystemExit(f"{path} holds no trace of those days. See docs/measurements.md.")
    usages, provisioned = zip(*machines, strict=True)
    return Trace(np.array(usages, np.float32), np.array(provisioned, np.float32))


def _read_machine(file: Path, first_day: datetime) -> tuple[Floats, Floats] | None:
    """One virtual machine's usage, as step x channel, and its cores and bytes."""
    rows = np.loadtxt(file, delimiter=";", skiprows=1, ndmin=2)
    rows = rows[rows[:, 1] > 0]  # with no cores, it was switched off
    # The header says milliseconds, but they are seconds.
    steps = ((rows[:, 0] - first_day.timestamp()) // STEP.total_seconds()).astype(int)
    wanted = (steps >= 0) & (steps < _STEPS_READ)
    row_of_step = np.full(_STEPS_READ, -1)
    row_of_step[steps[wanted]] = np.flatnonzero(wanted)
    missing = row_of_step < 0
    if missing.mean() > _MOST_MISSING:
        return None
    # A gap repeats the row before it, or at the very start the first row.
    first_row = row_of_step[~missing][0]
    rows = rows[np.maximum(np.maximum.accumulate(row_of_step), first_row)]
    _, cores, _, _, cpu_percent, installed_kib, used_kib, _, _, kib_in, kib_out = rows.T
    usage = cores * cpu_percent / 100, used_kib * _KIB, kib_in * _KIB * 8, kib_out * _KIB * 8
    return np.stack(usage, axis=-1), np.max([cores, installed_kib * _KIB], axis=1)


def recording_of(
    trace: Trace,
    nodes: int,
    seed: int,
    first_step: int = 0,
    steps: int = STEPS_A_WEEK,
    requested: float = _REQUESTED_SHARE,
) -> Recording:
    """Each workload as one pod, on nodes of two sizes, scaled to a set share of the cluster."""
    rng = np.random.default_rng(seed)
    capacity = rng.choice([1, 2], nodes)[:, None] * SMALL_NODE  # node x channel
    allocatable = capacity[:, :2]  # cores and bytes

    usage = trace.usage[:, first_step : first_step + steps].astype(float)
    mean_total, wanted_total = usage.sum(axis=0).mean(axis=0), _MEAN_SHARES * capacity.sum(axis=0)
    usage *= np.divide(
        wanted_total, mean_total, out=np.zeros_like(mean_total), where=mean_total > 0
    )
    usage = np.minimum(usage, _LARGEST_POD * capacity.min(axis=0))

    largest_request = np.percentile(trace.provisioned, _LARGEST_REQUEST_PERCENTILE, axis=0)
    requests = np.minimum(trace.provisioned, largest_request).astype(float)
    requests *= requested * allocatable.sum(axis=0) / requests.sum(axis=0)
    requests = np.ceil(requests / _REQUEST_UNITS) * _REQUEST_UNITS

    is_tight = requested > _REQUESTED_SHARE  # in a random order, the last large pod would not fit
    node_of = place(requests, allocatable, rng, largest_first=is_tight).tolist()
    pinned = (rng.random(len(node_of)) < _PINNED_FRACTION).tolist()
    deployments = [
        SampleDeployment(f"app-{pod:04}", node_of[pod], requests[pod], pinned[pod])
        for pod in range(len(node_of))
    ]
    return build_recording(capacity, deployments, usage.transpose(1, 0, 2))
