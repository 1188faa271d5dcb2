"""Looking up many samples at once."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import count, repeat
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats
from trimtab_collector.samples import Sample, as_arrays


class SampleTable(Mapping[str, Sample]):
    def __init__(self, keys: Iterable[str], times: Floats, values: Floats) -> None:
        """As `as_arrays` gives them."""
        self._rows = dict(zip(keys, count()))
        self._blank_row = len(times)
        self._times = np.append(times, np.nan)
        self._values = np.vstack([values, np.full(values.shape[1], np.nan)])

    @classmethod
    def of(cls, samples: Mapping[str, Sample]) -> Self:
        if isinstance(samples, cls):
            return samples
        # They are converted in the order that they lie in memory. Node by node is far slower.
        return cls(samples, *as_arrays(samples.values()))

    def __getitem__(self, key: str) -> Sample:
        row = self._rows[key]
        return Sample(datetime.fromtimestamp(self._times[row], UTC), self._values[row].tolist())

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, keys: Iterable[str]) -> tuple[Floats, Floats]:
        """With NaN for a key that has no sample."""
        rows = np.fromiter(map(self._rows.get, keys, repeat(self._blank_row)), int)
        return self._times[rows], self._values[rows]
