"""What the services say to one another. Readers ignore fields that they don't know."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    computed_field,
    field_validator,
)

from trimtab.moves import Method, digest


def _in_our_time(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment


NodeState = Literal["hot", "normal", "cold", "excluded"]
Result = Literal["moved", "refused", "undone", "missed", "held"]
AuditKind = Literal[
    "score",
    "plan",
    "status",
    "proposal",
    "command",
    "refusal",
    "outcome",
    "review",
    "pause",
    "quota",
    "cron",
    "placement",
    "unschedulable",
]
Step = Literal[
    "state", "removed", "ordered", "applied", "refused", "failed", "skipped", "rebased", "reverted"
]

# Bounded, so that no arithmetic on a message can overflow.
MOST = 1e19
Amount = Annotated[float, Field(ge=0, le=MOST)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_our_time)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9][-a-z0-9.]*$", max_length=253)]
Brief = Annotated[str, Field(max_length=2000)]  # a move's command is stored, and quoted in records
# CPU cores, bytes of memory, and bits a second in and out.
PodUsage = tuple[Amount, Amount, Amount, Amount]
_POOL = "The partition key. Empty when there is one pool."


class Model(BaseModel):
    # Ids and pod names seldom come again, so pydantic's string cache would only fill for hours.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, cache_strings=False)


class Message(Model):
    topic: ClassVar[str]  # after the prefix, which is `trimtab.` by default

    version: Literal[1] = 1
    at: Moment
    pool: str = Field(default="", description=_POOL)


class NodeMessage(Message):
    """One node's part of a cycle. A message for each node stays small at any cluster size."""

    cycle: str
    pool_size: int = Field(ge=1, description="How many messages make up this pool's cycle.")
    node: str


class Amounts(Model):
    cpu: Amount = Field(description="Cores.")
    memory: Amount = Field(description="Bytes.")
    rx: Amount | None = Field(default=None, description="Bits a second, in.")
    tx: Amount | None = Field(default=None, description="Bits a second, out.")


class Reading(Model):
    sampled_at: Moment
    span_seconds: float = Field(
        default=0, ge=0, le=86400, description="How far back from then the source averages."
    )
    usage: Amounts
    allocatable: Amounts

    @field_validator("allocatable")
    @classmethod
    def _can_be_divided_by(cls, room: Amounts) -> Amounts:
        if any(amount is not None and amount < 1e-3 for _, amount in room):
            raise ValueError("a node that has no capacity has no reading")
        return room


class NodeUsage(NodeMessage):
    topic = "metrics"

    reading: Reading | None = Field(default=None, description="Absent if it can't be trusted.")
    excluded: str | None = Field(default=None, description="Why it is neither source nor target.")
    closed: str | None = Field(default=None, description="Why it takes no pods.")
    pods: dict[str, PodUsage] = Field(
        default={}, description="By namespace/name: cores, bytes, and bits a second in and out."
    )


class Shares(Model):
    cpu: float
    memory: float
    network: float | None = None

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        return cls(**dict(zip(cls.model_fields, values, strict=True)))


class NodeScore(NodeMessage):
    topic = "scores"

    state: NodeState
    reason: str
    source: bool = Field(default=False, description="Pods may be moved off it: hot, or held.")
    score: float | None = None
    utilization: Shares | None = None
    weights: Shares


class MoveCommand(Message):
    topic = "commands.migration"

    pool: Brief = Field(default="", description=_POOL)
    id: Brief = Field(description="Derived from the pod's UID and the target.")
    cycle: Brief | None = None
    expires_at: Moment
    pod: Brief = Field(description="namespace/name")
    pod_uid: Brief
    source: Brief
    target: Brief
    method: Method
    reason: Brief


class QuotaCommand(Message):
    topic = "commands.quota"

    id: str = Field(description="Derived from the DynamicQuota's UID, quota, ratio and target.")
    expires_at: Moment
    dynamic_quota: Name
    quota: str = Field(description="namespace/name")
    ratio: str = Field(description="Exact, such as 4/3.")
    hard: dict[str, str] = Field(description="The keys to change, and their quantities.")


class ScaleCommand(Message):
    topic = "commands.scale"

    id: str = Field(description="Derived from the CronHPA's UID, the job and the firing's time.")
    expires_at: Moment
    namespace: Name
    cronhpa: Name
    job: str
    firing: Moment
    target_size: int | None = None
    min_replicas: int | None = None
    max_replicas: int | None = None


class QuotaFacts(Model):
    """A ResourceQuota or, without a name, the DynamicQuota as a whole."""

    name: str | None = Field(default=None, description="namespace/name")
    ratio: float | None = None
    state: str | None = Field(default=None, description="Of the whole: its Ready's reason.")
    base: dict[str, str] | None = Field(default=None, description="Of the whole: its nodes'.")
    current: dict[str, str] | None = Field(default=None, description="Likewise.")
    target: dict[str, str] | None = None


class JobFacts(Model):
    name: str
    schedule: str | None = None
    time_zone: str | None = None
    target: str | None = Field(default=None, description="Kind/name")
    target_size: int | None = None
    min_replicas: int | None = None
    max_replicas: int | None = None
    state: str | None = Field(default=None, description="Submitted, Succeed, Failed or Suspended.")
    firing: Moment | None = Field(default=None, description="The one that this record is about.")
    next_firing: Moment | None = None


class AuditRecord(Message):
    topic = "audit"

    kind: AuditKind
    reason: str
    cycle: str | None = Field(default=None, description="Links scores, a plan and its moves.")
    move: str | None = Field(default=None, description="The id of the command concerned.")
    node: str | None = None
    pod: str | None = None
    source: str | None = None
    target: str | None = None
    result: Result | None = None
    replacement: str | None = Field(default=None, description="The pod that took its place.")
    step: Step | None = Field(default=None, description="For the kinds quota and cron.")
    policy: str | None = Field(default=None, description="The DynamicQuota or CronHPA.")
    command: str | None = Field(default=None, description="The id of a quota or scale command.")
    quota: QuotaFacts | None = None
    job: JobFacts | None = None
    stuck: dict[str, str] | None = Field(
        default=None, description="In a status: why each of the hottest nodes stays hot."
    )
    stopped: str | None = Field(default=None, description="In a status: why no move can start.")
    forecast_gain: float | None = Field(default=None, description="In a review of a move.")
    real_gain: float | None = Field(default=None, description="Its mean until the review.")

    @computed_field(description="The same for each delivery of this record.")  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        return digest(*(str(value) for _, value in self), length=16)

    @classmethod
    def about(cls, command: MoveCommand, **fields: object) -> Self:
        shared = {"at", "pool", "cycle", "pod", "source", "target", "reason"}
        return cls.model_validate(
            {**command.model_dump(include=shared), "move": command.id, **fields}
        )

    def __str__(self) -> str:
        if self.step:
            part = self.job or self.quota
            words = [self.kind, self.step, self.policy, part.name if part else None]
            return f"{' '.join(filter(None, words))}: {self.reason}"
        route = [self.pod, self.source, self.target and f"-> {self.target}"]
        subject = " ".join(filter(None, route)) if self.pod else self.node
        head = " ".join(filter(None, [self.result or self.kind, subject or self.pool]))
        return f"{head}: {self.reason}"


class DeadLetter(Message):
    topic = "dead-letter"

    origin: str = Field(description="The topic that the message was on.")
    partition: int
    offset: int
    reader: str = Field(description="The service that could not read it.")
    reason: str
    value: str = Field(description="Its first 64 KiB, with bytes that are not UTF-8 escaped.")


MESSAGES = (NodeUsage, NodeScore, MoveCommand, QuotaCommand, ScaleCommand, AuditRecord, DeadLetter)


def expired(
    command: MoveCommand | QuotaCommand | ScaleCommand, ttl: timedelta, now: datetime
) -> bool:
    """By our own limit too, so that no sender can make a command last."""
    return now > command.expires_at or abs(now - command.at) > ttl


def cycle_id(at: AwareDatetime) -> str:
    return digest(at.isoformat(), length=12)
