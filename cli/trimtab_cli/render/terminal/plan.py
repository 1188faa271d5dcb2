"""`trimtab plan`, on one screen."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from trimtab.base.words import first_few, pluralize, printable
from trimtab.criteria.criterion import Criterion
from trimtab.messages.scores import NodeScore, Shares
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.other_strategies import other_strategies_note
from trimtab_cli.render.pack_summary import PACK_TITLE, pack_lines
from trimtab_cli.render.skips import skips_by_title
from trimtab_cli.render.terminal.console import new_console, share_bar
from trimtab_cli.render.terminal.reach import print_reach
from trimtab_cli.render.terminal.sections import print_how_many_more, print_section
from trimtab_planner.pool_plan import PlannedMove

_STATE_STYLES = {"hot": "red", "normal": "green", "cold": "blue", "excluded": "dim"}
_MOST_NODES, _MOST_MOVES, _MOST_LINES = 12, 10, 5
_WIDE_TERMINAL, _WIDE_BAR, _NARROW_BAR = 120, 20, 8


class _NodeRow(NamedTuple):
    score: NodeScore
    now: Shares | None = None  # both are None if the node has no figures
    after: Shares | None = None


class _NodeColumn(NamedTuple):
    layout: Column
    cell: Callable[[_NodeRow], Text]


def print_plan(plan: ClusterPlan, *, everything: bool) -> None:
    console = new_console()

    def section(title: str, lines: Sequence[str], most: int = _MOST_LINES) -> None:
        print_section(console, title, lines, None if everything else most)

    print_nodes(console, plan, everything=everything)
    strategies = plan.inputs.settings.planning.strategies
    moves = [move_line(each, with_strategy=len(set(strategies)) > 1) for each in plan.moves]
    section(_moves_heading(plan), moves, _MOST_MOVES)
    section(PACK_TITLE, pack_lines(plan))
    if plan.evacuation_note:
        staying = ((skip.pod, skip.reason) for skip in plan.evacuation.skipped)
        lines = [plan.evacuation_note, *_lines_by_reason(staying, everything)]
        section("Nodes that are going", lines, 1 + _MOST_LINES)
    section("Why not more?" if plan.moves else "Why did nothing move?", plan.other_notes)
    for title, skips in skips_by_title(plan).items():
        section(title, _lines_by_reason(((skip.pod, skip.reason) for skip in skips), everything))
    excluded = (
        (score.node, score.reason)
        for score in _sources_and_targets_first(plan)
        if score.state == "excluded"
    )
    section("Excluded nodes", _lines_by_reason(excluded, everything))
    if plan.reach:
        print_reach(console, plan.reach, everything=everything)
    section("Warnings", plan.warnings)
    if note := other_strategies_note(plan.inputs):
        console.print(f"\n{note}")
    if plan.moves:
        only_balances = all(each.move.strategy == "balance" for each in plan.moves)
        flags = [] if only_balances else [f" --strategy {name}" for name in strategies]
        command = f"trimtab run --apply{''.join(flags)}"
        console.print(f"\nNothing was changed. `{command}` makes such moves.", style="dim")


def _moves_heading(plan: ClusterPlan) -> str:
    heading, (before, after) = pluralize(len(plan.moves), "move"), plan.imbalance
    return f"{heading}: imbalance {before:.3f} -> {after:.3f}" if plan.has_figures else heading


def print_nodes(
    console: Console, plan: ClusterPlan, *, everything: bool, hint: str = "--all"
) -> None:
    """`hint` is the option that lists the nodes that are not shown."""
    scores = _sources_and_targets_first(plan)
    shown = scores if everything else scores[:_MOST_NODES]
    if shown:
        console.print(_node_table(console, plan, shown))
        print_how_many_more(console, len(scores) - len(shown), hint)


def _sources_and_targets_first(plan: ClusterPlan) -> list[NodeScore]:
    """Order the nodes so that those in the plan come first, and are shown in a large cluster."""
    targets = {planned.move.target for planned in plan.moves}
    sources = {planned.move.source for planned in plan.moves}
    sources |= {score.node for score in plan.scores if score.source}
    return sorted(
        plan.scores,
        key=lambda score: (
            score.node not in sources,
            score.node not in targets,
            _busiest_first(score),
        ),
    )


def _busiest_first(score: NodeScore) -> tuple[bool, float]:
    return score.state == "excluded", -(score.score or 0)


def _node_table(console: Console, plan: ClusterPlan, scores: list[NodeScore]) -> Table:
    columns = _node_columns(console, plan)
    table = Table(*(each.layout for each in columns), box=None, pad_edge=False, header_style="bold")
    for score in sorted(scores, key=lambda score: (score.pool, _busiest_first(score))):
        now, after = score.utilization, plan.utilization_after(score)
        row = _NodeRow(score, now, after) if now and after else _NodeRow(score)
        table.add_row(*(column.cell(row) for column in columns))
    return table


def _node_columns(console: Console, plan: ClusterPlan) -> list[_NodeColumn]:
    bar_width = _WIDE_BAR if console.width >= _WIDE_TERMINAL else _NARROW_BAR

    def pool(row: _NodeRow) -> Text:
        return Text(printable(row.score.pool))

    def node(row: _NodeRow) -> Text:
        return Text(printable(row.score.node))

    def state(row: _NodeRow) -> Text:
        return Text(row.score.state, _STATE_STYLES[row.score.state])

    def load_now(row: _NodeRow) -> Text:
        return load_bar(row, row.now, _STATE_STYLES[row.score.state])

    def load_after(row: _NodeRow) -> Text:
        return load_bar(row, row.after, "cyan")

    def load_bar(row: _NodeRow, shares: Shares | None, style: str) -> Text:
        if shares is None:
            return Text()
        return share_bar(
            console, _mean_of_known_shares(shares, row.score.weights), style, bar_width
        )

    def share_change(criterion: Criterion, row: _NodeRow) -> Text:
        if row.now is None or row.after is None:
            return Text()
        return _change(row.now.by_criterion()[criterion], row.after.by_criterion()[criterion])

    columns = [
        _NodeColumn(Column("NODE", overflow="fold"), node),
        _NodeColumn(Column("STATE", no_wrap=True), state),
        _NodeColumn(Column("LOAD NOW", no_wrap=True), load_now),
        _NodeColumn(Column("AFTER", no_wrap=True), load_after),
    ]
    if len(plan.pools) > 1:
        columns.insert(0, _NodeColumn(Column("POOL", overflow="fold"), pool))
    for criterion, weight in plan.weights.by_criterion().items():
        if weight or not criterion.optional:
            layout = Column(f"{criterion.heading} %", justify="right", no_wrap=True)
            columns.append(_NodeColumn(layout, partial(share_change, criterion)))
    return columns


def _mean_of_known_shares(shares: Shares, weights: Shares) -> float:
    """The weighted mean of the shares, over the criteria that the node has figures for."""
    known = {each: share for each, share in shares.by_criterion().items() if share is not None}
    weight_of = {each: weight or 0 for each, weight in weights.by_criterion().items()}
    total = sum(share * weight_of[each] for each, share in known.items())
    return total / sum(weight_of[each] for each in known)


def _change(before: float | None, after: float | None) -> Text:
    """A share's change in percent, such as 85>55, or one figure if it does not change."""
    if before is None or after is None:
        return Text("?", "dim")
    old, new = f"{100 * before:.0f}", f"{100 * after:.0f}"
    return Text(old if old == new else f"{old}>{new}")


def move_line(planned: PlannedMove, *, with_strategy: bool = False) -> str:
    move = planned.move
    method = ", by eviction" if move.method == "evict" else ""
    why = f"{move.strategy}: {planned.reason}" if with_strategy else planned.reason
    if move.only_removes:
        where = f" from {move.source}" if move.source else ""
        return f"{move.pod_key}: removed{where}{method} ({why})"
    if move.in_place:
        return f"{move.pod_key}: replaced on {move.source}{method} ({why})"
    return f"{move.pod_key}: {move.source} -> {move.destination}{method} ({why})"


def _lines_by_reason(names_and_reasons: Iterable[tuple[str, str]], everything: bool) -> list[str]:
    """One line for each reason, the commonest first."""
    by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for name, reason in names_and_reasons:
        by_reason[reason].append(name)
    lines = []
    for reason in sorted(by_reason, key=lambda reason: -len(by_reason[reason])):
        names = by_reason[reason]
        lines.append(f"{first_few(names, len(names) if everything else 1)}: {reason}")
    return lines
