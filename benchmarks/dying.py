"""`python -m benchmarks.dying STEP ...` is `trimtab ...`, but gets SIGKILL after that step."""

import os
import signal
import sys
from collections.abc import Callable

from trimtab_cli.main import main
from trimtab_executor.eviction.webhook import SteeringWebhook
from trimtab_executor.mover import Mover
from trimtab_executor.scaling.attempt import Attempt
from trimtab_executor.surge import driver
from trimtab_quota.commands import CommandApplier
from trimtab_scheduler import service as scheduler
from trimtab_scheduler import unaudited

LAST_STEP = sys.argv.pop(1)


def die_after(owner: object, name: str, step_of: Callable[..., str], before: bool = False) -> None:
    original = getattr(owner, name)

    async def wrapper(*arguments: object, **options: object) -> None:
        if not (before and step_of(*arguments) == LAST_STEP):
            await original(*arguments, **options)
        if step_of(*arguments) == LAST_STEP:
            os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, wrapper)


die_after(Mover, "create", lambda *_: "CREATE")
die_after(driver, "evict", lambda *_: "ASK_PDB")
die_after(driver.SurgeDriver, "debit_pdbs", lambda *_: "DEBIT_PDB")
die_after(driver.SurgeDriver, "perform", lambda _, step, *__: step.action.name)
die_after(SteeringWebhook, "_ungate", lambda *_: "GATE", before=True)
die_after(Attempt, "_claim", lambda *_: "CLAIM")
die_after(Attempt, "_write", lambda *_: "SCALE")
die_after(CommandApplier, "_write", lambda *_: "QUOTA")
die_after(scheduler, "bind", lambda *_: "BIND")
unaudited.SAVE_TIMEOUT_SECONDS = 60  # or a busy machine would bind, and die, with nothing noted
main()
