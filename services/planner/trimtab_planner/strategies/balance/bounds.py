"""Quick, optimistic figures for a move's gain, so that the search values few moves exactly.

In one scenario, let a move take load `s` off a source whose load is `S`, and put load `t` on a
target whose load is `T`. The two differ if the nodes differ in size. With `n` nodes whose mean load
is `M`, the sum of squared deviations from the mean falls by:

    2s(S - M) - s^2      the source's penalty, which the pod takes away
    - 2t(T - M) - t^2    the target's penalty, which the pod brings
    + (t - s)^2 / n      since the mean shifts

The terms in `s` and `t` alone are the pod's usage times a *slope*: how fast the objective rises
with a node's usage. Risk is given a slope too. Slopes are node x channel x scenario and do not
depend on the pod, so one product serves many pods. `usage` is pod x channel x scenario.
"""

import numpy as np

from trimtab.base.arrays import Indexes
from trimtab.criteria.arrays import COLUMNS, CRITERION_INDEX
from trimtab.criteria.table import CRITERIA
from trimtab_planner.arrays import Float32s
from trimtab_planner.strategies.balance.objective import RISK_TAIL_SLOPE, TARGET_MARGIN, Objective

# The channels whose share always adds to a node's load: those of the criteria that every node
# has, and that have no second channel which might be the busier. Today, CPU and memory.
_ADDITIVE_CHANNELS = np.array(
    [COLUMNS[each].start for each in CRITERIA if len(each.channels) == 1 and not each.optional]
)
# The square of their sum has a term for each pair of them: (a + b)^2 = 1aa + 2ab + 1bb. These are
# each term's two channels, as positions in _ADDITIVE_CHANNELS, and its coefficient.
_FIRST_OF_PAIR, _SECOND_OF_PAIR = np.triu_indices(len(_ADDITIVE_CHANNELS))
_PAIR_COEFFICIENTS = np.where(_FIRST_OF_PAIR == _SECOND_OF_PAIR, 1, 2).astype(np.float32)


def gain_slopes(objective: Objective, sources: Indexes) -> Float32s:
    """By source. A pod's usage times these is a loose bound on its gain, whatever the target.

    The three squares above never add up to more than 0, so they are left out. That leaves
    2s(S - M) + 2t(M - T), with the best case taken for each part, and the most that the source's
    risk could fall. It is a true bound as long as no scenario gives the pod a negative usage.
    """
    by_scenario = objective.by_scenario
    loads, mean_load = by_scenario.loads, by_scenario.mean_load
    share_per_unit = by_scenario.share_per_unit[sources]

    source_above_mean = (loads[sources] - mean_load)[:, None] * share_per_unit
    # The best target imaginable is as lightly loaded as the lightest node. It is also as small as
    # the smallest node, since a pod fills more of a small node.
    lightest_load = np.minimum(loads.min(axis=0), mean_load)
    target_below_mean = (mean_load - lightest_load) * by_scenario.share_per_unit.max(axis=0)
    gap = np.maximum(source_above_mean, 0) + target_below_mean
    slopes: Float32s = gap * (
        2 * _channel_weights(objective)[:, None] * objective.penalty_per_squared_deviation
    )

    # Risk never falls faster than it does at the top of its parabola.
    at_risk = by_scenario.shares[sources] > objective.risk_start
    steepest_risk = 2 * objective.risk_width * objective.penalty_per_risk
    slopes += at_risk * share_per_unit * steepest_risk
    return slopes


def gain_upper_bounds(usage: Float32s, slopes: Float32s) -> Float32s:
    """For each pod (p), with its source's slopes: the sum over channels (c) and scenarios (s)."""
    gains: Float32s = np.einsum("pcs,pcs->p", np.abs(usage), slopes)
    return gains


def low_penalty_estimates(objective: Objective, usage: Float32s, targets: Indexes) -> Float32s:
    """Pod x target: a low estimate of the target's penalty, less the gain from the mean's shift.

    It is 2t(T - M) + t^2 - t^2 / n, plus the least that the target's risk could rise.

    This is not a true bound. It can be too high if the pod changes which network direction is the
    target's busier. It can also be too high if the target is over twice the source's size, since
    t^2 / n is then less than (t - s)^2 / n. The search may then pass over a good move. It never
    makes a bad one, because it values every move exactly before making it.
    """
    slopes = _target_slopes(objective, targets)
    linear_terms = usage.reshape(len(usage), -1) @ slopes.reshape(len(targets), -1).T
    square_coefficient = 1 - 1 / objective.by_scenario.nodes_in_mean
    squares = _squared_loads(objective, usage, targets)
    penalties: Float32s = linear_terms + squares * square_coefficient
    return penalties


def _target_slopes(objective: Objective, targets: Indexes) -> Float32s:
    """Target x channel x scenario: the slope of 2t(T - M), and a low slope for risk."""
    by_scenario = objective.by_scenario
    shares = by_scenario.shares[targets] + TARGET_MARGIN * objective.uncertainty
    above_mean = by_scenario.load_of(shares) - by_scenario.mean_load
    slope_by_load = 2 * objective.penalty_per_squared_deviation * above_mean

    slopes = np.empty_like(shares)
    for weight, columns in zip(by_scenario.weights, COLUMNS.values(), strict=True):
        slopes[:, columns] = (weight * slope_by_load)[:, None]
        if (channel_count := columns.stop - columns.start) > 1:  # only the busiest adds to the load
            busiest = shares[:, columns].argmax(axis=1, keepdims=True)
            slopes[:, columns] *= busiest == np.arange(channel_count)[:, None]

    # The parabola's slope here is 2 x curved. The pod may take the share on into the straight
    # tail, but even there the slope is at least RISK_TAIL_SLOPE times that.
    curved = np.minimum(np.maximum(shares - objective.risk_start, 0), objective.risk_width)
    slopes += 2 * RISK_TAIL_SLOPE * curved * objective.penalty_per_risk
    slopes *= by_scenario.share_per_unit[targets]
    return slopes


def _squared_loads(objective: Objective, usage: Float32s, targets: Indexes) -> Float32s:
    """Pod x target: t^2, weighted and summed over the scenarios. Only additive channels count.

    Each term of the square is a pod's part times a target's part, so one matrix product gives all.
    """
    share_per_unit = objective.by_scenario.share_per_unit[targets][:, _ADDITIVE_CHANNELS]
    # Squares of bytes are too large for single precision. So each pod's usage is taken as a share
    # of the first target, and each target's part converts that to a load on the target itself.
    pod_shares = usage[:, _ADDITIVE_CHANNELS] * share_per_unit[0]
    load_per_share = share_per_unit[:, :, 0] / share_per_unit[0, :, 0]
    load_per_share *= _channel_weights(objective)[_ADDITIVE_CHANNELS]

    first, second = _FIRST_OF_PAIR, _SECOND_OF_PAIR
    pod_terms = (
        pod_shares[:, first] * pod_shares[:, second]
    ) @ objective.penalty_per_squared_deviation
    target_terms = load_per_share[:, first] * load_per_share[:, second] * _PAIR_COEFFICIENTS
    squares: Float32s = pod_terms @ target_terms.T
    return squares


def _channel_weights(objective: Objective) -> Float32s:
    weights: Float32s = np.array(objective.by_scenario.weights, np.float32)[CRITERION_INDEX]
    return weights
