"""The ways to let one Pending pod in: the fewest moves first, and of those the cheapest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Counts, Indexes, Mask
from trimtab.base.refusal import Refusal
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Fit
from trimtab.guards.rivals import Rivals
from trimtab.load.hot import over_ceiling
from trimtab.objects.node_health import why_unfit_as_target
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.make_room.effort import Effort
from trimtab_planner.strategies.make_room.free_room import MOST_MOVES, FreeRoom
from trimtab_planner.strategies.make_room.move_sets import MoveSet, MoveSets
from trimtab_planner.strategies.make_room.pending_pod import PendingPod
from trimtab_planner.target_order import best_target

_NODES_COMPARED = 8  # the cheapest set is chosen from this many nodes at a time
_MOST_TARGETS_TRIED = 4  # for each pod of a set
_EFFORT_FOR_EACH_SIZE = 5_000  # so that no one pod can use up a large pool's

SEARCH_LIMIT = Refusal(
    "the search for room reached its limit in this plan", code="room-search-limit"
)
_NO_FEW_MOVES = Refusal(
    f"no {MOST_MOVES} moves or fewer would make room for it under the ceiling, "
    "so it is left to a node autoscaler",
    code="no-few-moves",
    cure="add a node",
)
_PACING = Refusal("pacing has no room for all the moves that it needs", code="room-over-budget")


class Way(NamedTuple):
    pending: PendingPod
    node: str
    moves: tuple[tuple[Candidate, int], ...]  # each with its target


class RoomSearch:
    def __init__(
        self,
        inputs: PlanInputs,
        draft: Draft,
        room: FreeRoom,
        rivals: Rivals,
        effort: Effort,
        served: set[str],
    ) -> None:
        """`served` has the keys of the Pending pods that this plan has room for, and is updated."""
        self._draft, self._room, self._rivals, self._effort = draft, room, rivals, effort
        self._sets = MoveSets(inputs, draft, room, effort)
        self._table = inputs.cluster.table
        self._served = served
        self.why_none = _NO_FEW_MOVES  # for the latest search that ran to its end

    def ways(self, pending: PendingPod) -> Iterator[Way]:
        """The draft holds each way as it is yielded, and asking for the next one takes it back.

        So to keep a way, stop asking. A pod that needs no move has only the one way.
        """
        self._effort.count_fit(0.25)
        nodes, clashing = self._possible_nodes(pending)
        if (row := self._node_with_room(pending, nodes, clashing)) is not None:
            way = Way(pending, self._table.nodes[row].name, ())
            self.hold(way)
            yield way
            self.release(way)
            return
        why_none = _NO_FEW_MOVES
        nodes &= ~self._table.where(why_unfit_as_target)
        largest_movable = self._largest_movable(pending)
        order, fewest = self._by_promise(pending, nodes, largest_movable)
        without_target: set[Candidate] = set()
        for size in range(1, MOST_MOVES + 1):
            may_go_on = self._effort.allow(_EFFORT_FOR_EACH_SIZE)
            sets_on = partial(
                self._sets.on, size=size, pending=pending, largest_movable=largest_movable
            )
            for move_set in _cheapest_first(order[fewest <= size], sets_on, may_go_on):
                if not without_target.isdisjoint(move_set.candidates):
                    continue
                if size > self._draft.steps_left:
                    self.why_none = _PACING
                    return
                if refusal := self._why_room_would_be_taken(pending, move_set):
                    why_none = refusal
                else:
                    yield from self._ways_with(pending, move_set, without_target, may_go_on)
            if why_none is _NO_FEW_MOVES and (fewest <= size).any() and not may_go_on():
                why_none = SEARCH_LIMIT
        self.why_none = why_none

    @property
    def is_spent(self) -> bool:
        return self._effort.is_spent

    def hold(self, way: Way) -> None:
        """Put a way in the draft, which must be as it was when the way was found."""
        self._reserve(way.pending, way.node, 1)
        for candidate, target in way.moves:
            self._draft.add(candidate, target)

    def release(self, way: Way) -> None:
        """Take back the latest way."""
        self._draft.undo_to(len(self._draft.steps) - len(way.moves))
        self._reserve(way.pending, way.node, -1)

    def _reserve(self, pending: PendingPod, node: str, sign: int) -> None:
        self._draft.reserve(pending.pod, pending.usage, node, sign)
        if sign > 0:
            self._served.add(pending.pod.key)
        else:
            self._served.remove(pending.pod.key)

    def _possible_nodes(self, pending: PendingPod) -> tuple[Mask, Mask]:
        """The rows that moves could open to the pod, and those where some pod clashes with it."""
        placement = self._draft.placement
        rules = InterPodFilter(placement.pod_counts, pending.needs)
        lasting = [
            *pending.fit_on_empty_nodes(placement).objections,
            *rules.affinity_and_spread(),
            *self._draft.rules.attachments.objections(pending.pod),
        ]
        nodes = Fit(lasting).ok
        return nodes, nodes & ~Fit([*lasting[:1], *rules.objections()]).ok

    def _node_with_room(self, pending: PendingPod, nodes: Mask, clashing: Mask) -> int | None:
        """A row in any pool. The scheduler will choose, and it favours the emptiest."""
        with_room = nodes.copy()
        for resource, amount in pending.needs.requests.items():
            with_room &= self._room.of(resource) >= amount
        if len(rows := np.flatnonzero(with_room & ~clashing)):
            return int(rows[self._room.of("cpu")[rows].argmax()])
        freeing_up = (row for row in self._room.terminating if with_room[row])
        return next((row for row in freeing_up if self._fits(pending, row)), None)

    def _fits(self, pending: PendingPod, row: int) -> bool:
        self._effort.count_fit(0.25)
        with self._room.without_terminating_pods(row):
            return bool(self._draft.placement.fit(pending.needs).ok[row])

    def _largest_movable(self, pending: PendingPod) -> dict[str, float]:
        rows = self._draft.table_rows[self._draft.eligible_targets]
        free = self._draft.placement.free
        return {name: float(free(name)[rows].max(initial=0)) for name in pending.needs.requests}

    def _by_promise(
        self, pending: PendingPod, nodes: Mask, largest_movable: dict[str, float]
    ) -> tuple[Indexes, Counts]:
        """The pool's nodes, those that lack least first, and a lower bound on each one's moves."""
        draft = self._draft
        own_share = (pending.usage / draft.projected.capacity).max(axis=1)
        too_small = over_ceiling(own_share, draft.projected.scoring)
        indexes = np.flatnonzero(nodes[draft.table_rows] & ~draft.pool.emptying & ~too_small)
        rows = draft.table_rows[indexes]
        fewest, lacking_in_all = np.ones(len(rows), np.int64), np.zeros(len(rows))
        for resource, amount in pending.needs.requests.items():
            lacking = np.maximum(amount - self._room.of(resource)[rows], 0)
            if lacking.any():
                lacking_in_all += lacking / amount
                for moves, freed in enumerate(self._room.most_freed(resource), 1):
                    too_few = lacking > np.minimum(freed[rows], moves * largest_movable[resource])
                    fewest[too_few & (fewest == moves)] = moves + 1
        possible = np.flatnonzero(fewest <= MOST_MOVES)
        order = possible[np.argsort(lacking_in_all[possible], kind="stable")]
        return indexes[order], fewest[order]

    def _why_room_would_be_taken(self, pending: PendingPod, move_set: MoveSet) -> Refusal | None:
        self._effort.count_listing()
        row = int(self._draft.table_rows[move_set.node])
        pieces = [each.movable.replaced_pod.needs.requests for each in move_set.candidates]
        return self._rivals.why_room_would_be_taken(
            pending.pod, row, partial(self._room.on, row), pieces, self._served
        )

    def _ways_with(
        self,
        pending: PendingPod,
        move_set: MoveSet,
        without_target: set[Candidate],
        may_go_on: Callable[[], bool],
    ) -> Iterator[Way]:
        """The room is reserved first, so that no target is chosen that breaks the pod's rules."""
        draft, candidates = self._draft, move_set.candidates
        node, row = draft.node_names[move_set.node], int(draft.table_rows[move_set.node])
        self._reserve(pending, node, 1)
        for _ in self._placings(candidates, without_target, may_go_on):
            draft.placement.suppose(pending.needs, node, -1)
            fits = self._fits(pending, row)
            draft.placement.suppose(pending.needs, node, 1)
            if fits:
                steps = draft.steps[-len(candidates) :]
                yield Way(pending, node, tuple((step.candidate, step.target) for step in steps))
        self._reserve(pending, node, -1)

    def _placings(
        self,
        candidates: Sequence[Candidate],
        without_target: set[Candidate],
        may_go_on: Callable[[], bool],
    ) -> Iterator[None]:
        """Yields each time that the draft holds a step for every candidate."""
        if not candidates:
            yield
            return
        draft, candidate = self._draft, candidates[0]
        self._effort.count_fit(0.5)
        targets = draft.legal_targets(candidate)
        if not targets.any():
            without_target.add(candidate)
        for _ in range(_MOST_TARGETS_TRIED):
            if not targets.any():
                return
            self._effort.count_fit()
            target = best_target(draft, candidate, targets)
            draft.add(candidate, target)
            # A later pod may lack a target only because of this step, so that is not remembered.
            yield from self._placings(candidates[1:], set(), may_go_on)
            draft.undo_to(len(draft.steps) - 1)
            if not may_go_on():
                return
            targets[target] = False


def _cheapest_first(
    nodes: Indexes, sets_on: Callable[[int], list[MoveSet]], may_go_on: Callable[[], bool]
) -> Iterator[MoveSet]:
    """The sets of the first few nodes that have any, then those of the next few, and so on."""
    untried = map(int, nodes)
    while may_go_on():
        by_node: list[list[MoveSet]] = []
        for node in untried:
            if sets := sets_on(node):
                by_node.append(sets)
            if len(by_node) == _NODES_COMPARED or not may_go_on():
                break
        if not by_node:
            return
        for move_set in sorted(chain.from_iterable(by_node), key=lambda each: each.cost):
            yield move_set
            if not may_go_on():
                return
