"""A lower bound on the nodes that hold a cluster's pods: the fewest whose totals suffice.

It lets pods be cut into any pieces and be moved at will, so no real packing can use fewer.
"""

from itertools import combinations, islice
from math import comb

import numpy as np

from trimtab.base.arrays import Floats, Mask

_MOST_SETS, _SETS_AT_ONCE = 3_000_000, 20_000
_ROUNDS = 3000
_ROUNDING = 1e-6


def fewest_nodes(capacity: Floats, need: Floats, staying: Mask) -> int:
    """`capacity` is node x dimension, and `need` is by dimension."""
    lacking = need * (1 - _ROUNDING) - capacity[staying].sum(axis=0)
    if not (short := lacking > 0).any():
        return int(staying.sum())
    shares = capacity[~staying][:, short] / lacking[short]
    count = _by_weighted_sums(shares)
    while comb(len(shares), count) <= _MOST_SETS and not _some_set_suffices(shares, count):
        count += 1
    return int(staying.sum()) + count


def _by_weighted_sums(shares: Floats) -> int:
    """Nodes that suffice in every dimension suffice in any weighted sum of them.

    So each choice of weights gives a bound, and we look for the highest. At best it is that of
    the linear programme.
    """
    weights, bound = np.full(shares.shape[1], 1 / shares.shape[1]), 0
    for turn in range(_ROUNDS):
        values = shares @ weights
        largest_first = np.argsort(-values)
        count = int(np.searchsorted(values[largest_first].cumsum(), 1)) + 1
        bound = max(bound, min(count, len(shares)))
        weights *= np.exp((1 - shares[largest_first[:count]].sum(axis=0)) / np.sqrt(1 + turn))
        weights /= weights.sum()
    return bound


def _some_set_suffices(shares: Floats, count: int) -> bool:
    sets = combinations(range(len(shares)), count)
    while batch := list(islice(sets, _SETS_AT_ONCE)):
        chosen = np.zeros((len(batch), len(shares)))
        np.put_along_axis(chosen, np.array(batch), 1, axis=1)
        if (chosen @ shares >= 1).all(axis=1).any():
            return True
    return False
