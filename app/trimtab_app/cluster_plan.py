"""`trimtab plan`: one reading of a cluster, put through the decisions of the live services."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.words import first_few
from trimtab.cluster.state import Cluster
from trimtab.guards.evacuation import Departure
from trimtab.guards.obstacles import Obstacles
from trimtab.guards.pacing import Pacing
from trimtab.load.imbalance import imbalance
from trimtab.messages.move import EVACUATE
from trimtab.messages.scores import NodeScore, Shares
from trimtab.settings import Settings
from trimtab_app import plan_notes
from trimtab_app.drain.request import DrainOrder
from trimtab_app.plan_pass import Inputs
from trimtab_app.plan_warnings import input_warnings
from trimtab_app.reach.groups import Grouper
from trimtab_app.reach.loads import Loads
from trimtab_app.reach.tally import Reach
from trimtab_app.settling.passes import Settled
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_planner.pool_plan import PlannedMove, PoolPlan, Skip
from trimtab_planner.selection import Selection
from trimtab_planner.strategies.evacuate.whole_plan import (
    EvacuationPlan,
)
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.service import log_scores


class Imbalance(NamedTuple):
    before: float
    after: float


@dataclass(frozen=True)
class ClusterPlan:
    inputs: Inputs
    settled: Settled
    evacuation: EvacuationPlan
    weights: Shares  # of the pool that has figures for the most criteria
    evacuation_note: (
        str | None
    )  # whether the nodes that are going can be emptied, if that was asked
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

        settled = Settled.of(inputs)
        first, evacuation = settled.first, _whole_evacuation(settled)
        for pool in first.pools.values():
            log_scores(pool.scores, settings.scoring)

        verdict = None
        if drain or EVACUATE in settings.planning.strategies:
            verdict = plan_notes.evacuation_note(evacuation, first.going, selection, settings)
        notes = [] if drain else _other_notes(inputs, settled)
        evacuated = {planned.move.namespace for planned in evacuation.moves}
        warnings = input_warnings(cluster, settings, namespaces, evacuated) + pacing_warnings
        weights = _weights_to_show(first.pools, settings)
        return cls(inputs, settled, evacuation, weights, verdict, notes, warnings)

    @property
    def going(self) -> dict[str, Departure]:
        """The nodes that are drained or evacuated."""
        return self.settled.first.going

    @property
    def pools(self) -> dict[str, PoolPlan]:
        """With their scores and loads as they were measured."""
        return self.settled.first.pools

    @property
    def scores(self) -> list[NodeScore]:
        return [score for plan in self.pools.values() for score in plan.scores]

    @property
    def moves(self) -> list[PlannedMove]:
        return self.settled.moves

    @property
    def skipped(self) -> list[Skip]:
        return [*self.evacuation.skipped, *self.skipped_in_pools]

    @property
    def skipped_in_pools(self) -> list[Skip]:
        """By the strategies other than `evacuate`."""
        done = {each.move.pod_key for each in self.moves}
        done |= {skip.pod for skip in self.evacuation.skipped}
        # One pool may make the room that another could not.
        done |= {each.move.for_pod for each in self.moves if each.move.for_pod}
        first, last = self.settled.first, self.settled.last
        skips = [skip for plan in last.pools.values() for skip in plan.skipped]
        if last is not first:  # the nodes that are hot now are relieved by then
            known = {skip.pod for skip in skips}
            skips += (s for s in first.skipped if s.strategy == "balance" and s.pod not in known)
        return [skip for skip in skips if skip.pod not in done]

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
            after=imbalance([plan.loads_after for plan in self.settled.last.pools.values()]),
        )

    def utilization_after(self, score: NodeScore) -> Shares | None:
        return self.settled.last.pools[score.pool].after(score)


def _known_nodes(names: Collection[str], cluster: Cluster) -> frozenset[str]:
    """`node/n1` is taken for `n1`, since that is what `kubectl get nodes -o name` prints."""
    bare = dict.fromkeys(name.removeprefix("node/") for name in names)
    if missing := [repr(name) for name in bare if not cluster.nodes.get(name)]:
        raise BadInputError(
            f"There is no node {first_few(missing)}. `kubectl get nodes` lists them."
        )
    return frozenset(bare)


def _whole_evacuation(settled: Settled) -> EvacuationPlan:
    if settled.last is settled.first:
        return settled.first.evacuation
    moves = [each for each in settled.moves if each.move.evacuates]
    without_room = [each for each in moves if not each.move.target]
    return EvacuationPlan(moves, settled.last.evacuation.skipped, without_room)


def _other_notes(inputs: Inputs, settled: Settled) -> list[str]:
    cluster, settings, now, pacing, _, _, selection, _ = inputs
    if not settled.first.pools:
        return ["There are no nodes."]
    notes: list[str] = []
    if settings.planning.goes_by_load:
        notes += plan_notes.pool_notes(settled, cluster, settings, selection)
    if settled.is_cut_short:
        notes.append("Once these moves have been made, another plan may find more.")
    paced = sum(not (each.move.evacuates or each.move.clears) for each in settled.moves)
    if note := plan_notes.pacing_note(paced, cluster, pacing, settings, now):
        notes.append(note)
    return notes


def _weights_to_show(pools: dict[str, PoolPlan], settings: Settings) -> Shares:
    of_pools = [plan.scores[0].weights for plan in pools.values()]
    configured = Shares.of(consistent_weights(settings.scoring.judgments))
    return max(of_pools, key=_criteria_in_use, default=configured)


def _criteria_in_use(weights: Shares) -> int:
    return sum(bool(weight) for weight in weights.by_criterion().values())
