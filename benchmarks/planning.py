"""How long `plan --from` takes beside `json.load` of the same file, and a live planning cycle.

python -m benchmarks.planning [--nodes 5000] [--shape NAME]... [--beside CHECKOUT] [--live]

Times are of the CPU, since other work on the machine sways those less. It exits with 1 if this
checkout misses a bound.
"""

import argparse
import gc
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.checkouts import THIS_CHECKOUT, checkout, timed, trimtab_of
from benchmarks.clusters import HARD_SHAPES, PODS_PER_NODE, SHAPES, generate, write_items
from trimtab.base import clock
from trimtab.files.snapshot import read_snapshot
from trimtab.guards.pacing import Pacing
from trimtab.settings import Settings
from trimtab_cli.main import collect_garbage_seldom
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_planner.cycle import PoolMemory, decide
from trimtab_planner.history import History
from trimtab_planner.ledger import Ledger
from trimtab_planner.planning_round import PlanningRound
from trimtab_planner.pool import Pool
from trimtab_planner.service import MOST_EXPLAINED_NODES
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool

_RUNS = 3
_MOST_TIMES_JSON_LOAD = {"skewed": 1.0, "guarded": 1.5, "one-deployment": 1.5}
_MOST_GROWTH = 12  # for 10 times the size
_MOST_MEBIBYTES = 1024
_BOUNDED_NODES = 5000  # on a smaller cluster, start-up outweighs the rest
# It times itself, so that neither Python's start nor freeing the result counts against it.
_JSON_LOAD = (
    "import json, os, sys, time; began = time.process_time(); kept = json.load(open(sys.argv[1])); "
    "print(time.process_time() - began, flush=True); os._exit(0)"
)


class Figures(NamedTuple):
    seconds: float
    times_json_load: float
    mebibytes: float


def time_plan_commands(
    path: Path, commands: Sequence[Sequence[str | Path]], runs: int
) -> list[Figures]:
    """Runs `json.load` and each command in turn, so that all meet the same conditions."""
    rounds = [
        [timed(sys.executable, "-c", _JSON_LOAD, path), *(timed(*each, path) for each in commands)]
        for _ in range(runs)
    ]
    loads, *of_commands = zip(*rounds, strict=True)
    loading = statistics.median(float(load.output) for load in loads)
    print(f"  json.load: {loading:.2f} s, {loads[0].mebibytes:.0f} MiB")
    figures = []
    for title, plans in zip(("plan", "beside it"), of_commands, strict=False):
        seconds = statistics.median(run.cpu_seconds for run in plans)
        mebibytes, result = max(run.mebibytes for run in plans), json.loads(plans[0].output)
        hot = sum(node["state"] == "hot" for node in result["nodes"])
        print(
            f"  {title}: {seconds:.2f} s ({seconds / loading:.2f} x), {mebibytes:.0f} MiB; "
            f"{hot} hot nodes, {len(result['moves'])} moves, {len(result['skipped'])} pods skipped"
        )
        figures.append(Figures(seconds, seconds / loading, mebibytes))
    return figures


def time_shape(shape: str, nodes: int, checkouts: list[Path], runs: int, path: Path) -> bool:
    """Whether the first checkout keeps the bounds. The larger cluster is left at `path`."""
    commands = [
        (*trimtab_of(each, path.with_name("bytecode")), "plan", "-o", "json", "--from")
        for each in checkouts
    ]
    write_items(path, generate(10, SHAPES[shape]))
    for command in commands:
        timed(*command, path)  # which writes the bytecode
    by_size = []
    for size in (nodes // 10, nodes):
        write_items(path, generate(size, SHAPES[shape]))
        megabytes = path.stat().st_size / 1e6
        print(f"{shape}: {size} nodes, {PODS_PER_NODE * size} pods, {megabytes:.0f} MB")
        by_size.append(time_plan_commands(path, commands, runs))
    growths = [large.seconds / small.seconds for small, large in zip(*by_size, strict=True)]
    print(
        f"  {' and '.join(f'{each:.1f}' for each in growths)} x as long as at a tenth of the size"
    )
    if shape not in HARD_SHAPES or nodes != _BOUNDED_NODES:
        return True
    large = by_size[1][0]
    return (
        large.times_json_load <= _MOST_TIMES_JSON_LOAD[shape]
        and large.mebibytes <= _MOST_MEBIBYTES
        and growths[0] <= _MOST_GROWTH
    )


def time_live_cycle(path: Path) -> None:
    collect_garbage_seldom()
    cluster = read_snapshot([str(path)])
    settings = Settings.model_validate({"scoring": {"confirm": 1}, "apply": True})
    now = cluster.newest_sample(clock.now()) or clock.now()
    _, usage = measure(
        SmoothedUsage(),
        Samples.of(cluster.node_metrics, cluster.pod_metrics),
        cluster,
        settings,
        now,
    )
    _, scores = score_pool(
        Hysteresis(), usage, consistent_weights(settings.scoring.judgments), settings.scoring
    )

    def cycle(history: History) -> int:
        memories = {"": PoolMemory(history=history)}
        return len(
            decide(
                usage, scores, memories, cluster, settings, Pacing(), now, MOST_EXPLAINED_NODES
            ).moves
        )

    def whole_plan() -> int:
        planning = PlanningRound(cluster, settings, Pacing(), now)
        pool = Pool(usage, scores, cluster, settings)
        return len(planning.plan(pool, Ledger(), most_explained_nodes=0).moves)

    def report(title: str, work: Callable[[], int]) -> None:
        seconds = []
        for _ in range(_RUNS + 1):  # the first fills the view's caches
            gc.collect()
            began, moves = time.process_time(), work()
            seconds.append(time.process_time() - began)
        print(f"  {title}: {statistics.median(seconds[1:]):.2f} s, {moves} moves")

    history = History()
    report("a live cycle with no history", lambda: cycle(history))
    workloads = history.usage[1:]  # the first row stays empty
    present = np.nanmax(workloads, axis=2, keepdims=True)
    workloads[:] = present * np.random.default_rng(0).lognormal(0, 0.1, workloads.shape)
    report("a live cycle with a week of it", lambda: cycle(history))
    report("the whole plan, with no history", whole_plan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=_BOUNDED_NODES)
    parser.add_argument(
        "--shape", action="append", choices=SHAPES, help="by default, the hard ones"
    )
    parser.add_argument("--beside", type=checkout, metavar="CHECKOUT", help="time its `plan` too")
    parser.add_argument("--runs", type=int, default=_RUNS)
    parser.add_argument("--live", action="store_true", help="time a live cycle on the last shape")
    arguments = parser.parse_args()
    checkouts = [THIS_CHECKOUT, *filter(None, [arguments.beside])]
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snapshot.json")
        for shape in arguments.shape or HARD_SHAPES:
            if not time_shape(shape, arguments.nodes, checkouts, arguments.runs, path):
                missed.append(shape)
        if arguments.live:  # last, since a child's peak memory counts its parent's
            time_live_cycle(path)
    if missed:
        sys.exit(f"Outside the bounds: {', '.join(missed)}")


if __name__ == "__main__":
    main()
