"""Injecting faults one after another, each at a step of a move."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from random import Random

from benchmarks.faults.injections import BY_NAME
from benchmarks.faults.report import Report
from benchmarks.faults.rig import PRODUCTION, Layout, Rig, start_rig
from benchmarks.faults.witness import MOVE_STEPS, Action, Change
from trimtab.base import clock
from trimtab.base.errors import TrimtabError

_SHIFT_SECONDS = 4
# With history the planner would rightly stop chasing a hot spot that moves every few seconds.
_NO_HISTORY = {"PLANNING__INGREDIENTS__HISTORY": "false"}


def schedule(count: int, seed: int, names: Sequence[str]) -> list[str]:
    """Every fault once, shuffled, before any comes again."""
    rng = Random(seed)
    rounds = (rng.sample(names, len(names)) for _ in range(count))
    return [name for each in rounds for name in each][:count]


def stage(seed: int, logs: Path, layout: Layout = PRODUCTION) -> AbstractAsyncContextManager[Rig]:
    return start_rig(logs, seed, _SHIFT_SECONDS, _NO_HISTORY, layout)


async def run(rig: Rig, names: Sequence[str], seed: int, minutes: float = math.inf) -> Report:
    """No fault begins after so many minutes."""
    rng, recoveries, struck, began = Random(seed), [], Counter[str](), time.monotonic()
    try:
        for number, name in enumerate(names, 1):
            if time.monotonic() - began > 60 * minutes:
                break
            step = await _next(rng.choice(MOVE_STEPS), rig)
            strategy = step.strategy or "eviction"  # a steered pod does not name its strategy
            struck[strategy] += 1
            _say(f"{number}. After {step.action}, in a move of {strategy}: {name}")
            lift = await BY_NAME[name](rig, rng)
            recoveries.append((name, seconds := await rig.recover()))
            harm = "; ".join(rig.harm()) or "none"
            _say(f"It recovered in {seconds:.1f}s. Violations so far: {harm}.")
            if lift:
                lift()
            await rig.become_whole()
        await rig.let_moves_end()
    except TrimtabError as stuck:
        rig.fail(f"it did not recover. {stuck}")
    return Report(
        seeds=[seed],
        minutes=(time.monotonic() - began) / 60,
        recoveries=recoveries,
        violations=rig.violations(),
        seen=rig.seen(),
        moves=rig.moves_by_strategy(),
        struck=struck,
    )


async def _next(step: Action, rig: Rig) -> Change:
    return await rig.next_change(lambda change: change.action == step, f"the step {step!r}")


def _say(what: str) -> None:
    print(f"{clock.now():%T} {what}", flush=True)
