"""Every service as a process, on real servers of their own, in a busy cluster, under a witness."""

import asyncio
import json
import signal
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, NoReturn

import aiohttp
import yaml

from benchmarks.faults import etcd_watch, scheduler_chore, strategy_chores
from benchmarks.faults.audit_check import (
    Drained,
    discrepancies,
    idle_strategies,
    missing_holds,
    moves_by_strategy,
    renewed_too_soon,
)
from benchmarks.faults.busy_cluster import POOL, SCHEDULED_APP, SHOP, BusyCluster
from benchmarks.faults.ceiling_check import CeilingCheck
from benchmarks.faults.load_balancer import balancing
from benchmarks.faults.operator_shell import OperatorShell, add_account
from benchmarks.faults.overbooking_check import OverbookingCheck
from benchmarks.faults.replicas import Replicas, as_variables
from benchmarks.faults.side_pool import bind_where_born
from benchmarks.faults.tap import TopicTap
from benchmarks.faults.witness import BY_KUBECTL, Change, Witness
from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.bus.kafka.connection import Connection
from trimtab.bus.kafka.topics import create_topics
from trimtab.guards.pacing import OperatorPause
from trimtab.objects.kinds import CRON_HPAS, DYNAMIC_QUOTAS, Json
from trimtab.settings.kafka import Kafka
from trimtab_executor.pacing_state import PacingState
from trimtab_lab import admission
from trimtab_lab.kafka import Brokers, start_kafka
from trimtab_lab.lab import Lab, start_lab, until
from trimtab_lab.pipeline import Pipeline, Servers
from trimtab_lab.processes import LOOPBACK, Processes, fetch
from trimtab_lab.provisioner import Provisioner
from trimtab_lab.sentinels import ReplicatedRedis, start_replicated_redis
from trimtab_lab.servers import PrometheusServer, start_prometheus

HOME = "trimtab"
RECOVERY_SECONDS = 150
_MOST_IN_FLIGHT = 4  # so few that a drain comes up against it
_RIGHTS = ("rbac.yaml", "rbac-optional.yaml", "rbac-pack.yaml")
_EXAMPLES = Path(__file__).parents[2] / "examples"
# Waits are cut short and budgets lifted, so that a move is nearly always under way.
_HURRIED_SETTINGS = {
    "NAMESPACE": HOME,
    "POOL_LABEL": POOL,
    "METRICS__WINDOW": "1s",
    "METRICS__MAX_AGE": "15s",
    "METRICS__PROMETHEUS__RATE_WINDOW": "3s",
    "SCORING__CONFIRM": "1",
    "SCORING__HOLD": "0s",
    "PLANNING__MIN_POD_AGE": "0s",
    "PLANNING__REST": "0s",
    "PLANNING__HPA_COOLDOWN": "2s",
    "PLANNING__EVICT": "true",
    "PLANNING__MAX_MOVES_PER_HOUR": "100000",
    "PLANNING__COMMAND_TTL": "30s",
    "PLANNING__REVIEW_AFTER": "1m",
    "MOVING__READY_TIMEOUT": "8s",
    "MOVING__SETTLE": "1s",
    "MOVING__WITHDRAW": "500ms",
    "MOVING__BACKOFF": "1s",
    "MOVING__PAUSE": "2s",
}
# `trimtab drain` is not given these. It must learn the cap from the executor.
_INSTALLED_SETTINGS = {
    **strategy_chores.SETTINGS,
    "PLANNING__MAX_IN_FLIGHT": str(_MOST_IN_FLIGHT),
}


class Layout(NamedTuple):
    brokers: int
    replicas: int  # of each service


PRODUCTION = Layout(brokers=3, replicas=2)


@dataclass
class Rig:
    lab: Lab
    cluster: BusyCluster
    replicas: Replicas
    shell: OperatorShell
    kafka: Brokers
    redis: ReplicatedRedis
    prometheus: PrometheusServer
    tap: TopicTap
    witness: Witness = field(default_factory=lambda: Witness(SCHEDULED_APP, _MOST_IN_FLIGHT))
    ceiling: CeilingCheck = field(default_factory=CeilingCheck)
    overbooking: OverbookingCheck = field(default_factory=OverbookingCheck)
    mutation: admission.Mutation | None = None
    failures: list[str] = field(default_factory=list)
    drained: list[Drained] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.chores = strategy_chores.chores_on(self.lab, self.witness)
        self._stopping: str | None = None

    def see(self, before: Json | None, after: Json | None) -> None:
        if (item := after or before) and item["kind"] == "Lease":
            self.replicas.see_lease(item)
            self.witness.see_lease(item)
        else:
            for check in (self.witness, self.ceiling, self.overbooking):
                check.see(before, after, clock.now())

    def fail(self, what: str) -> None:
        self.failures.append(f"{clock.now():%T} {what}")

    def admit(self, request: Json) -> str | None:
        if request.get("subResource") != "eviction":
            bind_where_born(request["object"])
            return self.mutation(request) if self.mutation else None
        if request["userInfo"]["username"].startswith(f"system:serviceaccount:{HOME}:"):
            self.witness.hear_trimtab_evict(f"{request['namespace']}/{request['name']}")
        return None

    async def next_change(self, is_wanted: Callable[[Change], bool], what: str) -> Change:
        changes, known = self.witness.changes, len(self.witness.changes)
        deadline = time.monotonic() + RECOVERY_SECONDS
        while not (change := next(filter(is_wanted, changes[known:]), None)):
            if time.monotonic() > deadline:
                raise TrimtabError(f"No move came to {what}.")
            await asyncio.sleep(0.002)  # the steps follow one another within milliseconds
        return change

    async def let_workloads_settle(self) -> None:
        """Until the moves now under way have ended, and each workload has had just its own pods."""
        witness, since = self.witness, clock.now()

        def unsettled() -> list[str]:
            waits = witness.marked_since | witness.unsettled_since
            return [key for key, at in waits.items() if at < since]

        with suppress(TrimtabError):
            await until(lambda: not unsettled(), "the workloads", RECOVERY_SECONDS)
        if left := unsettled():
            raise TrimtabError(f"After {RECOVERY_SECONDS}s these have not settled: {left}.")

    async def supervise(self) -> NoReturn:
        """Restart what exits, as a kubelet would. No fault should make a service exit."""
        processes = self.replicas.processes
        while True:
            for name, last_words in processes.exited().items():
                if name != self._stopping:
                    self.fail(f"the {name} exited: {last_words}")
                    processes.start(name)
            await asyncio.sleep(0.5)

    @contextmanager
    def expecting_the_exit_of(self, name: str) -> Iterator[None]:
        self._stopping = name
        try:
            yield
        finally:
            self._stopping = None

    async def recover(self) -> float:
        """Wait until every service has done its job afresh. Returns the seconds that took."""
        since = clock.now()
        while lacking := self._work_not_yet_done(since) or await self._service_not_ready(since):
            if (clock.now() - since).total_seconds() > RECOVERY_SECONDS:
                raise TrimtabError(f"After {RECOVERY_SECONDS}s it still lacks {lacking}.")
            await asyncio.sleep(0.25)
        return (clock.now() - since).total_seconds()

    async def become_whole(self) -> None:
        """Until the servers could bear another loss, and no strategy is behind with its work."""
        await self.kafka.answers()
        await self.redis.can_fail_over()
        await self.chores.catch_up(RECOVERY_SECONDS)

    async def let_moves_end(self) -> None:
        """Let what is under way end, and start no more."""
        await self.chores.finish(RECOVERY_SECONDS)
        api, suspend = self.lab.api, {"spec": {"suspend": True}}
        paused = {"operator_pause": OperatorPause(at=clock.now())}
        await PacingState(api, HOME).update(lambda pacing: pacing.model_copy(update=paused))
        await api.request("PATCH", CRON_HPAS.path(SHOP, SCHEDULED_APP), suspend)
        await api.request("PATCH", DYNAMIC_QUOTAS.path("", "tenants"), suspend)
        await asyncio.sleep(1)
        # Going through a long run's records holds the witness up, so let it see the moves out.
        with suppress(TrimtabError):  # what is left is then reported
            await until(lambda: not self.witness.marked_since, "the last moves", 20)
        for _ in range(5):
            await asyncio.sleep(2)
            if not self._discrepancies():
                break
        for group in await self.tap.readers_behind():
            self.fail(f"the group {group} does not commit what it has read")
        for record in await self.tap.lost_audit_records():
            self.fail(f"Kafka has lost a record of {record.at:%T}: {record}")

    def moves_by_strategy(self) -> Counter[str]:
        return moves_by_strategy(self.tap.audit_records)

    def seen(self) -> Counter[str]:
        return Counter(map(_kind_of, self.witness.changes)) + self.witness.seen

    def harm(self) -> list[str]:
        """The violations that need not wait for the moves to end."""
        checks = (self.witness, self.ceiling, self.overbooking)
        return [*(each for check in checks for each in check.violations), *self.failures]

    def violations(self) -> list[str]:
        witness = self.witness
        return [
            *self.harm(),
            *(
                f"{since:%T} a trace of a move stays on {k}"
                for k, since in witness.marked_since.items()
            ),
            *self._discrepancies(),
            *renewed_too_soon(self.tap.audit_records, witness.due_since),
            *idle_strategies(self.moves_by_strategy()),
            *missing_holds(witness.changes),
        ]

    def write_histories(self, folder: Path) -> None:
        audit_records = (
            record.model_dump_json(exclude_none=True) for record in self.tap.audit_records
        )
        witness = self.witness
        for name, lines in (
            ("changes", witness.changes),
            ("cluster", witness.history),
            ("audit", audit_records),
        ):
            (folder / f"{name}.log").write_text("".join(f"{line}\n" for line in lines))

    def _discrepancies(self) -> list[str]:
        return discrepancies(self.witness.changes, self.tap.audit_records, self.drained)

    def _work_not_yet_done(self, since: datetime) -> str | None:
        records = [record for record in self.tap.audit_records[-500:] if record.at > since]
        ordered = {r.move for r in records if r.kind == "command" and not r.pool}  # of workers
        actions = {change.action for change in self.witness.changes[-500:] if change.at > since}
        old = [key for key, at in self.witness.marked_since.items() if at < since]
        goals = {
            "a move": any(r.result == "moved" and r.move in ordered for r in records),
            "a cron firing": "scale" in actions,
            "a change of quota": "resize" in actions,
            "a binding": "bind" in actions,
            f"an end to the moves of {old}": not old,
        }
        return ", ".join(goal for goal, met in goals.items() if not met) or None

    async def _service_not_ready(self, since: datetime) -> str | None:
        for name in self.replicas:
            try:
                await self.replicas.pipeline.get(name, "/readyz")
                port = self.replicas.dashboard_ports.get(name)
                if port and not await _dashboard_is_fresh(port, since):
                    return f"a fresh {name}"
            except (aiohttp.ClientError, OSError):
                return f"a ready {name}"
        return None


async def _dashboard_is_fresh(port: int, since: datetime) -> bool:
    tables = json.loads(await fetch(f"http://{LOOPBACK}:{port}/state"))["tables"]
    sight = tables["summary"]["sight"]
    is_scored = any((pool["at"] or 0) > since.timestamp() for pool in tables["pools"].values())
    return is_scored and sight["cluster"] and not sight["behind"]


def _kind_of(change: Change) -> str:
    return "evict by kubectl" if change.value == BY_KUBECTL else change.action


@contextmanager
def frozen(processes: Processes, *names: str) -> Iterator[None]:
    for name in names:
        processes.send(name, signal.SIGSTOP)
    try:
        yield
    finally:
        for name in names:
            processes.send(name, signal.SIGCONT)


@asynccontextmanager
async def start_rig(
    logs: Path,
    seed: int,
    shift_seconds: float,
    settings: Mapping[str, str],
    layout: Layout = PRODUCTION,
) -> AsyncIterator[Rig]:
    """Yields once every service has done its job. `settings` are variables less `TRIMTAB_`."""
    async with AsyncExitStack() as stack:
        lab = await stack.enter_async_context(start_lab(api_server_flags=[etcd_watch.AS_JSON]))
        prometheus = await stack.enter_async_context(start_prometheus(lab.exporters_port))
        redis = await stack.enter_async_context(start_replicated_redis())
        kafka = await stack.enter_async_context(start_kafka(layout.brokers))
        for name in _RIGHTS:
            await lab.create(*yaml.safe_load_all((_EXAMPLES / name).read_text()))
        token = await lab.token(HOME, "trimtab-standalone")
        servers = Servers(kafka.address, redis.settings["url"], prometheus.url)
        shared = _HURRIED_SETTINGS | {f"REDIS__{k.upper()}": v for k, v in redis.settings.items()}
        rig = Rig(
            lab,
            BusyCluster(lab, seed, shift_seconds),
            Replicas(
                Pipeline(Processes(logs), servers),
                layout.replicas,
                str(lab.plane.kubeconfig(HOME, {"token": token})),
                lab.plane.certificate,
                {**shared, **_INSTALLED_SETTINGS, **settings},
            ),
            OperatorShell(
                lab,
                Pipeline(Processes(logs), servers),
                await add_account(lab, HOME),
                as_variables(shared),
            ),
            *(kafka, redis, prometheus),
            TopicTap(Connection(Kafka.model_validate({"bootstrap_servers": kafka.address}))),
        )
        stack.callback(rig.write_histories, logs)
        stack.callback(rig.replicas.processes.stop_all)
        stack.callback(rig.shell.commands.processes.stop_all)
        await stack.enter_async_context(_webhooks(rig))
        await create_topics(rig.tap.connection)

        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        await rig.cluster.stage()
        await lab.create(*scheduler_chore.CLASSES)
        await rig.chores.stage()
        for work in (
            etcd_watch.follow(lab.plane.etcd_url, rig.see),
            rig.tap.listen(),
            rig.cluster.churn(),
            rig.chores.run(),
            Provisioner(lab.api, lab.cluster).run(),
            rig.supervise(),
        ):
            stack.callback(tasks.create_task(work).cancel)
        for name in rig.replicas:
            rig.replicas.start_a_new_pod(name)
        await rig.recover()
        yield rig


@asynccontextmanager
async def _webhooks(rig: Rig) -> AsyncIterator[None]:
    """Our own, and the executors' as the chart registers it."""
    certificate = rig.lab.plane.certificate
    async with (
        admission.mutating(rig.admit, certificate) as rewriting,
        balancing(rig.replicas.webhook_ports.values()) as port,
    ):
        steer = f"https://{LOOPBACK}:{port}/steer"
        as_charted = {"failurePolicy": "Ignore", "timeoutSeconds": 2}
        not_a_dry_eviction = "request.kind.kind == 'Pod' || !request.dryRun"
        heard = {"matchConditions": [{"name": "real", "expression": not_a_dry_eviction}]}
        await rig.lab.create(
            admission.configuration(
                "meddle", rewriting, certificate, SHOP, "pods/eviction", **heard
            ),
            admission.configuration("steer", steer, certificate, SHOP, **as_charted),
        )
        yield
