"""The one definition of "hot", for the scorer and the planner.

A node is hot if its fullest share is over the ceiling, or if it scores well above its pool. The
scorer says so only once several checks in a row agree. Each array has an entry for each node.
Waiting for a core comes in through the share of CPU: see `contention`.

A new way to be hot needs a `HotCause`, its words in `why_hot` and `why_none_is_hot`, and a margin
in the planner's balance/thresholds.py. The scorer's `_state_if_not_hot` says why a node is not hot.
"""

from enum import Enum, auto
from functools import reduce
from typing import assert_never

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.criteria.table import CRITERIA
from trimtab.settings.scoring import Scoring

ROUNDING = 1e-9  # a figure exactly at a limit is not above it
# A pod that adds less than this share may be swapped onto a node that is above the ceiling.
NEXT_TO_NOTHING = 0.005


class HotCause(Enum):
    OVER_CEILING = auto()  # some share is above `ceiling`
    ABOVE_POOL = auto()  # the score is above `high` times the mean, and some share reaches `floor`


def hot_by_cause(
    scores: Floats, fullest: Floats, mean: Floats | float | None, scoring: Scoring
) -> dict[HotCause, Mask]:
    """The nodes that each cause makes hot. `fullest` is each node's largest share."""
    causes = {HotCause.OVER_CEILING: over_ceiling(fullest, scoring)}
    if mean is not None and not scoring.only_ceiling_counts:
        above_pool = scores > scoring.high * mean + ROUNDING
        causes[HotCause.ABOVE_POOL] = above_pool & reaches_floor(fullest, scoring)
    return causes


def is_hot(scores: Floats, fullest: Floats, mean: Floats | float | None, scoring: Scoring) -> Mask:
    """`mean` is the pool's. It is an array where each node stands for another what-if."""
    return reduce(np.logical_or, hot_by_cause(scores, fullest, mean, scoring).values())


def why_hot(
    scores: Floats, shares: Floats, measured: Floats, takes_pods: Mask, scoring: Scoring
) -> dict[int, str]:
    """By index of each hot node: its first cause, in words.

    `shares` is node x criterion, as they count. `measured` is the same without contention.
    """
    fullest, mean = shares.max(axis=1), pool_mean(scores, takes_pods)

    def describe(cause: HotCause, node: int) -> str:
        match cause:
            case HotCause.OVER_CEILING:
                criterion = int(shares[node].argmax())
                level = f"{CRITERIA[criterion].name} is at {measured[node, criterion]:.0%}"
                if measured[node, criterion] < fullest[node]:
                    level += f" but counts as {fullest[node]:.0%}"
                return f"{level}, above the {scoring.ceiling:.0%} ceiling"
            case HotCause.ABOVE_POOL:
                limit = f"{scoring.high:g} x the pool's mean of {mean:.2f}"
                return f"score {scores[node]:.2f} is above {limit}"
        assert_never(cause)

    reasons: dict[int, str] = {}
    for cause, hot in hot_by_cause(scores, fullest, mean, scoring).items():
        for node in np.flatnonzero(hot).tolist():
            if node not in reasons:
                reasons[node] = describe(cause, node)
    return reasons


def why_none_is_hot(scoring: Scoring) -> str:
    if scoring.only_ceiling_counts:
        return f"none has a share above the {scoring.ceiling:.0%} ceiling"
    return (
        f"none scores above {scoring.high:g} x the mean, "
        f"or has a share above the {scoring.ceiling:.0%} ceiling"
    )


def is_under_floor(fullest: float, scoring: Scoring) -> bool:
    """Whether a node with this largest share is too idle to be a source, whatever its score."""
    return fullest < scoring.floor - ROUNDING


def reaches_floor(fullest: Floats, scoring: Scoring) -> Mask:
    """Requests often put a node exactly at the floor, and planning's sums round either way."""
    return fullest >= scoring.floor - ROUNDING


def is_no_worse(before: Floats, after: Floats, scoring: Scoring) -> Mask:
    """For shares by channel: each ends under the ceiling, or rises by next to nothing."""
    no_worse: Mask = ~over_ceiling(after, scoring) | (after - before <= NEXT_TO_NOTHING)
    return np.asarray(no_worse.all(axis=-1))


def over_ceiling(shares: Floats, scoring: Scoring) -> Mask:
    """Whether each share is above the ceiling. The array may have any shape."""
    return shares > scoring.ceiling + ROUNDING


def pool_mean(scores: Floats, takes_pods: Mask) -> float | None:
    """The mean score of the nodes that can take pods, if any can."""
    return float(scores[takes_pods].mean()) if takes_pods.any() else None
