"""When the scenarios make a node a source, and when a source has been unloaded enough."""

import numpy as np

from trimtab.base.arrays import Indexes, Mask
from trimtab_planner.projected_load import ProjectedLoad
from trimtab_planner.strategies.balance.objective import CEILING_TO_OVERLOAD

_NEGLIGIBLE_CHANCE = 0.004  # scenarios with less weight than this, together, are ignored
_SHARE_ROUNDING = 1e-6  # more than the rounding error of single-precision floats

# A source is unloaded until it is well clear of turning hot, so that ordinary noise does not make
# it hot again. There is a margin here for each `HotCause` of trimtab.load.hot.
#
# ABOVE_POOL: a source may keep this fraction of the gap between the pool's mean load and `high`
# times that mean. With `high` at 1.25, 0.4 allows 10% above the mean, and 0.6 allows 15%.
_GAP_KEPT_IF_HOT = 0.4
_GAP_KEPT_IF_NOT_HOT = 0.6  # larger, so that a source just unloaded does not lose pods to noise
# OVER_CEILING: every share must end this far under the ceiling.
_MARGIN_UNDER_CEILING = 0.05

_CHANCE_WORTH_A_CHAIN = 0.02  # of overload


def may_soon_pass_ceiling(projected: ProjectedLoad) -> Mask:
    """The nodes that are under the ceiling now, but above it in enough of the scenarios.

    A node that is above it now is left out, since the scorer must first confirm that it is hot.
    """
    chance = projected.chance_above(projected.scoring.ceiling + _SHARE_ROUNDING)
    return (chance > _NEGLIGIBLE_CHANCE) & ~projected.over_ceiling


def needs_a_chain(projected: ProjectedLoad, sources: Indexes) -> Mask:
    """For each source, whether it is worth several moves at once: it is hot, or may overload."""
    may_overload = projected.chance_above(projected.scoring.ceiling + CEILING_TO_OVERLOAD, sources)
    worth_it: Mask = projected.hot[sources] | (may_overload > _CHANCE_WORTH_A_CHAIN)
    return worth_it


def needs_unloading(projected: ProjectedLoad, sources: Indexes, hot: Mask) -> Mask:
    """For each source, whether it should lose more pods. `hot` has an entry for each source too."""
    scoring, by_scenario = projected.scoring, projected.by_scenario
    gap_kept = np.where(hot, _GAP_KEPT_IF_HOT, _GAP_KEPT_IF_NOT_HOT)[:, None]
    most_loads = by_scenario.mean_load * (1 + gap_kept * (scoring.high - 1))  # source x scenario
    too_heavy = by_scenario.loads[sources] > most_loads
    chance_too_heavy = too_heavy @ projected.scenarios.imbalance_weights
    chance_too_full = projected.chance_above(scoring.ceiling - _MARGIN_UNDER_CEILING, sources)
    should_lose_pods: Mask = (chance_too_heavy > _NEGLIGIBLE_CHANCE) | (
        chance_too_full > _NEGLIGIBLE_CHANCE
    )
    return should_lose_pods
