"""Whether a pod may move: the guards of checks.py, in order. targets.py says where it may go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from trimtab.base.refusal import Refusal
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster
from trimtab.fit.inter_pod import ReplacedPod
from trimtab.guards import pods
from trimtab.guards.checks import Checks, PodFacts, Verdicts
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.pacing import Pacing
from trimtab.guards.removable import Removable, RemovalChecks
from trimtab.guards.renewal import NOT_DUE, Due, Trigger, due_under
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.messages.move import RENEW, Method, Move
from trimtab.objects import marks
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab.settings.renew import RenewScope
from trimtab.settings.scopes import Scope
from trimtab.workloads.interface import Workload


@dataclass(frozen=True)
class Movable:
    """A pod that has passed the guards."""

    pod: Pod
    workload: Workload
    method: Method
    needs: Needs  # of the pod that will replace it
    replaced_pod: ReplacedPod  # `pod`, as the rules between pods see it
    evacuation: Evacuation | None = None  # the terms on which it passed, if its node is going
    strategy: str | None = None  # for which it was judged
    scopes: Sequence[Scope] = ()  # those of that strategy that cover it
    due: Due | None = None  # why `renew` replaces it

    @property
    def replacement_annotations(self) -> dict[str, str]:
        return self.due.replacement_annotations if self.due else {}

    def move_to(self, target: str, strategy: str) -> Move:
        force = self.evacuation is not None and self.evacuation.force
        return Move.of(self.pod, self.workload.ref, target, self.method, strategy, force=force)


class Guards:
    """Judges pods at one moment. `TargetRules.fit` then says where a movable pod may go.

    Without `pacing` the move is an explicit order, to which age, rest and backoff don't apply.
    Nor do they apply in an `evacuation`, and nor do the guards that keep out of an HPA's way.
    """

    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        now: datetime,
        pacing: Pacing | None,
        evacuation: Evacuation | None = None,
    ) -> None:
        self._cluster, self._now, self._evacuation = cluster, now, evacuation
        self._settings = settings
        self._checks = Checks(cluster, settings, now, pacing, evacuation)
        self._strategy_scopes: dict[str, StrategyScope[Scope]] = {}

    def judge(self, pod: Pod, strategy: str | None = None) -> Movable | Refusal:
        """Given a `strategy`, the pod must be in one of its scopes. For `renew` it must be due."""
        checks, node = self._checks, self._cluster.nodes.get(pod.spec.node_name)
        if pod.terminating:
            return pods.TERMINATING
        if pod.finished:
            return pods.FINISHED
        if node is None:
            why = "its node is unknown" if pod.spec.node_name else "it is not on a node"
            return Refusal(why, code="pod-not-on-a-node")
        if refusal := (
            pods.why_never_moved(pod, evacuating=self._evacuation is not None)
            or _first(checks.of_scope(pod))
            or (self._scope_of(strategy).why_outside(pod) if strategy else None)
            or _first(checks.of_node(node))
        ):
            return refusal
        due, scopes = self._due(pod) if strategy == RENEW else (None, ())
        if strategy == RENEW and due is None:
            return NOT_DUE
        facts = checks.facts_of(pod)
        if isinstance(facts, Refusal):
            return facts
        if refusal := (
            _first(checks.of_spec(facts))
            or checks.why_backing_off(facts)
            or checks.why_too_soon(pod, due)
            or _first(checks.of_autoscaling(facts))
        ):
            return refusal
        if refusal := _first(checks.of_busy_workload(facts)):
            return replace(refusal, transient=True)
        movable = self._movable(facts, node, strategy)
        return replace(movable, due=due, scopes=scopes) if due else movable

    def judge_removal(self, pod: Pod) -> Removable | Refusal:
        """Whether `renew` may take the pod away with no stand-in."""
        if pod.terminating:
            return pods.TERMINATING
        due, scopes = self._due(pod)
        if due is None:
            return self._renew_scope.why_outside(pod) or NOT_DUE
        if pod.ready:
            return Refusal("it is Ready, so it is not simply removed", code="pod-ready")
        return self._removal_checks.judge(due, bare_pods=any(each.bare_pods for each in scopes))

    def suppose_replaced(self, unready: Pod) -> None:
        """Its removal is planned, and its siblings' moves would start only after that has ended."""
        self._checks.suppose_replaced(unready)

    def has_common_refusal(self, pod: Pod) -> bool:
        """The commonest refusals, at a fraction of the cost of `judge`."""
        return bool(
            self._checks.why_too_soon(pod)
            or pods.why_never_moved(pod)
            or marks.pod_opt_out(pod.metadata, pod.status.start_time, self._now)
        )

    def _due(self, pod: Pod) -> tuple[Due | None, Sequence[RenewScope]]:
        """Why the pod is due, and the scopes that say so."""
        dues = [(due_under(each, pod, self._now), each) for each in self._renew_scope.covering(pod)]
        found = [due for due, _ in dues if due]
        first = min(found, key=lambda due: due.trigger is Trigger.AGE, default=None)
        return first, [scope for due, scope in dues if due]

    @cached_property
    def _renew_scope(self) -> StrategyScope[RenewScope]:
        return StrategyScope(RENEW, self._settings.renew.scopes_in_force, self._cluster, self._now)

    @cached_property
    def _removal_checks(self) -> RemovalChecks:
        return RemovalChecks(self._checks, self._cluster, self._settings, self._now)

    def _scope_of(self, strategy: str) -> StrategyScope[Scope]:
        if strategy not in self._strategy_scopes:
            scopes = self._settings.scopes_of(strategy)
            self._strategy_scopes[strategy] = StrategyScope(
                strategy, scopes, self._cluster, self._now
            )
        return self._strategy_scopes[strategy]

    def _movable(self, facts: PodFacts, node: Node, strategy: str | None) -> Movable:
        old_needs, row = self._cluster.needs(facts.pod), self._cluster.table.rows[node.name]
        new_needs = Needs.of_replacement(facts.pod, old_needs, facts.template, node.spec.taints)
        return Movable(
            facts.pod,
            facts.workload,
            facts.method,
            replace(new_needs, volume_affinity=tuple(facts.volumes.node_affinity)),
            ReplacedPod(old_needs, row, overlaps=facts.method == "surge"),
            self._evacuation,
            strategy,
            self._scope_of(strategy).covering(facts.pod) if strategy else (),
        )


def _first(verdicts: Verdicts) -> Refusal | None:
    return next(filter(None, verdicts), None)
