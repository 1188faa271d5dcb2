"""One tool on one case, in a lab of its own."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from benchmarks.descheduler import events, violations
from benchmarks.descheduler.cases import Case
from benchmarks.descheduler.layout import NAMESPACE, Layout
from benchmarks.descheduler.tools import Run, at_rest
from trimtab.base import clock
from trimtab.objects.kinds import DEPLOYMENTS, NODES, PODS
from trimtab_lab.lab import Lab, start_lab

Tool = Callable[[Lab, Case], Awaitable[Run]]

START_UP_SECONDS = 5
_SAMPLE_SECONDS = 0.02


class Result(NamedTuple):
    before: int  # violations
    left: int
    replaced: int  # every pod that was created, even if it was replaced in its turn
    readiness_lost: float  # pod-seconds
    run: Run


async def trial(case: Case, tool: Tool, seed: int) -> Result:
    async with start_lab(api_server_flags=[events.JSON_IN_ETCD]) as lab:
        await _stage(lab, case, seed)
        before = await _count(lab, case)
        if not before:
            raise ValueError(f"With the seed {seed}, {case.name} has nothing to mend")

        async def work() -> Run:
            run = await tool(lab, case)
            await at_rest(lab)
            return run

        working = asyncio.create_task(work())
        replaced, lost = await _watch(lab, working)
        run = working.result()
        lab.plane.processes.check()
        return Result(before, await _count(lab, case), replaced, lost, run)


async def _stage(lab: Lab, case: Case, seed: int) -> None:
    if case.scheduler_profile:
        lab.plane.processes.stop("kube-scheduler")
        lab.plane.start_scheduler("kube-scheduler", {"profiles": [case.scheduler_profile]})
    layout = Layout(random.Random(seed))
    case.cluster(layout)
    lab.kubelet.start_up_seconds = 0
    await layout.stage(lab)
    if case.event:
        await case.event(lab, layout.rng)
    await at_rest(lab)
    lab.kubelet.start_up_seconds = START_UP_SECONDS


async def _count(lab: Lab, case: Case) -> int:
    nodes, pods, deployments = [
        (await lab.api.json("GET", path))["items"]
        for path in (NODES.path(), PODS.path(NAMESPACE), DEPLOYMENTS.path(NAMESPACE))
    ]
    state = violations.State(
        {node["metadata"]["name"]: node for node in nodes},
        pods,
        sum(each["spec"]["replicas"] for each in deployments),
        clock.now(),
    )
    return case.violations(state) + violations.unplaced(state)


async def _watch(lab: Lab, working: asyncio.Task[Run]) -> tuple[int, float]:
    """Pods created, and pod-seconds for which an app had fewer Ready than it had at first."""

    def ready() -> Counter[str]:
        return Counter(pod.labels["app"] for pod in lab.cluster.pods if pod.ready)

    ready_at_first, originals = ready(), {pod.uid for pod in lab.cluster.pods}
    seen, lost = set(originals), 0.0
    while not working.done():
        began = time.monotonic()
        await asyncio.sleep(_SAMPLE_SECONDS)
        seen |= {pod.uid for pod in lab.cluster.pods}
        lost += (time.monotonic() - began) * (ready_at_first - ready()).total()
    return len(seen - originals), lost
