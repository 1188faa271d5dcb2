"""Running the `trimtab` command of this checkout or another, and timing it."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

THIS_CHECKOUT = Path(__file__).parents[1]


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float
    output: bytes


def checkout(argument: str) -> Path:
    """An argument's type. With any other folder, the installed Trimtab would run unnoticed."""
    if not Path(argument, "cli/trimtab_cli").is_dir():
        raise argparse.ArgumentTypeError(f"{argument} is not a checkout of Trimtab")
    return Path(argument).resolve()


def trimtab_of(root: Path, bytecode: Path) -> tuple[str, ...]:
    """The command, with that checkout's code. Its bytecode is kept, as an installed one's is."""
    folders = [*(root / name for name in ("app", "cli", "lab", "lib")), *root.glob("services/*")]
    variables = (
        f"PYTHONPATH={os.pathsep.join(map(str, folders))}",
        f"PYTHONPYCACHEPREFIX={bytecode}",
    )
    return "env", "-u", "PYTHONDONTWRITEBYTECODE", *variables, sys.executable, "-m", "trimtab_cli"


def timed(*command: str | Path, with_stderr: bool = False) -> Timed:
    stderr = subprocess.STDOUT if with_stderr else None
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Timed(
        time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output
    )
