"""A bound on the search. It counts work and not time, so the same cluster gets the same plan."""

from collections.abc import Callable

# In units of roughly 10 microseconds.
_FOR_A_ROUND = 40_000
_LEAST_FOR_A_POOL = 1_000
_TO_JUDGE_A_POD = 15
_TO_LIST_SETS = 15
_TO_FIT_A_POD, _NODES_FITTED_PER_UNIT = 40, 50


class Effort:
    """What is left for one pool. Each pool's share goes by its size."""

    def __init__(self, nodes_in_pool: int, nodes_in_cluster: int) -> None:
        self._left = max(_FOR_A_ROUND * nodes_in_pool / nodes_in_cluster, _LEAST_FOR_A_POOL)
        self._to_fit_a_pod = _TO_FIT_A_POD + nodes_in_cluster / _NODES_FITTED_PER_UNIT

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def allow(self, units: int) -> Callable[[], bool]:
        """A test that passes until that much more has been spent, or all of it."""
        floor = max(self._left - units, 0)
        return lambda: self._left > floor

    def count_judged(self, pods: int) -> None:
        self._left -= _TO_JUDGE_A_POD * pods

    def count_listing(self) -> None:
        self._left -= _TO_LIST_SETS

    def count_fit(self, times: float = 1) -> None:
        self._left -= self._to_fit_a_pod * times
