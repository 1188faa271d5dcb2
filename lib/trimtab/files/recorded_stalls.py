"""A recording's pressure stall figures, which are of nodes as well as of pods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trimtab.objects.metrics import Stall

_KEYS = "stall_keys"
_SERIES = {"waiting": "cpu_waiting", "throttled": "cpu_throttled"}  # by field of `Stall`
STALL_ARRAYS = (_KEYS, *_SERIES.values())
BYTES_PER_STALL = len(_SERIES) * np.dtype(np.float32).itemsize


@dataclass(frozen=True)
class RecordedStalls:
    keys: list[str]  # nodes' names, and pods' namespace/name
    series: dict[str, NDArray[np.float32]]  # by field of `Stall`: key x step, with NaN for a gap

    @classmethod
    def empty(cls, keys: list[str], steps: int) -> Self:
        shape = len(keys), steps
        return cls(keys, {field: np.full(shape, np.nan, np.float32) for field in _SERIES})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], steps: int) -> Self | None:
        """None if there are no such arrays. Raises ValueError if they are malformed."""
        missing = [name for name in STALL_ARRAYS if name not in arrays]
        if len(missing) == len(STALL_ARRAYS):
            return None
        if missing:
            raise ValueError(f"it has stall figures, but lacks {', '.join(missing)}")
        keys = arrays[_KEYS]
        if keys.ndim != 1 or keys.dtype.kind not in "SU":
            raise ValueError(f"{_KEYS} must be a list of nodes' names and pods' namespace/name")
        for name in _SERIES.values():
            if arrays[name].shape != (len(keys), steps) or arrays[name].dtype.kind not in "fiu":
                raise ValueError(f"{name} must be a table of numbers, {_KEYS} by steps")
        series = {field: arrays[name].astype(np.float32) for field, name in _SERIES.items()}
        return cls(keys.astype(str).tolist(), series)

    def arrays(self) -> dict[str, NDArray[Any]]:
        series = {name: self.series[field] for field, name in _SERIES.items()}
        return {_KEYS: np.array(self.keys, str), **series}

    def since(self, step: int) -> Self:
        return type(self)(self.keys, {field: each[:, step:] for field, each in self.series.items()})

    def at(self, step: int) -> dict[str, Stall]:
        columns = (self.series[field][:, step].tolist() for field in _SERIES)
        return {
            key: Stall(*(None if math.isnan(figure) else figure for figure in figures))
            for key, *figures in zip(self.keys, *columns, strict=True)
        }
