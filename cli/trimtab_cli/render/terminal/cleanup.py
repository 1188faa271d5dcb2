"""`trimtab cleanup`."""

from trimtab.base.words import pluralize
from trimtab_app.cleanup import CleanupResult
from trimtab_cli.render.terminal.lines import print_lines


def print_cleanup(result: CleanupResult) -> None:
    lines = [f"ungated {key}." for key in result.ungated]
    lines += (f"lifted the hold on {node}." for node in result.released)
    for move, outcome in result.outcomes:
        lines.append(f"{outcome.result} {move.pod_key}: {outcome.reason}.")
    if result.left_to:
        moves = pluralize(len(result.left_to), "move")
        lines.append(f"Left {moves} to the live executor, {result.live_executors}.")
    print_lines(*(lines or ["Nothing to clean up."]))
