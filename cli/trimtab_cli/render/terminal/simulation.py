"""`trimtab simulate`."""

from collections import Counter

from rich.table import Table

from trimtab.base.words import printable
from trimtab_app.simulator.comparison import Comparison
from trimtab_cli.render.simulation_summary import (
    definitions,
    describe_recording,
    result_columns,
    result_rows,
)
from trimtab_cli.render.terminal.console import new_console

_MOST_PODS = 3


def print_simulation(comparison: Comparison) -> None:
    table = Table(
        *(title.upper() for title in result_columns(comparison)), box=None, pad_edge=False
    )
    for row in result_rows(comparison):
        table.add_row(*row)
    console = new_console()
    console.print(describe_recording(comparison.recording), end="\n\n")
    console.print(table)
    for run in comparison.runs:
        if most_moved := Counter(move.pod for move in run.moves).most_common(_MOST_PODS):
            listed = ", ".join(f"{pod} ({times})" for pod, times in most_moved)
            console.print(printable(f"Moved most by {run.policy}: {listed}"), soft_wrap=True)
    for warning in comparison.warnings:
        console.print(printable(warning), style="yellow")
    console.print(f"\n{definitions(comparison)} `-o html` shows every move.", style="dim")
