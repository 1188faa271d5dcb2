"""Creating the topics. Those that exist are left as their administrator set them."""

import asyncio
import logging
from collections.abc import Collection
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import NewTopic

from trimtab.base.errors import OutageError
from trimtab.bus.kafka.connection import REQUEST_SECONDS, Connection
from trimtab.messages.audit import AuditRecord
from trimtab.messages.dead_letter import DeadLetter
from trimtab.messages.topics import MESSAGES

log = logging.getLogger(__name__)

# The brokers that answer are no guide: one that is down would cost a replica for good.
_REPLICATIONS = (3, 2, 1)
_RETENTION, _IN_SYNC, _SEGMENT = _CONFIGS = ("retention.ms", "min.insync.replicas", "segment.ms")
# Managed services fix or bound some configs, and each its own. So we ask for these in turn.
_CHOICES_OF_CONFIGS = (_CONFIGS, (_RETENTION, _IN_SYNC), (_RETENTION,), (_IN_SYNC,), ())
_LESS_MAY_DO = {
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.InvalidRequestError,
    errors.PolicyViolationError,
}
_POLL_SECONDS = 0.1


class _Refusal(NamedTuple):
    error: type[Exception]
    reason: str


async def create_topics(connection: Connection) -> None:
    if missing := await _missing(connection):
        await _ask_for(missing, connection, dry_run=False)
        await _until_listed(connection)


async def topics_to_create(connection: Connection) -> list[str]:
    """Raises OutageError if Kafka would refuse them. It changes nothing."""
    if missing := await _missing(connection):
        await _ask_for(missing, connection, dry_run=True)
    return missing


async def _missing(connection: Connection) -> list[str]:
    # A consumer asks one broker after another. An admin client would give up at a dead one.
    async with connection.consumer() as consumer:
        existing = await consumer.topics()
    return [topic for kind in MESSAGES if (topic := connection.topic(kind)) not in existing]


async def _until_listed(connection: Connection) -> None:
    """A broker hears of a new topic a little later. A group that forms sooner gets no partition."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + REQUEST_SECONDS
    while missing := await _missing(connection):
        if loop.time() > deadline:
            raise OutageError(
                f"Kafka has {', '.join(missing)}, but does not list them. "
                f"Either a broker lags, or its ACLs hide them. {connection.rights_needed}"
            )
        await asyncio.sleep(_POLL_SECONDS)


async def _ask_for(topics: list[str], connection: Connection, *, dry_run: bool) -> None:
    chosen = connection.settings.replication
    async with connection.admin() as admin:
        for replication in [chosen] if chosen else _REPLICATIONS:
            for configs in _CHOICES_OF_CONFIGS:
                asked = [_new_topic(connection, topic, replication, configs) for topic in topics]
                refusals = _refusals(await admin.create_topics(asked, validate_only=dry_run))
                if not dry_run and (made := [topic for topic in topics if topic not in refusals]):
                    _warn_of_what_they_lack(made, None if chosen else replication, configs)
                if not (topics := list(refusals)):
                    return
                causes = {refusal.error for refusal in refusals.values()}
                if causes == {errors.InvalidReplicationFactorError}:
                    break
                if not causes <= _LESS_MAY_DO:
                    raise _how_to_create(refusals, connection)
            else:  # only a lack of brokers is a reason to keep fewer copies
                break
    raise _how_to_create(refusals, connection)


def _warn_of_what_they_lack(
    topics: list[str], replication: int | None, configs: Collection[str]
) -> None:
    names = ", ".join(topics)
    if replication and replication < _REPLICATIONS[0]:
        log.warning(
            "Kafka had too few brokers for three replicas, so %s have %d.", names, replication
        )
    if left_out := " and ".join(name for name in _CONFIGS if name not in configs):
        log.warning("Kafka took %s only without %s, so its own defaults hold.", names, left_out)


def _refusals(reply: Any) -> dict[str, _Refusal]:
    found = {}
    for topic, code, *explanations in reply.topic_errors:  # these are returned, not raised
        error = errors.for_code(code)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            found[topic] = _Refusal(error, next(filter(None, explanations), error.message))
    return found


def _how_to_create(refusals: dict[str, _Refusal], connection: Connection) -> OutageError:
    error, reason = next(iter(refusals.values()))
    wanted = ", ".join(
        f"{topic} (retention.ms={_retention_ms(connection, topic)})" for topic in sorted(refusals)
    )
    if error is errors.TopicAuthorizationFailedError:
        otherwise = f"If they exist, this user cannot see them. {connection.rights_needed}"
    else:
        otherwise = "Or check kafka.replication and kafka.partitions."
    return OutageError(
        f"Kafka would not create topics: {reason.rstrip('.')}. Create these, each with "
        f"{connection.settings.partitions} partitions: {wanted}. {otherwise}"
    )


def _retention_ms(connection: Connection, topic: str) -> int:
    settings = connection.settings
    is_history = topic in (connection.topic(AuditRecord), connection.topic(DeadLetter))
    retention = settings.audit_retention if is_history else settings.retention
    return round(retention.total_seconds() * 1000)


def _new_topic(
    connection: Connection, topic: str, replication: int, configs: Collection[str]
) -> Any:
    milliseconds = _retention_ms(connection, topic)
    values = {
        _RETENTION: milliseconds,
        _IN_SYNC: 2 if replication > 2 else 1,
        _SEGMENT: milliseconds,  # only a closed segment is ever deleted
    }
    return NewTopic(
        topic,
        connection.settings.partitions,
        replication,
        topic_configs={name: str(values[name]) for name in configs},
    )
