"""What a balancing move does for its source, in words."""

from functools import partial

import numpy as np

from trimtab.criteria.arrays import by_criterion
from trimtab.criteria.table import CONTENTION, CRITERIA
from trimtab.load.node_shares import NodeShares
from trimtab_planner.arrays import Float32s
from trimtab_planner.draft import Step
from trimtab_planner.scenarios import PRESENT
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.objective import Objective

_LEAST_VISIBLE_SHARE = 0.005  # any less does not show in whole percentages


def move_reason(step: Step, objective: Objective, nodes: NodeShares) -> str:
    """A phrase such as "eases cpu from 85% to 55%".

    It gives the present shares, unless those would not explain the move. It then gives the shares
    at a possible peak, or the usual ones.
    """
    candidate, before = step.candidate, step.source_shares  # channel x scenario
    assert before is not None
    after = (
        before
        - candidate.scenario_usage * objective.by_scenario.share_per_unit[source_of(candidate)]
    )

    contention = nodes.contention.get(source_of(candidate))
    eases = partial(_eases, contention.usable if contention else 1)
    risk_removed = (objective.risks(before) - objective.risks(after)).sum(axis=0)  # by scenario
    if not risk_removed[PRESENT]:
        weighted = risk_removed * objective.risk_weights
        if weighted.any():
            peak = weighted.argmax()
            return eases("a possible {} peak", before[:, peak], after[:, peak])
        pod_shares = before - after
        if pod_shares[:, PRESENT].max() < _LEAST_VISIBLE_SHARE <= pod_shares.max():
            weights = objective.imbalance_weights
            return eases("the usual {}", before @ weights, after @ weights)
    return eases("{}", before[:, PRESENT], after[:, PRESENT])


def _eases(usable: float, subject: str, before: Float32s, after: Float32s) -> str:
    """`before` and `after` are shares by channel. The criterion's name fills `{}` in `subject`."""
    # Nodes and pods are smoothed separately, so a pod may seem to use more than its node does.
    was, will_be = by_criterion(np.array([before, after], float).clip(0))
    # The fuller a criterion is, the more a fall in it matters.
    chief = int(((was - will_be) * was**2).argmax())
    what = subject.format(CRITERIA[chief].name)
    if usable < 1 and CRITERIA[chief] is CONTENTION.narrows:
        what = f"{CONTENTION.name}, taking {what}"
        was, will_be = was * usable, will_be * usable
    return f"eases {what} from {was[chief]:.0%} to {will_be[chief]:.0%}"
