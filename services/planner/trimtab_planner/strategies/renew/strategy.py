"""Which due pods are replaced or cleared in this plan, and where their replacements go."""

from trimtab.base.refusal import Refusal
from trimtab.base.words import pluralize
from trimtab.criteria.table import CHANNELS
from trimtab.guards.caps import most_in_flight
from trimtab.guards.pacing import hourly_budget
from trimtab.guards.renewal import Due, Trigger
from trimtab.messages.move import RENEW, Move
from trimtab.objects.pods import Pod
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft, Step
from trimtab_planner.history import history_name_of
from trimtab_planner.pool_plan import PlannedMove, PoolPlan
from trimtab_planner.strategies.interface import PlanInputs, Strategy
from trimtab_planner.strategies.renew.own_node import memory_while_both_run, why_not_own_node
from trimtab_planner.strategies.renew.scan import Scan
from trimtab_planner.strategies.renew.turns import Turns
from trimtab_planner.target_order import best_target

_NO_TRIGGER = (
    "renew does nothing until its max_age, max_restarts, failed_after or succeeded_after is set."
)
# Nobody expects such a pod to be renewed, so its staying needs no explaining.
_NOT_OURS = (
    "not-due",
    "outside-strategy-scope",
    "pod-terminating",
    "is-stand-in",
    "static-pod",
    "daemon-set",
)
_NO_USAGE = (0.0,) * len(CHANNELS)
_MOST_RESERVED_PER_MOVE_IN_FLIGHT = 5
_MOST_CLEARED = 1000


class Renew(Strategy):
    name = RENEW

    def __init__(self, inputs: PlanInputs, draft: Draft, plan: PoolPlan) -> None:
        super().__init__(inputs, draft, plan)
        self._moves: list[PlannedMove] = []  # the draft's steps among them, in order

    def add_moves(self) -> None:
        inputs = self.inputs
        if not any(scope.has_trigger for scope in inputs.settings.renew.scopes_in_force):
            self.plan.notes.append(_NO_TRIGGER)
            return
        unfinished, finished = Scan(inputs).suspects()
        most_moves = self.draft.steps_left - self._reserved_steps()
        most_moves = min(most_moves, inputs.most_moves_for_a_backlog)
        self._take_turns(unfinished, most_moves, "to be renewed")
        # Clearing disturbs nothing, so pacing does not count it.
        self._take_turns(finished, _MOST_CLEARED, "to be cleared")

    def reason(self, step: Step) -> str:
        return _due(step.candidate).reason

    def planned_moves(self) -> list[PlannedMove]:
        return self._moves

    def _reserved_steps(self) -> int:
        """A backlog of old pods can wait, and must leave some of the budget to other strategies."""
        settings = self.inputs.settings
        if set(settings.planning.strategies) <= {RENEW, "evacuate"}:
            return 0
        most = _MOST_RESERVED_PER_MOVE_IN_FLIGHT * most_in_flight(settings.planning)
        return min(hourly_budget(settings, len(self.inputs.cluster.nodes)) // 4, most)

    def _take_turns(self, pods: list[Pod], most_moves: float, fate: str) -> None:
        earlier = self.inputs.candidates.earlier_moves
        turns = Turns([pod for pod in pods if pod.key not in earlier], self.inputs.now)
        last_move = len(self._moves) + most_moves
        refusals: list[tuple[Pod, Refusal]] = []

        def take(pod: Pod) -> Refusal | None:
            planned = self._replace(pod) if pod.ready else self._remove(pod)
            if isinstance(planned, Refusal):
                return planned
            self._moves.append(planned)
            return None

        def has_room() -> bool:
            return len(self._moves) < last_move

        for pod in turns.as_long_as(has_room):
            if (refusal := take(pod)) and refusal.code not in _NOT_OURS:
                refusals.append((pod, refusal))
                turns.skips += 1
        for pod, first in refusals:
            # The replica that was not Ready may have been removed since.
            try_again = first.code == "replicas-not-ready" and has_room()
            if refusal := take(pod) if try_again else first:
                self.plan.skip(pod.key, pod.spec.node_name, refusal)
        if turns.left:
            left = pluralize(turns.left, "more pod")
            self.plan.notes.append(f"Later plans will look at {left} that may be due {fate}.")

    def _remove(self, pod: Pod) -> PlannedMove | Refusal:
        candidates = self.inputs.candidates
        removable = candidates.selection.why_not(pod) or candidates.guards.judge_removal(pod)
        if isinstance(removable, Refusal):
            return removable
        reason = removable.due.reason
        if not pod.finished:
            candidates.guards.suppose_replaced(pod)
            reason += "; it is not Ready"
        return _shifting_no_load(pod, removable.move_to("", RENEW), reason)

    def _replace(self, pod: Pod) -> PlannedMove | Refusal:
        """An old pod stays on its node if it can. That node may be why a pod restarts."""
        draft, candidate = self.draft, self.inputs.candidates.of(pod)
        if isinstance(candidate, Refusal):
            return candidate
        why_not_here = why_not_own_node(draft, candidate)
        prefers_to_stay = (
            why_not_here is None
            and _due(candidate).trigger is Trigger.AGE
            and memory_while_both_run(draft, candidate) <= draft.projected.scoring.ceiling
        )
        if not prefers_to_stay and (targets := draft.legal_targets(candidate)).any():
            draft.add(candidate, best_target(draft, candidate, targets))
            return self._planned_move(draft.steps[-1])
        if why_not_here is None:
            move = candidate.movable.move_to(pod.spec.node_name, RENEW)
            return _shifting_no_load(pod, move, _due(candidate).reason)
        elsewhere = draft.why_no_target(candidate)
        assert elsewhere is not None
        return Refusal(
            f"its own node cannot take its replacement ({why_not_here}), and {elsewhere.reason}",
            code=elsewhere.code,
            cure="make room for one more of its pods",
        )


def _due(candidate: Candidate) -> Due:
    assert candidate.movable.due is not None
    return candidate.movable.due


def _shifting_no_load(pod: Pod, move: Move, reason: str) -> PlannedMove:
    return PlannedMove(move, _NO_USAGE, reason, history_name_of(pod), forecast_gain=None)
