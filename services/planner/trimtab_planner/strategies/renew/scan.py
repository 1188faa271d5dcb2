"""A quick pass over a pool's pods, for those that may be due. The guards have the last word."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, TypeVar

from trimtab.guards.renewal import matches_state, restarts
from trimtab.objects.pods import Pod
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.renew.quick_scope import QuickScope

Rank = TypeVar("Rank", int, datetime)


class Suspects(NamedTuple):
    """Each list has the most urgent first."""

    unfinished: list[Pod]
    finished: list[Pod]


class Scan:
    def __init__(self, inputs: PlanInputs) -> None:
        self._inputs, self._now = inputs, inputs.now
        in_force = inputs.settings.renew.scopes_in_force
        self._scopes = [QuickScope(terms, inputs) for terms in in_force if terms.has_trigger]
        self._scopes_by_namespace: dict[str, list[QuickScope]] = {}
        # The pods found, by their rank: the lowest is the most urgent.
        self._restarting = defaultdict[int, list[Pod]](list)
        self._old = defaultdict[datetime, list[Pod]](list)
        self._finished = defaultdict[datetime, list[Pod]](list)

    def suspects(self) -> Suspects:
        inputs = self._inputs
        if any(scope.terms.max_age or scope.terms.max_restarts for scope in self._scopes):
            for node in inputs.pool.score_of:
                self._look_at(node, inputs.cluster.pods_by_node[node])
        for node, pods in self._pods_that_take_no_room().items():
            self._look_at(node, pods)
        unfinished = _in_order(self._restarting) + _in_order(self._old)
        return Suspects(unfinished, _in_order(self._finished))

    def _pods_that_take_no_room(self) -> dict[str, list[Pod]]:
        """By node. One that has none, or whose node has gone, goes with the first node's pool."""
        cluster, own_nodes = self._inputs.cluster, self._inputs.pool.score_of
        takes_strays = min(cluster.nodes.by_key, default="") in own_nodes
        by_node = defaultdict[str, list[Pod]](list)
        for pod in cluster.pods_by_node[""]:
            node = pod.spec.node_name
            if node in own_nodes or (takes_strays and node not in cluster.nodes.by_key):
                by_node[node].append(pod)
        return by_node

    def _look_at(self, node: str, pods: Iterable[Pod]) -> None:
        if not self._inputs.candidates.selection.has_node(node):
            return
        of_node, known = {s for s in self._scopes if s.has_node(node)}, self._scopes_by_namespace
        for pod in pods:
            namespace = pod.metadata.namespace
            if namespace not in known:
                known[namespace] = [each for each in self._scopes if each.has_namespace(namespace)]
            for scope in known[namespace]:
                if scope in of_node and (peers := self._peers_of(pod, scope)) is not None:
                    peers.append(pod)
                    break

    def _peers_of(self, pod: Pod, scope: QuickScope) -> list[Pod] | None:
        """The pods that are just as urgent, or None if this scope does not find it due."""
        terms = scope.terms
        if pod.finished:
            limit = terms.failed_after if pod.status.phase == "Failed" else terms.succeeded_after
            if limit is None:
                return None
            ended = pod.finished_at or self._now
            is_due = not limit or self._now - ended >= limit
            return self._finished[ended] if is_due and _matches(pod, scope) else None
        if terms.max_restarts and (count := restarts(terms, pod)) >= terms.max_restarts:
            return self._restarting[-count] if _matches(pod, scope) else None
        if terms.max_age and (created := pod.created) and self._now - created > terms.max_age:
            return self._old[created] if _matches(pod, scope) else None
        return None


def _matches(pod: Pod, scope: QuickScope) -> bool:
    return matches_state(scope.terms, pod) and scope.may_cover(pod)


def _in_order(by_rank: defaultdict[Rank, list[Pod]]) -> list[Pod]:
    name = attrgetter("metadata.name")
    return [pod for rank in sorted(by_rank) for pod in sorted(by_rank[rank], key=name)]
