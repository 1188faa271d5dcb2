"""`trimtab explain`: whether one pod can move, where to, and why not elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from typing import Self

import numpy as np

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.criteria.table import CHANNELS, MEMORY
from trimtab.fit.objections import Fit
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.replica_spread import DOUBLING_UP
from trimtab.guards.targets import TargetRules
from trimtab.messages.scores import NodeScore
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.plan_notes import why_no_move_can_start
from trimtab_app.strategy_views import StrategyView, deed_of, strategy_views
from trimtab_planner.node_loads import Measurements, NodeLoads


@dataclass
class Explanation:
    """Its fields are the keys of `explain -o json`."""

    pod: str
    node: str
    node_state: str | None = None
    node_reason: str | None = None
    node_going: str | None = None  # why the `evacuate` strategy empties its node
    movable: bool = False
    method: str | None = None
    reason: str = ""  # why it cannot move, or what the plan does with it
    code: str | None = None  # of the refusal, if that is what `reason` gives
    cure: str | None = None
    planned_to: str | None = None  # also None if the planned move waits for a new node
    strategy: str | None = None  # of the planned move
    stopped: str | None = None  # why no move can start
    stopped_code: str | None = None
    targets: list[str] = field(default_factory=list)  # the least loaded first
    not_targets: dict[str, list[str]] = field(default_factory=dict)  # nodes, by reason
    strategies: list[StrategyView] = field(default_factory=list)

    @classmethod
    def of(cls, key: str, cluster: Cluster, settings: Settings, now: datetime) -> Self:
        pod = _find_pod(key, cluster)
        plan, pacing = ClusterPlan.of(cluster, settings, now), Pacing.of(cluster)
        explanation = cls(key, pod.spec.node_name, strategies=strategy_views(pod, plan))
        source = next((score for score in plan.scores if score.node == pod.spec.node_name), None)
        if source:
            explanation.node_state, explanation.node_reason = source.state, source.reason
        if departure := plan.going.get(pod.spec.node_name):
            explanation.node_going = departure.state
            stopped = pacing.why_paused(now, evacuating=True)
        else:
            stopped = why_no_move_can_start(cluster, pacing, settings, now)
        if stopped:
            explanation.stopped, explanation.stopped_code = stopped.reason, stopped.code

        planned = next((each for each in plan.moves if each.move.pod_key == key), None)
        if planned:
            move = planned.move
            explanation.movable, explanation.method = True, move.method
            explanation.planned_to, explanation.strategy = move.target or None, move.strategy
            explanation.reason = f"the plan {deed_of(planned)}"
            if move.only_removes:
                return explanation

        guards = Guards(cluster, settings, now, pacing, Evacuation() if departure else None)
        verdict = guards.judge(pod, explanation.strategy)
        if isinstance(verdict, Refusal):
            if not planned:  # if it is, an earlier move of the plan lifts the refusal
                explanation.reason = verdict.reason
                explanation.code, explanation.cure = verdict.code, verdict.cure
            return explanation

        assert source is not None
        if not planned:
            explanation.movable, explanation.method = True, verdict.method
            explanation._say_why_the_plan_leaves_it()
        rules = TargetRules(cluster, settings, now, pacing)
        if departure:
            explanation._find_targets_in_an_evacuation(verdict, plan, rules)
        else:
            explanation._find_targets(verdict, plan, source, rules)
        return explanation

    def _say_why_the_plan_leaves_it(self) -> None:
        on = [view for view in self.strategies if view.on]
        if refused := next((view for view in on if view.code), None):
            why, self.code, self.cure = refused.reason, refused.code, refused.cure
        else:
            why = ", and ".join(dict.fromkeys(view.reason for view in on))
        self.reason = f"the plan leaves it, as {why}"

    def _find_targets(
        self, movable: Movable, plan: ClusterPlan, source: NodeScore, rules: TargetRules
    ) -> None:
        """Fill in `targets` and `not_targets`, as things stand before any move in the plan."""
        pool = plan.pools[source.pool].pool
        has_headroom = np.ones(len(pool.index_of), bool)
        doubles_up = rules.replicas.doubling_up(movable.pod)
        pods, source_index = pool.pod_table, pool.index_of.get(self.node)
        if source_index is not None and (index := pods.find(self.pod, source_index)) is not None:
            usage = pods.usage[index]
            has_headroom = pool.without_moves().has_headroom(usage, source_index)
            # Replicas may share a node, to relieve a source that the plan leaves over the ceiling.
            doubles_up &= ~pool.projected.relieves(usage, source_index)
        fit = rules.fit(movable)

        def why_not_a_target(score: NodeScore) -> str | None:
            row = rules.placement.table.rows[score.node]
            if score.pool != source.pool:
                return "it is in another pool"
            if unfit := fit.why_not(row):
                return unfit
            if score.state == "excluded":
                return f"the node is excluded ({score.reason})"
            if score.source:
                return "the node is hot"
            if not has_headroom[pool.index_of[score.node]]:
                return "the node would pass the ceiling"
            if doubles_up[row] and score.node != self.planned_to:
                return DOUBLING_UP
            return None

        self._sort_nodes(sorted(plan.scores, key=lambda each: each.score or 0), why_not_a_target)

    def _find_targets_in_an_evacuation(
        self, movable: Movable, plan: ClusterPlan, rules: TargetRules
    ) -> None:
        """Any node that the pod fits will do, even a hot one or one of another pool."""
        loads = NodeLoads(plan.inputs.cluster, Measurements(plan.inputs.usage))
        shares, rows = loads.shares_with(loads.usage_of(movable.pod)), rules.placement.table.rows
        out_of_memory = loads.measured & (shares[:, CHANNELS.index(MEMORY.channels[0])] > 1)
        fit = Fit([*rules.fit(movable).objections, ("it would run out of memory", out_of_memory)])
        fullest = shares.max(axis=1)
        self._sort_nodes(
            sorted(plan.scores, key=lambda score: fullest[rows[score.node]]),
            lambda score: fit.why_not(rows[score.node]),
        )

    def _sort_nodes(
        self, scores: Iterable[NodeScore], why_not_a_target: Callable[[NodeScore], str | None]
    ) -> None:
        by_reason: defaultdict[str, list[str]] = defaultdict(list)
        for score in scores:
            if score.node == self.node:
                continue
            if why := why_not_a_target(score):
                by_reason[why].append(score.node)
            else:
                self.targets.append(score.node)
        commonest_first = sorted(by_reason, key=lambda why: -len(by_reason[why]))
        self.not_targets = {why: by_reason[why] for why in commonest_first}


def _find_pod(key: str, cluster: Cluster) -> Pod:
    if key.count("/") != 1:
        raise BadInputError(f"{key!r} must be a namespace and a pod, such as shop/web-5d8f-x2k4q.")
    if pod := cluster.pods.get(key):
        return pod
    if unreadable := cluster.unreadable.get(("Pod", key)):
        raise TrimtabError(str(unreadable))
    namespace, _, _ = key.partition("/")
    closest = get_close_matches(key, [pod.key for pod in cluster.pods.within(namespace)], n=1)
    hint = f" Did you mean {closest[0]}?" if closest else ""
    raise TrimtabError(f"There is no pod {key}.{hint}")
