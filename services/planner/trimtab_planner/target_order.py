"""The best of a pod's legal targets, for a strategy that does not care about load."""

from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.load.hot import over_ceiling
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft

_REMOTENESS_COST = 0.05  # in load, for each of another zone and another node group
_TARGETS_TRIED_AT_PEAK = 32


def best_target(draft: Draft, candidate: Candidate, targets: Mask) -> int:
    """`targets` must not be empty."""
    for drawback in _drawbacks(draft, candidate):
        if (targets & ~drawback).any():
            targets = targets & ~drawback
    nodes = np.flatnonzero(targets)
    costs = _costs(draft, candidate)[nodes]
    if len(nodes) > _TARGETS_TRIED_AT_PEAK:
        cheapest = np.sort(np.argpartition(costs, _TARGETS_TRIED_AT_PEAK)[:_TARGETS_TRIED_AT_PEAK])
        nodes, costs = nodes[cheapest], costs[cheapest]

    load = draft.projected.by_scenario
    shares = load.shares[nodes] + candidate.scenario_usage * load.share_per_unit[nodes]
    may_pass_ceiling = over_ceiling(shares.max(axis=(1, 2)), draft.projected.scoring)
    return int(nodes[np.lexsort((costs, may_pass_ceiling))[0]])


def _drawbacks(draft: Draft, candidate: Candidate) -> Iterator[Mask]:
    """The weightiest first."""
    yield draft.pool.vacant
    yield from (nodes for _, nodes in draft.worsened_preferences(candidate))
    yield draft.doubling_up(candidate)


def _costs(draft: Draft, candidate: Candidate) -> Floats:
    """The lightest node is best. With `pack` on the heaviest is, as the lightest may be emptied."""
    loads = draft.projected.loads
    by_load = -loads if draft.projected.scoring.only_ceiling_counts else loads
    costs: Floats = by_load + _REMOTENESS_COST * draft.remoteness(candidate)
    return costs
