"""A node's score: TOPSIS, or a weighted sum."""

from typing import Literal

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.settings.scoring import Scoring

_NO_DISTANCE = 1e-12


def topsis(
    shares: Floats, weights: Floats, reference: Literal["absolute", "relative"], pool: Floats
) -> Floats:
    """Each node's closeness to the heaviest ideal, from 0 to 1. `shares` is node x criterion.

    The ideals are an empty node and a full one or, if `relative`, the extremes of `pool`, which
    has the shares of the nodes that take pods.
    """
    lightest, heaviest = np.zeros(len(weights)), np.ones(len(weights))
    if reference == "relative" and len(pool):
        lightest, heaviest = pool.min(axis=0), pool.max(axis=0)
    shares = np.clip(shares, lightest, heaviest)
    to_lightest = np.linalg.norm((shares - lightest) * weights, axis=1)
    to_heaviest = np.linalg.norm((shares - heaviest) * weights, axis=1)
    total = to_lightest + to_heaviest
    midway = np.full(len(total), 0.5)  # for when the two ideals are one: all nodes are alike
    scores: Floats = np.divide(to_lightest, total, out=midway, where=total > _NO_DISTANCE)
    return scores


def node_scores(shares: Floats, weights: Floats, scoring: Scoring, pool: Floats) -> Floats:
    if scoring.method == "sum":
        return shares @ weights
    return topsis(shares, weights, scoring.reference, pool)
