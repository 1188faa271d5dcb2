"""Choosing the nodes to empty.

1. Totals say which nodes to keep (keepers.py). The others are spare.
2. If the plan may hold all their pods, those are laid out together in arrays, which packs more
   tightly than node by node. Each other node is then tried too (layout.py).
3. The steps are added node by node, and the draft checks every rule (steps.py).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Indexes, Mask
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.pack.keepers import Totals, nodes_to_keep
from trimtab_planner.strategies.pack.layout import Layout
from trimtab_planner.strategies.pack.prices import Prices
from trimtab_planner.strategies.pack.room import Demand, Room
from trimtab_planner.strategies.pack.sources import Sources
from trimtab_planner.strategies.pack.steps import NodeSteps

# Work is counted in pods, each time that one is judged or fitted. It bounds a search that fails.
_WORK_FOR_ALL_POOLS, _WORK_PER_NODE, _WORK_PER_MOVE = 1000, 0.5, 4
_TRIES_PER_WORK = 4  # a try in the layout is this much cheaper
_MOST_CHOICES = 8  # of nodes to keep, each after finding that some of the others cannot go
# Pods leave gaps. If the nodes that suffice in total turn out not to, ask for this much more.
_MARGINS = (0, 0.01, 0.02, 0.04, 0.08)
_MOST_TRIES_TO_START_AGAIN = 5000
_MOST_STEPS_TO_REDO = 60
_TINY = 1e-12

_Pods = dict[int, Sequence[Demand]]  # by node


class _Outcome(NamedTuple):
    saving: tuple[float, int]  # the price, and then the number of nodes
    emptied: _Pods
    targets: dict[Demand, int]


class Search:
    def __init__(self, inputs: PlanInputs, draft: Draft, most_moves: int) -> None:
        self._draft, self._pool, self._most_moves = draft, inputs.pool, most_moves
        nodes = len(draft.node_names)
        self._most_work = (
            _WORK_FOR_ALL_POOLS * nodes / len(inputs.cluster.nodes)
            + _WORK_PER_NODE * nodes
            + _WORK_PER_MOVE * most_moves
        )
        self._room = room = Room(draft)
        self.sources = sources = Sources(inputs, draft, room)
        self.prices = Prices.of(inputs.cluster.table, draft.table_rows)
        self._pool.emptying |= sources.vacant & sources.begun
        self._in_use = self._pool.node_shares.takes_pods & ~sources.vacant
        self._min_nodes = inputs.settings.pack.min_nodes
        self._most_nodes = max(0, int(self._in_use.sum()) - self._min_nodes)
        self._targets = draft.eligible_targets & self._in_use & ~sources.begun
        self.steps = NodeSteps(draft, room, self._targets)

        self._own_use = sources.own_use()
        used = np.maximum(room.used - self._own_use[:, None], 0)
        free = np.maximum(room.capacity - room.used, 0) * (self._targets & ~room.passes_ceiling)
        self._totals = Totals(capacity=used + free, used=used)
        self._order = self._likeliest_first()

        self.waiting: list[int] = []  # spare nodes that this plan has too few moves for
        self.gave_up = False  # before it had tried every node

    def run(self) -> None:
        spare = self._spare_nodes(margin=0)
        if len(self._within_reach(spare)) == len(spare):
            self._empty_together()
        else:
            self._empty_in_turn(spare)
        if not (self.waiting and self.steps.emptied):
            self.steps.keepers[:] = True
            while self._empty_others():
                pass

    @property
    def at_min_nodes(self) -> bool:
        return len(self.steps.emptied) >= self._most_nodes

    def staying(self) -> list[int]:
        """The nodes that only their own pods keep, the likeliest to be emptied first."""
        pool = self._pool
        return self._in_order(self.sources.objections.ok & ~pool.emptying & (pool.arrivals == 0))

    def _likeliest_first(self) -> Indexes:
        """Those that were begun, and then by what each saves for the load that must move."""
        used = self._totals.used
        effort = (used / np.maximum(used.sum(axis=1, keepdims=True), _TINY)).sum(axis=0)
        merit = self.prices.values / np.maximum(effort, _TINY)
        return np.lexsort((-merit, ~self.sources.begun))

    def _in_order(self, nodes: Mask) -> list[int]:
        in_order: list[int] = self._order[nodes[self._order]].tolist()
        return in_order

    def _spare_nodes(self, margin: float) -> list[int]:
        """The nodes that totals say can go, less those that turn out to have a pod that may not."""
        sources = self.sources
        for _ in range(_MOST_CHOICES):
            free_to_go = sources.objections.ok.copy()
            free_to_go[list(sources.blocked)] = False
            # A node that was begun is never chosen to stay, but its pods need room too.
            begun, optional = free_to_go & sources.begun, free_to_go & ~sources.begun
            totals = Totals(self._totals.capacity * ~begun, self._totals.used * (1 + margin))
            fewest = self._min_nodes + int(begun.sum())
            kept = nodes_to_keep(totals, self.prices, self._in_use & ~optional, optional, fewest)
            spare, blocked_before = self._in_order(free_to_go & ~kept), len(sources.blocked)
            self._within_reach(spare)
            if len(sources.blocked) == blocked_before:
                break
        return [node for node in spare if node not in sources.blocked][: self._most_nodes]

    def _within_reach(self, nodes: list[int]) -> _Pods:
        """The first of these nodes whose pods may all move, as far as the plan has moves for."""
        found: _Pods = {}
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
        self.steps.keepers[nodes] = False
        for place, node in enumerate(nodes):
            too_large = len(self.sources.pods_on(node)) > self._moves_left
            is_due = self.steps.emptied or self.sources.begun[node]
            if self._out_of_work() or (too_large and is_due):
                self.waiting += nodes[place:] if is_due else []
                return
            if too_large:
                self.waiting.append(node)  # perhaps no plan has moves enough, so go on
            elif (demands := self.sources.demands(node)) is None:
                self.steps.keepers[node] = True
            else:
                self.steps.empty(node, demands)

    def _empty_together(self) -> None:
        layout = Layout(self._draft, self._room, self._targets)
        outcomes: dict[frozenset[int], _Outcome] = {}  # by the spare nodes that it started from
        for margin in _MARGINS:
            spare = self._within_reach(self._spare_nodes(margin))
            if frozenset(spare) not in outcomes:
                outcome = outcomes[frozenset(spare)] = self._lay_out(layout, spare)
                all_went = spare.keys() <= outcome.emptied.keys()
                if all_went or layout.tries > _MOST_TRIES_TO_START_AGAIN:
                    break
        best = max(outcomes.values(), key=lambda outcome: outcome.saving)
        for demand, target in best.targets.items():
            self._room.place(demand, target)
        self.steps.keepers[list(best.emptied)] = False
        for node in self._order.tolist():
            if node in best.emptied:
                self.steps.empty(node, best.emptied[node])

    def _lay_out(self, layout: Layout, spare: _Pods) -> _Outcome:
        """It leaves the layout empty again."""
        for begun in (True, False):
            layout.empty_together(
                {node: pods for node, pods in spare.items() if self.sources.begun[node] == begun}
            )
        while self._lay_out_others(layout):
            pass
        emptied = dict(layout.emptied)
        saving = round(float(self.prices.values[list(emptied)].sum()), 9), len(emptied)
        outcome = _Outcome(saving, emptied, dict(self._room.target_of))
        for node in emptied:
            layout.keep(node)
        return outcome

    def _lay_out_others(self, layout: Layout) -> bool:
        """Whether it could add any node."""
        count_before = len(layout.emptied)
        moves = sum(map(len, layout.emptied.values()))
        for node in self._worth_trying(layout.open):
            out_of_tries = layout.tries > _TRIES_PER_WORK * self._most_work
            if out_of_tries or len(layout.emptied) >= self._most_nodes:
                break
            demands = None if node in layout.emptied else self.sources.demands(node)
            if demands is not None and moves + len(demands) <= self._most_moves:
                moves += len(demands) * layout.empty(node, demands)
        return len(layout.emptied) > count_before

    def _empty_others(self) -> bool:
        """Try each node as the next plan would, so that it finds none. Whether any was emptied."""
        steps, count_before = self.steps, len(self.steps.emptied)
        for node in self._worth_trying(steps.open):
            if self.at_min_nodes:
                break
            demands = None if node in steps.emptied else self.sources.demands(node)
            if demands is None or len(demands) > self._moves_left:
                continue
            if not self._room.arrivals[node]:
                steps.empty(node, demands)
            elif len(self._draft.steps) <= _MOST_STEPS_TO_REDO:
                steps.empty_a_target(node, demands)
        return len(steps.emptied) > count_before

    def _worth_trying(self, targets: Mask) -> Iterator[int]:
        # Twice what a typical node uses by itself, so that this rules out only the hopeless.
        hopeful = self.sources.objections.ok & self._room.could_go(2 * self._own_use, targets)
        for node in self._in_order(hopeful):
            if self._out_of_work():
                return
            yield node

    @property
    def _moves_left(self) -> int:
        return self._most_moves - len(self._draft.steps)

    def _out_of_work(self) -> bool:
        self.gave_up = self.sources.pods_judged + self.steps.fits > self._most_work
        return self.gave_up
