"""What each strategy, on or off, makes of one pod."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from trimtab.base.refusal import Refusal
from trimtab.base.strategy_names import STRATEGY_NAMES, StrategyName
from trimtab.base.words import first_few
from trimtab.guards.pods import FINISHED, why_part_of_its_node
from trimtab.guards.scope import Scope
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.objects.pods import Pod
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.plan_pass import Inputs, PlanPass
from trimtab_planner.pool_plan import PlannedMove, Skip
from trimtab_planner.selection import Selection

_NO_CAUSE = {
    "evacuate": "its node is not going",
    "repair": "it breaks no rule of repair.rules",
    "balance": "its node is not hot",
    "make-room": "no Pending pod needs its room",
    "renew": "it is not due",
    "pack": "its node cannot be emptied",
}
_NEED_NO_NODE = ("make-room", "renew")


@dataclass(frozen=True)
class StrategyView:
    """Its fields are the keys of an entry of `strategies` in `explain -o json`."""

    strategy: str
    on: bool
    acts: bool  # in the plan if it is on, and else if it alone were on, for this node
    reason: str
    to: str | None = None
    code: str | None = None
    cure: str | None = None


def strategy_views(pod: Pod, plan: ClusterPlan) -> list[StrategyView]:
    return [_view(strategy, pod, plan) for strategy in STRATEGY_NAMES]


def deed_of(planned: PlannedMove) -> str:
    """What a plan does with the pod, as a phrase with no subject."""
    move = planned.move
    if move.only_removes:
        return f"removes it, which {planned.reason}"
    if move.in_place:
        return f"replaces it on its own node, which {planned.reason}"
    return f"sends it to {move.destination}, {'as' if move.evacuates else 'which'} {planned.reason}"


def _view(strategy: StrategyName, pod: Pod, plan: ClusterPlan) -> StrategyView:
    inputs = plan.inputs
    is_on = strategy in inputs.settings.planning.strategies
    idle = StrategyView(strategy, is_on, acts=False, reason=_no_cause(strategy, pod, plan))
    if is_on and (found := _found_in(plan.moves, plan.skipped, pod, idle)):
        return found
    if outside := _why_outside(strategy, pod, inputs):
        return _refused(idle, outside)
    if pod.spec.node_name not in inputs.cluster.nodes.by_key and strategy not in _NEED_NO_NODE:
        return idle

    about = _about(pod, inputs).with_only(strategy)
    alone = PlanPass.of(about)
    found = _found_in(alone.moves, alone.skipped, pod, idle)
    comes_later = is_on
    if not found and strategy == "repair":
        # A plan lists only a few of a workload's pods, and none whose rule other moves mend.
        alone = PlanPass.of(about._replace(selection=Selection(pods=[pod.key])))
        found, comes_later = _found_in(alone.moves, alone.skipped, pod, idle), True
    if found and found.acts and comes_later:
        return replace(idle, reason="it has cause to, but the plan's other moves come first")
    if found:
        return found
    if pod.finished and strategy != "renew":
        return _refused(idle, FINISHED)
    if not pod.finished and (refusal := why_part_of_its_node(pod)):
        return _refused(idle, refusal)
    return _why_its_node_stays(alone, idle) if strategy == "pack" else idle


def _about(pod: Pod, inputs: Inputs) -> Inputs:
    """Only its own node's pods may move, and only its pool is planned."""
    node = inputs.cluster.nodes.get(pod.spec.node_name)
    if node is None:
        return inputs
    pool = inputs.settings.pool_of(node.labels)
    usage = [each for each in inputs.usage if each.pool == pool]
    return inputs._replace(usage=usage, selection=Selection(nodes=[node.name]))


def _found_in(
    moves: Iterable[PlannedMove], skips: Iterable[Skip], pod: Pod, idle: StrategyView
) -> StrategyView | None:
    own = [each for each in moves if each.move.strategy == idle.strategy]
    for planned in own:
        if planned.move.pod_key == pod.key:
            return replace(idle, acts=True, reason=deed_of(planned), to=planned.move.target or None)
    if for_it := [each.move for each in own if each.move.for_pod == pod.key]:
        node, pods = for_it[0].source, first_few([move.pod_key for move in for_it])
        return replace(idle, acts=True, reason=f"moves {pods} to let it onto {node}", to=node)
    for skip in skips:
        if (skip.pod, skip.strategy) == (pod.key, idle.strategy):
            return _refused(idle, skip)
    return None


def _refused(idle: StrategyView, why: Refusal | Skip) -> StrategyView:
    return replace(idle, reason=why.reason, code=why.code, cure=why.cure)


def _why_outside(strategy: StrategyName, pod: Pod, inputs: Inputs) -> Refusal | None:
    """A scope of `make-room` is about the pods that move, and not the one that waits."""
    if strategy == "evacuate" or not (pod.spec.node_name or strategy == "renew"):
        return None
    if why := inputs.settings.why_not_covered(pod.namespace):
        return Refusal(f"its namespace is out of scope: {why}", code="namespace-excluded")
    shared = Scope(inputs.cluster, inputs.settings, evacuating=False)
    if refusal := next(filter(None, shared.of_pod(pod)), None):
        return refusal
    scope = StrategyScope(strategy, inputs.settings.scopes_of(strategy), inputs.cluster, inputs.now)
    return scope.why_outside(pod)


def _no_cause(strategy: StrategyName, pod: Pod, plan: ClusterPlan) -> str:
    if strategy == "renew":
        has_trigger = any(each.has_trigger for each in plan.inputs.settings.renew.scopes_in_force)
        return _NO_CAUSE[strategy] if has_trigger else "no age or number of restarts is set"
    source = next((score for score in plan.scores if score.node == pod.spec.node_name), None)
    if source is None and pod.spec.node_name:
        return "its node is unknown"
    if source is None:
        return "it is not unschedulable" if strategy == "make-room" else "it is not on a node"
    if strategy == "balance" and source.state == "excluded":
        return f"its node is excluded ({source.reason})"
    if strategy == "balance" and source.source:
        return "other moves gain more, or none gains what it costs"
    return _NO_CAUSE.get(strategy, "it has no cause to move it")


def _why_its_node_stays(alone: PlanPass, idle: StrategyView) -> StrategyView:
    if keeper := next(iter(alone.skipped), None):
        return replace(idle, reason=f"{keeper.pod} must stay on its node: {keeper.reason}")
    # The first note is "No named node can be emptied: CAUSE.", or else all cause.
    note = next((note for plan in alone.pools.values() for note in plan.notes), "")
    cause = (note.partition(": ")[2] or note).rstrip(".")
    return replace(idle, reason=f"{idle.reason}: {cause[:1].lower()}{cause[1:]}") if cause else idle
