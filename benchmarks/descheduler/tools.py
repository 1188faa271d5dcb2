"""Running each tool on a staged lab, until it has nothing left to do."""

import asyncio
import json
import signal
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.checkouts import Timed, timed
from benchmarks.descheduler.cases import Case, Plugin
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod
from trimtab_app.descheduler.translate import translate
from trimtab_lab import kubelet
from trimtab_lab.lab import Lab, until
from trimtab_lab.processes import LOOPBACK, fetch, free_ports, workspace

TRIMTAB = sys.executable, "-m", "trimtab_cli"
_THIS_CODE = {"PYTHONPATH": ":".join(sys.path)}  # and not another checkout that is installed
EVICTED = b"Evicted pod"  # in descheduler's log
MOST_PASSES, MOST_SECONDS = 12, 300
_IDLE_SECONDS = 12  # as many of Trimtab's cycles


class Run(NamedTuple):
    finished: bool  # or else it was stopped at its limit
    log: str


async def descheduler(binary: Path, lab: Lab, case: Case) -> Run:
    """Each pass finds the pods of the last one Ready, so that no PDB is spent when it begins."""
    log = b""
    for _ in range(MOST_PASSES):
        output = (await one_pass(binary, lab, case.plugin)).output
        log += output
        if EVICTED not in output:
            return Run(True, log.decode())
        await at_rest(lab)
    return Run(False, log.decode())


async def one_pass(binary: Path, lab: Lab, plugin: Plugin, *flags: str) -> Timed:
    """As its CronJob runs it, but with its client's rate limit lifted."""
    (policy := lab.plane.folder / "descheduler.json").write_text(json.dumps(plugin.policy))
    serving = f"--bind-address={LOOPBACK}", f"--secure-port={free_ports(1)[0]}"
    client = (
        f"--kubeconfig={lab.kubeconfig}",
        "--client-connection-qps=5000",
        "--client-connection-burst=5000",
    )
    command = str(binary), f"--policy-config-file={policy}", "--v=1", *serving, *client, *flags
    return await asyncio.to_thread(partial(timed, *command, with_stderr=True))  # its log


async def trimtab(lab: Lab, case: Case) -> Run:
    """With the settings that descheduler's policy imports as, and its waits cut short."""
    (port,) = free_ports(1)
    settings = translate([case.plugin.policy], case.name).settings
    settings |= {"interval": "1s", "http": {"host": LOOPBACK, "port": port}}
    settings["metrics"]["window"] = "3s"
    settings["planning"]["min_pod_age"] = "0s"
    with workspace() as (folder, processes):
        (config := folder / "settings.json").write_text(json.dumps(settings))
        flags = "--apply", f"--config={config}", f"--kubeconfig={lab.kubeconfig}"
        processes.start("trimtab", *TRIMTAB, "run", *flags, env=_THIS_CODE)
        await processes.wait_for(partial(fetch, f"http://{LOOPBACK}:{port}/readyz"))
        finished = await _falls_idle(lab)
        processes.check()
        processes.stop("trimtab", signal.SIGTERM)
        return Run(finished, processes.log("trimtab"))


async def _falls_idle(lab: Lab) -> bool:
    """Whether, within the limit, there comes a spell with no move and no pod coming or going."""
    began = active = time.monotonic()
    last: set[str] = set()
    while (now := time.monotonic()) - active < _IDLE_SECONDS:
        if now - began > MOST_SECONDS:
            return False
        pods = {pod.uid for pod in lab.cluster.pods}
        if pods != last or lab.cluster.moves_in_flight():
            active, last = now, pods
        await asyncio.sleep(0.1)
    return True


async def at_rest(lab: Lab) -> None:
    """Until each replica has started or been found unschedulable, and the PDBs know of it."""
    cluster = lab.cluster

    def is_settled(pod: Pod) -> bool:
        unschedulable = condition(pod.status.conditions, "PodScheduled").status == "False"
        return pod.ready or unschedulable or pod.annotations.get(kubelet.READY) == "false"

    def is_at_rest() -> bool:
        pods = [pod for pod in cluster.pods if not pod.finished]
        ready = Counter(pod.labels["app"] for pod in pods if pod.ready)
        return (
            len(pods) >= sum(each.spec.replicas for each in cluster.deployments)
            and all(pod.live and is_settled(pod) for pod in pods)
            and all(each.status.current_healthy == ready[each.name] for each in cluster.pdbs)
        )

    await asyncio.sleep(1)  # for the watch to bring the last evictions
    await until(is_at_rest, "the pods to come to rest")
