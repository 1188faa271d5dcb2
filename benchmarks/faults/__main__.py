"""Break the pipeline again and again, and check that no harm comes of it.

python -m benchmarks.faults [--faults 280] [--seed 0] [--only TEXT]...

`--only drain` runs just the drains, and `--only swap` the swaps.
By default each chosen fault comes seven times.
"""

import argparse
import asyncio
import logging
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.faults import suite
from benchmarks.faults.injections import FAULTS


async def _run(names: list[str], seed: int, logs: Path) -> suite.Report:
    async with suite.stage(seed, logs) as rig:
        return await suite.run(rig, names, seed)


def _print(report: suite.Report) -> None:
    print("| Fault | Times | Median recovery | Longest |\n|---|---|---|---|")
    for title, names in {**FAULTS, "All": suite.BY_NAME}.items():
        if spans := [seconds for name, seconds in report.recoveries if name in names]:
            typical = statistics.median(spans)
            print(f"| {title} | {len(spans)} | {typical:.0f} s | {max(spans):.0f} s |")
    print("Seen:", ", ".join(f"{what} {count}" for what, count in report.seen.items()))
    print(f"Violations: {len(report.violations)}", *report.violations, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", help="the faults whose name has this text")
    given = parser.parse_args()
    chosen = [name for name in suite.BY_NAME if any(text in name for text in given.only or [""])]
    if not chosen:
        parser.error(f"no fault has such a name. There are: {'; '.join(suite.BY_NAME)}")
    logging.disable()  # the rig's own clients complain of each outage
    logs = Path(tempfile.mkdtemp(prefix="trimtab-faults-"))
    print(f"The services' logs go to {logs}.")
    scheduled = suite.schedule(given.faults or 7 * len(chosen), given.seed, chosen)
    found = asyncio.run(_run(scheduled, given.seed, logs))
    _print(found)
    sys.exit(bool(found.violations))
