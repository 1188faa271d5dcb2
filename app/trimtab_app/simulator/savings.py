"""What the nodes that `pack` kept empty in a replay were worth."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from trimtab.base.arrays import Floats, Mask
from trimtab.cluster.node_table import NodeTable
from trimtab_planner.strategies.pack.prices import worth_of


@dataclass(frozen=True)
class Savings:
    """Against making no moves. So a node that was empty, and is given a pod, counts as a loss."""

    nodes: Floats  # by step
    node_hours: float
    share: float  # of the cluster's size, averaged over time
    cost: float | None  # in all, if those nodes have prices

    @classmethod
    def of(cls, in_use: Mask, table: NodeTable, step: timedelta) -> Self:
        """`in_use` is step x node, and its first step comes before any move."""
        saved = in_use[0].astype(float) - in_use
        hours = len(saved) * step / timedelta(hours=1)
        worth = worth_of(saved.mean(axis=0), table)
        cost = None if worth.hourly_cost is None else worth.hourly_cost * hours
        return cls(saved.sum(axis=1), worth.nodes * hours, worth.share, cost)
