"""`trimtab plan`: one reading of a cluster, put through the decisions of the live services."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.words import first_few
from trimtab.cluster.state import Cluster
from trimtab.guards.evacuation import Departure, Evacuation
from trimtab.guards.obstacles import Obstacles
from trimtab.guards.pacing import Pacing
from trimtab.load.imbalance import imbalance
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.move import EVACUATE
from trimtab.messages.scores import NodeScore, Shares
from trimtab.settings import Settings
from trimtab_app import plan_notes
from trimtab_app.drain.request import DrainOrder
from trimtab_app.plan_warnings import input_warnings
from trimtab_app.reach.groups import Grouper
from trimtab_app.reach.loads import Loads
from trimtab_app.reach.tally import Reach
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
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
from trimtab_scorer.service import log_scores


class Imbalance(NamedTuple):
    before: float
    after: float


class Inputs(NamedTuple):
    cluster: Cluster
    settings: Settings
    now: datetime
    pacing: Pacing
    obstacles: Obstacles
    usage: list[NodeUsage]
    selection: Selection
    drain: DrainOrder | None


@dataclass(frozen=True)
class ClusterPlan:
    inputs: Inputs
    going: dict[str, Departure]  # the nodes that are drained or evacuated
    evacuation: EvacuationPlan  # it comes first, and may cross pools
    pools: dict[str, PoolPlan]
    weights: Shares  # of the pool that has figures for the most criteria
    evacuation_note: str | None  # whether those nodes can be emptied, if that was asked
    other_notes: list[str]  # why nothing moves, or nothing more
    warnings: list[str]  # about the input

    @classmethod
    def of(
        cls,
        cluster: Cluster,
        settings: Settings,
        now: datetime,
        namespaces: Collection[str] = (),
        drain: DrainOrder | None = None,
        nodes: Collection[str] = (),
    ) -> Self:
        """Plan for the cluster. If `namespaces` or `nodes` are given, only their pods may move.

        A `drain` is planned in place of the strategies. Its nodes must be cordoned in `cluster`.
        """
        selection = Selection(namespaces, _known_nodes(nodes, cluster))
        samples = Samples.of(cluster.node_metrics, cluster.pod_metrics)
        _, usage = measure(SmoothedUsage(), samples, cluster, settings, now)
        try:
            pacing, pacing_warnings = Pacing.of(cluster), []
        except TrimtabError as error:
            pacing, pacing_warnings = Pacing(), [str(error)]
        obstacles = Obstacles(cluster, settings, now, pacing)
        inputs = Inputs(cluster, settings, now, pacing, obstacles, usage, selection, drain)

        going = drain.departures if drain else nodes_to_evacuate(cluster, settings)
        terms = drain.evacuation if drain else Evacuation()
        evacuation = plan_evacuation(
            cluster, settings, now, going, terms, Measurements(usage), pacing, selection
        )
        pools = _plan_pools(inputs, _ledger_of(evacuation, now))

        verdict = None
        if drain or EVACUATE in settings.planning.strategies:
            verdict = plan_notes.evacuation_note(evacuation, going, selection, settings)
        notes = [] if drain else _other_notes(inputs, pools, going)
        evacuated = {planned.move.namespace for planned in evacuation.moves}
        warnings = input_warnings(cluster, settings, namespaces, evacuated) + pacing_warnings
        weights = _weights_to_show(pools, settings)
        return cls(inputs, going, evacuation, pools, weights, verdict, notes, warnings)

    @property
    def scores(self) -> list[NodeScore]:
        return [score for plan in self.pools.values() for score in plan.scores]

    @property
    def moves(self) -> list[PlannedMove]:
        return [
            *self.evacuation.moves,
            *(move for plan in self.pools.values() for move in plan.moves),
        ]

    @property
    def skipped(self) -> list[Skip]:
        return [*self.evacuation.skipped, *self.skipped_on_hot_nodes]

    @property
    def skipped_on_hot_nodes(self) -> list[Skip]:
        settled = {each.move.pod_key for each in self.evacuation.moves}
        settled |= {skip.pod for skip in self.evacuation.skipped}
        # One pool may make the room that another could not.
        settled |= {each.move.for_pod for each in self.moves if each.move.for_pod}
        others = (skip for plan in self.pools.values() for skip in plan.skipped)
        return [skip for skip in others if skip.pod not in settled]

    @property
    def notes(self) -> list[str]:
        return (
            [self.evacuation_note, *self.other_notes] if self.evacuation_note else self.other_notes
        )

    @cached_property
    def reach(self) -> Reach | None:
        """None for a drain, which has its own terms. Only those who show it wait for it."""
        if self.inputs.drain:
            return None
        cluster, settings, now, _, obstacles, usage, selection, _ = self.inputs
        loads = Loads.of(cluster, (node for node in usage if selection.has_node(node.node)))
        unmeasured = loads.unmeasured if loads.measured else ()
        evacuated = {each.move.pod_key for each in self.evacuation.moves}
        grouper = Grouper(cluster, settings, now, obstacles, selection, unmeasured, evacuated)
        return Reach.of(grouper.groups(), loads, self.weights, selection)

    @property
    def has_figures(self) -> bool:
        """Whether any node's load is known. If not, the imbalance means nothing."""
        return any(score.utilization for score in self.scores)

    @property
    def imbalance(self) -> Imbalance:
        return Imbalance(
            before=imbalance([plan.loads_before for plan in self.pools.values()]),
            after=imbalance([plan.loads_after for plan in self.pools.values()]),
        )

    def utilization_after(self, score: NodeScore) -> Shares | None:
        return self.pools[score.pool].after(score)


def by_pool(nodes: list[NodeUsage]) -> dict[str, list[NodeUsage]]:
    pools: dict[str, list[NodeUsage]] = {}
    for node in nodes:
        pools.setdefault(node.pool, []).append(node)
    return pools


def _known_nodes(names: Collection[str], cluster: Cluster) -> frozenset[str]:
    """`node/n1` is taken for `n1`, since that is what `kubectl get nodes -o name` prints."""
    bare = dict.fromkeys(name.removeprefix("node/") for name in names)
    if missing := [repr(name) for name in bare if not cluster.nodes.get(name)]:
        raise BadInputError(
            f"There is no node {first_few(missing)}. `kubectl get nodes` lists them."
        )
    return frozenset(bare)


def _ledger_of(evacuation: EvacuationPlan, now: datetime) -> Ledger:
    """The evacuation's moves as if they had been ordered, so that each pool allows for them."""
    bookings = {
        planned.move.id: Booking(move=planned.move, usage=planned.usage, ordered_at=now)
        for planned in evacuation.moves
    }
    return Ledger(bookings=bookings)


def _plan_pools(inputs: Inputs, ledger: Ledger) -> dict[str, PoolPlan]:
    cluster, settings, now, pacing, obstacles, usage, selection, drain = inputs
    strategies = () if drain else None
    planning = PlanningRound(
        cluster, settings, pacing, now, ledger.unfinished_moves(), selection, strategies, obstacles
    )
    weights = consistent_weights(settings.scoring.judgments)
    # There is no later cycle to confirm that a node is hot.
    scoring = settings.scoring.model_copy(update={"confirm": 1})
    pools = {}
    for name, nodes in sorted(by_pool(usage).items()):
        _, scores = score_pool(Hysteresis(), nodes, weights, scoring)
        log_scores(scores, scoring)
        pools[name] = planning.plan(
            Pool(nodes, scores, cluster, settings), ledger, until_settled=True
        )
    return pools


def _other_notes(inputs: Inputs, pools: dict[str, PoolPlan], going: Collection[str]) -> list[str]:
    cluster, settings, now, pacing, _, _, selection, _ = inputs
    if not pools:
        return ["There are no nodes."]
    notes: list[str] = []
    if settings.planning.goes_by_load:
        notes += plan_notes.pool_notes(pools, cluster, selection, going)
    if note := plan_notes.pacing_note(pools, cluster, pacing, settings, now):
        notes.append(note)
    return notes


def _weights_to_show(pools: dict[str, PoolPlan], settings: Settings) -> Shares:
    of_pools = [plan.scores[0].weights for plan in pools.values()]
    configured = Shares.of(consistent_weights(settings.scoring.judgments))
    return max(of_pools, key=_criteria_in_use, default=configured)


def _criteria_in_use(weights: Shares) -> int:
    return sum(bool(weight) for weight in weights.by_criterion().values())
