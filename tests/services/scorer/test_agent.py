"""The scorer as its own process: a Faust agent with its state in Redis."""

import asyncio
import importlib
import signal
from datetime import timedelta

import aiohttp
import pytest
from aiokafka.admin import RecordsToDelete

from tests.support.messages import cycle, send_raw
from tests.support.servers import open_bus, reading
from trimtab.base import clock
from trimtab.messages.dead_letter import DeadLetter
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.scores import NodeScore
from trimtab_lab.kafka import USER
from trimtab_lab.lab import until

UNEVEN = (0.9, 0.1, 0.1)


async def verdict(bus, scores, nodes):
    """What the scorer makes of the first node of this cycle."""
    await bus.publish(*nodes)
    wanted = nodes[0].cycle, nodes[0].pool, nodes[0].node
    return await until(
        lambda: next((s for s in scores if (s.cycle, s.pool, s.node) == wanted), None), "a score"
    )


def test_faust_can_load_its_kafka_driver():
    """`import faust` succeeds even beside an aiokafka that it cannot use."""
    assert importlib.import_module("faust.transport.drivers.aiokafka").Transport


async def test_killing_the_scorer_keeps_its_hysteresis(shell, kafka):
    async with reading(kafka, NodeScore) as scores:
        first = await shell.start("run", "--only", "scorer")
        for check in (1, 2):
            assert f"check {check} of 3" in (await verdict(kafka, scores, cycle(*UNEVEN))).reason
        await verdict(kafka, scores, cycle(0.5, pool="later"))  # so the last state has been saved
        await first.stop(signal.SIGKILL)

        second = await shell.start("run", "--only", "scorer")
        assert (await verdict(kafka, scores, cycle(*UNEVEN))).state == "hot"
        await verdict(kafka, scores, cycle(0.5, pool="later"))
        await second.stop(signal.SIGKILL)

        await shell.start("run", "--only", "scorer")
        held = await verdict(kafka, scores, cycle(0.5, 0.5, 0.5))
        assert (held.state, held.source) == ("normal", True)


async def test_only_cycles_that_are_fresh_readable_and_complete_enough_are_scored(shell, kafka):
    stale = cycle(*UNEVEN, at=clock.now() - timedelta(minutes=4))
    half, nearly, whole = cycle(*[0.5] * 10)[:5], cycle(*[0.5] * 10)[:9], cycle(*[0.5] * 10)
    await send_raw(kafka, NodeUsage, b'{"node": "n0"}')
    await kafka.publish(*stale, *half, *nearly, *whole[:3], *half)
    scorer = await shell.start("run", "--only", "scorer")

    async with reading(kafka, NodeScore) as scores, reading(kafka, DeadLetter) as letters:
        await verdict(kafka, scores, whole)
        await until(lambda: letters and len(scores) >= 19, "the rest")

    assert [score.cycle for score in scores] == [nearly[0].cycle] * 9 + [whole[0].cycle] * 10
    assert (letters[0].reader, "Field required" in letters[0].reason) == ("scorer", True)
    topic = kafka.connection.topic(NodeUsage)
    assert f'trimtab_dead_letters_total{{topic="{topic}"}} 1.0' in await scorer.get("/metrics")
    assert await scorer.stop(signal.SIGTERM) == 0


async def until_committed(kafka, count):
    group = kafka.connection.group(NodeUsage, "scorer")
    async with kafka.connection.admin() as admin, asyncio.timeout(60):
        while True:
            offsets = await admin.list_consumer_group_offsets(group)
            if sum(max(each.offset, 0) for each in offsets.values()) == count:
                return offsets
            await asyncio.sleep(0.2)


async def test_every_message_is_committed_though_batches_come_faster_than_commits(shell, kafka):
    sizes = (1, 20, 30, *(2, 3, 1, 4) * 15)
    await shell.start("run", "--only", "scorer")
    async with reading(kafka, NodeScore) as scores:
        for size in sizes:
            await verdict(kafka, scores, cycle(*[0.5] * size))
    assert await until_committed(kafka, sum(sizes))


async def test_it_commits_past_records_that_were_deleted_before_it_read_them(shell, kafka):
    scorer = await shell.start("run", "--only", "scorer")
    await kafka.publish(*cycle(0.5))
    (partition,) = await until_committed(kafka, 1)
    await scorer.stop(signal.SIGTERM)
    await kafka.publish(*cycle(*[0.5] * 30))
    async with kafka.connection.admin() as admin:
        await admin.delete_records({partition: RecordsToDelete(21)})
    await shell.start("run", "--only", "scorer")
    assert await until_committed(kafka, 31)


async def test_two_scorers_share_the_pools_and_one_takes_over_the_rest(shell, kafka):
    scorers = [await shell.start("run", "--only", "scorer") for _ in range(2)]
    pools = [f"pool-{number}" for number in range(8)]

    async def score_all(scores):
        return [await verdict(kafka, scores, cycle(*UNEVEN, pool=pool)) for pool in pools]

    async with reading(kafka, NodeScore) as scores:
        while not all(scorer.records(node="n0") for scorer in scorers):
            await score_all(scores)
        await scorers[0].stop(signal.SIGKILL)
        await score_all(scores)
        await score_all(scores)
        assert {score.state for score in await score_all(scores)} == {"hot"}


async def test_no_cycle_is_lost_while_redis_is_down_and_readiness_says_so(shell, kafka, lab_redis):
    shell.configure(redis={"url": lab_redis.url})
    scorer = await shell.start("run", "--only", "scorer")
    async with reading(kafka, NodeScore) as scores:
        await verdict(kafka, scores, cycle(0.5, pool="first"))
        assert await scorer.get("/readyz") == "ok\n"
        lab_redis.processes.stop("redis")
        try:
            await kafka.publish(*(nodes := cycle(*UNEVEN)))
            await scorer.says("Cannot use Redis")
            with pytest.raises(aiohttp.ClientResponseError, match="503"):
                await scorer.get("/readyz")
            assert await scorer.get("/healthz") == "ok\n"
            for number in range(100):  # more batches than the agent's queue holds
                await kafka.publish(*cycle(0.5, pool=f"pool-{number}"))
                await asyncio.sleep(0.02)
        finally:
            lab_redis.processes.start("redis")
        await until(lambda: len({score.cycle for score in scores}) == 102, "the cycles that waited")
        assert nodes[0].cycle in {score.cycle for score in scores}


async def test_the_scorer_stops_cleanly_even_while_the_broker_is_frozen(shell, own_kafka):
    shell.configure(kafka={"bootstrap_servers": own_kafka.address})
    scorer = await shell.start("run", "--only", "scorer")
    async with open_bus(shell.settings) as bus, reading(bus, NodeScore) as scores:
        await verdict(bus, scores, cycle(0.5))
    own_kafka.processes.send("kafka", signal.SIGSTOP)
    assert await asyncio.wait_for(scorer.stop(), 30) == 0  # a pod's grace period


def secure(shell, broker, redis, mechanism):
    sasl = {"sasl_mechanism": mechanism, "username": USER, "password": broker.password}
    tls = {"tls": True, "ca_file": str(broker.certificate.file)}
    shell.configure(
        kafka={"bootstrap_servers": broker.secure_address, **tls, **sasl},
        redis={
            "url": redis.secure_url,
            "password": redis.password,
            "ca_file": str(redis.certificate.file),
        },
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
async def test_tls_and_passwords_work_and_are_never_logged(shell, lab_kafka, lab_redis, mechanism):
    secure(shell, lab_kafka, lab_redis, mechanism)
    scorer = await shell.start("run", "--only", "scorer")
    async with open_bus(shell.settings) as bus, reading(bus, NodeScore) as scores:
        await verdict(bus, scores, cycle(*UNEVEN))
        assert "check 2 of 3" in (await verdict(bus, scores, cycle(*UNEVEN))).reason
    assert await scorer.stop() == 0
    assert not any(each.password in str(scorer.lines) for each in (lab_kafka, lab_redis))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kafka": {"password": "hunter2"}}, "Cannot use Kafka"),
        ({"kafka": {"ca_file": None}}, "certificate verify failed"),
        ({"redis": {"password": "hunter2"}}, "invalid username-password"),
        ({"redis": {"ca_file": None}}, "certificate verify failed"),
    ],
)
async def test_a_wrong_password_or_ca_is_named(shell, lab_kafka, lab_redis, fault, cause):
    secure(shell, lab_kafka, lab_redis, "SCRAM-SHA-512")
    shell.configure(**fault)
    scorer = await shell.start("run", "--only", "scorer")
    await scorer.says(cause)
    assert await scorer.stop() == 0
    assert "hunter2" not in str(scorer.lines)
