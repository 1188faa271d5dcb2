"""What the strategies that are off would do, in a line."""

from collections.abc import Iterator

from trimtab.base.strategy_names import STRATEGY_NAMES, StrategyName
from trimtab.base.words import pluralize
from trimtab.guards.pending_pods import unschedulable_pods
from trimtab.messages.move import Move
from trimtab.settings.planning import Planning
from trimtab_app.plan_pass import Inputs, PlanPass
from trimtab_planner.strategies.evacuate.planner import departing_nodes

# Each is planned alone, and in a large cluster only far enough to show that it has much to do.
_MOST_MOVES_TIMES_NODES, _FEWEST_MOVES = 500_000, 250


def other_strategies_note(inputs: Inputs) -> str | None:
    """None unless just the default is on."""
    if inputs.drain or inputs.settings.planning.strategies != Planning().strategies:
        return None
    if deeds := list(_deeds(inputs)):
        return f"With --strategy: {'; '.join(deeds)}."
    return "No other strategy would move a pod."


def _deeds(inputs: Inputs) -> Iterator[str]:
    most_moves = max(_FEWEST_MOVES, _MOST_MOVES_TIMES_NODES // max(1, len(inputs.cluster.nodes)))
    for strategy in STRATEGY_NAMES:
        if _may_have_work(strategy, inputs):
            alone = PlanPass.of(inputs.with_only(strategy), most_moves, most_explained_nodes=0)
            if moves := [each.move for each in alone.moves]:
                # `pack` stops short of its limit, as it takes whole nodes.
                is_cut_short = strategy != "evacuate" and len(moves) > 0.8 * most_moves
                yield f"{strategy} would {_deed(strategy, moves, 'at least ' * is_cut_short)}"


def _may_have_work(strategy: StrategyName, inputs: Inputs) -> bool:
    cluster, settings = inputs.cluster, inputs.settings
    match strategy:
        case "evacuate":
            return bool(departing_nodes(cluster, settings.evacuate.when))
        case "make-room":
            return bool(unschedulable_pods(cluster))
        case "renew":
            return any(scope.has_trigger for scope in settings.renew.scopes_in_force)
    return strategy not in settings.planning.strategies


def _deed(strategy: StrategyName, moves: list[Move], at_least: str) -> str:
    sources = pluralize(len({move.source for move in moves}), "node")
    match strategy:
        case "evacuate":
            return f"move {pluralize(len(moves), 'pod')} off {sources}"
        case "repair":
            return f"move {at_least}{pluralize(len(moves), 'misplaced pod')}"
        case "make-room":
            pending = len({move.for_pod for move in moves})
            return f"let in {at_least}{pluralize(pending, 'Pending pod')}"
        case "renew":
            return f"replace or clear {at_least}{pluralize(len(moves), 'pod')}"
        case "pack":
            return f"empty {at_least}{sources}"
    return f"move {at_least}{pluralize(len(moves), 'pod')}"
