"""A pod that a later pass would move again goes straight to where it would end."""

from trimtab.base.refusal import Refusal
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.in_place import why_not_in_place
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.targets import TargetRules
from trimtab.messages.move import Move
from trimtab_app.headroom import loads_after, out_of_memory, pushed_too_high
from trimtab_app.plan_pass import Inputs
from trimtab_planner.node_loads import Measurements
from trimtab_planner.pool_plan import PlannedMove


def joined(
    earlier: list[PlannedMove], later: list[PlannedMove], inputs: Inputs
) -> list[PlannedMove] | None:
    """Moves that end as these would, one for a pod. None if no legal order of them is found."""
    by_pod = {each.move.pod_key: each for each in earlier}
    if not any(each.move.pod_key in by_pod for each in later):
        return earlier + later
    for second in later:
        first = by_pod.get(second.move.pod_key)
        if first and second.move.target in ("", first.move.source):
            return None
        by_pod[second.move.pod_key] = _straight(first, second) if first else second
    return _Rehearsal(inputs).in_legal_order(list(by_pod.values()))


def _straight(first: PlannedMove, second: PlannedMove) -> PlannedMove:
    """It leaves for the first reason. What follows a reason's semicolon is about the target."""
    cause, *_ = first.reason.split("; ")
    _, *drawbacks = second.reason.split("; ")
    if first.move.strategy != second.move.strategy:
        cause += f"; goes where {second.move.strategy} would send it next"
    move = first.move.model_copy(update={"target": second.move.target})
    return first._replace(move=move, reason="; ".join([cause, *drawbacks]))


class _Rehearsal:
    """Makes moves on the real cluster's rules and loads, each only if `trimtab apply` would."""

    def __init__(self, inputs: Inputs) -> None:
        cluster, settings, now, pacing = inputs[:4]
        self._inputs, self._rules = inputs, TargetRules(cluster, settings, now, pacing)
        self._evacuation_guards = Guards(cluster, settings, now, pacing, Evacuation())
        in_flight = cluster.moves_in_flight()
        self._loads = loads_after(in_flight, cluster, Measurements(inputs.usage))
        for move in in_flight:
            self._rules.suppose_started(move)
            self._rules.suppose_finished(move)

    def in_legal_order(self, waiting: list[PlannedMove]) -> list[PlannedMove] | None:
        made: list[PlannedMove] = []
        while waiting:
            put_off: list[PlannedMove] = []
            for planned in waiting:
                (made if self._try(planned.move) else put_off).append(planned)
            if len(put_off) == len(waiting):
                return None
            waiting = put_off
        return made

    def _try(self, move: Move) -> bool:
        if not move.target:
            return True
        cluster, rules = self._inputs.cluster, self._rules
        guards = self._evacuation_guards if move.evacuates else self._inputs.obstacles
        movable = guards.judge(cluster.pods.by_key[move.pod_key], move.strategy)
        if isinstance(movable, Refusal):
            return False
        if move.in_place:
            return why_not_in_place(rules, movable) is None
        if not self._may_go(movable, move):
            return False
        rules.suppose(movable, move.target, 1)
        usage = self._loads.usage_of(movable.pod)
        self._loads.add(-usage, move.source)
        self._loads.add(usage, move.target)
        if move.for_pod and move.for_pod not in rules.reserved:
            rules.reserve(cluster.pods.by_key[move.for_pod], move.source, 1)
        return True

    def _may_go(self, movable: Movable, move: Move) -> bool:
        rows, loads = self._inputs.cluster.table.rows, self._loads
        usage, scoring = loads.usage_of(movable.pod), self._inputs.settings.scoring
        if move.evacuates:
            too_high = out_of_memory(loads, usage)
        else:
            too_high = pushed_too_high(loads, usage, rows[move.source], scoring)
        return bool((self._rules.fit(movable).ok & ~too_high)[rows[move.target]])
