"""Which nodes to keep, judged by totals alone. Whether the pods really fit is found out later."""

from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab_planner.strategies.pack.prices import Prices

# Few large nodes waste less on DaemonSets and in fragments, so many small ones must save this much.
_WORTH_MORE_NODES = 0.15
_BATCHES = 32  # scarcity is weighed afresh each time that this part of the nodes has been kept
_TINY = 1e-12


class Totals(NamedTuple):
    """Dimension x node, for ordinary pods."""

    capacity: Floats
    used: Floats


def nodes_to_keep(
    totals: Totals, prices: Prices, staying: Mask, optional: Mask, fewest: int
) -> Mask:
    """The `optional` nodes that, with the `staying` ones, hold the pods of both cheaply."""
    need = totals.used @ (staying | optional) - totals.capacity @ staying
    nodes = np.flatnonzero(optional)
    short = need > 0
    # In these units the nodes that are kept must add up to 1 in every dimension.
    capacity = totals.capacity[short][:, nodes] / need[short, None]
    values = prices.values[nodes]
    fullness = (totals.used[:, nodes] / np.maximum(totals.capacity[:, nodes], _TINY)).sum(axis=0)

    kept = _most_useful_first(capacity, values, fullness, hourly=prices.hourly)
    cheap = _without_the_dearest(capacity, values, fullness)
    margin = 0 if prices.hourly else _WORTH_MORE_NODES
    if values @ cheap < (1 - margin) * (values @ kept) - _TINY:
        kept = cheap
    lacking = max(0, fewest - int(staying.sum() + kept.sum()))
    others = np.lexsort((-fullness, values))
    kept[others[~kept[others]][:lacking]] = True

    keep = np.zeros(len(optional), bool)
    keep[nodes[kept]] = True
    return keep


def _most_useful_first(capacity: Floats, values: Floats, fullness: Floats, *, hourly: bool) -> Mask:
    """Keep the nodes that give most of what is lacking, and last the cheapest that suffices."""
    kept, lacking = np.zeros(len(values), bool), np.ones(len(capacity))
    while (lacking > _TINY).any() and not kept.all():
        left = np.flatnonzero(~kept)
        enough = left[(capacity[:, left] >= lacking[:, None] - _TINY).all(axis=0)]
        if len(enough):
            kept[enough[np.lexsort((-fullness[enough], values[enough]))[0]]] = True
            break
        wanted = np.maximum(lacking, 0)
        gives = wanted**2 @ np.minimum(capacity[:, left], wanted[:, None])
        merit = gives / (values[left] + _TINY) if hourly else gives
        best = left[np.lexsort((-fullness[left], values[left], -merit))]
        batch = _while_still_lacking(best[: 1 + len(values) // _BATCHES], capacity, lacking)
        kept[batch] = True
        lacking -= capacity[:, batch].sum(axis=1)
    return kept


def _while_still_lacking(nodes: Indexes, capacity: Floats, lacking: Floats) -> Indexes:
    """The first node, and those after it that would not yet meet a need."""
    short = lacking > _TINY
    meets = (capacity[short][:, nodes].cumsum(axis=1) >= lacking[short, None]).any(axis=0)
    return nodes[: max(1, int((~meets).sum()))]


def _without_the_dearest(capacity: Floats, values: Floats, fullness: Floats) -> Mask:
    """Let each node go that the rest can do without, the dearest and then the emptiest first."""
    kept, spare = np.ones(len(values), bool), capacity.sum(axis=1) - 1 + _TINY
    left = np.lexsort((fullness, -values))
    while len(left := left[(capacity[:, left] <= spare[:, None]).all(axis=0)]):
        count = int((capacity[:, left].cumsum(axis=1) <= spare[:, None]).all(axis=0).sum())
        kept[left[:count]] = False
        spare = spare - capacity[:, left[:count]].sum(axis=1)
        left = left[count:]
    return kept
