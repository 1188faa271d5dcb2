"""Relieving a source that no single move helps, as in a pool that is nearly full.

A chain is built around one *lead* pod of the source, and takes one of two forms:

- Up to three pods *make way*: they leave the lead's target first, so that it fits there.
- The lead goes first, and a *partner* from its target takes its place.

The first is a swap too, if a pod makes way by going to the lead's source. The draft keeps each step
legal by itself, so a chain can be cut short anywhere. It is kept only if it is worth its cost.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.resources import ResourceList
from trimtab.cluster.state import Cluster
from trimtab.fit.objections import Fit
from trimtab.load.hot import NEXT_TO_NOTHING
from trimtab_planner.candidates import Candidate
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import Pass
from trimtab_planner.strategies.balance.thresholds import needs_a_chain

_MOST_MAKING_WAY = 3
# These bound the search.
_MOST_TRIES_IN_A_PLAN, _MOST_TRIES_FOR_A_CHAIN = 400, 4
_MOST_LEADS, _MOST_TARGETS = 4, 24
_MOST_TO_MAKE_WAY, _MOST_REFUGES = 5, 6
# The pods that leave a target may take this part of the lead's penalty there with them.
_HOPED_FOR_RELIEF = 0.5
_LEAST_HELP = 0.7  # a pod that makes way must free this much of an even part of what is lacking


class _Lead(NamedTuple):
    pod: int
    target: int
    is_blocked: bool  # by the target's requests or its load


class Chains:
    def __init__(self, this_pass: Pass, costs: Costs, cluster: Cluster) -> None:
        self._pass, self._costs, self._cluster = this_pass, costs, cluster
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
            if (self._make_way(lead) if lead.is_blocked else self._exchange(lead)) > 0:
                self._note_roles(lead, first_step)
                return True
            draft.undo_to(first_step)
        return False

    def _note_roles(self, lead: _Lead, first_step: int) -> None:
        key = self._pods.keys[lead.pod]
        role = f"makes way for {key}" if lead.is_blocked else f"takes the place of {key}"
        moved = (step.candidate.pod.key for step in self._draft.steps[first_step:])
        self.roles |= {other: role for other in moved if other != key}

    def _leads(self, source: int) -> list[_Lead]:
        """The likeliest first, by an optimistic gain."""
        objective, one_move = self._objective, self._costs.cheapest_move
        pods = self._pods_that_may_leave(source)
        if self._pass.only_relieves(source):
            pods = pods[self._projected.relieves(self._pods.usage[pods], source)]
        # An exchange shifts only a part of the lead's load, and half is the guess.
        usage = self._projected.scenarios.usage_of(pods)
        of_all, of_half = (
            objective.on_sources(part, np.array([source])).penalty for part in (usage, usage / 2)
        )
        reliefs = np.maximum(of_all, of_half)
        rows = (row for row in np.argsort(-reliefs, kind="stable") if reliefs[row] > 2 * one_move)

        hopes: list[tuple[float, _Lead]] = []
        for row, candidate in self._first_movable(rows, pods, _MOST_LEADS):
            targets = self._lightest(self._open_but_for_room(candidate), _MOST_TARGETS)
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
                (float(gains[each]), _Lead(int(pods[row]), int(targets[each]), bool(blocked[each])))
                for each in np.flatnonzero(gains > 0)
            )
        return [lead for _, lead in sorted(hopes, reverse=True)[:_MOST_TRIES_FOR_A_CHAIN]]

    def _exchange(self, lead: _Lead) -> float:
        """Returns the net gain. An exchange gains what moving the difference of the two would."""
        scenarios, candidate = self._projected.scenarios, self._candidate(lead.pod)
        source, partners = source_of(candidate), self._pods_that_may_leave(lead.target)
        differences = candidate.scenario_usage - scenarios.usage_of(partners)
        gains = self._objective.gains(differences, np.array([source]), np.array([lead.target]))
        least = 2 * self._costs.cheapest_move
        rows = [row for row in np.argsort(-gains, kind="stable") if gains[row] > least]
        if not rows or not self._draft.legal_targets(candidate)[lead.target]:
            return -np.inf
        gain = self._step(candidate, lead.target)
        for _, partner in self._first_movable(iter(rows), partners, _MOST_TO_MAKE_WAY):
            if self._draft.may_swap_into(partner, source):
                return gain + self._step(partner, source, swapping=True)
        return -np.inf

    def _make_way(self, lead: _Lead) -> float:
        """Returns the net gain."""
        draft, candidate = self._draft, self._candidate(lead.pod)
        source, gain = source_of(candidate), 0.0
        # What the source may come to, however many pods make way by going there.
        limits = np.maximum(self._projected.shares[source] + NEXT_TO_NOTHING, self._ceiling)
        for moves_left in range(int(min(_MOST_MAKING_WAY, draft.steps_left - 1)), 0, -1):
            way = self._cheapest_way(candidate, lead.target, moves_left, limits)
            if way is None:
                break
            other, refuge = way
            gain += self._step(other, refuge, swapping=refuge == source)
            if draft.legal_targets(candidate)[lead.target]:
                return gain + self._step(candidate, lead.target)
        return -np.inf

    def _cheapest_way(
        self, lead: Candidate, target: int, moves_left: int, source_limits: Floats
    ) -> tuple[Candidate, int] | None:
        """The pod to leave the target next, and where it goes."""
        pods, source = self._pods_that_may_leave(target), source_of(lead)
        helps = self._help_of(pods, lead, target)
        sizes = (self._pods.usage[pods] / self._projected.capacity[target]).max(axis=1)
        rows = (
            row for row in np.lexsort((sizes, -helps)) if helps[row] * moves_left >= _LEAST_HELP
        )

        ways: list[tuple[float, int, int]] = []
        for row in rows:
            refuges = self._refuges(int(pods[row]), target, source, source_limits)
            if len(refuges):
                usage = self._projected.scenarios.usage_of(pods[[row]])
                losses = self._costs.cheapest_move - self._objective.gains(
                    usage, np.array([target]), refuges
                )
                prices = np.where(losses > 0, losses / helps[row], losses)
                ways += zip(prices.tolist(), repeat(int(pods[row])), refuges.tolist())
            if len({pod for _, pod, _ in ways}) == _MOST_TO_MAKE_WAY:
                break
        for _, pod, refuge in sorted(ways):
            candidate = self._pass.pods.candidate(pod)
            if not isinstance(candidate, Refusal) and self._may_go(candidate, refuge, source):
                return candidate, refuge
        return None

    def _may_go(self, candidate: Candidate, node: int, source: int) -> bool:
        if node == source:
            return self._draft.may_swap_into(candidate, source)
        return bool(self._draft.legal_targets(candidate)[node])

    def _help_of(self, pods: Indexes, lead: Candidate, target: int) -> Floats:
        """For each pod, from 0 to 1: how much of what the lead lacks there its leaving frees."""
        projected, row = self._projected, self._draft.table_rows[target]
        parts = []
        for resource, amount in lead.movable.needs.requests.items():
            if (lacking := amount - self._draft.placement.free(resource)[row]) > 0:
                freed = [self._requests_of(pod).get(resource, 0) for pod in pods.tolist()]
                parts.append(np.array(freed) / lacking)
        if not projected.has_headroom(lead.usage, lead.source, slice(target, target + 1))[0]:
            capacity = projected.capacity[target]
            excess = projected.shares[target] + lead.usage / capacity - self._ceiling
            parts += list(
                (self._pods.usage[pods] / capacity)[:, excess > 0].T / excess[excess > 0, None]
            )
        helps: Floats = np.minimum(parts, 1).mean(axis=0) if parts else np.zeros(len(pods))
        return helps

    def _refuges(self, pod: int, target: int, source: int, source_limits: Floats) -> Indexes:
        """The nodes that seem to have room for a pod that makes way. The guards come later."""
        draft, projected = self._draft, self._projected
        with_pod = projected.shares + self._pods.usage[pod] / projected.capacity
        nodes = self._ordinary_targets() & (with_pod.max(axis=1) <= self._ceiling)
        nodes[source], nodes[target] = (with_pod[source] <= source_limits).all(), False
        for resource, amount in self._requests_of(pod).items():
            nodes &= draft.placement.free(resource)[draft.table_rows] >= amount
        return self._lightest(nodes, _MOST_REFUGES)

    def _step(self, candidate: Candidate, target: int, *, swapping: bool = False) -> float:
        """Add the step, and return its net gain."""
        targets = np.array([target])
        gain = self._objective.gains(
            candidate.scenario_usage[None], np.array([source_of(candidate)]), targets
        )
        cost = self._costs.of_pod(candidate) + self._costs.of_targets(candidate, targets)
        self._draft.add(candidate, target, swapping=swapping)
        return float((gain - cost)[0])

    def _open_but_for_room(self, lead: Candidate) -> Mask:
        draft, needs = self._draft, replace(lead.movable.needs, requests={})
        accepted = Fit(draft.placement.node_objections(needs, lead.movable.replaced_pod)).ok
        open_nodes: Mask = accepted[draft.table_rows] & self._ordinary_targets()
        return open_nodes & ~draft.doubling_up(lead)

    def _lacking_requests(self, lead: Candidate, targets: Indexes) -> Floats:
        """Resource x target: the part of the lead's request that the target has no room for."""
        placement, rows = self._draft.placement, self._draft.table_rows[targets]
        requests = lead.movable.needs.requests.items()
        parts = [1 - placement.free(name)[rows] / amount for name, amount in requests if amount]
        lacking: Floats = np.maximum(parts, 0)
        return lacking

    def _ordinary_targets(self) -> Mask:
        targets: Mask = self._draft.eligible_targets & ~self._pass.last_resort
        return targets

    def _lightest(self, nodes: Mask, count: int) -> Indexes:
        indexes = np.flatnonzero(nodes)
        if len(indexes) <= count:
            return indexes
        loads = self._projected.by_scenario.loads[indexes] @ self._objective.imbalance_weights
        return indexes[np.argpartition(loads, count)[:count]]

    def _first_movable(
        self, rows: Iterator[int], pods: Indexes, count: int
    ) -> Iterator[tuple[int, Candidate]]:
        """The first of these rows of `pods` that the guards let move."""
        verdicts = ((row, self._pass.pods.candidate(int(pods[row]))) for row in rows)
        return islice(((row, each) for row, each in verdicts if isinstance(each, Candidate)), count)

    def _pods_that_may_leave(self, node: int) -> Indexes:
        keys, moved = self._pods.keys, self._draft.moved_pods
        return np.array([pod for pod in self._pods.on(node) if keys[pod] not in moved], np.int64)

    def _candidate(self, lead: int) -> Candidate:
        candidate = self._pass.pods.candidate(lead)
        assert isinstance(candidate, Candidate)
        return candidate

    def _requests_of(self, pod: int) -> ResourceList:
        found = self._cluster.pods.get(self._pods.keys[pod])
        return self._cluster.needs(found).requests if found else {}

    @property
    def _ceiling(self) -> float:
        return self._projected.scoring.ceiling
