"""The `scores` topic: how loaded each node is, and whether it is hot."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from trimtab.criteria.criterion import Criterion
from trimtab.criteria.fields import with_fields
from trimtab.criteria.table import CRITERIA
from trimtab.messages.envelope import Model, NodeMessage
from trimtab.messages.metrics import ContentionIfAny

NodeState = Literal["hot", "normal", "cold", "excluded"]

_NAMES = [criterion.name for criterion in CRITERIA]


@with_fields({criterion.name: (float | None, None) for criterion in CRITERIA})
class Shares(Model):
    """A figure for each criterion: a node's shares, or the weights."""

    cpu: float
    memory: float
    network: float | None = None

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Self:
        """From a value for each criterion, in the order of the table."""
        return cls.model_validate(dict(zip(_NAMES, values, strict=True)))

    def by_criterion(self) -> dict[Criterion, float | None]:
        return {criterion: getattr(self, criterion.name) for criterion in CRITERIA}

    def weighted_load(self, weights: Self) -> float:
        """Each share times its weight, summed. A missing one counts for nothing."""
        return sum((getattr(self, name) or 0) * (getattr(weights, name) or 0) for name in _NAMES)


class NodeScore(NodeMessage):
    topic = "scores"

    state: NodeState
    reason: str
    source: bool = Field(
        default=False,
        description="Pods may be moved off it: it is hot, or was within scoring.hold.",
    )
    confirming: bool = Field(
        default=False, description="It looks hot, but further checks must confirm it."
    )
    score: float | None = None
    utilization: Shares | None = None
    weights: Shares
    contention: ContentionIfAny = None
