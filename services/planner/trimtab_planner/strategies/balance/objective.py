"""What balancing minimises. A move's gain is how far it lowers this sum, over the scenarios:

    imbalance weight x the sum over nodes of (load - mean load)^2
    + risk weight x the sum over nodes and channels of risk(share)

Usage is pod x channel x scenario, in each channel's own unit. Where a method takes several pods
and several nodes, the first pod goes with the first node, and so on. A single pod or node is
broadcast. A *penalty* is an amount that is added to the objective.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from trimtab.base.arrays import Indexes
from trimtab.settings import Settings
from trimtab_planner.arrays import Float32s
from trimtab_planner.draft import Step
from trimtab_planner.pool import Pool
from trimtab_planner.scenario_load import ScenarioLoad

# Risk is a parabola from a little under the ceiling up to a share at which a node is overloaded,
# and a gentler straight line from there on.
_RISK_AT_OVERLOAD = 0.145
_START_TO_CEILING, CEILING_TO_OVERLOAD = 0.05, 0.11
RISK_TAIL_SLOPE = 0.4  # the line's slope, as a fraction of the parabola's at its top

# Until there is history to show how far loads swing, two safety margins are used instead.
# First, risk starts this much earlier still.
_RISK_MARGIN = 0.05
# Second, a target is taken to be busier than was measured, by the larger of these two.
TARGET_MARGIN = 0.04  # a share
_TARGET_MARGIN_OF_POD = 0.25  # a fraction of the share that the pod would add

# The objective sums squares, but imbalance is the root of their mean. So the same fall in the sum
# lowers imbalance further in a pool that is nearly even, and such scenarios are boosted.
_USUAL_IMBALANCE = 0.06  # a scenario with this imbalance has a boost of 1
_LEAST_IMBALANCE = 0.03  # below this, the boost grows no further


class NodeEffect(NamedTuple):
    """What having a pod adds to a node."""

    penalty: Float32s  # by pod, supposing that the pool's mean load stays as it is
    load: Float32s  # pod x scenario


class _NodeState(NamedTuple):
    load: Float32s  # by scenario, on the last axis
    risk: Float32s  # as a penalty


class Objective:
    def __init__(
        self,
        by_scenario: ScenarioLoad,
        imbalance_weights: Float32s,
        risk_weights: Float32s,
        ceiling: float,
        uncertainty: float,
    ) -> None:
        """`uncertainty` scales the margins: from 1, with no history, to 0 with an hour of it."""
        self.by_scenario, self.uncertainty, self._ceiling = by_scenario, uncertainty, ceiling
        self.imbalance_weights, self.risk_weights = imbalance_weights, risk_weights
        self.risk_start = ceiling - _START_TO_CEILING - _RISK_MARGIN * uncertainty  # a share
        self.risk_width = ceiling + CEILING_TO_OVERLOAD - self.risk_start  # of the parabola
        # By scenario: the scenario's weight, times the scale of that term of the objective.
        self.penalty_per_risk = risk_weights * np.float32(_RISK_AT_OVERLOAD / self.risk_width**2)
        self.penalty_per_squared_deviation = self._boosted_weights(by_scenario.measured_imbalance)
        self._risk_by_node = self._risk_penalty(by_scenario.shares)
        self._changes_seen = len(by_scenario.changed_nodes)

    @classmethod
    def of(cls, pool: Pool, settings: Settings) -> Self:
        planning, scenarios = settings.planning, pool.scenarios
        counts_risk = planning.ingredients.risk or planning.policy != "trimtab"
        return cls(
            pool.projected.by_scenario,
            scenarios.imbalance_weights,
            scenarios.risk_weights * counts_risk,
            settings.scoring.ceiling,
            uncertainty=1 - scenarios.confidence,
        )

    def present_only(self) -> Self:
        """This objective, with all the weight on the present."""
        one = np.ones(1, np.float32)
        all_risk = one * self.risk_weights.sum()
        return type(self)(
            self.by_scenario.present_only(), one, all_risk, self._ceiling, self.uncertainty
        )

    def reweigh(self) -> None:
        """Weigh each scenario anew, by how uneven the moves so far have left it."""
        self.penalty_per_squared_deviation = self._boosted_weights(self.by_scenario.imbalance())

    def gains(self, usage: Float32s, sources: Indexes, targets: Indexes) -> Float32s:
        """What each move gains."""
        return self.gains_of(self.on_sources(usage, sources), self.on_targets(usage, targets))

    def step_gains(self, steps: Sequence[Step]) -> Float32s:
        """What each step of a draft gains, given all the others: the loss in moving it back."""
        usage = np.array([step.candidate.scenario_usage for step in steps])
        sources = np.array([step.candidate.source for step in steps])
        targets = np.array([step.target for step in steps])
        return -self.gains(usage, sources=targets, targets=sources)

    def gains_of(self, on_source: NodeEffect, on_target: NodeEffect) -> Float32s:
        # Nodes differ in size, so a move changes their total load, and the mean follows it.
        change_in_total = on_target.load - on_source.load
        squared_change = change_in_total**2 @ self.penalty_per_squared_deviation
        gain_from_shift_of_mean = squared_change / self.by_scenario.nodes_in_mean
        gains: Float32s = on_source.penalty - on_target.penalty + gain_from_shift_of_mean
        return gains

    def on_sources(self, usage: Float32s, sources: Indexes) -> NodeEffect:
        """What each pod now adds to its source."""
        pod_shares = usage * self.by_scenario.share_per_unit[sources]
        without_pod = self._state_at(self.by_scenario.shares[sources] - pod_shares)
        return self._effect(without_pod, self._state_of(sources))

    def on_targets(self, usage: Float32s, targets: Indexes, *, margin: bool = False) -> NodeEffect:
        """What each pod would add to its target."""
        shares = self.by_scenario.shares[targets]
        pod_shares = usage * self.by_scenario.share_per_unit[targets]
        if not (margin and self.uncertainty):
            return self._effect(self._state_of(targets), self._state_at(shares + pod_shares))
        full_margin = np.maximum(TARGET_MARGIN, _TARGET_MARGIN_OF_POD * pod_shares)
        shares = shares + self.uncertainty * full_margin
        return self._effect(self._state_at(shares), self._state_at(shares + pod_shares))

    def risks(self, shares: Float32s) -> Float32s:
        """Each share's risk, which `penalty_per_risk` turns into a penalty.

        A share's excess over `risk_start` has a `curved` part, up to `risk_width`, and a `tail`
        beyond that. Its risk is curved x (curved + 2 x RISK_TAIL_SLOPE x tail).
        """
        # In place, since much of the planner's time is spent here.
        risks: Float32s = np.maximum(shares - self.risk_start, 0)
        curved = np.minimum(risks, self.risk_width)  # the part of the excess under the parabola
        risks -= curved  # the tail
        risks *= 2 * RISK_TAIL_SLOPE
        risks += curved
        risks *= curved
        return risks

    def _risk_penalty(self, shares: Float32s) -> Float32s:
        penalty: Float32s = (self.risks(shares) @ self.penalty_per_risk).sum(axis=-1)
        return penalty

    def _state_at(self, shares: Float32s) -> _NodeState:
        return _NodeState(self.by_scenario.load_of(shares), self._risk_penalty(shares))

    def _state_of(self, nodes: Indexes) -> _NodeState:
        """As the moves so far leave them. Every pod is compared with this, so it is kept."""
        by_scenario = self.by_scenario
        if changed := by_scenario.changed_nodes[self._changes_seen :]:
            self._risk_by_node[changed] = self._risk_penalty(by_scenario.shares[changed])
            self._changes_seen += len(changed)
        return _NodeState(by_scenario.loads[nodes], self._risk_by_node[nodes])

    def _effect(self, without_pod: _NodeState, with_pod: _NodeState) -> NodeEffect:
        low, high = without_pod.load, with_pod.load
        pod_load = high - low
        # This is (high - mean)^2 - (low - mean)^2.
        added_square = pod_load * (high + low - 2 * self.by_scenario.mean_load)
        imbalance_penalty = added_square @ self.penalty_per_squared_deviation
        return NodeEffect(imbalance_penalty + with_pod.risk - without_pod.risk, pod_load)

    def _boosted_weights(self, imbalance: Float32s) -> Float32s:
        """The imbalance weights, raised for the scenarios in which the pool is nearly even."""
        boost = np.sqrt(_USUAL_IMBALANCE / np.maximum(imbalance, _LEAST_IMBALANCE))
        boosted: Float32s = self.imbalance_weights * boost
        return boosted
