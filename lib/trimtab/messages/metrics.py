"""The `metrics` topic: what each node and its pods use."""

from operator import attrgetter, not_
from typing import Annotated

from pydantic import AfterValidator, Field, TypeAdapter, WithJsonSchema, field_validator

from trimtab.criteria.criterion import Criterion
from trimtab.criteria.fields import with_fields
from trimtab.criteria.table import CHANNELS, CPU, CRITERIA, FEWEST_CHANNELS, MEMORY
from trimtab.messages.envelope import Amount, Model, Moment, NodeMessage

LEAST_CAPACITY = 1e-3  # dividing by a smaller capacity could overflow
LONGEST_SPAN_SECONDS = 86400

_UNITS = [criterion.unit for criterion in CRITERIA]
_in_channel_order = attrgetter(*(channel.name for channel in CHANNELS))


def _with_every_channel(usage: tuple[float, ...]) -> tuple[float, ...]:
    """Pad with zeros for any channel that was added after these figures were written."""
    if not FEWEST_CHANNELS <= len(usage) <= len(CHANNELS):
        raise ValueError(f"a pod's usage must have {len(CHANNELS)} figures, not {len(usage)}")
    return usage + (0.0,) * (len(CHANNELS) - len(usage))


_Figures = Annotated[
    tuple[Amount, ...],
    WithJsonSchema(
        {
            "type": "array",
            "prefixItems": [TypeAdapter(Amount).json_schema() for _ in CHANNELS],
            "minItems": FEWEST_CHANNELS,
            "maxItems": len(CHANNELS),
        }
    ),
]
PodUsage = Annotated[_Figures, AfterValidator(_with_every_channel)]  # by channel


@with_fields(
    {
        channel.name: (Amount | None, Field(default=None, description=channel.description))
        for channel in CHANNELS
    }
)
class Amounts(Model):
    cpu: Amount = Field(description=CPU.channels[0].description)
    memory: Amount = Field(description=MEMORY.channels[0].description)

    def by_channel(self) -> tuple[float | None, ...]:
        amounts: tuple[float | None, ...] = _in_channel_order(self)
        return amounts

    def has(self, criterion: Criterion) -> bool:
        return all(getattr(self, channel.name) is not None for channel in criterion.channels)


class Contention(Model):
    """How long a node's tasks wait for CPU, as fractions of the time, and what comes of it."""

    waiting: float = Field(ge=0, le=1, description="For any cause, pods' own limits included.")
    for_cores: float = Field(ge=0, le=1, description="For want of a core.")
    usable: float = Field(
        ge=LEAST_CAPACITY, le=1, description="The part of its CPU that the node is taken to have."
    )
    throttled: tuple[str, ...] = Field(
        default=(), description="The pods whose own CPU limits can account for their long waits."
    )


ContentionIfAny = Annotated[
    Contention | None,
    Field(description="Absent without pressure stall figures.", exclude_if=not_),
]


class Reading(Model):
    sampled_at: Moment
    span_seconds: float = Field(
        default=0,
        ge=0,
        le=LONGEST_SPAN_SECONDS,
        description="How far back from then the source averages.",
    )
    usage: Amounts
    allocatable: Amounts
    contention: ContentionIfAny = None

    @field_validator("allocatable")
    @classmethod
    def _can_be_divided_by(cls, capacity: Amounts) -> Amounts:
        if any(amount is not None and amount < LEAST_CAPACITY for amount in capacity.by_channel()):
            raise ValueError("a node that has no capacity has no reading")
        return capacity


class NodeUsage(NodeMessage):
    topic = "metrics"

    reading: Reading | None = Field(default=None, description="Absent if it can't be trusted.")
    excluded: str | None = Field(default=None, description="Why it is neither source nor target.")
    closed: str | None = Field(default=None, description="Why it takes no pods.")
    pods: dict[str, _Figures] = Field(
        default={}, description=f"By namespace/name: {', '.join(_UNITS[:-1])}, and {_UNITS[-1]}."
    )

    @field_validator("pods")
    @classmethod
    def _each_with_every_channel(cls, pods: dict[str, PodUsage]) -> dict[str, PodUsage]:
        """Checked here for all at once, since a call for each pod would slow a large cycle."""
        if set(map(len, pods.values())) <= {len(CHANNELS)}:
            return pods
        return {key: _with_every_channel(usage) for key, usage in pods.items()}
