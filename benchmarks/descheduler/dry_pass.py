"""The cost of one pass that changes nothing, on a large uneven cluster."""

import asyncio
import json
import random
from pathlib import Path

from benchmarks.checkouts import Timed, timed
from benchmarks.descheduler import clusters
from benchmarks.descheduler.cases import HOT_NODES
from benchmarks.descheduler.layout import Layout
from benchmarks.descheduler.tools import EVICTED, TRIMTAB, one_pass
from trimtab_lab.lab import start_lab


async def time_dry_pass(binary: Path, nodes: int, seed: int) -> None:
    layout = Layout(random.Random(seed))
    clusters.uneven(layout, nodes, pods_a_node=5, replicas=(20, 50))
    async with start_lab() as lab:
        lab.kubelet.start_up_seconds = 0
        await layout.stage(lab)
        print(
            f"| One dry pass, at {nodes:,} nodes and {len(lab.cluster.pods):,} pods "
            "| Time | CPU time | Memory | Pods chosen |\n|---|---|---|---|---|"
        )
        run = await one_pass(binary, lab, HOT_NODES.plugin, "--dry-run")
        _print_row("descheduler --dry-run", run, run.output.count(EVICTED))
        plan = *TRIMTAB, "plan", "-o", "json", f"--kubeconfig={lab.kubeconfig}"
        run = await asyncio.to_thread(timed, "env", "TRIMTAB_PLANNING__MIN_POD_AGE=0s", *plan)
        _print_row("trimtab plan", run, len(json.loads(run.output)["moves"]))


def _print_row(command: str, run: Timed, pods: int) -> None:
    print(
        f"| `{command}` | {run.seconds:.1f} s | {run.cpu_seconds:.1f} s "
        f"| {run.mebibytes:.0f} MiB | {pods} |"
    )
