"""Which of a pool's nodes may be emptied, and of which pods. Pods are judged when asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import owner_key
from trimtab.fit.objections import Fit, Objection
from trimtab.guards.pods import keeps_node_in_use
from trimtab.objects import marks
from trimtab.objects.node_autoscalers import SCALE_DOWN_DISABLED, is_kept_from_cluster_autoscaler
from trimtab.objects.node_hold import PACK, is_held
from trimtab.objects.pods import Pod
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.balance.node_autoscaler import autoscalers_of
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.pack.room import Demand, Room

_NODES_SAMPLED = 16  # for what a node uses by itself


class Sources:
    """Masks and indexes are over the pool's measured nodes."""

    def __init__(self, inputs: PlanInputs, draft: Draft, room: Room) -> None:
        self._inputs, self._draft, self._room = inputs, draft, room
        self._demands: dict[int, list[Demand]] = {}
        self._refused_owners: set[str] = set()
        self.blocked: set[int] = set()  # the nodes that were found to have a pod that may not move
        self.pods_judged = 0

        pool, table = inputs.pool, inputs.cluster.table
        self._nodes = [table.nodes[row] for row in pool.table_rows.tolist()]
        self.begun = np.array([is_held(node, inputs.now) for node in self._nodes], bool)
        self.vacant = pool.vacant.copy()  # now, or once the earlier moves have been made
        self._awaiting_pods = pool.gaining_load | (pool.arrivals > 0)
        self.asked_for = np.array(
            list(map(inputs.candidates.selection.has_node, pool.index_of)), bool
        )
        self._allow_for_earlier_moves()
        self.objections = Fit(self._objections())

    def pods_on(self, node: int) -> list[Pod]:
        """Those that would have to leave, and are not on their way yet."""
        moving = self._inputs.candidates.earlier_moves
        pods = self._inputs.cluster.pods_by_node[self._draft.node_names[node]]
        return [pod for pod in pods if keeps_node_in_use(pod) and pod.key not in moving]

    def demands(self, node: int) -> list[Demand] | None:
        """The node's pods, largest first. None if one of them may not move."""
        if node not in self._demands and node not in self.blocked:
            self._judge(node)
        return self._demands.get(node)

    def own_use(self) -> Floats:
        """By dimension: what a typical node uses by itself, as for DaemonSets."""
        room, pool, cluster = self._room, self._inputs.pool, self._inputs.cluster
        step = 1 + len(self._nodes) // _NODES_SAMPLED
        samples = []
        for node in range(0, len(self._nodes), step):
            pods = list(filter(keeps_node_in_use, cluster.pods_by_node[self._nodes[node].name]))
            keys = {pod.key for pod in pods}
            measured = [pod for pod in pool.pod_table.on(node) if pool.pod_table.keys[pod] in keys]
            requests: Counter[str] = Counter()
            for pod in pods:
                requests.update(cluster.needs(pod).requests)
            usage = pool.scenarios.usage_of(np.array(measured, np.int64)).sum(axis=0)
            samples.append(room.used[:, node] - room.at_busiest(requests, usage))
        own: Floats = np.maximum(np.median(samples, axis=0), 0)
        return own

    def _judge(self, node: int) -> None:
        demands = []
        for pod in self._likeliest_refusals_first(self.pods_on(node)):
            self.pods_judged += 1
            candidate = self._inputs.candidates.of(pod)
            if isinstance(candidate, Refusal):
                self._refused_owners.add(owner_key(pod))
                self.blocked.add(node)
                return
            demands.append(self._room.demand(candidate, node))
        self._demands[node] = self._room.largest_first(demands)

    def _likeliest_refusals_first(self, pods: list[Pod]) -> Iterator[Pod]:
        """Lazily, since one refusal settles the node."""
        others = []
        for pod in sorted(pods, key=lambda pod: pod.key):
            if self._is_suspect(pod):
                yield pod
            else:
                others.append(pod)
        yield from others

    def _is_suspect(self, pod: Pod) -> bool:
        return (
            pod.controller is None
            or pod.controller.kind != "ReplicaSet"
            or owner_key(pod) in self._refused_owners
            or self._inputs.candidates.guards.has_common_refusal(pod)
        )

    def _allow_for_earlier_moves(self) -> None:
        pool = self._inputs.pool
        strategies: defaultdict[int, set[str | None]] = defaultdict(set)
        for move in self._inputs.candidates.earlier_moves.values():
            if (node := pool.index_of.get(move.source)) is not None:
                strategies[node].add(move.strategy)
                self._awaiting_pods[node] |= move.in_place or move.for_pod is not None
        for node, names in strategies.items():
            self.begun[node] |= PACK in names
            if not (self._awaiting_pods[node] or self.pods_on(node)):
                self.vacant[node] = True

    def _objections(self) -> list[Objection]:
        """Why nodes stay whatever their pods, in words that follow "it"."""
        inputs, pool, table = self._inputs, self._inputs.pool, self._inputs.cluster.table
        rows = pool.table_rows
        autoscalers = autoscalers_of(pool, inputs.cluster, inputs.settings.planning)
        managed = np.array([name is not None for name in autoscalers], bool)
        return [
            ("is empty already", self.vacant),
            ("was not asked for", ~self.asked_for),
            ("takes no ordinary pods", ~pool.node_shares.takes_pods),
            (f"has {SCALE_DOWN_DISABLED}", table.where(is_kept_from_cluster_autoscaler)[rows]),
            ("has opted out", table.where(marks.node_opt_out)[rows]),
            ("is not one that the node autoscaler manages", ~managed & managed.any()),
            ("is hot", pool.scored_sources),
            ("is being given pods", self._awaiting_pods),
            ("is above pack.max_requested", self._too_full() & ~self.begun),
        ]

    def _too_full(self) -> Mask:
        placement, rows = self._draft.placement, self._draft.table_rows
        too_full = np.zeros(len(rows), bool)
        for resource, share in self._inputs.settings.pack.max_requested.items():
            allocatable = placement.table.allocatable(resource)[rows]
            requested = allocatable - placement.free(resource)[rows]
            too_full |= requested > np.round(share * allocatable, 6)
        return too_full
