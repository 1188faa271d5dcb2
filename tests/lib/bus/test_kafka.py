"""What is particular to Kafka: topics, partitions, dead letters and outages."""

import asyncio
import gc
import json
from datetime import timedelta

import pytest

from tests.support.messages import note, send_raw
from tests.support.servers import open_bus, reading
from tests.support.topics import own_configs, replica_counts
from trimtab.base.errors import OutageError
from trimtab.messages.audit import AuditRecord
from trimtab.messages.dead_letter import DeadLetter
from trimtab.messages.topics import MESSAGES
from trimtab.settings import Settings
from trimtab_lab.lab import until

pytestmark = pytest.mark.servers


async def test_topics_are_created_as_the_settings_say(shell):
    shell.configure(kafka={"partitions": 4, "retention": "30m", "audit_retention": "48h"})
    async with open_bus(shell.settings) as bus:
        await bus.publish(note("any"))
        kept = {}
        for kind in MESSAGES:
            assert await replica_counts(bus.connection, kind) == [1, 1, 1, 1]
            configs = await own_configs(bus.connection, kind)
            kept[kind.topic] = timedelta(milliseconds=configs["retention.ms"])
    assert kept["metrics"] == kept["commands.migration"] == timedelta(minutes=30)
    assert kept["audit"] == kept["dead-letter"] == timedelta(hours=48)


async def test_topics_with_fewer_than_three_replicas_are_warned_of(shell, caplog):
    async with open_bus(shell.settings) as bus:
        await bus.check()
    assert "too few brokers for three replicas" in caplog.text


async def test_more_replicas_than_brokers_is_explained(shell):
    shell.configure(kafka={"replication": 3})
    async with open_bus(shell.settings) as bus:
        with pytest.raises(OutageError, match=r"would not create.*kafka\.replication"):
            await bus.check()


async def test_pools_spread_over_partitions_and_each_keeps_to_one(kafka):
    await kafka.publish(*(note("any", pool=f"pool-{n % 20}") for n in range(60)))
    async with kafka.connection.consumer(kafka.connection.topic(AuditRecord)) as consumer:
        records = [await consumer.getone() for _ in range(60)]
    assert len({(record.key, record.partition) for record in records}) == 20
    assert len({record.partition for record in records}) >= 5


async def test_a_message_too_large_with_its_key_holds_up_no_other(kafka):
    await kafka.publish(note("too large", pool="p" * 600_000), note("next"))
    async with reading(kafka, AuditRecord) as received:
        await until(lambda: received, "a record")
    assert [record.reason for record in received] == ["next"]


async def test_an_unreadable_message_is_set_aside_with_its_reason_and_the_stream_goes_on(kafka):
    good = note("good").model_dump(mode="json")
    odd = [good | {"version": 2}, good | {"at": "0001-01-01T00:00:00Z"}, good | {"a new field": 1}]
    await send_raw(kafka, AuditRecord, b"\xff{", None, *(json.dumps(m).encode() for m in odd))

    async with reading(kafka, AuditRecord) as received, reading(kafka, DeadLetter) as letters:
        await until(lambda: received and len(letters) == 4, "the letters")

    assert [message.reason for message in received] == ["good"]
    assert [letter.reason.split(":")[0] for letter in letters] == ["value"] * 2 + ["version", "at"]
    first = letters[0]
    assert (first.value, first.offset, first.reader) == (r"\xff{", 0, "test")
    assert first.origin == kafka.connection.topic(AuditRecord)


@pytest.mark.parametrize("codec", ["lz4", "snappy", "zstd"])
async def test_compressed_batches_are_read(kafka, codec):
    await send_raw(
        kafka, AuditRecord, note("a" * 999).model_dump_json().encode(), compression_type=codec
    )
    async with reading(kafka, AuditRecord) as received:
        assert (await until(lambda: received, "the message"))[0].reason == "a" * 999


async def test_the_bus_outlasts_a_crash_of_the_broker(own_kafka):
    settings = Settings(kafka={"bootstrap_servers": own_kafka.address, "prefix": "crash"})
    async with open_bus(settings) as bus, reading(bus, AuditRecord) as received:
        await bus.publish(note("before"))
        await until(lambda: received, "the first message")
        own_kafka.processes.stop("kafka")
        with pytest.raises(OutageError, match="Cannot use Kafka"):
            await bus.check()
        own_kafka.processes.start("kafka")
        await own_kafka.answers()
        await bus.publish(note("after"))
        await until(lambda: received[-1].reason == "after", "the second message")


async def test_clients_given_up_in_an_outage_say_so_and_leave_nothing_running(own_kafka, caplog):
    settings = Settings(kafka={"bootstrap_servers": own_kafka.address, "prefix": "given-up"})
    before, reading_now, crashed = asyncio.all_tasks(), [], asyncio.Event()

    async def read(bus, group):
        async with bus.connection.consumer("given-up.audit", group_id=group) as consumer:
            reading_now.append(await consumer.getone())
            await crashed.wait()
            raise TimeoutError

    async with open_bus(settings) as bus:
        await bus.publish(note("before"))
        readers = [asyncio.create_task(read(bus, f"given-up-{n}")) for n in range(5)]
        await until(lambda: len(reading_now) == len(readers), "every reader")
        own_kafka.processes.stop("kafka")
        for reason in ("under way", "queued"):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(bus.publish(note(reason)), 0.5)
        crashed.set()
        ends = await asyncio.gather(*readers, return_exceptions=True)
    await until(lambda: asyncio.all_tasks() <= before, "the clients' tasks to end")
    assert [type(end) for end in ends] == [OutageError] * len(readers)
    gc.collect()
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []
