"""The bus on Kafka. A message's key is its pool, and its value is JSON."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import groupby
from typing import Any, Self

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError
from pydantic import ValidationError

from trimtab.base import clock
from trimtab.base.errors import OutageError
from trimtab.base.write_permit import wait_for_write_permit
from trimtab.bus.interface import Handler, M
from trimtab.bus.kafka.connection import (
    REQUEST_SECONDS,
    SESSION_SECONDS,
    Connection,
)
from trimtab.bus.kafka.producer import Producer
from trimtab.bus.kafka.topics import create_topics
from trimtab.messages.dead_letter import DeadLetter
from trimtab.messages.envelope import Message, NodeMessage
from trimtab.process.health import HEALTH
from trimtab.process.outages import retry_during_outage
from trimtab.process.telemetry import DEAD_LETTERS, LAG, PUBLISHED
from trimtab.settings.kafka import Kafka

log = logging.getLogger(__name__)

MAX_BYTES = 900_000  # brokers take 1 MB by default
_QUOTED_BYTES = 2**16  # of the value in a dead letter
_QUOTED_FAULTS = 3


class KafkaBus:
    def __init__(self, settings: Kafka, max_age: timedelta) -> None:
        """Metrics and scores older than `max_age` are passed over unread."""
        self.connection = Connection(settings)
        self._max_age = max_age.total_seconds()
        self._producer: Producer | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._producer:
            await self._disconnect(self._producer)

    async def check(self) -> None:
        """Make sure that a broker answers and that the topics exist."""
        await create_topics(self.connection)

    async def publish(self, *messages: Message) -> None:
        if messages:
            await self.publish_in_parts([messages])

    async def publish_in_parts(self, parts: Iterable[Sequence[Message]]) -> None:
        producer, loop = await self._connected_producer(), asyncio.get_running_loop()
        deliveries = []
        try:
            with self.connection.errors_as_outages():
                async with asyncio.timeout(None) as deadline:
                    for part in parts:
                        # The time that a part took to make is not the brokers' fault.
                        deadline.reschedule(loop.time() + 2 * REQUEST_SECONDS)
                        deliveries += await self._enqueue(producer, part)
                    await asyncio.gather(*deliveries)
        except OutageError:
            await self._disconnect(producer)  # some failures leave a producer useless
            raise

    async def consume(self, kind: type[M], reader: str, handler: Handler[M]) -> None:
        while True:
            await retry_during_outage(self.check)
            try:
                await self._consume_until_outage(kind, reader, handler)
            except OutageError as error:
                log.warning("%s Reconnecting.", error)
                await asyncio.sleep(1)

    async def deliver(
        self, batch: list[ConsumerRecord], kind: type[M], reader: str, handler: Handler[M]
    ) -> None:
        """Return only when every record has been dealt with, and so may be acknowledged."""
        topic, expires = self.connection.topic(kind), issubclass(kind, NodeMessage)
        DEAD_LETTERS.labels(topic)  # at 0, or PromQL's increase misses the first
        for record in batch:
            age = time.time() - record.timestamp / 1000
            LAG.set(age, topic, reader)
            if expires and age > self._max_age:
                continue
            try:
                message = kind.model_validate_json(record.value or b"")
            except ValidationError as error:
                await self._set_aside(_dead_letter(record, reader, error))
            else:
                await retry_during_outage(partial(handler, message))

    async def _enqueue(
        self, producer: Producer, messages: Sequence[Message]
    ) -> list[asyncio.Future[object]]:
        deliveries = []
        for kind, of_one_kind in groupby(messages, lambda message: type(message)):
            topic = self.connection.topic(kind)
            # `model_dump_json` would decode these bytes, only for us to encode them again.
            published, as_json = PUBLISHED.labels(topic), kind.__pydantic_serializer__.to_json
            for message in of_one_kind:
                key, value = message.pool.encode(), as_json(message)
                if (size := len(key) + len(value)) > MAX_BYTES:
                    log.warning("Dropped a message of %d bytes for %s.", size, topic)
                    continue
                await wait_for_write_permit()
                deliveries.append(await producer.enqueue(topic, key, value))
                published.inc()
        return deliveries

    async def _set_aside(self, letter: DeadLetter) -> None:
        log.warning(
            "Set aside %s/%d@%d: %s", letter.origin, letter.partition, letter.offset, letter.reason
        )
        DEAD_LETTERS.labels(letter.origin).inc()
        if letter.origin != self.connection.topic(DeadLetter):
            await retry_during_outage(partial(self.publish, letter))

    async def _consume_until_outage(self, kind: type[M], reader: str, handler: Handler[M]) -> None:
        topic = self.connection.topic(kind)
        async with self.connection.consumer(
            topic,
            group_id=self.connection.group(kind, reader),
            session_timeout_ms=1000 * SESSION_SECONDS,
            heartbeat_interval_ms=1000,
        ) as consumer:
            with HEALTH.expecting_heartbeats(f"The {reader}'s reading of {topic}") as beat:
                while True:
                    batches = await consumer.getmany(timeout_ms=1000, max_records=1000)
                    for batch in batches.values():
                        await self.deliver(batch, kind, reader, handler)
                    if batches:
                        await _commit(consumer, batches)
                    beat()

    async def _connected_producer(self) -> Producer:
        async with self._connecting:
            if self._producer is None:
                await self.check()
                producer = Producer(self.connection)
                await producer.start()
                self._producer = producer
            return self._producer

    async def _disconnect(self, producer: Producer) -> None:
        if producer is self._producer:  # else another publisher has closed it already
            self._producer = None
            await producer.close()


async def _commit(consumer: Any, batches: dict[TopicPartition, list[Any]]) -> None:
    next_offsets = {partition: batch[-1].offset + 1 for partition, batch in batches.items()}
    # After a rebalance, the partition's new owner reads these again.
    with suppress(CommitFailedError, IllegalStateError):
        async with asyncio.timeout(2 * REQUEST_SECONDS):
            await consumer.commit(next_offsets)


def _dead_letter(record: ConsumerRecord, reader: str, error: ValidationError) -> DeadLetter:
    faults = []
    for fault in error.errors()[:_QUOTED_FAULTS]:
        field = ".".join(map(str, fault["loc"])) or "value"
        faults.append(f"{field}: {fault['msg']}")
    return DeadLetter(
        at=clock.now(),
        origin=record.topic,
        partition=record.partition,
        offset=record.offset,
        reader=reader,
        reason="; ".join(faults)[:1000],
        value=(record.value or b"")[:_QUOTED_BYTES].decode(errors="backslashreplace"),
    )
