"""The sentences in which `trimtab plan` says why nothing moves, or nothing more."""

from collections.abc import Collection, Iterator
from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few, pluralize
from trimtab.cluster.state import Cluster
from trimtab.guards.pacing import Pacing, hourly_budget, why_out_of_hours
from trimtab.messages.move import EVACUATE
from trimtab.messages.scores import NodeScore
from trimtab.settings import Settings
from trimtab_app.settling.passes import Settled
from trimtab_planner.selection import Selection
from trimtab_planner.strategies.evacuate.whole_plan import EvacuationPlan


def evacuation_note(
    plan: EvacuationPlan, going: Collection[str], selection: Selection, settings: Settings
) -> str:
    nodes = sorted(filter(selection.has_node, going))
    if not nodes:
        triggers = ", ".join(settings.evacuate.when) or "empty"
        which = "None of the named nodes" if selection.nodes else "No node"
        return f"{which} is to be evacuated (evacuate.when is {triggers})."
    names, obstacles = first_few(nodes), []
    if plan.skipped:
        obstacles.append(f"{pluralize(len(plan.skipped), 'pod')} would stay")
    if plan.without_room:
        obstacles.append(f"{pluralize(len(plan.without_room), 'pod')} would wait for a new node")
    if obstacles:
        return f"Emptying {names}: {', and '.join(obstacles)}."
    if selection.namespaces:
        return f"No pod of the namespaces that were asked for would stay on {names}."
    return f"{names} can be emptied, but for any DaemonSet and static pods."


def pool_notes(
    settled: Settled, cluster: Cluster, settings: Settings, selection: Selection
) -> Iterator[str]:
    pools, going = settled.last.pools, settled.first.going
    if not cluster.node_metrics and settings.metrics.source != "requests":
        yield (
            "No node has metrics. A snapshot needs nodes.metrics.k8s.io and pods.metrics.k8s.io."
            " With `metrics.source: requests`, Trimtab needs none."
        )
        return
    for name, plan in pools.items():
        scores = [
            score for score in settled.first.pools[name].scores if selection.has_node(score.node)
        ]
        if selection.nodes and not scores:
            continue
        if selection.nodes and set(settings.planning.strategies) <= {EVACUATE, "balance"}:
            yield from (_why_no_source(s) for s in scores if not s.source and s.node not in going)
            if not any(score.source for score in scores):
                continue
        prefix = f"Pool {name or '(no label)'}: " if len(pools) > 1 else ""
        for note in plan.notes:
            is_later = settled.last is not settled.first
            yield prefix + (f"After these moves, {note[0].lower()}{note[1:]}" if is_later else note)


def _why_no_source(score: NodeScore) -> str:
    state = "excluded" if score.state == "excluded" else "not hot"
    return f"{score.node} is {state} ({score.reason}), so balance moves no pod off it."


def pacing_note(
    moves: int,
    cluster: Cluster,
    pacing: Pacing,
    settings: Settings,
    now: datetime,
) -> str | None:
    """Only an operator's pause stops evacuations too."""
    if paused := pacing.why_paused(now, evacuating=True):
        return f"No move can start: {paused.reason}."
    if not settings.planning.goes_by_load:
        return None
    evacuates = EVACUATE in settings.planning.strategies
    if refusal := why_no_move_can_start(cluster, pacing, settings, now):
        return f"No move {'but an evacuation ' if evacuates else ''}can start: {refusal.reason}."
    allowed = pacing.budget_left(hourly_budget(settings, len(cluster.nodes)), now)
    if moves > allowed:
        room = pluralize(allowed, "move") + (" besides evacuations" if evacuates else "")
        return f"The hourly budget has room for {room}; the rest would wait."
    return None


def why_no_move_can_start(
    cluster: Cluster, pacing: Pacing, settings: Settings, now: datetime
) -> Refusal | None:
    """Evacuations aside."""
    budget = hourly_budget(settings, len(cluster.nodes))
    return pacing.why_stopped(budget, now) or why_out_of_hours(settings, now)
