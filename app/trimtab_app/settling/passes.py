"""One strategy's moves can open a way for another's.

The live planner finds those in its later cycles. A plan that no other follows finds them by
planning again, on the cluster as its moves would leave it.
"""

from typing import NamedTuple, Self

from trimtab_app.plan_pass import Inputs, PlanPass
from trimtab_app.settling.shortcuts import joined
from trimtab_app.settling.supposed import SupposedCluster
from trimtab_planner.pool_plan import PlannedMove

_MOST_FURTHER_PASSES = 12
_MOST_PODS_IN_FURTHER_PASSES = 60_000  # so a larger cluster gets fewer
_MOST_MOVES_TO_SETTLE = 1000  # more take hours to make, and the cluster will not keep still


class Settled(NamedTuple):
    first: PlanPass
    last: PlanPass  # it has the reasons why no more moves
    moves: list[PlannedMove]  # of all passes, with one for a pod at most
    is_cut_short: bool = False

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        first = last = PlanPass.of(inputs)
        moves = first.moves
        if inputs.drain or len(set(inputs.settings.planning.strategies)) == 1 or not moves:
            return cls(first, last, moves)
        passes = min(_MOST_FURTHER_PASSES, _MOST_PODS_IN_FURTHER_PASSES // len(inputs.cluster.pods))
        if not passes or len(moves) > _MOST_MOVES_TO_SETTLE:
            return cls(first, last, moves, is_cut_short=True)

        supposed = SupposedCluster(inputs)
        supposed.carry_out(moves)
        for _ in range(passes):
            later = PlanPass.of(supposed.inputs())
            further = [each for each in later.moves if not supposed.awaits_a_node(each.move)]
            if not further:
                return cls(first, later, moves)
            if longer := joined(moves, further, inputs):
                last, moves = later, longer
                supposed.carry_out(further)
            elif not supposed.rest(each.move.pod_key for each in further):
                break
        return cls(first, last, moves, is_cut_short=True)
