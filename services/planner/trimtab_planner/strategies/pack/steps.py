"""Adding a node's steps to the draft: one for each of its pods, or none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.base.refusal import Refusal
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.pack.layout import choices_of
from trimtab_planner.strategies.pack.room import Demand, Room

_NOT_A_KEEPER = 10**6  # as a drawback: a pod that goes to a spare node makes it stay


class Stuck(NamedTuple):
    demand: Demand
    refusal: Refusal


class NodeSteps:
    """A pod that has a place in the room keeps it, if the draft allows."""

    def __init__(self, draft: Draft, room: Room, targets: Mask) -> None:
        self._draft, self._room, self._targets, self._pool = draft, room, targets, draft.pool
        self.keepers = targets.copy()  # the targets to try first
        self.emptied: dict[int, Sequence[Demand]] = {}  # in the order of the steps
        self.fits = 0

    @property
    def open(self) -> Mask:
        return self._targets & ~self._pool.emptying

    def empty(self, node: int, demands: Sequence[Demand]) -> bool:
        length = len(self._draft.steps)
        self._pool.emptying[node] = True
        if not self._room.arrivals[node] and self._add_until_stuck(demands) is None:
            self.emptied[node] = demands
            return True
        self._undo(node, demands, length)
        self.keepers[node] = True
        return False

    def why_not(self, node: int, demands: Sequence[Demand]) -> Stuck | None:
        """The pod that finds no target once the larger ones have theirs. This adds no step."""
        length = len(self._draft.steps)
        self._pool.emptying[node] = True
        demand = self._add_until_stuck(demands)
        stuck = Stuck(demand, self._refusal(demand)) if demand else None
        self._undo(node, demands, length)
        return stuck

    def empty_a_target(self, node: int, demands: Sequence[Demand]) -> None:
        """Try a node that our own steps send pods to. All the steps must then be added again."""
        emptied, targets = dict(self.emptied), dict(self._room.target_of)

        def redo(nodes: dict[int, Sequence[Demand]]) -> bool:
            for each, its_demands in self.emptied.items():
                self._undo(each, its_demands, 0)
            self.emptied.clear()
            for demand, target in targets.items():
                self._room.place(demand, None if target in nodes else target)
            self._pool.emptying[node] = False
            self._pool.emptying[list(nodes)] = True
            return sum(self.empty(*each) for each in nodes.items()) == len(nodes)

        if not redo({**emptied, node: demands}):
            redo(emptied)

    def _add_until_stuck(self, demands: Sequence[Demand]) -> Demand | None:
        """A rule between pods may let one go only after another, so such pods get more turns."""
        left = list(demands)
        while left:
            later = []
            for demand in left:
                if not self._add(demand):
                    if not self._may_depend_on_others(demand):
                        return demand
                    later.append(demand)
            if len(later) == len(left):
                return later[0]
            left = later
        return None

    def _add(self, demand: Demand) -> bool:
        draft, room = self._draft, self._room
        self.fits += 1
        legal = draft.legal_targets(demand.candidate, may_double_up=True) & self.open
        target = room.target_of.get(demand)
        if target is None or not legal[target]:
            room.place(demand, None)
            drawbacks = choices_of(draft, demand.candidate).drawbacks
            drawbacks[~self.keepers] += _NOT_A_KEEPER
            target = room.best_target(demand, legal, drawbacks)
            room.place(demand, target)
        if target is not None:
            draft.add(demand.candidate, target, may_double_up=True)
        return target is not None

    def _may_depend_on_others(self, demand: Demand) -> bool:
        candidate, replicas = demand.candidate, self._draft.rules.replicas
        has_rules = any(candidate.movable.needs.rules) or replicas.has_siblings(candidate.pod)
        return has_rules and bool((self._room.with_room_now(demand.amounts) & self.open).any())

    def _undo(self, node: int, demands: Sequence[Demand], length: int) -> None:
        self._draft.undo_to(length)
        for demand in demands:
            self._room.place(demand, None)
        self._pool.emptying[node] = False

    def _refusal(self, demand: Demand) -> Refusal:
        over_at_peak = ~self._room.under_ceiling_at_peak(demand, slice(None))
        objections = [
            ("the node is empty, or is to be emptied", ~self.open),
            ("the node would pass the ceiling at its peak", over_at_peak),
            ("its room is promised to other pods", np.ones(len(over_at_peak), bool)),
        ]
        refusal = self._draft.why_no_target(
            demand.candidate, may_double_up=True, own_objections=objections
        )
        assert refusal is not None  # the last objection rules out every node
        return refusal
