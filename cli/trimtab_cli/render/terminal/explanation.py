"""`trimtab explain`."""

from trimtab.base.words import first_few, pluralize, printable
from trimtab.messages.move import RENEW
from trimtab_app.explain import Explanation
from trimtab_app.strategy_views import StrategyView

_MOST_TARGETS = 5


def explanation_text(explanation: Explanation) -> str:
    where = explanation.node or "no node"
    if explanation.node_going:
        where += f", which is to be evacuated: it is {explanation.node_going}"
    elif explanation.node_state:
        where += f", which is {explanation.node_state}: {explanation.node_reason}"
    lines = [f"{explanation.pod} is on {where}."]
    if explanation.strategy == RENEW and not explanation.planned_to:
        lines.append(f"It serves nothing, and {explanation.reason}.")
    elif explanation.movable:
        method = "with no downtime" if explanation.method == "surge" else "by eviction"
        lines.append(f"It can move {method}, and {explanation.reason}.")
        lines.append(
            f"It could go to: {first_few(explanation.targets, _MOST_TARGETS) or 'no node'}."
        )
        for reason, nodes in explanation.not_targets.items():
            lines.append(f"Not to {pluralize(len(nodes), 'node')} ({first_few(nodes)}): {reason}.")
    else:
        lines.append(f"It cannot move: {explanation.reason}.")
    if explanation.stopped:
        lines.append(f"For now no move can start: {explanation.stopped}.")
    lines += ["", *map(_strategy_line, explanation.strategies)]
    return "\n".join(printable(line) for line in lines)


def _strategy_line(view: StrategyView) -> str:
    heading = f"{view.strategy}{'' if view.on else ' (off)'}"
    return f"{heading:<16} {view.reason if view.acts else f'leaves it: {view.reason}'}"
