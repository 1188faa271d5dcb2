"""One pass of the strategies over one reading of a cluster, as the live services would make it."""

import math
from datetime import datetime
from typing import NamedTuple, Self

from trimtab.base.strategy_names import StrategyName
from trimtab.cluster.state import Cluster
from trimtab.guards.evacuation import Departure, Evacuation
from trimtab.guards.obstacles import Obstacles
from trimtab.guards.pacing import Pacing
from trimtab.messages.metrics import NodeUsage
from trimtab.settings import Settings
from trimtab_app.drain.request import DrainOrder
from trimtab_planner.ledger import Booking, Ledger
from trimtab_planner.node_loads import Measurements
from trimtab_planner.planning_round import PlanningRound
from trimtab_planner.pool import Pool
from trimtab_planner.pool_plan import PlannedMove, PoolPlan, Skip
from trimtab_planner.selection import Selection
from trimtab_planner.strategies.evacuate.whole_plan import (
    EvacuationPlan,
    nodes_to_evacuate,
    plan_evacuation,
)
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool


class Inputs(NamedTuple):
    cluster: Cluster
    settings: Settings
    now: datetime
    pacing: Pacing
    obstacles: Obstacles
    usage: list[NodeUsage]
    selection: Selection
    drain: DrainOrder | None

    def with_only(self, strategy: StrategyName) -> Self:
        settings = self.settings.with_strategies([strategy])
        obstacles = Obstacles(self.cluster, settings, self.now, self.pacing)
        return self._replace(settings=settings, obstacles=obstacles)


class PlanPass(NamedTuple):
    going: dict[str, Departure]  # the nodes that are drained or evacuated
    evacuation: EvacuationPlan  # it comes first, and may cross pools
    pools: dict[str, PoolPlan]

    @classmethod
    def of(
        cls, inputs: Inputs, most_moves: float = math.inf, most_explained_nodes: int | None = None
    ) -> Self:
        """`most_moves` does not count an evacuation's."""
        cluster, settings, now, pacing, obstacles, usage, selection, drain = inputs
        going = drain.departures if drain else nodes_to_evacuate(cluster, settings)
        terms = drain.evacuation if drain else Evacuation()
        evacuation = plan_evacuation(
            cluster, settings, now, going, terms, Measurements(usage), pacing, selection
        )
        ledger, strategies = _ledger_of(evacuation, now), () if drain else None
        planning = PlanningRound(
            cluster,
            settings,
            pacing,
            now,
            ledger.unfinished_moves(),
            selection,
            strategies,
            obstacles,
        )
        pools = {}
        for name, nodes in sorted(by_pool(usage).items()):
            pool = _scored_pool(nodes, cluster, settings)
            pools[name] = planning.plan(pool, ledger, most_moves, most_explained_nodes)
            most_moves -= sum(not each.move.clears for each in pools[name].moves)
        return cls(going, evacuation, pools)

    @property
    def moves(self) -> list[PlannedMove]:
        of_pools = (move for plan in self.pools.values() for move in plan.moves)
        return [*self.evacuation.moves, *of_pools]

    @property
    def skipped(self) -> list[Skip]:
        of_pools = (skip for plan in self.pools.values() for skip in plan.skipped)
        return [*self.evacuation.skipped, *of_pools]


def by_pool(nodes: list[NodeUsage]) -> dict[str, list[NodeUsage]]:
    pools: dict[str, list[NodeUsage]] = {}
    for node in nodes:
        pools.setdefault(node.pool, []).append(node)
    return pools


def _scored_pool(nodes: list[NodeUsage], cluster: Cluster, settings: Settings) -> Pool:
    # There is no later cycle to confirm that a node is hot.
    scoring = settings.scoring.model_copy(update={"confirm": 1})
    _, scores = score_pool(Hysteresis(), nodes, consistent_weights(scoring.judgments), scoring)
    return Pool(nodes, scores, cluster, settings)


def _ledger_of(evacuation: EvacuationPlan, now: datetime) -> Ledger:
    """The evacuation's moves as if they had been ordered, so that each pool allows for them."""
    bookings = {
        planned.move.id: Booking(move=planned.move, usage=planned.usage, ordered_at=now)
        for planned in evacuation.moves
    }
    return Ledger(bookings=bookings)
