"""Ruling out the pods that one of `renew`'s scopes does not cover, quickly enough for a scan."""

from datetime import timedelta

from trimtab.guards.strategy_scope import StrategyScope
from trimtab.messages.move import RENEW
from trimtab.objects import namespaces
from trimtab.objects.meta import Labels
from trimtab.objects.pods import Pod
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings.renew import RenewScope
from trimtab.settings.scopes import Scope
from trimtab_planner.strategies.interface import PlanInputs

_JUDGED_APART = {"include_namespaces", "exclude_namespaces", "node_selector", "min_pod_age"}


class QuickScope:
    def __init__(self, terms: RenewScope, inputs: PlanInputs) -> None:
        self.terms, self._inputs = terms, inputs
        # The conditions on which replicas with the same labels agree.
        shared = terms.model_copy(update={"node_selector": "", "min_pod_age": timedelta(0)})
        self._shared = StrategyScope(RENEW, [shared], inputs.cluster, inputs.now)
        conditions = (terms.model_fields_set & Scope.model_fields.keys()) - _JUDGED_APART
        self._tells_pods_apart = bool(conditions or inputs.settings.planning.pod_selector)
        self._last_by_owner: dict[tuple[str, str, str], tuple[Labels, bool]] = {}

    def has_namespace(self, name: str) -> bool:
        terms, inputs = self.terms, self._inputs
        return (
            inputs.candidates.selection.has_namespace(name)
            and inputs.settings.covers(name)
            and namespaces.matches(name, terms.include_namespaces or ["*"])
            and not namespaces.matches(name, terms.exclude_namespaces)
        )

    def has_node(self, name: str) -> bool:
        node, selector = self._inputs.cluster.nodes.get(name), self.terms.node_selector
        if node is None:
            return not selector
        is_selected = self._inputs.settings.planning.selects_node(node.labels)
        return is_selected and selects_text(selector, node.labels)

    def may_cover(self, pod: Pod) -> bool:
        owner = pod.controller
        if owner and owner.kind == "DaemonSet":
            return False
        if not self._tells_pods_apart:
            return True
        if owner is None:
            return self._covers(pod)
        key, labels = (pod.metadata.namespace, owner.kind, owner.name), pod.metadata.labels
        last = self._last_by_owner.get(key)
        if last is None or last[0] != labels:
            last = self._last_by_owner[key] = labels, self._covers(pod)
        return last[1]

    def _covers(self, pod: Pod) -> bool:
        is_selected = self._inputs.settings.planning.selects_pod(pod.labels)
        return is_selected and bool(self._shared.covering(pod))
