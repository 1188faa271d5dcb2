"""A quick pass over a pool's pods, for those that may be due. The guards have the last word."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from trimtab.guards.renewal import matches_state, restarts
from trimtab.objects import namespaces
from trimtab.objects.pods import Pod
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings.renew import RenewScope
from trimtab_planner.strategies.interface import PlanInputs


class Suspects(NamedTuple):
    """Each list has the most urgent first."""

    unfinished: list[Pod]
    finished: list[Pod]


class Scan:
    def __init__(self, inputs: PlanInputs) -> None:
        self._inputs, self._now = inputs, inputs.now
        self._scopes = [each for each in inputs.settings.renew.scopes_in_force if each.has_trigger]
        self._scopes_by_namespace: dict[str, list[RenewScope]] = {}
        self._restarting: list[tuple[int, str, Pod]] = []
        self._old: list[tuple[datetime, str, Pod]] = []
        self._finished: list[tuple[datetime, str, Pod]] = []

    def suspects(self) -> Suspects:
        inputs = self._inputs
        if any(scope.max_age or scope.max_restarts for scope in self._scopes):
            for node in filter(inputs.candidates.selection.has_node, inputs.pool.score_of):
                self._look_at(inputs.cluster.pods_by_node[node])
        self._look_at(self._pods_that_take_no_room())
        unfinished = _in_order(self._restarting) + _in_order(self._old)
        return Suspects(unfinished, _in_order(self._finished))

    def _pods_that_take_no_room(self) -> Iterator[Pod]:
        """One that has no node, or whose node has gone, goes with the cluster's first node."""
        cluster, own_nodes = self._inputs.cluster, self._inputs.pool.score_of
        takes_strays = min(cluster.nodes.by_key, default="") in own_nodes
        for pod in cluster.pods_by_node[""]:
            node = pod.spec.node_name
            is_ours = node in own_nodes or (takes_strays and node not in cluster.nodes.by_key)
            if is_ours and self._inputs.candidates.selection.has_node(node):
                yield pod

    def _look_at(self, pods: Iterable[Pod]) -> None:
        known = self._scopes_by_namespace
        for pod in pods:
            namespace = pod.metadata.namespace
            if namespace not in known:
                known[namespace] = self._scopes_in(namespace)
            for scope in known[namespace]:
                if self._note_if_triggered(pod, scope):
                    break

    def _note_if_triggered(self, pod: Pod, scope: RenewScope) -> bool:
        if pod.finished:
            limit = scope.failed_after if pod.status.phase == "Failed" else scope.succeeded_after
            if limit is None or not _matches(pod, scope):
                return False
            self._finished.append((pod.finished_at or self._now, pod.metadata.name, pod))
            return True
        limit, most = scope.max_age, scope.max_restarts
        if most and (count := restarts(scope, pod)) >= most and _matches(pod, scope):
            self._restarting.append((-count, pod.metadata.name, pod))
            return True
        created = pod.created if limit else None
        if limit and created and self._now - created > limit and _matches(pod, scope):
            self._old.append((created, pod.metadata.name, pod))
            return True
        return False

    def _scopes_in(self, namespace: str) -> list[RenewScope]:
        inputs = self._inputs
        is_asked_for = inputs.candidates.selection.has_namespace(namespace)
        if not (is_asked_for and inputs.settings.covers(namespace)):
            return []
        return [
            scope
            for scope in self._scopes
            if namespaces.matches(namespace, scope.include_namespaces or ["*"])
            and not namespaces.matches(namespace, scope.exclude_namespaces)
        ]


def _matches(pod: Pod, scope: RenewScope) -> bool:
    is_selected = not scope.pod_selector or selects_text(scope.pod_selector, pod.labels)
    return is_selected and matches_state(scope, pod)


def _in_order(found: list[tuple[int, str, Pod]] | list[tuple[datetime, str, Pod]]) -> list[Pod]:
    found.sort(key=itemgetter(1))  # two stable sorts are quicker than one on pairs
    found.sort(key=itemgetter(0))
    return [pod for _, _, pod in found]
