"""How many of one workload's pods each node or domain has."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from trimtab.base.arrays import Counts

_MOST_TO_COPY = 100


class SparseCounts:
    """Most workloads are on a few nodes, and an array for each would fill the memory.

    For one that is on many, the array is kept in step, as building it anew would be slow.
    """

    def __init__(self, length: int, indexes: Iterable[int] = ()) -> None:
        self.nonzero: dict[int, int] = Counter(indexes)
        self._length = length
        self._kept: Counts | None = None

    def __getitem__(self, index: int) -> int:
        return self.nonzero.get(index, 0)

    def add(self, index: int, amount: int) -> None:
        if total := self.nonzero.get(index, 0) + amount:
            self.nonzero[index] = total
        else:
            self.nonzero.pop(index, None)
        if self._kept is not None:
            self._kept[index] = total

    def array(self) -> Counts:
        """The caller must neither change it nor keep it."""
        if self._kept is not None:
            return self._kept
        counts = np.zeros(self._length, np.int64)
        counts[list(self.nonzero)] = list(self.nonzero.values())
        if len(self.nonzero) > _MOST_TO_COPY:
            self._kept = counts
        return counts
