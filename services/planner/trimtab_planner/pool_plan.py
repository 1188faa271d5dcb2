"""What planning one pool gives: the moves, and why there are no more."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from trimtab.base.arrays import Floats
from trimtab.base.refusal import Refusal
from trimtab.messages.metrics import PodUsage
from trimtab.messages.move import EVACUATE, Move
from trimtab.messages.scores import NodeScore, Shares
from trimtab_planner.pool import Pool


class PlannedMove(NamedTuple):
    move: Move
    usage: PodUsage
    reason: str
    history_name: str  # of the pod's workload
    forecast_gain: float | None  # None means that the move gets no review


class Skip(NamedTuple):
    """A pod that a strategy would have moved off its node, and why it stays."""

    pod: str
    node: str
    reason: str
    code: str
    cure: str | None
    strategy: str

    @classmethod
    def of(cls, pod: str, node: str, refusal: Refusal, strategy: str = EVACUATE) -> "Skip":
        return cls(pod, node, refusal.reason, refusal.code, refusal.cure, strategy)


@dataclass
class PoolPlan:
    """Each strategy writes one of its own, and these are then joined."""

    pool: Pool
    strategy: str = ""  # empty once joined
    moves: list[PlannedMove] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # why nothing moves, or nothing more
    stuck: dict[str, str] = field(default_factory=dict)  # by name of a node that stays hot: why
    stuck_over_ceiling: int = 0  # how many stuck nodes are above the ceiling and lose no pod

    @classmethod
    def joined(cls, pool: Pool, moves: list[PlannedMove], parts: Collection[Self]) -> Self:
        """One strategy may have skipped a pod that another moves."""
        moved = {planned.move.pod_key for planned in moves}
        return cls(
            pool,
            moves=moves,
            skipped=[skip for part in parts for skip in part.skipped if skip.pod not in moved],
            notes=[note for part in parts for note in part.notes],
            stuck={node: note for part in parts for node, note in part.stuck.items()},
            stuck_over_ceiling=sum(part.stuck_over_ceiling for part in parts),
        )

    @property
    def scores(self) -> Sequence[NodeScore]:
        return self.pool.scores

    @property
    def loads_before(self) -> Floats:
        """The loads of the nodes that take pods. Only those count toward imbalance."""
        return self.pool.measured_loads

    @property
    def loads_after(self) -> Floats:
        return self.pool.projected.loads[self.pool.node_shares.takes_pods]

    def after(self, score: NodeScore) -> Shares | None:
        """The node's shares once the moves have been made."""
        index = self.pool.index_of.get(score.node)
        if index is None:
            return None
        return self.pool.node_shares.utilization(self.pool.projected.shares, index)

    def skip(self, pod: str, node: str, refusal: Refusal) -> None:
        self.skipped.append(Skip.of(pod, node, refusal, self.strategy))

    def note_stuck(self, node: str, note: str) -> None:
        self.stuck[node] = note
        self.notes.append(note)
