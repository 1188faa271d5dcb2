"""What every bus promises."""

import asyncio

import pytest

from tests.support.messages import cycle, note
from tests.support.servers import NEEDS_KAFKA, open_bus, reading, running
from tests.support.write_permits import expired_permit, renew_or_revoke
from trimtab.base.errors import OutageError
from trimtab.bus.memory import MemoryBus
from trimtab.messages.audit import AuditRecord
from trimtab.messages.metrics import NodeUsage
from trimtab.settings import Settings
from trimtab_lab.lab import until


@pytest.fixture(params=["memory", pytest.param("kafka", marks=NEEDS_KAFKA)])
def settings(request):
    return Settings(**request.getfixturevalue("on_servers")) if request.param == "kafka" else None


@pytest.fixture
async def bus(settings):
    if settings is None:
        yield MemoryBus()
    else:
        async with open_bus(settings) as kafka:
            yield kafka


async def arrive(received, count):
    await until(lambda: len(received) >= count, f"{count} messages", 60)
    return received


async def test_messages_arrive_whole_and_in_order_within_a_pool(bus):
    sent = [note(f'№{n} "quoted"\n', pool=f"pool-{n % 3}") for n in range(60)]
    async with reading(bus, AuditRecord) as received:
        await bus.publish(*sent)
        await arrive(received, 60)
    assert sorted(received, key=lambda m: m.pool) == sorted(sent, key=lambda m: m.pool)


async def test_parts_arrive_in_order_whatever_they_hold(bus):
    sent = [note(str(n)) for n in range(5)]
    await bus.publish_in_parts(iter([sent[:2], [], [sent[2], *cycle(0.5), sent[3]], sent[4:]]))
    async with reading(bus, AuditRecord) as received, reading(bus, NodeUsage) as metrics:
        assert await arrive(received, 5) == sent
        await arrive(metrics, 1)


async def test_each_reader_gets_its_own_topic_from_the_start(bus):
    record, (usage,) = note("early"), cycle(0.5)
    await bus.publish(record, usage)
    async with (
        reading(bus, AuditRecord, "one") as one,
        reading(bus, AuditRecord, "two") as two,
        reading(bus, NodeUsage, "one") as metrics,
    ):
        assert [await arrive(each, 1) for each in (one, two, metrics)] == [[record]] * 2 + [[usage]]


async def test_consumers_that_share_a_name_share_the_messages(bus):
    async with reading(bus, AuditRecord) as one, reading(bus, AuditRecord) as two:
        # Kafka has shared out the partitions once both get something. In memory, one stands by.
        async with asyncio.timeout(60):
            while not (isinstance(bus, MemoryBus) or (one and two)):
                await bus.publish(*(note("probe", pool=str(n)) for n in range(30)))
                await asyncio.sleep(0.2)
        sent = {note(str(n), pool=str(n)) for n in range(30)}
        await bus.publish(*sent)
        await until(lambda: {*one, *two} >= sent, "every message")
    deliveries = [message for message in one + two if message.reason != "probe"]
    assert set(deliveries) == sent
    assert len(deliveries) < 2 * len(sent)


async def test_a_message_comes_again_until_its_handler_gets_through_an_outage(bus):
    attempts = []

    async def flaky(message):
        attempts.append(message.reason)
        if len(attempts) < 3:
            raise OutageError("Redis is down.")

    await bus.publish(note("first"), note("second"))
    async with running(bus.consume(AuditRecord, "test", flaky)):
        assert await arrive(attempts, 4) == ["first", "first", "first", "second"]


async def test_a_successor_gets_what_was_being_handled_and_not_what_was_finished(bus):
    seen = []

    async def hang_on_the_second(message):
        seen.append(message.reason)
        if message.reason == "second":
            await asyncio.Future()

    async with running(bus.consume(AuditRecord, "test", hang_on_the_second)):
        for count, reason in enumerate(["first", "second"], 1):
            await bus.publish(note(reason))
            await arrive(seen, count)
    async with reading(bus, AuditRecord) as received:
        assert [message.reason for message in await arrive(received, 1)] == ["second"]


async def test_a_bug_in_a_handler_is_not_swallowed(bus):
    async def broken(message):
        raise ZeroDivisionError

    await bus.publish(note("any"))
    with pytest.raises(ZeroDivisionError):
        await bus.consume(AuditRecord, "test", broken)


@pytest.mark.parametrize("renewed", [True, False])
async def test_a_message_in_doubt_of_its_lease_is_sent_only_after_a_renewal(bus, renewed):
    permit = expired_permit()
    in_doubt = asyncio.create_task(bus.publish(note("in doubt")), context=permit.context())
    await asyncio.create_task(bus.publish(note("meanwhile")))  # as a task, it starts second
    await renew_or_revoke(permit, in_doubt, renewed)
    await bus.publish(note("after"))
    expected = ["meanwhile", "in doubt", "after"] if renewed else ["meanwhile", "after"]
    async with reading(bus, AuditRecord) as received:
        assert [each.reason for each in await arrive(received, len(expected))] == expected
