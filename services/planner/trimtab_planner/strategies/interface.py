"""What a strategy is given, and what it must say."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.fit.objections import Objection
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab_planner.candidates import Candidate, Candidates
from trimtab_planner.draft import Draft, Step
from trimtab_planner.history import history_name_of
from trimtab_planner.ledger import Ledger
from trimtab_planner.pool import Pool
from trimtab_planner.pool_plan import PlannedMove, PoolPlan
from trimtab_planner.target_order import best_target


@dataclass(frozen=True)
class PlanInputs:
    cluster: Cluster
    settings: Settings
    now: datetime
    pool: Pool
    ledger: Ledger
    candidates: Candidates
    most_explained_nodes: int | None  # a cap, since saying why each pod of a node stays is slow
    # Where a strategy keeps what it works out once, for all the pools of this round.
    memory: dict[type, Any]

    def pods_on(self, node: str) -> list[Pod]:
        """The node's pods that were asked for, in order of key."""
        pods = filter(self.candidates.selection.has, self.cluster.pods_by_node[node])
        return sorted(pods, key=lambda pod: pod.key)


class Strategy(ABC):
    """One reason to move pods. Each plan of each pool gets a new instance."""

    name: ClassVar[str]  # becomes `Move.strategy`
    relieves_load: ClassVar[bool] = False

    def __init__(self, inputs: PlanInputs, draft: Draft, plan: PoolPlan) -> None:
        self.inputs, self.draft, self.plan = inputs, draft, plan

    @abstractmethod
    def add_moves(self) -> None:
        """Add steps to the draft, and note on the plan why any pod that should move stays."""

    @abstractmethod
    def reason(self, step: Step) -> str:
        """What the move does, as a phrase with no subject: "eases cpu from 85% to 55%"."""

    def vetoes(self, candidate: Candidate) -> Iterable[Objection]:
        """Where later strategies may not send this pod: reasons, each with a mask of nodes."""
        return ()

    def planned_moves(self) -> list[PlannedMove]:
        """The draft's steps as moves. A strategy may amend them, or add some that shift no load."""
        return [self._planned_move(step) for step in self.draft.steps]

    def _planned_move(self, step: Step) -> PlannedMove:
        reasons = [self.reason(step)]
        if step.worsened_preferences:
            reasons.append(f"gives up its {' and '.join(step.worsened_preferences)}")
        return PlannedMove(
            move=step.candidate.movable.move_to(self.draft.node_names[step.target], self.name),
            usage=tuple(step.candidate.usage.tolist()),
            reason="; ".join(reasons),
            history_name=history_name_of(step.candidate.pod),
            forecast_gain=None,
        )


class PodByPodStrategy(Strategy):
    """A strategy that takes its pods in order, and sends each to its best legal target."""

    @abstractmethod
    def pods_to_move(self) -> Iterable[Pod]:
        """Most urgent first. The pods may be on any node of the pool, even an excluded one."""

    def add_moves(self) -> None:
        for pod in self.pods_to_move():
            if self.draft.full:
                return
            if refusal := self._try_to_move(pod):
                self.plan.skip(pod.key, pod.spec.node_name, refusal)

    def _try_to_move(self, pod: Pod) -> Refusal | None:
        candidate = self.inputs.candidates.of(pod)
        if isinstance(candidate, Refusal):
            return candidate
        targets = self.draft.legal_targets(candidate)
        if not targets.any():
            return self.draft.why_no_target(candidate)
        self.draft.add(candidate, best_target(self.draft, candidate, targets))
        return None
