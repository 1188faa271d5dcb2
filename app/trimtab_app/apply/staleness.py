"""Whether one move of a saved plan still holds. This does no I/O."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.criteria.table import CHANNELS, CRITERION_OF
from trimtab.files.plan_file import SavedMove
from trimtab.guards.evacuation import NODE_STAYS, Evacuation
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.removable import Removable
from trimtab.load.hot import is_no_worse
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab_app.best_target import best_target
from trimtab_app.headroom import loads_after, out_of_memory, pushed_too_high
from trimtab_executor.recheck import recheck
from trimtab_planner.node_loads import Measurements


def planned_pod(saved: SavedMove, cluster: Cluster) -> Pod | Refusal:
    """The very pod that the plan meant, if it is still where the plan saw it."""
    pod = cluster.pods.get(saved.pod)
    if pod is None or pod.terminating:
        return Refusal("the pod has gone", code="pod-gone")
    if saved.uid not in (None, pod.uid):
        return Refusal("the pod has gone, and another has its name", code="pod-replaced")
    if pod.spec.node_name != saved.source:
        reason = f"it is on {pod.spec.node_name or 'no node'}, and not on {saved.source}"
        return Refusal(reason, code="left-its-node")
    return pod


def recheck_saved(
    saved: SavedMove,
    pod: Pod,
    cluster: Cluster,
    settings: Settings,
    measurements: Measurements,
    pacing: Pacing,
    in_flight: Collection[Move],
    now: datetime,
) -> tuple[Movable | Removable, Move] | Refusal:
    """The file only says what is wanted. The guards decide the method and the terms afresh."""
    target, terms = saved.target, Evacuation() if saved.evacuates else None
    if not (
        target or saved.only_removes
    ):  # to wait for a new node is right only while none has room
        choice = best_target(
            pod, cluster, settings, measurements, now, underway=in_flight, evacuation=terms
        )
        if isinstance(choice, Refusal):
            return _with_cure(choice, saved)
        target = choice.target
    movable: Movable | Removable | Refusal
    if saved.only_removes:
        movable = Guards(cluster, settings, now, pacing).judge_removal(pod)
    else:
        movable = recheck(
            pod,
            target,
            cluster,
            settings,
            now,
            pacing=pacing,
            underway=in_flight,
            evacuation=terms,
            strategy=saved.strategy,
        )
    if isinstance(movable, Refusal):
        return _with_cure(movable, saved)
    if movable.method != saved.method:
        reason = f"it was planned as a move by {saved.method}, and would now go by {movable.method}"
        return Refusal(reason, code="method-changed")
    if saved.target and (
        refusal := _why_in_another_pool(saved, cluster, settings)
        or _why_too_loaded(saved, pod, cluster, settings, measurements, in_flight)
    ):
        return refusal
    return movable, movable.move_to(target, saved.strategy).making_room_for(saved.for_pod)


def _with_cure(refusal: Refusal, saved: SavedMove) -> Refusal:
    if refusal != NODE_STAYS:
        return refusal
    reason = f"it was planned as an evacuation, and by evacuate.when {saved.source} is not going"
    return replace(refusal, reason=reason, cure=f"run `trimtab drain {saved.source}`")


def _why_in_another_pool(saved: SavedMove, cluster: Cluster, settings: Settings) -> Refusal | None:
    nodes = (cluster.nodes.by_key[name] for name in (saved.source, saved.target))
    if saved.evacuates or len({settings.pool_of(node.labels) for node in nodes}) == 1:
        return None
    return Refusal(f"{saved.target} is in another pool", code="another-pool")


def _why_too_loaded(
    saved: SavedMove,
    pod: Pod,
    cluster: Cluster,
    settings: Settings,
    measurements: Measurements,
    in_flight: Collection[Move],
) -> Refusal | None:
    """As when it was planned, an evacuation needs no metrics and may pass the ceiling.

    A pod that stays on its node needs memory there only while it runs beside its stand-in.
    """
    in_place = saved.source == saved.target
    if in_place and saved.method == "evict":
        return None
    loads, rows = loads_after(in_flight, cluster, measurements), cluster.table.rows
    usage, target = loads.usage_of(pod), rows[saved.target]
    if saved.evacuates or (in_place and loads.measured[target]):
        reason = f"{saved.target} would run out of memory"
        too_high = out_of_memory(loads, usage)
    elif loads.measured[target]:
        shares = loads.shares_with(usage)[target]
        fullest = f"{CRITERION_OF[CHANNELS[int(shares.argmax())]].name} to {shares.max():.0%}"
        reason = f"it would take {saved.target}'s {fullest}"
        reason += f", and the ceiling is {settings.scoring.ceiling:.0%}"
        too_high = pushed_too_high(loads, usage, rows[saved.source], settings.scoring)
        # As in a swap, where an idle pod takes its turn on the hot node first.
        before, after = loads.shares_with(0 * usage), loads.shares_with(usage)
        too_high &= ~is_no_worse(before, after, settings.scoring) | out_of_memory(loads, usage)
    else:
        reason = f"{saved.target} has no metrics, so its load cannot be checked"
        return Refusal(reason, code="target-unmeasured")
    return Refusal(reason, code="target-too-loaded") if too_high[target] else None
