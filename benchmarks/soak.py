"""Run the pipeline at a 1 s interval in the fault suite's busy cluster, and see if anything grows.

python -m benchmarks.soak [--minutes 120]
"""

import argparse
import asyncio
import itertools
import json
import logging
import math
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.faults.report import counts
from benchmarks.faults.rig import RECOVERY_SECONDS, start_rig
from benchmarks.meters import own_mebibytes
from trimtab.base.errors import TrimtabError

_SAMPLES, _PARTS = 90, 6  # in 120 minutes, each sample spans one freeing of memory at least
_SHIFT_SECONDS = 20
# So that the dashboard is full, as after some days of real work, before the warming up ends.
_FEW_MOVES_KEPT = {"DASHBOARD__MAX_MOVES": "200"}
_SLACK = 0.01  # an allocator's own drift
# CPython doubles its table of interned strings once, at any time, and that alone is over `_SLACK`.
_ONE_OFF_MEBIBYTES = 1
_REDIS_KEYS = "Redis, keys"


def levels(samples: Sequence[float]) -> list[float]:
    size = len(samples) // _PARTS
    return [statistics.median(samples[part * size : (part + 1) * size]) for part in range(_PARTS)]


def keeps_growing(samples: Sequence[float], one_off: float = 0) -> bool:
    """Whether the second half adds over `_SLACK`, less one step of at most `one_off`."""
    warm = levels(samples)[_PARTS // 2 - 1 :]
    *others, largest = sorted(later - earlier for earlier, later in itertools.pairwise(warm))
    step = min(one_off, largest - statistics.mean(others))
    return warm[-1] - warm[0] - step > warm[0] * _SLACK


async def lowest_mebibytes(pids: Mapping[str, int], seconds: float) -> dict[str, float]:
    """What each process keeps. Between two freeings, dead TLS buffers add up to 5 MiB to that."""
    lowest, readings = dict.fromkeys(pids, math.inf), math.ceil(seconds)
    for _ in range(readings):
        await asyncio.sleep(seconds / readings)
        lowest = {name: min(lowest[name], own_mebibytes(pid)) for name, pid in pids.items()}
    return lowest


async def soak(minutes: float, logs: Path) -> list[str]:
    """Prints the figures, and returns what went wrong."""
    series: defaultdict[str, list[float]] = defaultdict(list)
    async with start_rig(logs, 0, _SHIFT_SECONDS, _FEW_MOVES_KEPT) as rig:
        try:
            for _ in range(_SAMPLES):
                pids = {name: rig.replicas.processes.pid(name) for name in rig.replicas}
                for name, lowest in (await lowest_mebibytes(pids, minutes * 60 / _SAMPLES)).items():
                    series[f"{name}, MiB"].append(lowest)
                series[_REDIS_KEYS].append(await rig.redis.ask(await rig.redis.master(), "DBSIZE"))
                (logs / "samples.json").write_text(json.dumps(series))
                if harm := rig.harm():  # no need to wait for hours
                    return harm
                await rig.chores.catch_up(RECOVERY_SECONDS)
            await rig.let_moves_end()
        except TrimtabError as stuck:
            return [str(stuck), *rig.violations()]

    ends = (f"To {minutes * (part + 1) / _PARTS:g} min" for part in range(_PARTS))
    print("| Median |", " | ".join(ends), "|\n" + "|---" * (_PARTS + 1) + "|")
    for name, samples in series.items():
        print(f"| {name} |", " | ".join(f"{level:.1f}" for level in levels(samples)), "|")
    reviews = sum(record.kind == "review" for record in rig.tap.audit_records)
    print("Moves:", counts(rig.moves_by_strategy()))
    print("Seen:", counts({**rig.seen(), "review": reviews}))
    growing = (
        f"{name} keeps growing"
        for name, samples in series.items()
        if keeps_growing(samples, one_off=0 if name == _REDIS_KEYS else _ONE_OFF_MEBIBYTES)
    )
    return [*growing, *rig.violations()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=120)
    given = parser.parse_args()
    logging.disable()
    folder = Path(tempfile.mkdtemp(prefix="trimtab-soak-"))
    print(f"The services' logs and the samples go to {folder}.", flush=True)
    sys.exit("\n".join(asyncio.run(soak(given.minutes, folder))) or 0)
