"""Making room for pods that are Pending only because the free room is in pieces."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few, pluralize
from trimtab.guards.pending_pods import unschedulable_pods, why_no_room_is_made
from trimtab.guards.placeholders import placeholders_of
from trimtab.guards.rivals import Rivals
from trimtab.objects.pods import Pod
from trimtab_planner.draft import Step
from trimtab_planner.pool import Pool
from trimtab_planner.pool_plan import PlannedMove
from trimtab_planner.strategies.interface import Strategy
from trimtab_planner.strategies.make_room.coming_nodes import ComingNodes
from trimtab_planner.strategies.make_room.effort import Effort
from trimtab_planner.strategies.make_room.free_room import MOST_MOVES, FreeRoom
from trimtab_planner.strategies.make_room.pending_pod import PendingPod
from trimtab_planner.strategies.make_room.search import SEARCH_LIMIT, RoomSearch, Way
from trimtab_planner.strategies.make_room.together import Together

_MOST_MOVES_EVER = 2 * MOST_MOVES  # for a pod that still does not get in
_MOST_PODS_TOGETHER = 6
_EFFORT_TOGETHER = 0.25  # of the pool's
_IF_LEFT = "if no Trimtab is moving pods, run `trimtab cleanup`"


@dataclass
class _Round:
    """What all the pools and laps of a round share."""

    room: FreeRoom
    rivals: Rivals
    coming_nodes: ComingNodes
    efforts: dict[Pool, Effort] = field(default_factory=dict)
    refusals: dict[Pool, dict[str, Refusal]] = field(default_factory=dict)  # then by pod key
    served: set[str] = field(default_factory=set)  # keys of the pods that this plan has room for


class MakeRoom(Strategy):
    name = "make-room"

    def add_moves(self) -> None:
        self._for_pod: dict[str, str] = {}  # by the key of the pod that moves
        if not self._unschedulable:
            return
        self._refusals = self._round.refusals.setdefault(self.inputs.pool, {})
        self._count_reserved_load()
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
    def _unschedulable(self) -> list[Pod]:
        return unschedulable_pods(self.inputs.cluster)

    @cached_property
    def _round(self) -> _Round:
        cluster, now, placement = self.inputs.cluster, self.inputs.now, self.draft.placement
        if _Round not in self.inputs.memory:
            self.inputs.memory[_Round] = _Round(
                FreeRoom(cluster, placement, now),
                Rivals(self._unschedulable, cluster, placement),
                ComingNodes(cluster, placement, now),
            )
        shared: _Round = self.inputs.memory[_Round]
        return shared

    def _count_reserved_load(self) -> None:
        """The target rules count the requests of a pod whose room earlier cycles are making."""
        pool = self.inputs.pool
        for pod in self._unschedulable:
            node = self._node_kept_for(pod)
            is_counted = pod.key in self._round.served or pod.key in self._refusals
            if node is not None and node in pool.index_of and not is_counted:
                pool.expect(PendingPod.of(pod, self.inputs.cluster, pool).usage, node, 1)
                reason = f"room is being made for it on {node}"
                self._refusals[pod.key] = Refusal(reason, code="room-is-being-made", cure=_IF_LEFT)

    def _node_kept_for(self, pod: Pod) -> str | None:
        """A placeholder outlasts the moves, until their old pods have gone."""
        if node := self.draft.rules.reserved.get(pod.key):
            return node
        held = placeholders_of(pod, self.inputs.cluster)
        return next(filter(None, (each.status.nominated_node_name for each in held)), None)

    def _queue(self) -> list[PendingPod]:
        """The pods that this pool might make room for. The others get their refusals."""
        inputs, queue = self.inputs, []
        for pod in self._unschedulable:
            is_asked_for = inputs.candidates.selection.has_namespace(pod.namespace)
            if self._node_kept_for(pod) or not is_asked_for:
                continue
            pending = PendingPod.of(pod, inputs.cluster, inputs.pool)
            if refusal := why_no_room_is_made(pod, inputs.cluster, inputs.settings):
                self._refuse_once(pod, refusal)
            elif node := self._round.coming_nodes.starting_node_for(pending):
                self.draft.reserve(pod, pending.usage, node, 1)
                self._round.served.add(pod.key)
                reason = f"{node} is starting, and has room for it"
                self._refusals[pod.key] = Refusal(reason, code="node-is-coming")
            elif refusal := self._why_not_now(pod):
                self._refuse_once(pod, refusal)
            elif (fit := pending.fit_on_empty_nodes(self.draft.placement)).ok.any():
                if fit.ok[self.draft.table_rows].any():  # if not, it is another pool's
                    queue.append(pending)
            else:
                reason = f"no node would take it even if empty: {fit.explain(~fit.ok)}"
                self._refuse_once(pod, Refusal(reason, code="fits-no-empty-node"))
        return queue

    def _why_not_now(self, pod: Pod) -> Refusal | None:
        if (moves := self.inputs.ledger.moves_made_for.get(pod.key, 0)) >= _MOST_MOVES_EVER:
            reason = f"{moves} moves have been made for it, and it has not got in"
            return Refusal(reason, code="room-not-taken", cure="see the pod's Events")
        return self._round.coming_nodes.why_left_to_autoscaler(pod)

    def _refuse_once(self, pod: Pod, refusal: Refusal) -> None:
        """For a reason that every pool would give."""
        if not any(pod.key in refusals for refusals in self._round.refusals.values()):
            self._refusals[pod.key] = refusal

    def _let_in(self, queue: list[PendingPod]) -> list[Way]:
        if not queue:
            return []
        inputs, shared = self.inputs, self._round
        effort = shared.efforts.setdefault(
            inputs.pool, Effort(len(inputs.pool.index_of), len(inputs.cluster.table))
        )
        search = RoomSearch(inputs, self.draft, shared.room, shared.rivals, effort, shared.served)
        ways: list[Way] = []
        waiting = queue
        # One pod's moves may open a way for a pod ahead of it, or give its rival room elsewhere.
        while new_ways := self._one_by_one(search, waiting):
            ways += new_ways
            let_in = {way.pending for way in new_ways}
            waiting = [pending for pending in waiting if pending not in let_in]
            if effort.is_spent:
                break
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
            signature = pending.signature(self.draft.placement)
            if signature not in failed:
                if way := next(search.ways(pending), None):
                    ways.append(way)
                    continue
                failed[signature] = search.why_none
            # What an earlier search found says more than that this one was cut short.
            if failed[signature] is not SEARCH_LIMIT or pending.pod.key not in self._refusals:
                self._refusals[pending.pod.key] = failed[signature]
        return ways

    def _explain(self) -> None:
        for key, refusal in self._refusals.items():
            self.plan.skip(key, "", refusal)
        reserved = self.draft.rules.reserved
        left = {
            key: refusal
            for key, refusal in self._refusals.items()
            if key not in reserved and refusal.code != "room-is-being-made"
        }
        if left:
            codes = Counter(refusal.code for refusal in left.values())
            causes = ", ".join(f"{code}: {pods}" for code, pods in codes.most_common())
            self.plan.notes.append(
                f"No room is made for {pluralize(len(left), 'Pending pod')} ({causes}), "
                f"which a node autoscaler may yet serve: {first_few(list(left))}."
            )
