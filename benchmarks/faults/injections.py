"""The faults. Each returns once its cause is lifted, and mends nothing of Trimtab's."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from random import Random

from redis.asyncio import Redis

from benchmarks.faults import drain_faults, swap_faults
from benchmarks.faults.drains import ByCommand, ByTaint
from benchmarks.faults.rig import Rig, frozen
from benchmarks.faults.swaps import EXCHANGE, MAKING_WAY, Form
from benchmarks.faults.tap import RawMessage
from trimtab.messages.dead_letter import DeadLetter
from trimtab.messages.envelope import Message
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.migration import MoveCommand
from trimtab.messages.quota import QuotaCommand
from trimtab.messages.scale import ScaleCommand
from trimtab.messages.scores import NodeScore
from trimtab.messages.topics import MESSAGES
from trimtab.objects import marks
from trimtab.objects.kinds import Json
from trimtab_lab.kubelet import READY
from trimtab_lab.lab import until
from trimtab_lab.pipeline import ALL_SERVICES

Fault = Callable[[Rig, Random], Awaitable[None]]

SERVERS = {
    "Kafka": "kafka",
    "Redis": "redis",
    "Prometheus": "prometheus",
    "the API server": "kube-apiserver",
}
# The longest outlasts a Lease, a consumer's session and the clients' timeouts.
_OUTAGE_SECONDS = (2, 4, 6, 10, 14, 35)
_READS: dict[str, tuple[type[Message], ...]] = {
    "scorer": (NodeUsage,),
    "planner": (NodeUsage, NodeScore),
    "executor": (MoveCommand, ScaleCommand),
    "quota": (QuotaCommand,),
}


async def kill(service: str, rig: Rig, rng: Random) -> None:
    """Mostly its container restarts. Sometimes a new pod comes, which must wait for the Lease."""
    rig.pipeline.processes.stop(service)
    await asyncio.sleep(rng.uniform(0, 2))
    rig.start(service, identity=rng.choice(["first"] * 5 + ["second"]))


async def replace_frozen_executor(rig: Rig, rng: Random) -> None:
    """The executor wakes in the middle of its moves, to find that a standby has taken them over."""
    processes = rig.pipeline.processes
    with frozen(processes, "executor"):
        rig.start("standby", "executor", identity="standby")
        await asyncio.sleep(rng.uniform(15, 20))
    await asyncio.sleep(3)
    processes.stop("standby")


async def stop(server: str, rig: Rig, rng: Random) -> None:
    rig.servers[server].send(server, signal.SIGTERM)
    await asyncio.sleep(rng.choice(_OUTAGE_SECONDS))
    await restart(server, rig, rng)


async def freeze(server: str, rig: Rig, rng: Random) -> None:
    with frozen(rig.servers[server], server):
        await asyncio.sleep(rng.choice(_OUTAGE_SECONDS))


async def restart(server: str, rig: Rig, _: Random) -> None:
    rig.servers[server].stop(server)
    rig.servers[server].start(server)


async def empty_redis(rig: Rig, _: Random) -> None:
    async with Redis.from_url(rig.pipeline.servers.redis) as redis:
        await redis.flushall()


async def kill_in_an_outage(rig: Rig, rng: Random) -> None:
    """A service dies with whatever it had yet to tell Kafka."""
    with frozen(rig.servers["kafka"], "kafka"):
        await asyncio.sleep(rng.uniform(2, 5))
        await kill(rng.choice(["executor", "planner", "quota", "scheduler"]), rig, rng)
        await restart("kafka", rig, rng)


async def duplicate(rig: Rig, _: Random) -> None:
    """What was just said, and all that is said for a while, comes three times."""
    rig.tap.live = [raw for each in rig.tap.last.values() for raw in each]
    for _round in range(10):
        heard, rig.tap.live = rig.tap.live, []
        await rig.tap.inject(2 * heard)
        await asyncio.sleep(0.4)
    rig.tap.live = None


async def reorder(rig: Rig, rng: Random) -> None:
    """A reader is held up, and meanwhile its backlog is replaced by the same, shuffled."""
    reader = rng.choice([*_READS])
    topics = [*map(rig.tap.connection.topic, _READS[reader])]
    with frozen(rig.pipeline.processes, reader):
        heard = rig.tap.live = []
        await asyncio.sleep(5)
        rig.tap.live = None
        await rig.tap.delete_through(raw for raw in heard if raw.topic in topics)
        rng.shuffle(heard)
        await rig.tap.inject(heard)


async def replay_the_past(rig: Rig, _: Random) -> None:
    await rig.tap.inject([raw for each in rig.tap.first.values() for raw in each])


async def send_garbage(rig: Rig, rng: Random) -> None:
    real = [each[-1] for each in rig.tap.last.values()]
    junk = [None, b"", b"null", b"[]", b"{}", b'{"version": 2}', b"[" * 50_000]
    junk += (rng.randbytes(200), *(raw.value[:-9] for raw in real if raw.value))
    topics = [rig.tap.connection.topic(kind) for kind in MESSAGES if kind is not DeadLetter]
    partition = real[0].partition
    await rig.tap.inject(
        [RawMessage(topic, value, partition) for topic in topics for value in junk]
        + [raw._replace(topic=topic) for topic in topics for raw in real if raw.topic != topic]
    )


async def lose_a_node(rig: Rig, rng: Random) -> None:
    move = (await until(lambda: [*rig.lab.cluster.moves_in_flight()], "a move"))[0]
    await rig.cluster.lose(rng.choice([move.source, move.target]), rng.uniform(3, 6))


def _never_ready(pod: Json) -> None:
    pod["metadata"]["annotations"][READY] = "false"


def _strip_the_marks(pod: Json) -> None:
    del pod["metadata"]["labels"][marks.STAND_IN], pod["metadata"]["annotations"][marks.MOVE_RECORD]


def _add_a_huge_sidecar(pod: Json) -> None:
    sidecar = {"name": "mesh", "image": "mesh:1", "resources": {"requests": {"cpu": "64"}}}
    pod["spec"]["containers"].append(sidecar)


_REWRITES: tuple[Callable[[Json], object], ...] = (
    _strip_the_marks,
    _add_a_huge_sidecar,
    lambda pod: pod["spec"].pop("schedulingGates"),
    lambda pod: pod["metadata"].pop("ownerReferences"),
    lambda pod: pod["metadata"]["labels"].update(app="another"),
)


async def _rewrite_next_stand_ins(
    rig: Rig, rewrites: list[Callable[[Json], object]], in_dry_runs: bool
) -> None:
    """Each rewrite befalls one stand-in."""

    def mutate(request: Json) -> None:
        pod, dry = request["object"], request["dryRun"]
        if rewrites and marks.STAND_IN in pod["metadata"]["labels"] and dry == in_dry_runs:
            rewrites.pop()(pod)

    rig.mutation = mutate
    await until(lambda: not rewrites, "stand-ins to rewrite")
    rig.mutation = None


async def hold_back_stand_ins(rig: Rig, _: Random) -> None:
    await _rewrite_next_stand_ins(rig, [_never_ready] * 2, in_dry_runs=False)


async def rewrite_stand_ins(rig: Rig, rng: Random, *, in_dry_runs: bool) -> None:
    await _rewrite_next_stand_ins(rig, rng.sample(_REWRITES, 3), in_dry_runs)


_DRAINS = {"drain by command": ByCommand, "drain by taint": ByTaint}


def _of_each_drain(what: str, fault: Callable[..., Awaitable[None]]) -> dict[str, Fault]:
    return {f"{name}: {what}": partial(fault, way) for name, way in _DRAINS.items()}


def _in_a_swap(
    what: str, cut: swap_faults.Cut, *when: str, forms: Sequence[Form] = (MAKING_WAY, EXCHANGE)
) -> dict[str, Fault]:
    """At each moment whose name has one of these texts, or else at every one."""
    return {
        f"swap: {what} {name}": partial(swap_faults.cut_short, forms, cut, moment)
        for name, moment in swap_faults.MOMENTS.items()
        if any(text in name for text in when or [""])
    }


# By family, and then by name.
FAULTS: dict[str, dict[str, Fault]] = {
    "A service killed": {f"kill the {name}": partial(kill, name) for name in ALL_SERVICES},
    "A service killed while Kafka is down": {"kill in an outage": kill_in_an_outage},
    "The executor frozen, and a standby in its place": {
        "usurp the executor": replace_frozen_executor
    },
    **{
        f"{title[0].upper()}{title[1:]} stopped, frozen or restarted": {
            f"{how.__name__} {title}": partial(how, server) for how in (stop, freeze, restart)
        }
        for title, server in SERVERS.items()
    },
    "Redis emptied": {"empty Redis": empty_redis},
    "Messages duplicated, reordered, stale or garbage": {
        "duplicate messages": duplicate,
        "reorder messages": reorder,
        "replay stale messages": replay_the_past,
        "send garbage": send_garbage,
    },
    "A node lost": {"lose a node": lose_a_node},
    "Stand-ins never Ready, or rewritten": {
        "hold back stand-ins": hold_back_stand_ins,
        "rewrite stand-ins": partial(rewrite_stand_ins, in_dry_runs=True),
        "rewrite stand-ins, but not in dry runs": partial(rewrite_stand_ins, in_dry_runs=False),
    },
    "A drain killed halfway": {
        **_of_each_drain("kill and restart", drain_faults.kill_and_restart),
        "drain by command: kill and leave": drain_faults.kill_and_leave,
    },
    "A drain raced by `kubectl drain`": _of_each_drain("race kubectl", drain_faults.race_kubectl),
    "A drain called off halfway": _of_each_drain("call off", drain_faults.call_off),
    "A drain's target lost": _of_each_drain("lose the target", drain_faults.lose_the_target),
    "A swap's executor killed": _in_a_swap("kill the executor", swap_faults.kill_the_executor),
    "A swap's stand-in never Ready": _in_a_swap(
        "hold back the stand-in", swap_faults.hold_back_the_stand_in, "during"
    ),
    "A swap's first pod deleted": _in_a_swap(
        *("delete the first pod", swap_faults.delete_the_first_pod, "before", "during the first"),
        forms=[EXCHANGE],  # where no lack of room holds the second move back
    ),
    "A swap's second pod deleted": _in_a_swap(
        "delete the second pod", swap_faults.delete_the_second_pod
    ),
    "A swap's second pod opted out": _in_a_swap(
        "opt the second pod out", swap_faults.opt_the_second_pod_out
    ),
}
