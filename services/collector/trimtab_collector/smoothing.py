"""Exponential smoothing by elapsed time, so that the polling rate does not change the result."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count, repeat
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.criteria.table import CHANNELS
from trimtab.load.smoothing import weight_of_the_past

_NO_ROW = -1


@dataclass(frozen=True)
class SmoothedUsage:
    """The smoothed usage of each node and pod, with a row for each."""

    rows: dict[Hashable, int] = field(default_factory=dict)
    times: Floats = field(default_factory=lambda: np.empty(0))  # of each row's last sample
    values: Floats = field(default_factory=lambda: np.empty((0, len(CHANNELS))))
    waiting: "SmoothedUsage | None" = None  # the same for contention, if any node reports it

    def __getitem__(self, key: Hashable) -> list[float]:
        values: list[float] = self.values[self.rows[key]].tolist()
        return values

    def blended(
        self, keys: Sequence[Hashable], times: Floats, values: Floats, window: timedelta
    ) -> Self:
        """The new averages, in the order of `keys`. A key that has no sample now is forgotten."""
        values = values.copy()
        old_rows = np.fromiter(map(self.rows.get, keys, repeat(_NO_ROW)), int, len(keys))
        seen = old_rows != _NO_ROW
        last_times, last = self.times[old_rows[seen]], self.values[old_rows[seen]]
        # A sample served a second time has no elapsed time, and so changes nothing.
        kept = weight_of_the_past(times[seen] - last_times, window)[:, None]
        mixed = kept * last + (1 - kept) * values[seen]
        values[seen] = np.where(np.isnan(last), values[seen], mixed)
        return type(self)(dict(zip(keys, count())), times, values, self.waiting)
