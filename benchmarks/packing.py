"""`pack` on real traces: against a lower bound on nodes, and over a simulated week.

python -m benchmarks.packing [--openb FOLDER] [--bitbrains TRACE [--week] [--load 0.5]] [--seeds 30]
"""

import argparse
import copy
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.fewest_nodes import fewest_nodes
from benchmarks.openb import GPU, openb_recording
from benchmarks.traces import STEPS_A_WEEK, read_trace, recording_of
from trimtab.base.arrays import Floats
from trimtab.files.recording import Recording
from trimtab.guards.pacing import Pacing
from trimtab.objects import marks
from trimtab.settings import Settings
from trimtab_app.simulator.cluster import SimulatedCluster
from trimtab_app.simulator.comparison import compare_policies
from trimtab_cli.main import collect_garbage_seldom
from trimtab_collector.measure import measure
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_planner.history import History
from trimtab_planner.ledger import Ledger
from trimtab_planner.planning_round import PlanningRound
from trimtab_planner.pool import Pool
from trimtab_planner.strategies.pack.room import real_moments
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool

_NODE_COUNTS = (20, 40)
_RESOURCES = ("cpu", "memory", "pods", GPU)
_TOLERANCE = 0.05


class Result(NamedTuple):
    pods: int
    nodes_before: int
    nodes_after: int
    bound: int
    moves: int
    moves_off_nodes_that_stay: int
    plans: int
    cpu_seconds: float

    @property
    def is_close(self) -> bool:
        return self.nodes_after <= max(self.bound + 1, self.bound * (1 + _TOLERANCE))


def pack_once(recording: Recording, ceiling: float, *, with_history: bool) -> Result:
    """Watch the recording with no moves, and then plan at its last step until a plan is empty."""
    settings = Settings.model_validate(
        {"planning": {"strategies": ["pack"]}, "scoring": {"ceiling": ceiling, "confirm": 1}}
    )
    simulated, history = SimulatedCluster(recording), History() if with_history else None
    cluster, last = simulated.cluster, len(recording.usage) - 1

    def pool_at(step: int, history: History | None) -> Pool:
        samples, now = simulated.samples(step), simulated.time(step)
        _, usage = measure(SmoothedUsage(), samples, cluster, settings, now)
        weights = consistent_weights(settings.scoring.judgments)
        _, scores = score_pool(Hysteresis(), usage, weights, settings.scoring)
        return Pool(usage, scores, cluster, settings, history)

    def in_use() -> set[str]:
        return {pod.spec.node_name for pod in cluster.pods}

    for step in range(last if history else 0):
        pool_at(step, history)
    before, now = len(in_use()), simulated.time(last)
    bound = _lower_bound(pool_at(last, copy.deepcopy(history)), simulated, ceiling)
    sources: list[str] = []
    plans, seconds = 0, 0.0
    while True:
        pool, began = pool_at(last, copy.deepcopy(history)), time.process_time()
        plan = PlanningRound(cluster, settings, Pacing(), now).plan(pool, Ledger())
        seconds += time.process_time() - began
        if not plan.moves:
            break
        plans += 1
        for planned in plan.moves:
            sources.append(planned.move.source)
            # As if long ago, so that resting pods do not make the next plan empty.
            simulated.move(planned.move.pod_key, planned.move.target, now - timedelta(days=1))
    staying = in_use()
    wasted = sum(source in staying for source in sources)
    return Result(
        len(cluster.pods), before, len(staying), bound, len(sources), wasted, plans, seconds
    )


def _lower_bound(pool: Pool, simulated: SimulatedCluster, ceiling: float) -> int:
    """The dimensions are each resource, and each channel at each moment of the history.

    A node that passes the ceiling at some moment may take no pod, so it holds only what it has.
    A node with a pod that has opted out stays.
    """
    cluster, rows = simulated.cluster, pool.table_rows
    shares = pool.projected.by_scenario.shares[:, :, real_moments(pool.scenarios)].astype(float)
    capacity = np.broadcast_to(pool.projected.capacity[:, :, None], shares.shape)

    def side_by_side(by_resource: list[Floats], load: Floats) -> Floats:
        return np.column_stack([*(each[rows] for each in by_resource), load.reshape(len(rows), -1)])

    used = side_by_side([cluster.table.requested[name] for name in _RESOURCES], shares * capacity)
    limits = side_by_side([cluster.table.allocatable(n) for n in _RESOURCES], ceiling * capacity)
    is_full = shares.max(axis=(1, 2)) > ceiling + 1e-6
    pinned = {pod.spec.node_name for pod in cluster.pods if marks.DO_NOT_DISRUPT in pod.annotations}
    staying = np.array([name in pinned for name in pool.index_of])
    return fewest_nodes(np.where(is_full[:, None], used, limits), used.sum(axis=0), staying)


def _bitbrains(path: Path, nodes: int, seed: int, load: float) -> Recording:
    """The policy benchmark's recording, with its usage scaled, and with no pod opted out."""
    first_step = seed % 2 * STEPS_A_WEEK
    recording = recording_of(read_trace(path), nodes, seed, first_step)
    cluster = recording.cluster
    for pod in list(cluster.pods):
        cluster.put(replace(pod, metadata=replace(pod.metadata, annotations={})))
    for replica_set in list(cluster.replica_sets):
        if template := replica_set.spec.template:
            template = replace(template, metadata=replace(template.metadata, annotations={}))
            cluster.put(replace(replica_set, spec=replace(replica_set.spec, template=template)))
    recording.usage[:] *= load
    return recording


def _results(arguments: argparse.Namespace) -> Iterator[tuple[str, Result]]:
    for seed in arguments.seeds:
        if arguments.openb:
            for fraction in (1, 0.5):
                recording = openb_recording(arguments.openb, seed, fraction)
                name = f"openb, {fraction:.0%} of pods, seed {seed}"
                yield name, pack_once(recording, ceiling=1, with_history=False)
        for nodes in _NODE_COUNTS if arguments.bitbrains else ():
            recording = _bitbrains(arguments.bitbrains, nodes, seed, arguments.load)
            for with_history, basis in ((False, "the present"), (True, "a week")):
                name = f"Bitbrains, {basis}, seed {seed}"
                yield name, pack_once(recording, ceiling=0.8, with_history=with_history)


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _against_the_bound(arguments: argparse.Namespace) -> None:
    _print_row(
        "Cluster",
        "Pods",
        "Nodes",
        "After",
        "Bound",
        "Moves",
        "Off nodes that stay",
        "Plans",
        "CPU s",
    )
    close = []
    for name, result in _results(arguments):
        _print_row(name, *result[:-1], f"{result.cpu_seconds:.1f}")
        close.append(result.is_close)
    print(f"Within {_TOLERANCE:.0%} of the bound, or one node: {sum(close)} of {len(close)}.")


def _over_a_week(arguments: argparse.Namespace) -> None:
    settings = Settings.model_validate({"planning": {"strategies": ["balance", "pack"]}})
    _print_row("Week", "Run", "Node-hours saved", "Overload hours", "Moves")
    for seed in arguments.seeds:
        recording = _bitbrains(arguments.bitbrains, _NODE_COUNTS[0], seed, arguments.load)
        for run in compare_policies(recording, ["trimtab"], settings).baseline_and_runs:
            assert run.savings is not None
            saved = f"{run.savings.node_hours:.0f} ({run.savings.share:.0%} of the size)"
            _print_row(
                f"Seed {seed}", run.policy, saved, f"{run.overload_hours:.1f}", len(run.moves)
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--openb", type=Path, help="the folder of the trace's two CSV files")
    parser.add_argument("--bitbrains", type=Path, help="as for benchmarks.policy")
    parser.add_argument("--week", action="store_true", help="simulate a week of Bitbrains")
    # A trace is scaled to fill the cluster that it is laid on. Packing needs room to spare.
    parser.add_argument("--load", type=float, default=0.5, help="scales Bitbrains' usage")
    parser.add_argument("--seeds", type=int, nargs="+", default=[30, 31])
    arguments = parser.parse_args()
    if not (arguments.bitbrains or (arguments.openb and not arguments.week)):
        parser.error("name a trace: --openb or --bitbrains, which --week needs")
    collect_garbage_seldom()
    (_over_a_week if arguments.week else _against_the_bound)(arguments)


if __name__ == "__main__":
    main()
