"""`trimtab plan -o html`."""

from xml.etree.ElementTree import Element

from trimtab.base.words import pluralize
from trimtab.messages.scores import NodeScore, Shares
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.other_strategies import other_strategies_note
from trimtab_cli.render.html.charts import Tile, heat_legend, node_tiles
from trimtab_cli.render.html.markup import list_section, page, section, table, table_section, tag
from trimtab_cli.render.html.reach import reach_section
from trimtab_cli.render.pack_summary import PACK_TITLE, pack_lines
from trimtab_cli.render.skips import skips_by_title
from trimtab_planner.pool_plan import Skip

_MOVE_COLUMNS = ("Pod", "From", "To", "Method", "Strategy", "Reason")
_SKIP_COLUMNS = ("Pod", "Node", "Reason")


def plan_page(plan: ClusterPlan) -> str:
    moves = [
        (move.pod_key, move.source, move.destination, move.method, move.strategy or "", reason)
        for move, reason in ((each.move, each.reason) for each in plan.moves)
    ]
    skipped = skips_by_title(plan).items()
    others = other_strategies_note(plan.inputs)
    excluded = [f"{each.node}: {each.reason}" for each in plan.scores if each.state == "excluded"]
    return page(
        "Trimtab's plan",
        f"{_summary(plan)} Nothing was changed.",
        section("Nodes", heat_legend(), *(_pool_now_and_after(plan, name) for name in plan.pools)),
        list_section(PACK_TITLE, pack_lines(plan)),
        table_section("Moves", _MOVE_COLUMNS, moves),
        _evacuation_section(plan),
        list_section("Why not more?" if moves else "Why did nothing move?", plan.other_notes),
        *(table_section(title, _SKIP_COLUMNS, _skip_rows(skips)) for title, skips in skipped),
        list_section("Excluded nodes", excluded),
        reach_section(plan.reach) if plan.reach else None,
        list_section("Warnings", plan.warnings),
        section("Other strategies", tag("p", others)) if others else None,
    )


def _summary(plan: ClusterPlan) -> str:
    moves, (before, after) = pluralize(len(plan.moves), "move"), plan.imbalance
    if not plan.has_figures:
        return f"{moves} would be made."
    return f"{moves} would take imbalance from {before:.3f} to {after:.3f}."


def _evacuation_section(plan: ClusterPlan) -> Element | None:
    if not plan.evacuation_note:
        return None
    found = section("Nodes that are going", tag("p", plan.evacuation_note))
    if rows := _skip_rows(plan.evacuation.skipped):
        found.append(table(("Pod that stays", *_SKIP_COLUMNS[1:]), rows))
    return found


def _skip_rows(skips: list[Skip]) -> list[tuple[str, str, str]]:
    return [(skip.pod, skip.node, skip.reason) for skip in skips]


def _pool_now_and_after(plan: ClusterPlan, name: str) -> Element:
    scores = sorted(plan.pools[name].scores, key=lambda score: -(score.score or 0))
    prefix = f"{name or '(no label)'}: " if len(plan.pools) > 1 else ""
    now = node_tiles([_tile(score, score.utilization) for score in scores])
    after = node_tiles([_tile(score, plan.utilization_after(score)) for score in scores])
    return tag(
        "div",
        tag("div", tag("h3", f"{prefix}Now"), now),
        tag("div", tag("h3", f"{prefix}After"), after),
        class_="pair",
    )


def _tile(score: NodeScore, shares: Shares | None) -> Tile:
    if shares is None:
        return Tile(score.node, fullest=None, tooltip=score.reason)
    known = {each: share for each, share in shares.by_criterion().items() if share is not None}
    tooltip = ", ".join(f"{criterion.name} {share:.0%}" for criterion, share in known.items())
    return Tile(score.node, max(known.values()), tooltip)
