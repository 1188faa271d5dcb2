"""Fixtures for Kafka and Redis: from testcontainers where Docker answers, or else from the lab."""

import asyncio
import itertools
import os
import shutil
import sys
import warnings
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import cache
from pathlib import Path

import docker
import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from trimtab.bus.kafka.bus import KafkaBus
from trimtab.process.outages import retry_during_outage
from trimtab.settings import Settings
from trimtab.store.redis import RedisStore
from trimtab_lab import kafka, servers
from trimtab_lab.processes import LOOPBACK, free_ports
from trimtab_lab.programs import UnavailableError

# One worker runs every such test, so that one broker and one Redis serve them all.
NEEDS_KAFKA = [pytest.mark.servers, pytest.mark.xdist_group("kafka")]
_numbers = itertools.count()


@asynccontextmanager
async def required(server):
    """In CI a server that cannot be had fails its tests. Elsewhere they are skipped, loudly."""
    async with AsyncExitStack() as stack:
        try:
            started = await stack.enter_async_context(server)
        except UnavailableError as error:
            if os.environ.get("CI"):
                raise
            warnings.warn(f"TESTS WERE SKIPPED. {error}", stacklevel=1)
            pytest.skip(str(error))
        yield started


def installed(program, package):
    """The path of a program that the lab cannot fetch. Its absence is treated likewise."""
    if found := shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent):
        return found
    lack = f"{program} is missing. It is in Debian's package {package}."
    if os.environ.get("CI"):
        pytest.fail(lack)
    warnings.warn(f"TESTS WERE SKIPPED. {lack}", stacklevel=1)
    return pytest.skip(lack)


@cache
def docker_answers():
    if os.environ.get("LAB_WITHOUT_DOCKER"):
        return False
    try:
        with closing(docker.from_env(timeout=3)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@asynccontextmanager
async def container(image, inner_port, port, **variables):
    testcontainers_config.ryuk_disabled = True  # it would listen on every interface
    with DockerContainer(image, env=variables).with_bind_ports(inner_port, (LOOPBACK, port)):
        yield


@pytest.fixture(scope="session")
async def lab_kafka():
    """For the tests that need its TLS listener."""
    async with required(kafka.start_kafka()) as broker:
        yield broker


@pytest.fixture
async def own_kafka():
    """To stop or freeze. The shared one has thousands of partitions, and is slow to recover."""
    async with required(kafka.start_kafka()) as broker:
        yield broker


@pytest.fixture(scope="session")
async def lab_redis():
    async with required(servers.start_redis()) as server:
        yield server


@pytest.fixture(scope="session")
async def docker_kafka():
    (port,) = free_ports(1)
    address = f"{LOOPBACK}:{port}"
    properties = {
        "NODE_ID": "1",
        "PROCESS_ROLES": "broker,controller",
        "LISTENERS": "CLIENTS://:9092,INNER://localhost:9094,CONTROLLER://localhost:9093",
        "ADVERTISED_LISTENERS": f"CLIENTS://{address},INNER://localhost:9094",
        "LISTENER_SECURITY_PROTOCOL_MAP": "CLIENTS:PLAINTEXT,INNER:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "INTER_BROKER_LISTENER_NAME": "INNER",
        "CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
        "OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
        "GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
        "AUTO_CREATE_TOPICS_ENABLE": "false",
    }
    variables = {f"KAFKA_{name}": value for name, value in properties.items()}
    settings = Settings(kafka={"bootstrap_servers": address})
    async with (
        container(f"apache/kafka:{kafka.VERSION}", 9092, port, **variables),
        open_bus(settings) as bus,
    ):
        await asyncio.wait_for(retry_during_outage(bus.check), 120)
        yield address


@pytest.fixture(scope="session")
async def docker_redis():
    (port,) = free_ports(1)
    url = f"redis://{LOOPBACK}:{port}"
    async with (
        container("redis:8", 6379, port),
        RedisStore(Settings(redis={"url": url}).redis) as store,
    ):
        await asyncio.wait_for(retry_during_outage(store.check), 60)
        yield url


@pytest.fixture
def on_servers(request):
    """Settings for Kafka and Redis, with topics and keys of this test's own."""
    get, prefix = request.getfixturevalue, f"test{next(_numbers)}"
    if docker_answers():
        address, url = get("docker_kafka"), get("docker_redis")
    else:
        address, url = get("lab_kafka").address, get("lab_redis").url
    return {
        "kafka": {"bootstrap_servers": address, "prefix": prefix},
        "redis": {"url": url, "prefix": prefix},
    }


def open_bus(settings):
    return KafkaBus(settings.kafka, settings.metrics.max_age)


@asynccontextmanager
async def reading(bus, kind, reader="test"):
    """The list that a consumer fills while the block lasts."""
    received = []

    async def keep(message):
        received.append(message)

    async with running(bus.consume(kind, reader, keep)):
        yield received


@asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()
