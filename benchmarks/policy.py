"""The `trimtab` policy on real traces: beside its rivals and another checkout, and by ingredient.

python -m benchmarks.policy TRACE[@FIRST-DAY]... [--beside CHECKOUT] [--switch NAME]... [--tight]

Each run is the `simulate` command. Separate code then replays its moves and scores them.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import rival_models
from benchmarks.checkouts import THIS_CHECKOUT, checkout, timed, trimtab_of
from benchmarks.overload_causes import CAUSES, overload_causes
from benchmarks.recorded_cluster import Figures, Move, RecordedCluster
from benchmarks.traces import STEPS_A_WEEK, read_trace, recording_of
from trimtab.base.arrays import Floats
from trimtab.files.recording import Recording, write_recording
from trimtab.objects.kinds import Json
from trimtab.settings.planning import Ingredients
from trimtab_lab.recordings import sample_recording

_NODE_COUNTS = (16, 20, 24)
_TIGHT_REQUESTS = (0.95, 0.925, 0.9)  # for each of those
_SAMPLES, _SAMPLE_DAYS = 3, 7
_SWITCHES: dict[str, Json] = {
    **{name: {"planning": {"ingredients": {name: not on}}} for name, on in Ingredients()},
    "adaptive": {"scoring": {"adaptive": True}},
}


class Case(NamedTuple):
    name: str
    folder: Path
    cluster: RecordedCluster

    @classmethod
    def of(cls, name: str, recording: Recording, parent: Path) -> "Case":
        folder = Path(tempfile.mkdtemp(dir=parent))
        write_recording(recording, str(folder))
        return cls(name, folder, RecordedCluster.of(recording))


class Run(NamedTuple):
    moves: list[Move]
    figures: Figures
    cpu_seconds: float


def _weeks_of(argument: str, *, tight: bool) -> Iterator[tuple[str, Recording]]:
    path, _, first_day = argument.partition("@")
    first = datetime.fromisoformat(first_day or "2013-08-08").replace(tzinfo=UTC)
    trace = read_trace(Path(path), first)
    for week in (0, 1):
        for seed, nodes in enumerate(_NODE_COUNTS):
            terms = {"requested": _TIGHT_REQUESTS[seed]} if tight else {}
            recording = recording_of(trace, nodes, seed, week * STEPS_A_WEEK, STEPS_A_WEEK, **terms)
            yield f"{first:%B}, week {week + 1}, {nodes} nodes", recording


def _simulate(root: Path, settings: Json, case: Case) -> Run:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump(settings, config)
        config.flush()
        trimtab = trimtab_of(root, case.folder.with_name("bytecode"))
        flags = "--policy", "trimtab", "--config", config.name, "-o", "json"
        done = timed(*trimtab, "simulate", case.folder, *flags)
    cluster = case.cluster
    moves = [
        (move["step"], cluster.pods.index(move["pod"]), cluster.nodes.index(move["to"]))
        for move in json.loads(done.output)["moves"]
    ]
    return Run(moves, cluster.judge(moves), done.cpu_seconds)


def _run_all(cases: Sequence[Case], *variants: tuple[Path, Json]) -> list[list[Run]]:
    """By variant, then case. The variants take turns, so that all meet the same conditions."""
    jobs = [partial(_simulate, *variant, case) for case in cases for variant in variants]
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        runs = list(workers.map(lambda job: job(), jobs))
    return [runs[first :: len(variants)] for first in range(len(variants))]


def _compared(figures: Sequence[Figures]) -> Floats:
    """Recording x (imbalance, overload hours, moves)."""
    return np.array([[each.imbalance, each.overload_hours, each.moves] for each in figures])


def _of_runs(runs: Sequence[Run]) -> Floats:
    return _compared([run.figures for run in runs])


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _figures_text(figures: Floats) -> str:
    return "{:.3f}, {:.1f}, {:.0f}".format(*figures)


def _ratios_text(ratios: Floats) -> str:
    return ", ".join(f"{ratio:.3f}" for ratio in ratios)


def compare(cases: list[Case], others: list[Path]) -> list[Run]:
    """Returns this checkout's runs."""
    runs = _run_all(cases, *((root, {}) for root in (THIS_CHECKOUT, *others)))
    no_moves = _compared([case.cluster.judge([]) for case in cases])
    koordinator, ktahp = (
        _compared([case.cluster.judge(model(case.cluster)) for case in cases])
        for model in (rival_models.koordinator, rival_models.ktahp)
    )
    columns = no_moves, koordinator, ktahp, *map(_of_runs, runs)
    _print_row("Recording", "No moves", "Koordinator model", "K-TAHP model", "Trimtab", *others)
    for row, case in enumerate(cases):
        _print_row(case.name, *(_figures_text(column[row]) for column in columns))
    for name, own in zip(("Trimtab", *others), runs, strict=True):
        ratios = _of_runs(own) / np.minimum(koordinator, ktahp)
        print(f"\n{name}, over the better model: mean {_ratios_text(ratios.mean(axis=0))}")
        print(f"  worst {_ratios_text(ratios.max(axis=0))}")
        print(f"  in all: {_figures_text(_of_runs(own).sum(axis=0))}")
        illegal, repeats = np.sum([(r.figures.illegal, r.figures.repeats) for r in own], axis=0)
        print(f"  {illegal} illegal moves, {repeats} repeats")
        print(f"  {np.median([run.cpu_seconds for run in own]):.1f} s of CPU for a week")
        hours = [overload_causes(c.cluster, run.moves) for c, run in zip(cases, own, strict=True)]
        for cause, total in zip(CAUSES, np.sum(hours, axis=0), strict=True):
            print(f"  {cause}: {total:.1f} hours")
    return runs[0]


def switch(cases: list[Case], defaults: list[Run], names: list[str]) -> None:
    """Each change's totals, over those of the defaults."""
    totals = _of_runs(defaults).sum(axis=0)
    _print_row("Switched", "In all", "Over the defaults", "Critical pods moved", "Cramped hours")
    switched = _run_all(cases, *((THIS_CHECKOUT, _SWITCHES[name]) for name in names))
    for name, runs in zip(["nothing", *names], [defaults, *switched], strict=True):
        assert not any(run.figures.illegal or run.figures.repeats for run in runs)
        own = _of_runs(runs).sum(axis=0)
        _print_row(
            name,
            _figures_text(own),
            _ratios_text(np.divide(own, totals, out=np.full(3, np.nan), where=totals > 0)),
            sum(run.figures.critical_moves for run in runs),
            f"{sum(run.figures.cramped_hours for run in runs):.1f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", help="with none, three generated samples")
    parser.add_argument("--beside", type=checkout, action="append", default=[])
    parser.add_argument("--switch", choices=_SWITCHES, action="append", default=[])
    parser.add_argument("--every", type=int, default=1, help="switch on every Nth recording only")
    parser.add_argument("--tight", action="store_true", help="90%% to 95%% is requested")
    arguments = parser.parse_args()
    weeks = (week for each in arguments.traces for week in _weeks_of(each, tight=arguments.tight))
    samples = ((f"Sample {n}", sample_recording(n, _SAMPLE_DAYS)) for n in range(_SAMPLES))
    with tempfile.TemporaryDirectory() as folder:
        cases = [Case.of(*each, Path(folder)) for each in (weeks if arguments.traces else samples)]
        if arguments.tight or not arguments.traces:
            cases = cases[:: arguments.every]
            (defaults,) = _run_all(cases, (THIS_CHECKOUT, {}))
        else:
            defaults = compare(cases, arguments.beside)[:: arguments.every]
            cases = cases[:: arguments.every]
        if arguments.switch:
            switch(cases, defaults, arguments.switch)


if __name__ == "__main__":
    main()
