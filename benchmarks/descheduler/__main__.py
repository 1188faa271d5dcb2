"""Trimtab and a real descheduler binary, each on the same lab cluster, in each strategy.

python -m benchmarks.descheduler BINARY [--only NAME]... [--tool descheduler|trimtab]
python -m benchmarks.descheduler BINARY --dry-pass [NODES]
"""

import argparse
import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.descheduler import tools
from benchmarks.descheduler.cases import CASES, Case
from benchmarks.descheduler.dry_pass import time_dry_pass
from benchmarks.descheduler.trial import Tool, trial

_COLUMNS = (
    *("Case", "Tool", "Violations before", "Violations left"),
    *("Pods replaced", "Pod-seconds of readiness lost"),
)


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


async def _compare(
    cases: Sequence[Case], chosen: Mapping[str, Tool], seed: int, logs: Path | None
) -> None:
    _print_row(*_COLUMNS)
    print("|---" * len(_COLUMNS) + "|")
    stopped = False
    for case in cases:
        for name, tool in chosen.items():
            result = await trial(case, tool, seed)
            left = f"{result.left}{'' if result.run.finished else ' †'}"
            lost = f"{result.readiness_lost:.1f}"
            _print_row(case.name, name, result.before, left, result.replaced, lost)
            stopped |= not result.run.finished
            if logs:
                logs.mkdir(parents=True, exist_ok=True)
                (logs / f"{case.name}-{name}.log").write_text(result.run.log)
    if stopped:
        print(
            f"\n† Still at work at the limit: {tools.MOST_PASSES} passes for descheduler, "
            f"and {tools.MOST_SECONDS} s for Trimtab."
        )


def main() -> None:
    names = dict.fromkeys(name for case in CASES for name in (case.name, case.plugin.name))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument(
        "--only", action="append", choices=names, metavar="NAME", help="one of %(choices)s"
    )
    parser.add_argument("--tool", choices=("descheduler", "trimtab"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the tools' logs here")
    parser.add_argument(
        "--dry-pass",
        type=int,
        nargs="?",
        const=1000,
        metavar="NODES",
        help="only time one dry pass of each tool, by default on %(const)s nodes",
    )
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is not a file")
    binary = arguments.binary.resolve()
    if arguments.dry_pass:
        asyncio.run(time_dry_pass(binary, arguments.dry_pass, arguments.seed))
        return
    wanted = set(arguments.only or names)
    cases = [case for case in CASES if wanted & {case.name, case.plugin.name}]
    both: dict[str, Tool] = {
        "descheduler": partial(tools.descheduler, binary),
        "trimtab": tools.trimtab,
    }
    chosen = {arguments.tool: both[arguments.tool]} if arguments.tool else both
    asyncio.run(_compare(cases, chosen, arguments.seed, arguments.logs))


if __name__ == "__main__":
    main()
