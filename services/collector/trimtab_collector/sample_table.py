"""Looking up many samples at once."""

from collections.abc import Iterable
from itertools import count, repeat

import numpy as np

from trimtab.base.arrays import Floats
from trimtab_collector.samples import Sample, as_arrays


class SampleTable:
    def __init__(self, samples: dict[str, Sample]) -> None:
        # They are converted in the order that they lie in memory. Node by node is far slower.
        times, values = as_arrays(samples.values())
        self._rows = dict(zip(samples, count()))
        self._blank_row = len(samples)
        self._times = np.append(times, np.nan)
        self._values = np.vstack([values, np.full(values.shape[1], np.nan)])

    def find(self, keys: Iterable[str]) -> tuple[Floats, Floats]:
        """As `as_arrays` gives them, with NaN for a key that has no sample."""
        rows = np.fromiter(map(self._rows.get, keys, repeat(self._blank_row)), int)
        return self._times[rows], self._values[rows]
