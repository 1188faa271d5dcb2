"""The cluster as last seen: its objects, and the indexes and arrays kept in step with them."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import filterfalse
from typing import Any, NamedTuple, Protocol, TypeVar

from trimtab.cluster.indexes import Groups, KindIndex
from trimtab.cluster.needs import NO_RULES, InterPodRules, Needs, have_same_needs
from trimtab.cluster.node_table import NodeTable
from trimtab.cluster.roster import Roster
from trimtab.messages.move import Move, recorded_move
from trimtab.objects import kinds, marks
from trimtab.objects.kinds import Kind, Unreadable
from trimtab.objects.meta import Object, Selector, selects
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod

T = TypeVar("T", bound=Object)

AUTOSCALER_STATUS = "cluster-autoscaler-status"  # a ConfigMap that cluster-autoscaler keeps
_MAX_CLOCK_ERROR = timedelta(hours=1)
_MAX_FAILED_NODES = 1000


def occupied_node(pod: Pod) -> str:
    """The node on which a pod takes up room, or is about to."""
    if pod.finished:
        return ""
    if node := pod.spec.node_name:
        return node
    if pod.terminating:  # it will never be bound
        return ""
    if node := pod.status.nominated_node_name:
        return node
    move = recorded_move(pod)
    return move.target if move else ""


class PlacedPod(NamedTuple):
    pod: Pod
    node: str  # as `occupied_node` gives it
    needs: Needs


class Cluster:
    def __init__(self, objects: Iterable[Object | Unreadable] = ()) -> None:
        self.by_kind: defaultdict[str, KindIndex[Any]] = defaultdict(KindIndex)
        self.nodes = self.of_kind(kinds.NODES)
        self.pods = self.of_kind(kinds.PODS)
        self.namespaces = self.of_kind(kinds.NAMESPACES)
        self.deployments = self.of_kind(kinds.DEPLOYMENTS)
        self.replica_sets = self.of_kind(kinds.REPLICA_SETS)
        self.stateful_sets = self.of_kind(kinds.STATEFUL_SETS)
        self.pdbs = self.of_kind(kinds.PDBS)
        self.hpas = self.of_kind(kinds.HPAS)
        self.volumes = self.of_kind(kinds.VOLUMES)
        self.claims = self.of_kind(kinds.CLAIMS)
        self.quotas = self.of_kind(kinds.QUOTAS)
        self.cron_hpas = self.of_kind(kinds.CRON_HPAS)
        self.dynamic_quotas = self.of_kind(kinds.DYNAMIC_QUOTAS)
        self.config_maps = self.of_kind(kinds.CONFIG_MAPS)
        self.node_metrics = self.of_kind(kinds.NODE_METRICS)
        self.pod_metrics = self.of_kind(kinds.POD_METRICS)
        self.csi_nodes = self.of_kind(kinds.CSI_NODES)
        self.unreadable: dict[tuple[str, str], Unreadable] = {}
        # The latest nodes to be deleted while not Ready, with no sign that anyone meant them to go.
        self.failed_nodes: deque[str] = deque(maxlen=_MAX_FAILED_NODES)

        self.pods_by_node: Groups[Pod] = Groups()  # by `occupied_node`
        self.pods_by_owner: Groups[Pod] = Groups()  # by `owner_key`
        self.stopping_stand_ins: dict[str, Pod] = {}  # by key. Their moves have ended
        # For each set of rules about other pods, how many pods on each node have it.
        self.nodes_by_rules: dict[InterPodRules, Counter[str]] = {}
        # Each is called after every change to a pod, with the pod as it was and as it is.
        self.pod_listeners: list[Callable[[PlacedPod | None, PlacedPod | None], None]] = []
        self._move_by_pod: dict[str, Move] = {}
        self._needs: dict[str, Needs] = {}  # by pod
        self._last_needs: dict[str, tuple[Pod, Needs]] = {}  # by owner: the latest worked out
        self._by_label: dict[str, dict[str, Groups[Pod]]] = {}  # by namespace, then label
        self._table: NodeTable | None = None
        self._rosters: dict[str, Roster] = {}  # by node
        self._stranded: Groups[Pod] | None = None
        for item in objects:
            self.put(item)

    def of_kind(self, kind: Kind[T]) -> KindIndex[T]:
        """This works for any kind, even one that has no attribute such as `pods`."""
        return self.by_kind[kind.name]

    def put(self, item: Object | Unreadable) -> None:
        if isinstance(item, Unreadable):
            if item.kind in self.by_kind:
                self.remove(item.kind, item.key)
            self.unreadable[item.kind, item.key] = item
        else:
            self._swap(type(item).__name__, item.key, item)

    def remove(self, kind: str, key: str) -> None:
        self._swap(kind, key, None)

    def keys(self, kind: str) -> set[str]:
        """The keys of all objects of a kind, including the unreadable ones."""
        unreadable = {key for its_kind, key in self.unreadable if its_kind == kind}
        return set(self.by_kind[kind].by_key) | unreadable

    @property
    def table(self) -> NodeTable:
        if self._table is None:
            self._table = NodeTable(self.nodes)
            self._table.add_all_requests(
                {
                    node: [self._needs[key].requests for key in pods]
                    for node, pods in self.pods_by_node.groups.items()
                }
            )
        return self._table

    def is_node_ready(self, name: str) -> bool:
        node = self.nodes.get(name)
        return node is not None and node.ready

    @property
    def stranded_pods(self) -> Groups[Pod]:
        """By namespace: those that show as Ready, on a node that is not Ready or has gone."""
        if self._stranded is None:
            self._stranded = Groups()
            for node in filterfalse(self.is_node_ready, self.pods_by_node.groups):
                for pod in self.pods_by_node[node]:
                    if pod.ready:
                        self._stranded.add(pod.namespace, pod.key, pod)
        return self._stranded

    def needs(self, pod: Pod) -> Needs:
        return self._needs[pod.key]

    def alike_pods(self, namespace: str) -> list[list[Pod]]:
        """Its pods, in groups of siblings that have the same needs."""
        groups: defaultdict[int, list[Pod]] = defaultdict(list)
        for key, pod in self.pods.by_namespace.groups.get(namespace, {}).items():
            groups[id(self._needs[key])].append(pod)
        return list(groups.values())

    def placed(self, pod: Pod) -> PlacedPod:
        return PlacedPod(pod, occupied_node(pod), self._needs[pod.key])

    def pods_by_label(self, namespace: str, label: str) -> Groups[Pod]:
        """A namespace's pods by their value of a label. Once asked for, it is kept in step."""
        if not (pods := self.pods.within(namespace)):
            return Groups()
        indexes = self._by_label.setdefault(namespace, {})
        if label not in indexes:
            index = indexes[label] = Groups()
            for pod in pods:
                if label in pod.labels:
                    index.add(pod.labels[label], pod.key, pod)
        return indexes[label]

    def roster(self, node: str) -> Roster:
        """Once asked for, it is kept until one of the node's pods changes."""
        if node not in self.pods_by_node.groups:
            return Roster.of({})
        if node not in self._rosters:
            self._rosters[node] = Roster.of(self.pods_by_node.groups[node])
        return self._rosters[node]

    def moves_in_flight(self) -> list[Move]:
        by_id = {move.id: move for move in self._move_by_pod.values()}  # both its pods record it
        return list(by_id.values())

    def namespaces_matching(self, selector: Selector) -> Iterator[str]:
        for name in {*self.namespaces.by_key, *self.pods.by_namespace.groups}:
            found = self.namespaces.get(name)
            labels = {"kubernetes.io/metadata.name": name, **(found.labels if found else {})}
            if selects(selector, labels):
                yield name

    def newest_sample(self, now: datetime) -> datetime | None:
        """A sample from the future counts only if all are, or one bad clock would age the rest."""
        times = [sample.timestamp for sample in self.node_metrics]
        times += [sample.timestamp for sample in self.pod_metrics]
        latest_plausible, newest = now + _MAX_CLOCK_ERROR, max(times, default=None)
        if newest and newest >= latest_plausible:
            return max((time for time in times if time < latest_plausible), default=newest)
        return newest

    def _swap(self, kind: str, key: str, new: Object | None) -> None:
        if self.unreadable:
            self.unreadable.pop((kind, key), None)
        old = self.by_kind[kind].swap(key, new)
        if kind == "Pod":
            self._pod_changed(key, old, new if isinstance(new, Pod) else None)
        elif kind == "Node" and _without_heartbeat(old) != _without_heartbeat(new):
            self._table = self._stranded = None
            if old and not new and not old.ready and not marks.marked_for_removal(old):
                self.failed_nodes.append(key)

    def _pod_changed(self, key: str, old: Pod | None, new: Pod | None) -> None:
        before = self.placed(old) if old and self.pod_listeners else None
        if self._stranded is not None and any(
            pod and pod.ready and not self.is_node_ready(pod.spec.node_name) for pod in (old, new)
        ):
            self._stranded = None
        if old:
            self._unindex_pod(key, old)
        if new:
            self._index_pod(key, new)
        for listener in self.pod_listeners:
            listener(before, self.placed(new) if new else None)

    def _index_pod(self, key: str, pod: Pod) -> None:
        node, owner, meta = occupied_node(pod), owner_key(pod), pod.metadata
        self.pods_by_node.add(node, key, pod)
        self._rosters.pop(node, None)
        self.pods_by_owner.add(owner, key, pod)
        if meta.namespace in self._by_label:
            for label, index in self._by_label[meta.namespace].items():
                if label in meta.labels:
                    index.add(meta.labels[label], key, pod)
        if meta.annotations and (move := recorded_move(pod)):
            if not pod.terminating:
                self._move_by_pod[key] = move
            elif node and pod.uid != move.pod_uid:
                self.stopping_stand_ins[key] = pod
        needs = self._needs[key] = self._shared_needs(pod, owner)
        self._count_on_node(node, needs, 1)

    def _unindex_pod(self, key: str, pod: Pod) -> None:
        node, owner = occupied_node(pod), owner_key(pod)
        self.pods_by_node.discard(node, key)
        self._rosters.pop(node, None)
        self.pods_by_owner.discard(owner, key)
        for label, index in self._by_label.get(pod.namespace, {}).items():
            if label in pod.labels:
                index.discard(pod.labels[label], key)
        if not self.pods.within(pod.namespace):
            self._by_label.pop(pod.namespace, None)
        if owner not in self.pods_by_owner.groups:
            del self._last_needs[owner]
        self._move_by_pod.pop(key, None)
        self.stopping_stand_ins.pop(key, None)
        self._count_on_node(node, self._needs.pop(key), -1)

    def _shared_needs(self, pod: Pod, owner: str) -> Needs:
        last = self._last_needs.get(owner)
        if not (last and have_same_needs(pod, last[0])):
            last = self._last_needs[owner] = pod, Needs.of(pod)
        return last[1]

    def _count_on_node(self, node: str, needs: Needs, sign: int) -> None:
        """Count a pod in (+1) or out (-1)."""
        if self._table is not None:
            self._table.add_requests(node, needs.requests, sign)
        if not node or needs.rules is NO_RULES:
            return
        pods_by_node = self.nodes_by_rules.get(needs.rules)
        if pods_by_node is None:
            pods_by_node = self.nodes_by_rules[needs.rules] = Counter()
        pods_by_node[node] += sign
        if not pods_by_node[node]:
            del pods_by_node[node]
        if not pods_by_node:
            del self.nodes_by_rules[needs.rules]


class View(Protocol):
    """A cluster that something keeps up to date."""

    cluster: Cluster

    @property
    def synced(self) -> bool: ...


def owner_key(pod: Pod) -> str:
    """Names the pod's own controller, such as `shop/ReplicaSet/web-5d8f`."""
    meta = pod.metadata
    for owner in meta.owner_references:  # quicker than `pod.controller`, and this runs very often
        if owner.controller:
            return f"{meta.namespace}/{owner.kind}/{owner.name}"
    return ""


def _without_heartbeat(node: Object | None) -> object:
    """All of a node but what changes with each heartbeat."""
    if not isinstance(node, Node):
        return None
    return node.labels, node.annotations, node.spec, node.status, node.terminating
