"""`trimtab apply`: what became of each move of the plan."""

from collections.abc import Sequence

from trimtab.base.words import pluralize
from trimtab_app.apply.report import Fate, MoveReport
from trimtab_cli.invocation import program_name
from trimtab_cli.render.terminal.console import new_console
from trimtab_cli.render.terminal.lines import print_lines
from trimtab_cli.render.terminal.sections import print_section

_WORDS = {
    Fate.MOVED: "moved",
    Fate.DONE_EARLIER: "done earlier",
    Fate.STALE: "stale",
    Fate.NOT_TRIED: "not tried",
    Fate.FAILED: "failed",
}


def print_reports(reports: Sequence[MoveReport]) -> None:
    if not reports:
        print_lines("The plan has no moves. Nothing was changed.")
        return
    lines = {fate: [_line(each) for each in reports if each.fate is fate] for fate in Fate}
    tally = ", ".join(f"{len(lines[fate])} {_WORDS[fate]}" for fate in Fate if lines[fate])
    unchanged = "" if lines[Fate.MOVED] or lines[Fate.FAILED] else " Nothing was changed."
    print_lines(f"{pluralize(len(reports), 'move')} planned: {tally}.{unchanged}")
    console = new_console()
    for fate in Fate:
        print_section(console, _WORDS[fate].capitalize(), lines[fate])
    if lines[Fate.STALE]:
        print_lines("", f"`{program_name()} plan -o json` makes a fresh plan.")


def _line(report: MoveReport) -> str:
    saved, outcome = report.saved, report.outcome
    route = f"{saved.pod}: {saved.source} -> {saved.target or outcome.landed_on or 'a new node'}"
    if saved.only_removes:
        route = f"{saved.pod}: removal from {saved.source or 'no node'}"
    if report.succeeded:
        return route
    result = f"{outcome.result}: " if report.fate is Fate.FAILED else ""
    cure = f" Cure: {outcome.cure}." if outcome.cure else ""
    return f"{route}: {result}{outcome.reason}.{cure}"
