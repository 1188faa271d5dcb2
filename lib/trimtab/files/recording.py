"""Recordings: a cluster, and what each of its pods used, step by step."""

import json
import zlib
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.words import first_few
from trimtab.cluster.state import Cluster
from trimtab.criteria.table import CHANNELS, FEWEST_CHANNELS
from trimtab.files.documents import MIB
from trimtab.files.recorded_stalls import STALL_ARRAYS, RecordedStalls
from trimtab.files.snapshot import read_snapshot, write_snapshot
from trimtab.messages.envelope import MAX_AMOUNT

CLUSTER_FILE, USAGE_FILE = "cluster.json", "usage.npz"
SERIES = tuple(channel.recorded_as for channel in CHANNELS)  # the arrays of usage, pod x step
_REQUIRED_SERIES = SERIES[:FEWEST_CHANNELS]
MAX_BYTES = 2048 * MIB  # of usage, unpacked
_CURE = "`trimtab record FOLDER` makes a good recording."
_YEAR_3000 = 32_503_680_000  # in Unix seconds
_A_DAY = 86400  # seconds
# What zipfile and numpy may raise on a damaged file.
_READ_ERRORS = (OSError, ValueError, EOFError, MemoryError, RuntimeError, BadZipFile, zlib.error)


@dataclass(frozen=True)
class Recording:
    cluster: Cluster
    pods: list[str]  # namespace/name
    usage: NDArray[np.float32]  # step x pod x channel; NaN throughout a channel that it lacks
    start: datetime
    step: timedelta
    stalls: RecordedStalls | None = None

    def __post_init__(self) -> None:
        """Pad `usage` with NaN for any channels that its maker did not know of."""
        if missing := len(CHANNELS) - self.usage.shape[2]:
            padded = np.pad(self.usage, ((0, 0), (0, 0), (0, missing)), constant_values=np.nan)
            object.__setattr__(self, "usage", padded)


def read_recording(folder: str) -> Recording:
    root = Path(folder)
    if missing := [name for name in (CLUSTER_FILE, USAGE_FILE) if not (root / name).is_file()]:
        fault = f"has no {' or '.join(missing)}" if root.is_dir() else "is not a folder"
        raise BadInputError(
            f"{folder} {fault}. A recording is a folder that holds "
            f"{CLUSTER_FILE} and {USAGE_FILE}. {_CURE}"
        )
    try:
        arrays = _unpack(root / USAGE_FILE)
        pods = _pod_keys(arrays["pods"])
        usage = _usage(arrays, pods)
        stalls = RecordedStalls.from_arrays(arrays, len(usage))
        start = _number(arrays, "start", 0, _YEAR_3000, "Unix seconds")
        step = _number(arrays, "step_seconds", 1, _A_DAY, f"from 1 to {_A_DAY}")
    except _READ_ERRORS as error:
        raise BadInputError(f"Cannot use {root / USAGE_FILE}: {error}. {_CURE}") from error
    cluster = read_snapshot([str(root / CLUSTER_FILE)])
    if not cluster.nodes:
        raise BadInputError(f"{root / CLUSTER_FILE} has no nodes. {_CURE}")
    known = cluster.keys("Pod")
    if unknown := [pod for pod in pods if pod not in known]:
        raise BadInputError(
            f"{USAGE_FILE} has usage for pods that {CLUSTER_FILE} lacks: {first_few(unknown)}. "
            "Are the two files from one recording?"
        )
    return Recording(
        cluster, pods, usage, datetime.fromtimestamp(start, UTC), timedelta(seconds=step), stalls
    )


def check_destination(folder: str) -> None:
    root = Path(folder)
    if root.is_file() or any((root / name).exists() for name in (CLUSTER_FILE, USAGE_FILE)):
        raise BadInputError(f"{folder} is taken. Name a new folder, or delete what is there.")


def write_recording(recording: Recording, folder: str) -> None:
    root = Path(folder)
    arrays: dict[str, Any] = {
        name: series
        for name, series in zip(SERIES, recording.usage.T, strict=True)
        if name in _REQUIRED_SERIES or (series > 0).any()  # omit an unmeasured later channel
    }
    arrays |= {
        "pods": np.array(recording.pods, str),
        "start": round(recording.start.timestamp()),
        "step_seconds": round(recording.step.total_seconds()),
    }
    if recording.stalls:
        arrays |= recording.stalls.arrays()
    try:
        root.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(root / USAGE_FILE, **arrays)
        (root / CLUSTER_FILE).write_text(json.dumps(write_snapshot(recording.cluster)))
    except OSError as error:
        raise TrimtabError(f"Cannot write to {folder}: {error.strerror}.") from error


def _unpack(path: Path) -> dict[str, NDArray[Any]]:
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES // MIB} MiB")
    required = ("pods", *_REQUIRED_SERIES, "start", "step_seconds")
    with np.load(path, allow_pickle=False) as archive:
        if missing := [name for name in required if name not in archive]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        known = (*required, *SERIES, *STALL_ARRAYS)
        wanted = dict.fromkeys(name for name in known if name in archive)
        return {name: np.asarray(archive[name]) for name in wanted}


def _pod_keys(array: NDArray[Any]) -> list[str]:
    holds_text = array.dtype.kind in "SU"
    if array.ndim != 1 or not holds_text or not len(array):
        raise ValueError("pods must be a list of namespace/name, with one at least")
    names: list[str] = array.astype(str).tolist()
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"pods names {first_few(repeated)} more than once")
    return names


def _usage(arrays: dict[str, NDArray[Any]], pods: list[str]) -> NDArray[np.float32]:
    recorded = {column: name for column, name in enumerate(SERIES) if name in arrays}
    first = arrays[SERIES[0]]
    for name in recorded.values():
        _check_series(name, arrays[name], first, pods)
    usage = np.full((first.shape[1], len(pods), len(CHANNELS)), np.nan, np.float32)
    for column, name in recorded.items():
        usage[:, :, column] = arrays[name].T
    return usage


def _check_series(name: str, series: NDArray[Any], first: NDArray[Any], pods: list[str]) -> None:
    if series.ndim != 2 or not _holds_numbers(series):
        raise ValueError(f"{name} must be a table of numbers, pods by steps")
    rows, steps = series.shape
    if rows != len(pods):
        raise ValueError(f"{name} has {rows} rows, but there are {len(pods)} pods")
    if not steps or steps != first.shape[1]:
        raise ValueError(f"{name} has {steps} steps; each series needs the same, and one at least")
    in_range = (series >= 0) & (series <= np.float64(MAX_AMOUNT))
    if not in_range.all():
        pod, step = np.unravel_index(in_range.argmin(), in_range.shape)
        raise ValueError(f"{name} is {series[pod, step]} for {pods[pod]} at step {step}")


def _holds_numbers(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fiu"  # floats, integers or unsigned integers


def _number(arrays: dict[str, NDArray[Any]], name: str, least: int, most: int, form: str) -> float:
    array = arrays[name]
    if array.size != 1 or not _holds_numbers(array) or not least <= array.item() <= most:
        raise ValueError(f"{name} must be one number, {form}")
    return float(array.item())
