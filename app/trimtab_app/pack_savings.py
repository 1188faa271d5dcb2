"""What a plan's `pack` moves would save, and how near to overload they would take their targets."""

from typing import NamedTuple, Self

import numpy as np

from trimtab.objects.node_hold import PACK
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.simulator.replay import OVERLOAD_SHARE
from trimtab_planner.strategies.pack.prices import worth_of


class PackSavings(NamedTuple):
    nodes: list[str]  # those that are emptied
    share: float  # of the cluster's size
    hourly_cost: float | None  # if those nodes have prices
    fullest_target: str
    fullest_share: float  # that target's largest, after the plan

    @classmethod
    def of(cls, plan: ClusterPlan) -> Self | None:
        """None if `pack` empties no node."""
        moves = [each.move for each in plan.moves if each.move.strategy == PACK]
        # A node that `balance` then needs for relief is not saved.
        sources = {move.source for move in moves} - {each.move.target for each in plan.moves}
        pools = [each.pool for each in plan.settled.last.pools.values()]
        targets = {
            move.target: float(pool.projected.shares[pool.index_of[move.target]].max())
            for move in moves
            for pool in pools
            if move.target in pool.index_of
        }
        if not sources:
            return None
        table = plan.inputs.cluster.table
        worth = worth_of(np.array([node.name in sources for node in table.nodes], float), table)
        fullest = max(sorted(targets), key=targets.__getitem__)
        return cls(sorted(sources), worth.share, worth.hourly_cost, fullest, targets[fullest])

    @property
    def growth_to_overload(self) -> float | None:
        """The fraction by which load may grow before a target is overloaded. None with no load."""
        return max(0, OVERLOAD_SHARE / self.fullest_share - 1) if self.fullest_share > 0 else None
