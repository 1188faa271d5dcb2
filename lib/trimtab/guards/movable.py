"""Whether a pod may move: the guards of checks.py, in order. targets.py says where it may go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from trimtab.base.refusal import Refusal
from trimtab.cluster.needs import Needs
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.inter_pod import ReplacedPod
from trimtab.guards import pods
from trimtab.guards.checks import Checks, PodFacts, Verdicts
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.pacing import Pacing
from trimtab.guards.removable import Removable, RemovalChecks
from trimtab.guards.renewal import NOT_DUE, Due, Trigger, due_under
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.guards.twins import are_twins
from trimtab.messages.move import RENEW, Method, Move
from trimtab.objects import marks
from trimtab.objects.nodes import Node, Taint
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


@dataclass(slots=True)
class _SharedVerdicts:
    """What the guards find of one pod that also holds for its twins."""

    pod: Pod
    of_scope: Refusal | None
    # These are filled in once some twin gets that far.
    facts: PodFacts | Refusal | None = None
    of_spec: Refusal | None = None
    of_autoscaling: Refusal | None = None
    # The needs of a replacement, with the pod's own needs and the taints that they follow from.
    replacement: tuple[tuple[Needs, tuple[Taint, ...]], Needs] | None = None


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
        self._shared_by_owner: dict[str, _SharedVerdicts] = {}
        self._verdict_by_node: dict[str, Refusal | None] = {}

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
        shared = self._shared_verdicts(pod)
        if refusal := (
            shared.of_scope
            or (self._scope_of(strategy).why_outside(pod) if strategy else None)
            or self._why_node_keeps_pods(node)
        ):
            return refusal
        due, scopes = self._due(pod) if strategy == RENEW else (None, ())
        if strategy == RENEW and due is None:
            return NOT_DUE
        facts = shared.facts or self._judge_spec(shared)
        if isinstance(facts, Refusal):
            return facts
        if refusal := shared.of_spec or checks.why_too_soon(pod, due) or shared.of_autoscaling:
            return refusal
        if refusal := _first(checks.of_busy_workload(pod, facts)):
            return replace(refusal, transient=True)
        movable = self._movable(pod, facts, shared, node, strategy)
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

    def _shared_verdicts(self, pod: Pod) -> _SharedVerdicts:
        owner = owner_key(pod)
        shared = self._shared_by_owner.get(owner)
        if not (owner and shared and are_twins(pod, shared.pod)):
            never_moved = pods.why_never_moved(pod, evacuating=self._evacuation is not None)
            shared = _SharedVerdicts(pod, never_moved or _first(self._checks.of_scope(pod)))
            self._shared_by_owner[owner] = shared
        return shared

    def _judge_spec(self, shared: _SharedVerdicts) -> PodFacts | Refusal:
        checks = self._checks
        facts = shared.facts = checks.facts_of(shared.pod)
        if isinstance(facts, PodFacts):
            shared.of_spec = _first(checks.of_spec(facts)) or checks.why_backing_off(facts)
            shared.of_autoscaling = None if shared.of_spec else _first(checks.of_autoscaling(facts))
        return facts

    def _why_node_keeps_pods(self, node: Node) -> Refusal | None:
        name, known = node.metadata.name, self._verdict_by_node
        if name not in known:
            known[name] = _first(self._checks.of_node(node))
        return known[name]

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

    def _movable(
        self, pod: Pod, facts: PodFacts, shared: _SharedVerdicts, node: Node, strategy: str | None
    ) -> Movable:
        old_needs, taints, method = self._cluster.needs(pod), node.spec.taints, facts.method
        if not shared.replacement or shared.replacement[0] != (old_needs, taints):
            needs = Needs.of_replacement(facts.pod, old_needs, facts.template, taints)
            if affinity := facts.volumes.node_affinity:
                needs = replace(needs, volume_affinity=tuple(affinity))
            shared.replacement = (old_needs, taints), needs
        return Movable(
            pod,
            facts.workload,
            method,
            shared.replacement[1],
            ReplacedPod(old_needs, self._cluster.table.rows[node.name], method == "surge"),
            self._evacuation,
            strategy,
            self._scope_of(strategy).covering(pod) if strategy else (),
        )


def _first(verdicts: Verdicts) -> Refusal | None:
    return next(filter(None, verdicts), None)
