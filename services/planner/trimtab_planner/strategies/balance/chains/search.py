"""Relieving a source that no single move helps, as in a pool that is nearly full.

A chain is built around one *lead* pod of the source, and takes one of two forms:

- Up to three pods *make way*: they leave the lead's target first, so that it fits there.
- The lead goes first, and a *partner* from its target takes its place.

The first is a swap too, if a pod makes way by going to the lead's source. The draft keeps each step
legal by itself, so a chain can be cut short anywhere. It is kept only if it is worth its cost.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.cluster.state import Cluster
from trimtab.fit.objections import Fit
from trimtab_planner.candidates import Candidate
from trimtab_planner.strategies.balance.chains.making_way import MakingWay
from trimtab_planner.strategies.balance.chains.steps import Steps
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import Pass
from trimtab_planner.strategies.balance.thresholds import needs_a_chain

# These bound the search.
_MOST_TRIES_IN_A_PLAN, _MOST_TRIES_FOR_A_CHAIN = 400, 4
_LARGEST_PODS, _MOST_LEADS, _MOST_TARGETS, _MOST_PARTNERS = 8, 4, 24, 5
# The pods that leave a target may take this part of the lead's penalty there with them.
_HOPED_FOR_RELIEF = 0.5


class _Lead(NamedTuple):
    candidate: Candidate
    target: int
    is_blocked: bool  # by the target's requests or its load


class Chains:
    def __init__(self, this_pass: Pass, costs: Costs, cluster: Cluster) -> None:
        self._pass, self._costs, self._steps = this_pass, costs, Steps(this_pass, costs)
        self._making_way = MakingWay(this_pass, self._steps, costs, cluster)
        self._draft, self._objective = this_pass.draft, this_pass.objective
        self._projected = this_pass.draft.projected
        self._pods = self._projected.scenarios.pod_table
        self._tries_left = _MOST_TRIES_IN_A_PLAN
        self.roles: dict[str, str] = {}  # by key of a pod that is not a lead: why it moves

    def add_moves(self) -> None:
        sources = np.flatnonzero(self._pass.sources)
        sources = sources[needs_a_chain(self._projected, sources)]
        fullest_first = np.argsort(-self._projected.shares[sources].max(axis=1), kind="stable")
        for source in sources[fullest_first].tolist():
            while self._add_chain(source) and needs_a_chain(self._projected, np.array([source])):
                self._objective.reweigh()

    def _add_chain(self, source: int) -> bool:
        draft = self._draft
        if draft.steps_left < 2 or self._tries_left <= 0:
            return False
        self._tries_left -= 1
        for lead in self._leads(source):
            self._tries_left -= 1
            first_step = len(draft.steps)
            add_steps = self._making_way.add_chain if lead.is_blocked else self._exchange
            if add_steps(lead.candidate, lead.target) > 0:
                self._note_roles(lead, first_step)
                return True
            draft.undo_to(first_step)
        return False

    def _note_roles(self, lead: _Lead, first_step: int) -> None:
        key = lead.candidate.pod.key
        role = f"makes way for {key}" if lead.is_blocked else f"takes the place of {key}"
        moved = (step.candidate.pod.key for step in self._draft.steps[first_step:])
        self.roles |= {other: role for other in moved if other != key}

    def _leads(self, source: int) -> list[_Lead]:
        """The likeliest first, by an optimistic gain."""
        objective, one_move = self._objective, self._costs.cheapest_move
        pods = self._steps.pods_left_on(source)
        if self._pass.only_relieves(source):
            pods = pods[self._projected.relieves(self._pods.usage[pods], source)]
        sizes = self._projected.scenarios.peak_usage[pods] / self._projected.capacity[source]
        pods = pods[np.argsort(-sizes.max(axis=1), kind="stable")]
        movable = (pod for pod in pods.tolist() if not self._pass.pods.has_common_refusal(pod))
        pods = np.fromiter(islice(movable, _LARGEST_PODS), np.int64)
        # An exchange shifts only a part of the lead's load, and half is the guess.
        usage = self._projected.scenarios.usage_of(pods)
        of_all, of_half = (
            objective.on_sources(part, np.array([source])).penalty for part in (usage, usage / 2)
        )
        reliefs = np.maximum(of_all, of_half)
        rows = (row for row in np.argsort(-reliefs, kind="stable") if reliefs[row] > 2 * one_move)

        hopes: list[tuple[float, _Lead]] = []
        for row, candidate in self._first_movable(rows, pods, _MOST_LEADS):
            targets = self._steps.lightest(self._open_but_for_room(candidate), _MOST_TARGETS)
            lacking = self._lacking_requests(candidate, targets).sum(axis=0)
            has_headroom = self._projected.has_headroom(candidate.usage, source, targets)
            blocked = (lacking > 0) | ~has_headroom
            parts = np.where(blocked, 1, 0.5).astype(np.float32)[:, None, None]
            penalties = objective.on_targets(parts * usage[row], targets).penalty
            hoped_for = of_all[row] - np.minimum(penalties, _HOPED_FOR_RELIEF * penalties)
            gains = (
                np.where(blocked, hoped_for, of_half[row] - penalties) - (2 + lacking) * one_move
            )
            hopes += (
                (float(gains[each]), _Lead(candidate, int(targets[each]), bool(blocked[each])))
                for each in np.flatnonzero(gains > 0)
            )
        return [
            lead
            for _, lead in sorted(hopes, key=itemgetter(0), reverse=True)[:_MOST_TRIES_FOR_A_CHAIN]
        ]

    def _exchange(self, candidate: Candidate, target: int) -> float:
        """Returns the net gain. An exchange gains what moving the difference of the two would."""
        scenarios = self._projected.scenarios
        source, partners = source_of(candidate), self._steps.pods_left_on(target)
        differences = candidate.scenario_usage - scenarios.usage_of(partners)
        gains = self._objective.gains(differences, np.array([source]), np.array([target]))
        least = 2 * self._costs.cheapest_move
        rows = [row for row in np.argsort(-gains, kind="stable") if gains[row] > least]
        if not rows or not self._draft.legal_targets(candidate)[target]:
            return -np.inf
        gain = self._steps.add(candidate, target)
        for _, partner in self._first_movable(iter(rows), partners, _MOST_PARTNERS):
            if self._draft.may_swap_into(partner, source):
                return gain + self._steps.add(partner, source, swapping=True)
        return -np.inf

    def _open_but_for_room(self, lead: Candidate) -> Mask:
        draft, needs = self._draft, replace(lead.movable.needs, requests={})
        accepted = Fit(draft.placement.node_objections(needs, lead.movable.replaced_pod)).ok
        open_nodes: Mask = accepted[draft.table_rows] & self._steps.targets
        return open_nodes & ~draft.doubling_up(lead)

    def _lacking_requests(self, lead: Candidate, targets: Indexes) -> Floats:
        """Resource x target: the part of the lead's request that the target has no room for."""
        placement, rows = self._draft.placement, self._draft.table_rows[targets]
        requests = lead.movable.needs.requests.items()
        parts = [1 - placement.free(name)[rows] / amount for name, amount in requests if amount]
        lacking: Floats = np.maximum(parts, 0)
        return lacking

    def _first_movable(
        self, rows: Iterator[int], pods: Indexes, count: int
    ) -> Iterator[tuple[int, Candidate]]:
        """The first of these rows of `pods` that the guards let move."""
        verdicts = ((row, self._pass.pods.candidate(int(pods[row]))) for row in rows)
        return islice(((row, each) for row, each in verdicts if isinstance(each, Candidate)), count)
