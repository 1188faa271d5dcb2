"""The scheduler beside the real kube-scheduler, on seeded random cases.

python -m benchmarks.agreement fit [--cases 20000] [--seed 1000]
python -m benchmarks.agreement preemption [--cases 500] [--seed 1000]

Each batch of cases has the next seed. The exit code is 1 if the two disagree on any case.
"""

import argparse
import asyncio
import itertools
import sys
from collections import Counter

from benchmarks.agreement.fit import FitTally, compare_fit
from benchmarks.agreement.oracle import start_oracle
from benchmarks.agreement.preemption import PREEMPTS, PreemptionTally, compare_preemption

_PODS_A_CLUSTER = 400
# With more, there could be over 100 candidate nodes, and kube-scheduler would compare a sample.
_PREEMPTIONS_AT_ONCE = 25


async def fit(cases: int, first_seed: int) -> list[str]:
    tally = FitTally()
    async with start_oracle() as oracle:
        for seed, done in enumerate(range(0, cases, _PODS_A_CLUSTER), first_seed):
            await compare_fit(oracle, seed, min(_PODS_A_CLUSTER, cases - done), tally)
            _show_progress(seed, tally.counts, tally.disagreements)
    print("The times that each rule alone decided:")
    for rule, times in tally.decisive.most_common():
        print(f"  {times:6} {rule}")
    return tally.disagreements


async def preemption(cases: int, first_seed: int) -> list[str]:
    """Cases with no victims are compared too, but do not count toward the number."""
    tally, seeds = PreemptionTally(), itertools.count(first_seed)
    async with start_oracle() as oracle:
        while tally.counts[PREEMPTS] < cases:
            await compare_preemption(oracle, seed := next(seeds), _PREEMPTIONS_AT_ONCE, tally)
            _show_progress(seed, tally.counts, tally.disagreements)
    print(f"Other victims of the same priorities: {len(tally.other_victims)}")
    for case in tally.other_victims:
        print(f"  {case}")
    return tally.disagreements + tally.other_victims


def _show_progress(seed: int, counts: Counter[str], disagreements: list[str]) -> None:
    so_far = ", ".join(f"{number} {what}" for what, number in counts.items())
    print(f"seed {seed}: {so_far}; {len(disagreements)} disagree", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fit", "preemption"])
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    compare, cases = (fit, 20_000) if given.what == "fit" else (preemption, 500)
    disagreements = asyncio.run(compare(given.cases or cases, given.seed))
    print(f"Disagreements: {len(disagreements)}")
    for case in disagreements:
        print(f"  {case}")
    sys.exit(bool(disagreements))


if __name__ == "__main__":
    main()
