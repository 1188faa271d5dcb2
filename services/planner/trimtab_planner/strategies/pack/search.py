"""Choosing the nodes to empty, and adding their pods' steps to the draft: all of a node's or none.

1. Totals say which nodes to keep (keepers.py). The others are spare.
2. If the plan may hold all their pods, those are laid out together in arrays, which packs more
   tightly than node by node. Each other node is then tried too (layout.py).
3. The steps are added node by node, and the draft checks every rule. It may overrule the layout.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from trimtab.base.arrays import Indexes, Mask
from trimtab.base.refusal import Refusal
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.pack.keepers import Totals, nodes_to_keep
from trimtab_planner.strategies.pack.layout import Layout, choices_of
from trimtab_planner.strategies.pack.prices import Prices
from trimtab_planner.strategies.pack.room import Demand, Room
from trimtab_planner.strategies.pack.sources import Sources

# Work is counted in pods, each time that one is judged or fitted. It bounds a search that fails.
_LEAST_WORK, _WORK_PER_MOVE = 1000, 5
_TRIES_PER_WORK = 4  # a try in the layout is this much cheaper
_MOST_CHOICES = 8  # of nodes to keep, each after finding that some of the others cannot go
_MOST_STEPS_TO_REDO = 60
_NOT_A_KEEPER = 10**6  # as a drawback: a pod that goes to a spare node makes it stay
_AT_PEAK = "the node would pass the ceiling at its peak"
_TO_BE_GIVEN_BACK = "the node is empty, or is to be emptied"


class Search:
    def __init__(self, inputs: PlanInputs, draft: Draft, most_moves: int) -> None:
        self._draft, self._pool, self._most_moves = draft, inputs.pool, most_moves
        self._min_nodes = inputs.settings.pack.min_nodes
        self._room = room = Room(draft)
        self.sources = sources = Sources(inputs, draft, room)
        self.prices = Prices.of(inputs.cluster.table, draft.table_rows)
        self._pool.emptying |= sources.vacant & sources.begun
        self._in_use = self._pool.node_shares.takes_pods & ~sources.vacant
        self._targets = draft.eligible_targets & self._in_use

        self._own_use = sources.own_use()
        used = np.maximum(room.used - self._own_use[:, None], 0)
        free = np.maximum(room.capacity - room.used, 0) * self._targets
        self._totals = Totals(capacity=used + free, used=used)
        self._order = self._likeliest_first()
        self._keepers = self._in_use.copy()
        self._fits = 0

        self.emptied: dict[int, Sequence[Demand]] = {}
        self.without_target: dict[int, Demand] = {}  # by node: the pod that fitted nowhere
        self.waiting: list[int] = []  # spare nodes that this plan has too few moves for
        self.gave_up = False  # before it had tried every node

    def run(self) -> None:
        spare = self._spare_nodes()
        within_reach = self._judged_within_reach(spare)
        if len(within_reach) == len(spare):
            self._empty_together(within_reach)
        else:
            self._empty_in_turn(spare)
        if not (self.waiting and self.emptied):
            self._keepers = self._in_use.copy()
            while self._empty_others():
                pass

    @property
    def at_min_nodes(self) -> bool:
        return int(self._in_use.sum()) - len(self.emptied) <= self._min_nodes

    def staying(self) -> list[int]:
        """The nodes that only their pods keep, the likeliest to be emptied first."""
        free_to_go = self.sources.objections.ok & ~self._pool.emptying & (self._pool.arrivals == 0)
        nodes: list[int] = self._order[free_to_go[self._order]].tolist()
        return nodes

    def why_no_target(self, node: int) -> tuple[Demand, Refusal] | None:
        """The pod of this node that finds no target once the larger ones have theirs."""
        reasons: list[tuple[Demand, Refusal]] = []
        if self._add_steps(node, self.sources.demands(node) or (), reasons):
            self._take_back(node)
        return reasons[0] if reasons else None

    def _likeliest_first(self) -> Indexes:
        """Those that were begun, and then by what each saves for the load that must move."""
        used = self._totals.used
        effort = (used / np.maximum(used.sum(axis=1, keepdims=True), 1e-12)).sum(axis=0)
        merit = self.prices.values / np.maximum(effort, 1e-12)
        return np.lexsort((-merit, ~self.sources.begun))

    def _spare_nodes(self) -> list[int]:
        """The nodes that totals say can go, less those that turn out to have a pod that may not."""
        sources = self.sources
        for _ in range(_MOST_CHOICES):
            optional = sources.objections.ok.copy()
            optional[[*sources.blockers, *self.without_target]] = False
            staying, begun = self._in_use & ~optional, optional & sources.begun
            # A node that was begun is never chosen to stay, but its pods need room too.
            capacity = self._totals.capacity * ~begun
            fewest = self._min_nodes + int(begun.sum())
            totals = self._totals._replace(capacity=capacity)
            kept = nodes_to_keep(totals, self.prices, staying | begun, optional & ~begun, fewest)
            self._keepers = staying | kept
            spare: list[int] = self._order[(optional & ~kept)[self._order]].tolist()
            blocked_before = len(sources.blockers)
            self._judged_within_reach(spare)
            if len(sources.blockers) == blocked_before:
                break
        self._keepers[list(sources.blockers)] = True
        spare = [node for node in spare if node not in sources.blockers]
        return spare[: max(0, int(self._in_use.sum()) - self._min_nodes)]

    def _judged_within_reach(self, nodes: list[int]) -> dict[int, Sequence[Demand]]:
        """The first of these nodes whose pods may all move, as far as the plan has moves for."""
        found: dict[int, Sequence[Demand]] = {}
        moves = 0
        for node in nodes:
            if self._out_of_work():
                break
            if (demands := self.sources.demands(node)) is not None:
                if (moves := moves + len(demands)) > self._most_moves:
                    break
                found[node] = demands
        return found

    def _empty_in_turn(self, nodes: list[int]) -> None:
        for place, node in enumerate(nodes):
            if self._out_of_work():
                self.waiting += nodes[place:]
                return
            if len(self.sources.pods_on(node)) > self._moves_left:
                if self.emptied or self.sources.begun[node]:
                    self.waiting += nodes[place:]
                    return
                self.waiting.append(node)  # perhaps no plan has moves enough for this one
            elif (demands := self.sources.demands(node)) is None or not self._add_steps(
                node, demands
            ):
                self._keepers[node] = True

    def _empty_together(self, spare: dict[int, Sequence[Demand]]) -> None:
        layout = Layout(self._draft, self._room, self._targets)
        self._pool.emptying[list(spare)] = True
        begun = {node: spare.pop(node) for node in list(spare) if self.sources.begun[node]}
        layout.empty_together(begun)
        layout.empty_together(spare)
        self._pool.emptying[[*begun, *spare]] = False
        while self._lay_out_others(layout):
            pass
        self._keepers = self._in_use.copy()
        self._keepers[list(layout.emptied)] = False
        for node in self._order.tolist():
            if node in layout.emptied and not self._add_steps(node, layout.emptied[node]):
                self._keepers[node] = True

    def _lay_out_others(self, layout: Layout) -> bool:
        """Whether it could add any node."""
        count_before = len(layout.emptied)
        moves = sum(map(len, layout.emptied.values()))
        for node in self._worth_trying(layout.open):
            if int(self._in_use.sum()) - len(layout.emptied) <= self._min_nodes:
                break
            if layout.tries > _TRIES_PER_WORK * self._most_work:
                break
            demands = None if node in layout.emptied else self.sources.demands(node)
            if demands is not None and moves + len(demands) <= self._most_moves:
                self._pool.emptying[node] = True
                moves += len(demands) * layout.empty(node, demands)
                self._pool.emptying[node] = False
        return len(layout.emptied) > count_before

    def _empty_others(self) -> bool:
        """Try each node as the next plan would, so that it finds none. Whether any was emptied."""
        count_before = len(self.emptied)
        for node in self._worth_trying(self._open):
            if self.at_min_nodes:
                break
            if node in self.emptied or (demands := self.sources.demands(node)) is None:
                continue
            if len(demands) > self._moves_left:
                continue
            if not self._room.arrivals[node]:
                self._add_steps(node, demands)
            elif len(self._draft.steps) <= _MOST_STEPS_TO_REDO:
                self._redo_with(node, demands)
        return len(self.emptied) > count_before

    def _worth_trying(self, targets: Mask) -> Iterator[int]:
        # Twice what a typical node uses by itself, so that this rules out only the hopeless.
        hopeful = self.sources.objections.ok & self._room.could_go(2 * self._own_use, targets)
        for node in self._order[hopeful[self._order]].tolist():
            if self._out_of_work():
                return
            yield node

    def _redo_with(self, node: int, demands: Sequence[Demand]) -> None:
        """Empty a node that this search has sent pods to, by planning all its steps again."""
        emptied, targets = dict(self.emptied), dict(self._room.target_of)
        displaced = list(self._room.arrivals[node])

        def start_again(without: Sequence[Demand]) -> None:
            for each in reversed(list(self.emptied)):
                self._take_back(each)
            for demand, target in targets.items():
                self._room.place(demand, None if demand in without else target)

        start_again(without=displaced)
        wanted = {**emptied, node: demands}
        self._pool.emptying[list(wanted)] = True
        if all(self._add_steps(*each) for each in wanted.items()):
            return
        start_again(without=())
        self._pool.emptying[node] = False
        self._pool.emptying[list(emptied)] = True
        for each in emptied.items():
            self._add_steps(*each)

    def _add_steps(
        self,
        node: int,
        demands: Sequence[Demand],
        reasons: list[tuple[Demand, Refusal]] | None = None,
    ) -> bool:
        """Add a step for each pod, or none. A pod keeps its place in the room if that is legal."""
        draft, room = self._draft, self._room
        length = len(draft.steps)
        self._pool.emptying[node] = True
        # A rule between pods may let one go only after another, so those left get another turn.
        left = list(demands) if not room.arrivals[node] else None
        while left:
            stuck = self._add_those_that_fit(left)
            if len(stuck) == len(left) or (stuck and not _may_depend_on_others(draft, stuck[0])):
                self.without_target[node] = stuck[0]
                if reasons is not None:
                    reasons.append((stuck[0], self._refusal(stuck[0])))
                break
            left = stuck
        if left == []:
            self.emptied[node] = demands
            self.without_target.pop(node, None)
            return True
        draft.undo_to(length)
        for demand in demands:
            room.place(demand, None)
        self._pool.emptying[node] = False
        return False

    def _add_those_that_fit(self, demands: list[Demand]) -> list[Demand]:
        """Returns the rest. It stops at a pod that no other pod's move could help."""
        draft, room, stuck = self._draft, self._room, []
        for place, demand in enumerate(demands):
            self._fits += 1
            legal = draft.legal_targets(demand.candidate, may_double_up=True) & self._open
            target = room.target_of.get(demand)
            if target is None or not legal[target]:
                room.place(demand, None)
                drawbacks = choices_of(draft, demand).drawbacks + _NOT_A_KEEPER * ~self._keepers
                target = room.best_target(demand, legal, drawbacks)
                room.place(demand, target)
            if target is not None:
                draft.add(demand.candidate, target, may_double_up=True)
            elif _may_depend_on_others(draft, demand):
                stuck.append(demand)
            else:
                return [*demands[place:], *stuck]
        return stuck

    def _take_back(self, node: int) -> None:
        """The node must be the latest that was emptied."""
        demands = self.emptied.pop(node)
        self._draft.undo_to(len(self._draft.steps) - len(demands))
        for demand in demands:
            self._room.place(demand, None)
        self._pool.emptying[node] = False

    def _refusal(self, demand: Demand) -> Refusal:
        objections = [
            (_TO_BE_GIVEN_BACK, ~self._open),
            (_AT_PEAK, ~self._room.under_ceiling_at_peak(demand, slice(None))),
            ("its room is taken by pods of other nodes", np.ones(len(self._open), bool)),
        ]
        refusal = self._draft.why_no_target(
            demand.candidate, may_double_up=True, own_objections=objections
        )
        assert refusal is not None  # the last objection rules out every node
        return refusal

    @property
    def _open(self) -> Mask:
        return self._targets & ~self._pool.emptying

    @property
    def _moves_left(self) -> int:
        return self._most_moves - len(self._draft.steps)

    @property
    def _most_work(self) -> int:
        return _LEAST_WORK + _WORK_PER_MOVE * self._most_moves

    def _out_of_work(self) -> bool:
        self.gave_up = self.sources.pods_judged + self._fits > self._most_work
        return self.gave_up


def _may_depend_on_others(draft: Draft, demand: Demand) -> bool:
    candidate = demand.candidate
    return any(candidate.movable.needs.rules) or draft.rules.replicas.has_siblings(candidate.pod)
