"""Making room for pods that are Pending only because the free room is in pieces."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property

from trimtab.base.arrays import Mask
from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few, pluralize
from trimtab.guards.pending_pods import is_unschedulable, why_no_room_is_made
from trimtab_planner.draft import Step
from trimtab_planner.pool_plan import PlannedMove
from trimtab_planner.strategies.interface import Strategy
from trimtab_planner.strategies.make_room.effort import Effort
from trimtab_planner.strategies.make_room.free_room import MOST_MOVES
from trimtab_planner.strategies.make_room.pending_pod import PendingPod
from trimtab_planner.strategies.make_room.search import SEARCH_LIMIT, RoomSearch, Way
from trimtab_planner.strategies.make_room.shared import Shared
from trimtab_planner.strategies.make_room.together import Together

_MOST_MOVES_EVER = 2 * MOST_MOVES  # for a pod that still does not get in
_MOST_PODS_TOGETHER = 6
_EFFORT_TOGETHER = 30_000
_IF_LEFT = "if no Trimtab is moving pods, run `trimtab cleanup`"


class MakeRoom(Strategy):
    name = "make-room"

    def add_moves(self) -> None:
        self._for_pod: dict[str, str] = {}  # by the key of the pod that moves
        if not any(map(is_unschedulable, self.inputs.cluster.pods_by_node[""])):
            return
        self._refusals: dict[str, Refusal] = {}  # by pod key
        self._count_load_to_come()
        for way in self._let_in(self._queue()):
            key = way.pending.pod.key
            self._for_pod |= {candidate.pod.key: key for candidate, _ in way.moves}
            if way.moves:
                self._refusals.pop(key, None)
            else:
                reason = f"it needs no move of its own: {way.node} has room for it, or soon will"
                self._refusals[key] = Refusal(reason, code="pending-pod-fits")
        self._explain()

    def reason(self, step: Step) -> str:
        return f"makes room for {self._for_pod[step.candidate.pod.key]}"

    def planned_moves(self) -> list[PlannedMove]:
        return [
            planned._replace(move=planned.move.making_room_for(self._for_pod[planned.move.pod_key]))
            for planned in super().planned_moves()
        ]

    @cached_property
    def _shared(self) -> Shared:
        if Shared not in self.inputs.memory:
            self.inputs.memory[Shared] = Shared(self.inputs, self.draft.rules)
        shared: Shared = self.inputs.memory[Shared]
        return shared

    def _count_load_to_come(self) -> None:
        """The target rules count only the requests of a pod that earlier moves are for."""
        cluster, pool = self.inputs.cluster, self.inputs.pool
        for key, node in self._shared.kept_earlier.items():
            if node in pool.index_of:
                pool.expect(PendingPod(self._shared.pods[key], cluster, pool).usage, node, 1)
                reason = f"room is being made for it on {node}"
                self._refusals[key] = Refusal(reason, code="room-is-being-made", cure=_IF_LEFT)

    def _queue(self) -> list[PendingPod]:
        """The pods that this pool might make room for. The others get their refusals."""
        inputs, shared, queue = self.inputs, self._shared, []
        for key, pod in shared.pods.items():
            if key in shared.served or key in self.draft.rules.reserved:
                continue
            pending = PendingPod(pod, inputs.cluster, inputs.pool)
            if key not in shared.possible_nodes:
                shared.possible_nodes[key] = self._screen(pending)
            nodes = shared.possible_nodes[key]
            if nodes is None or not nodes[self.draft.table_rows].any():
                continue
            if (moves := inputs.ledger.moves_made_for.get(key, 0)) < _MOST_MOVES_EVER:
                queue.append(pending)
            else:
                reason = f"{moves} moves have been made for it, and it has not got in"
                cure = "see the pod's Events"
                self._refusals[key] = Refusal(reason, code="room-not-taken", cure=cure)
        return queue

    def _screen(self, pending: PendingPod) -> Mask | None:
        """The rows that would take the pod if empty. None if no pool is to make room for it."""
        inputs, pod, coming_nodes = self.inputs, pending.pod, self._shared.coming_nodes
        if not inputs.candidates.selection.has_namespace(pod.namespace):
            return None
        if refusal := why_no_room_is_made(pod, inputs.cluster, inputs.settings):
            self._refusals[pod.key] = refusal
        elif node := coming_nodes.starting_node_for(pending):
            self.draft.reserve(pod, pending.usage, node, 1)
            self._shared.served.add(pod.key)
            reason = f"{node} is starting, and has room for it"
            self._refusals[pod.key] = Refusal(reason, code="node-is-coming")
        elif refusal := coming_nodes.why_left_to_autoscaler(pod):
            self._refusals[pod.key] = refusal
        elif (fit := pending.fit_on_empty_nodes(self.draft.placement)).ok.any():
            return fit.ok
        else:
            reason = f"no node would take it even if empty: {fit.explain(~fit.ok)}"
            self._refusals[pod.key] = Refusal(reason, code="fits-no-empty-node")
        return None

    def _let_in(self, queue: list[PendingPod]) -> list[Way]:
        if not queue:
            return []
        inputs, shared = self.inputs, self._shared
        effort = Effort(len(inputs.pool.index_of), len(inputs.cluster.table))
        search = RoomSearch(inputs, self.draft, shared.room, shared.rivals, effort, shared.served)
        ways: list[Way] = []
        waiting = queue
        # One pod's moves may open a way for a pod ahead of it, or give its rival room elsewhere.
        while new_ways := self._one_by_one(search, waiting):
            ways += new_ways
            let_in = {way.pending for way in new_ways}
            waiting = [pending for pending in waiting if pending not in let_in]
        if 1 < len(queue) <= _MOST_PODS_TOGETHER and any(way.moves for way in ways):
            ways = Together(search, queue, effort.allow(_EFFORT_TOGETHER)).improve(ways)
            let_in = {way.pending for way in ways}
            waiting = [pending for pending in queue if pending not in let_in]
            ways += self._one_by_one(search, waiting)  # for their reasons, as things now stand
        return ways

    def _one_by_one(self, search: RoomSearch, queue: list[PendingPod]) -> list[Way]:
        ways: list[Way] = []
        failed: dict[Hashable, Refusal] = {}
        for pending in queue:
            key, refusal = pending.pod.key, SEARCH_LIMIT
            if not search.is_spent:
                signature = pending.signature(self.draft.placement)
                if signature not in failed:
                    if way := next(search.ways(pending), None):
                        ways.append(way)
                        continue
                    failed[signature] = search.why_none
                refusal = failed[signature]
            # What an earlier search found says more than that this one was cut short.
            if refusal is not SEARCH_LIMIT or key not in self._refusals:
                self._refusals[key] = refusal
        return ways

    def _explain(self) -> None:
        """Where several pools give a pod the same code, only the first tells of it."""
        shared, pool, left = self._shared, self.inputs.pool, {}
        for key, refusal in self._refusals.items():
            if shared.told_by.setdefault((key, refusal.code), pool) is pool:
                self.plan.skip(key, "", refusal)
                if key not in shared.served:
                    left[key] = refusal
        if left:
            codes = Counter(refusal.code for refusal in left.values())
            causes = ", ".join(f"{code}: {pods}" for code, pods in codes.most_common())
            self.plan.notes.append(
                f"No room is made here for {pluralize(len(left), 'Pending pod')} ({causes}), "
                f"which a node autoscaler may yet serve: {first_few(list(left))}."
            )
