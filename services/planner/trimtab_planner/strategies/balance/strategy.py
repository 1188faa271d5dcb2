"""The `balance` strategy: which nodes are sources, and the passes that a policy makes over them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from trimtab.base.arrays import Mask
from trimtab_planner.draft import Step
from trimtab_planner.pool_plan import PlannedMove
from trimtab_planner.strategies.balance import explain, ktahp, node_autoscaler, search
from trimtab_planner.strategies.balance.chains.search import Chains
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.measured_pods import MeasuredPods
from trimtab_planner.strategies.balance.move_reason import move_reason
from trimtab_planner.strategies.balance.objective import Objective
from trimtab_planner.strategies.balance.passes import Pass
from trimtab_planner.strategies.balance.thresholds import may_soon_pass_ceiling
from trimtab_planner.strategies.balance.waiting import note_waiting
from trimtab_planner.strategies.interface import Strategy

_DOUBLES_UP = "; doubles up with another replica, as nothing else relieves the node"


class Balance(Strategy):
    name = "balance"
    relieves_load = True

    def add_moves(self) -> None:
        self._roles: dict[str, str] = {}  # by key of a pod that moves for another's sake
        inputs, pool, plan = self.inputs, self.inputs.pool, self.plan
        note_waiting(plan, inputs)
        hot = pool.scored_sources  # now, or within `scoring.hold`
        if pool.departures.any():  # an earlier strategy may have done enough
            hot = hot & (pool.projected.hot | (pool.departures == 0))
        sources = hot | self._sources_that_may_pass_ceiling()
        if not (pool.node_shares.takes_pods.any() and sources.any()):
            is_relieved = pool.scored_sources.any() and not hot.any()
            plan.notes.append(
                explain.NO_LONGER_HOT if is_relieved else explain.why_no_sources(inputs)
            )
            return
        backoff = inputs.ledger.backoff
        if backoff and inputs.now < backoff.until:
            explain.note_backoff(plan, backoff, hot)
            return

        autoscalers = node_autoscaler.autoscalers_of(pool, inputs.cluster, inputs.settings.planning)
        autoscaled = np.array([name is not None for name in autoscalers], bool)
        autoscaled |= inputs.settings.scoring.only_ceiling_counts
        sources = np.where(autoscaled, hot & pool.projected.over_ceiling, sources)
        sources &= ~pool.gaining_load

        earlier_notes = len(plan.notes)
        explain.note_left_alone(plan, inputs, hot & ~sources, autoscalers)
        first_pass = self._first_pass(sources, autoscaled)
        last_pass = self._run_passes(first_pass)
        planning = inputs.settings.planning
        if planning.policy == "trimtab" and planning.ingredients.chains:
            chains = Chains(first_pass, self._costs, inputs.cluster)
            chains.add_moves()
            self._roles = chains.roles
        explain.note_what_stays(plan, inputs, hot & sources, last_pass)
        if not self.draft.steps and len(plan.notes) == earlier_notes:
            plan.notes.append(
                explain.NO_LONGER_HOT if hot.any() else explain.why_no_sources(inputs)
            )

    def reason(self, step: Step) -> str:
        role = self._roles.get(step.candidate.pod.key)
        return role or move_reason(step, self._objective, self.inputs.pool.node_shares)

    def planned_moves(self) -> list[PlannedMove]:
        """Each gets the gain in balance that a review should check."""
        steps = self.draft.steps
        gains = self._objective.step_gains(steps).tolist() if steps else []
        return [
            planned._replace(
                forecast_gain=None if planned.move.pod_key in self._roles else gain,
                reason=planned.reason + _DOUBLES_UP * step.doubles_up,
            )
            for planned, step, gain in zip(super().planned_moves(), steps, gains, strict=True)
        ]

    @cached_property
    def _objective(self) -> Objective:
        return Objective.of(self.inputs.pool, self.inputs.settings)

    @cached_property
    def _costs(self) -> Costs:
        return Costs(self.draft, self.inputs.cluster, self.inputs.settings.planning.ingredients)

    def _sources_that_may_pass_ceiling(self) -> Mask:
        pool = self.inputs.pool
        if self.inputs.settings.planning.ingredients.forecast and len(pool.scenarios) > 1:
            return may_soon_pass_ceiling(pool.projected)
        return self._no_nodes()

    def _first_pass(self, sources: Mask, autoscaled: Mask) -> Pass:
        draft, last_resort = self.draft, self._no_nodes()
        if "pack" in self.inputs.settings.planning.strategies:
            # A light node is a better target than an empty one, which `pack` would empty again.
            last_resort = self.inputs.pool.vacant | self.inputs.pool.held(self.inputs.now)
        elif autoscaled.any():
            removable = node_autoscaler.removable_nodes(draft.placement, self.inputs.now)
            last_resort = autoscaled & removable[draft.table_rows]
        return Pass(
            draft,
            self._objective,
            MeasuredPods(self.inputs),
            sources,
            ktahp_targets=draft.eligible_targets & self.inputs.pool.scored_cold,
            autoscaled=autoscaled,
            last_resort=last_resort,
            relief_only=False,
            may_double_up=False,
            denied_doubling_up=self._no_nodes(),
        )

    def _run_passes(self, first: Pass) -> Pass:
        """Run the first pass, and up to two retries. Returns the last, whose terms are loosest.

        The retries are for sources that are still above the ceiling, and have a pod that was denied
        a target because a replica is there. Each pass notes those in `denied_doubling_up`.

        The first retry still keeps replicas apart, but lets `ktahp` use targets that are not cold.
        Only the second lets replicas double up, so that happens only where nothing else helps.
        """
        run_policy = self._policy()
        run_policy(first)
        for may_double_up in (False, True):
            still_over_ceiling = first.sources & self.draft.projected.over_ceiling
            retry = replace(
                first,
                sources=still_over_ceiling & first.denied_doubling_up,
                ktahp_targets=self.draft.eligible_targets,
                relief_only=True,
                may_double_up=may_double_up,
            )
            if retry.sources.any():
                run_policy(retry)
        return retry

    def _policy(self) -> Callable[[Pass], None]:
        cluster, planning = self.inputs.cluster, self.inputs.settings.planning
        if planning.policy == "ktahp":
            return partial(ktahp.add_moves, cluster=cluster)
        return partial(search.add_moves, costs=self._costs)

    def _no_nodes(self) -> Mask:
        return np.zeros(len(self.draft.node_names), bool)
