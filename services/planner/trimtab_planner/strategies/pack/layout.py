"""Finding a target for every pod of some nodes, in arrays alone. The draft checks them later."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Mask
from trimtab_planner.arrays import Float32s
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.pack.room import Demand, Room

# A drawback of 1 is one more replica of the same workload on the target.
_WORSE_PREFERENCE = 1000
_MOST_DISPLACED = 24  # pods that are tried as the one to make way


class Choices(NamedTuple):
    allowed: Mask
    drawbacks: Float32s


def choices_of(draft: Draft, candidate: Candidate) -> Choices:
    """Where the pod may go as the draft stands, whatever the load."""
    drawbacks = draft.doubling_up(candidate).astype(np.float32)
    for _, worse in draft.worsened_preferences(candidate):
        drawbacks[worse] += _WORSE_PREFERENCE
    return Choices(draft.targets_ignoring_load(candidate, may_double_up=True), drawbacks)


class Layout:
    """Its methods must be called while the draft has no steps, since it asks each pod only once."""

    def __init__(self, draft: Draft, room: Room, targets: Mask) -> None:
        self._draft, self._room, self._targets = draft, room, targets
        self._choices: dict[Demand, Choices] = {}
        self.emptied: dict[int, Sequence[Demand]] = {}  # in the order in which they were chosen
        self.open = targets.copy()  # the targets that are not emptied
        self.tries = 0

    def empty_together(self, nodes: dict[int, Sequence[Demand]]) -> None:
        """All their pods, largest first. A node stays, and takes pods, if one of its own must."""
        self.emptied |= nodes
        self.open[list(nodes)] = False
        for demand in self._room.largest_first([d for pods in nodes.values() for d in pods]):
            if demand.source in self.emptied and not self._place(demand, {}):
                self.keep(demand.source)

    def empty(self, node: int, demands: Sequence[Demand]) -> bool:
        """One more node. The pods that were to go there need other targets too."""
        room, before = self._room, dict[Demand, int | None]()
        self.open[node] = False
        if all(
            self._place(each, before)
            for each in room.largest_first([*demands, *room.arrivals[node]])
        ):
            self.emptied[node] = demands
            return True
        for demand, target in before.items():
            room.place(demand, target)
        self.open[node] = self._targets[node]
        return False

    def keep(self, node: int) -> None:
        for demand in self.emptied.pop(node):
            self._room.place(demand, None)
        self.open[node] = self._targets[node]

    def _place(self, demand: Demand, before: dict[Demand, int | None]) -> bool:
        """`before` gains the old target of each pod that is given another."""
        room = self._room
        before.setdefault(demand, room.target_of.get(demand))
        if (target := self._best_target(demand)) is not None:
            room.place(demand, target)
            return True
        for other in self._could_make_way(demand):
            target = room.target_of[other]
            if (elsewhere := self._best_target(other, but=target)) is None:
                continue
            room.place(other, elsewhere)
            if room.under_ceiling_at_peak(demand, np.array([target]))[0]:
                before.setdefault(other, target)
                room.place(demand, target)
                return True
            room.place(other, target)
        return False

    def _could_make_way(self, demand: Demand) -> Iterable[Demand]:
        allowed = self._choices[demand].allowed & self.open
        return self._room.in_the_way_of(demand, allowed, _MOST_DISPLACED)

    def _best_target(self, demand: Demand, but: int | None = None) -> int | None:
        self.tries += 1
        if demand not in self._choices:
            self._choices[demand] = self._choices_of(demand)
        allowed, drawbacks = self._choices[demand]
        allowed = allowed & self.open
        if but is not None:
            allowed[but] = False
        return self._room.best_target(demand, allowed, drawbacks)

    def _choices_of(self, demand: Demand) -> Choices:
        """Vetoes read which nodes are to go. With a copy, the draft caches no such answer."""
        pool = self._draft.pool
        really_emptying = pool.emptying
        pool.emptying = really_emptying | (self._targets & ~self.open)
        pool.emptying[demand.source] = True
        choices = choices_of(self._draft, copy(demand.candidate))
        pool.emptying = really_emptying
        return choices
