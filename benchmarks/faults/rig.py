"""Every service as a process, on real servers of their own, in a busy cluster, under a witness."""

import asyncio
import json
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NoReturn

import aiohttp
import yaml

from benchmarks.faults import etcd_watch
from benchmarks.faults.audit_check import Drained, discrepancies
from benchmarks.faults.busy_cluster import POOL, SCHEDULED_APP, SHOP, BusyCluster
from benchmarks.faults.ceiling_check import CeilingCheck
from benchmarks.faults.operator_shell import OperatorShell, add_account
from benchmarks.faults.tap import TopicTap
from benchmarks.faults.witness import Change, Witness
from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.bus.kafka.connection import Connection
from trimtab.bus.kafka.topics import create_topics
from trimtab.guards.pacing import OperatorPause
from trimtab.objects.kinds import CRON_HPAS, DYNAMIC_QUOTAS, Json
from trimtab.settings.kafka import Kafka
from trimtab_executor.pacing_state import PacingState
from trimtab_lab import admission
from trimtab_lab.kafka import start_kafka
from trimtab_lab.lab import Lab, start_lab, until
from trimtab_lab.pipeline import ALL_SERVICES, Pipeline, Servers, command
from trimtab_lab.processes import LOOPBACK, Processes, fetch, free_ports
from trimtab_lab.servers import start_prometheus, start_redis

HOME = "trimtab"
RECOVERY_SECONDS = 150
_MOST_IN_FLIGHT = 4  # so few that a drain comes up against it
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
    "PLANNING__STRATEGIES": "evacuate,balance",
    "PLANNING__MAX_IN_FLIGHT": str(_MOST_IN_FLIGHT),
}


@dataclass
class Rig:
    lab: Lab
    cluster: BusyCluster
    pipeline: Pipeline
    shell: OperatorShell
    servers: dict[str, Processes]  # by the name of the server's process
    tap: TopicTap
    kubeconfig: str
    settings: Mapping[str, str]
    witness: Witness = field(default_factory=lambda: Witness(SCHEDULED_APP, _MOST_IN_FLIGHT))
    ceiling: CeilingCheck = field(default_factory=CeilingCheck)
    mutation: admission.Mutation | None = None
    failures: list[str] = field(default_factory=list)
    drained: list[Drained] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.webhook_port, self._dashboard_port = free_ports(2)

    def start(self, name: str, service: str = "", identity: str = "first") -> None:
        certificate = self.lab.plane.certificate
        settings = {
            **_HURRIED_SETTINGS,
            **_INSTALLED_SETTINGS,
            **self.settings,
            "IDENTITY": identity,
        }
        if name == "dashboard":
            settings["DASHBOARD__PORT"] = str(self._dashboard_port)
        elif name == "executor":
            settings["WEBHOOK__PORT"] = str(self.webhook_port)
            settings["WEBHOOK__CERT_FILE"] = str(certificate.file)
            settings["WEBHOOK__KEY_FILE"] = str(certificate.key)
        variables = _as_variables(settings)
        self.pipeline.start(name, self.kubeconfig, *command(service or name), overrides=variables)

    def fail(self, what: str) -> None:
        self.failures.append(f"{clock.now():%T} {what}")

    def admit(self, request: Json) -> str | None:
        if request.get("subResource") != "eviction":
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
        processes = self.pipeline.processes
        while True:
            for name, last_words in processes.exited().items():
                self.fail(f"the {name} exited: {last_words}")
                processes.start(name)
            await asyncio.sleep(0.5)

    async def recover(self) -> float:
        """Wait until every service has done its job afresh. Returns the seconds that took."""
        since = clock.now()
        while lacking := self._work_not_yet_done(since) or await self._service_not_ready(since):
            if (clock.now() - since).total_seconds() > RECOVERY_SECONDS:
                raise TrimtabError(f"After {RECOVERY_SECONDS}s it still lacks {lacking}.")
            await asyncio.sleep(0.25)
        return (clock.now() - since).total_seconds()

    async def let_moves_end(self) -> None:
        """Let what is under way end, and start no more."""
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
            if not discrepancies(self.witness.changes, self.tap.audit_records, self.drained):
                break

    def violations(self) -> list[str]:
        witness = self.witness
        return [
            *witness.violations,
            *self.ceiling.violations,
            *self.failures,
            *(
                f"{since:%T} a trace of a move stays on {k}"
                for k, since in witness.marked_since.items()
            ),
            *discrepancies(witness.changes, self.tap.audit_records, self.drained),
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

    def _work_not_yet_done(self, since: datetime) -> str | None:
        records = [record for record in self.tap.audit_records[-500:] if record.at > since]
        ordered = {record.move for record in records if record.kind == "command"}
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
        for name in ALL_SERVICES:
            try:
                await self.pipeline.get(name, "/readyz")
            except (aiohttp.ClientError, OSError):
                return f"a ready {name}"
        pools = json.loads(await fetch(f"http://{LOOPBACK}:{self._dashboard_port}/state"))["pools"]
        return None if pools and pools[0]["at"] > since.timestamp() else "a fresh dashboard"


@contextmanager
def frozen(processes: Processes, name: str) -> Iterator[None]:
    processes.send(name, signal.SIGSTOP)
    try:
        yield
    finally:
        processes.send(name, signal.SIGCONT)


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    return {f"TRIMTAB_{key}": value for key, value in settings.items()}


@asynccontextmanager
async def start_rig(
    logs: Path, seed: int, shift_seconds: float, settings: Mapping[str, str]
) -> AsyncIterator[Rig]:
    """Yields once every service has done its job. `settings` are variables less `TRIMTAB_`."""
    async with AsyncExitStack() as stack:
        lab = await stack.enter_async_context(start_lab(api_server_flags=[etcd_watch.AS_JSON]))
        prometheus = await stack.enter_async_context(start_prometheus(lab.exporters_port))
        redis = await stack.enter_async_context(start_redis())
        kafka = await stack.enter_async_context(start_kafka())
        for name in ("rbac.yaml", "rbac-optional.yaml"):
            await lab.create(*yaml.safe_load_all((_EXAMPLES / name).read_text()))
        token = await lab.token(HOME, "trimtab-standalone")
        servers = Servers(kafka.address, redis.url, prometheus.url)
        rig = Rig(
            lab,
            BusyCluster(lab, seed, shift_seconds),
            pipeline=Pipeline(Processes(logs), servers),
            shell=OperatorShell(
                lab,
                Pipeline(Processes(logs), servers),
                await add_account(lab, HOME),
                _as_variables(_HURRIED_SETTINGS),
            ),
            servers={
                "kafka": kafka.processes,
                "redis": redis.processes,
                "prometheus": prometheus.processes,
                "kube-apiserver": lab.plane.processes,
            },
            tap=TopicTap(Connection(Kafka(bootstrap_servers=(kafka.address,)))),
            kubeconfig=str(lab.plane.kubeconfig(HOME, {"token": token})),
            settings=settings,
        )
        stack.callback(rig.write_histories, logs)
        stack.callback(rig.pipeline.processes.stop_all)
        stack.callback(rig.shell.commands.processes.stop_all)
        certificate, steer = lab.plane.certificate, f"https://{LOOPBACK}:{rig.webhook_port}/steer"
        rewriting = await stack.enter_async_context(admission.mutating(rig.admit, certificate))
        as_charted = {"failurePolicy": "Ignore", "timeoutSeconds": 2}
        not_a_dry_eviction = "request.kind.kind == 'Pod' || !request.dryRun"
        heard = {"matchConditions": [{"name": "real", "expression": not_a_dry_eviction}]}
        await lab.create(
            admission.configuration(
                "meddle", rewriting, certificate, SHOP, "pods/eviction", **heard
            ),
            admission.configuration("steer", steer, certificate, SHOP, **as_charted),
        )
        await create_topics(rig.tap.connection)

        def see(before: Json | None, after: Json | None) -> None:
            rig.witness.see(before, after, clock.now())
            rig.ceiling.see(before, after, clock.now())

        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        await rig.cluster.stage()
        for work in (
            etcd_watch.follow(lab.plane.etcd_url, see),
            rig.tap.listen(),
            rig.cluster.churn(),
            rig.supervise(),
        ):
            stack.callback(tasks.create_task(work).cancel)
        for name in ALL_SERVICES:
            rig.start(name)
        await rig.recover()
        yield rig
