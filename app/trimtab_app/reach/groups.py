"""Sorting a cluster's pods into groups that have the same workload and the same obstacles.

The guards are too slow to ask about every pod of a large cluster. So a ReplicaSet's pods share one
verdict on their spec, as long as they are alike in all that a guard reads and that can differ.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.obstacles import Obstacle, Obstacles
from trimtab.guards.twins import have_same_marks
from trimtab.objects import marks
from trimtab.objects.pods import Pod, PodSpec
from trimtab.settings import Settings
from trimtab_planner.selection import Selection

_EARLIEST = datetime.min.replace(tzinfo=UTC)  # Go writes this for a time that is not set
_NO_METRICS = Refusal("it has no metrics, or its node has none", code="no-metrics")


class Group(NamedTuple):
    workload: str  # such as `shop/Deployment/web`
    obstacles: tuple[Obstacle, ...]


class Grouper:
    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        now: datetime,
        obstacles: Obstacles,
        selection: Selection,
        unmeasured: Collection[str],
        evacuated: Collection[str],
    ) -> None:
        """`unmeasured` and `evacuated` hold pod keys. Nothing holds back an evacuated pod."""
        self._cluster, self._selection = cluster, selection
        self._unmeasured, self._evacuated = unmeasured, evacuated
        self._obstacles = obstacles
        self._young_after = now - min(settings.planning.min_pod_age, now - _EARLIEST)
        nodes = (node for node in cluster.nodes if selection.has_node(node.name))
        self._of_node = {node.name: self._obstacles.of_node(node) for node in nodes}
        self._singled_out = {*unmeasured, *evacuated}

    def groups(self) -> Mapping[Group, list[str]]:
        """The keys of the selected pods that are on a node, and have not finished."""
        groups: defaultdict[Group, list[str]] = defaultdict(list)
        for owner, pods in self._cluster.pods_by_owner.groups.items():
            if not owner:
                for key, pod in pods.items():
                    self._add(owner, {key: pod}, groups)
            else:
                self._add(owner, pods, groups)
        return groups

    def _add(self, owner: str, pods: dict[str, Pod], groups: defaultdict[Group, list[str]]) -> None:
        """Add one controller's pods. This loop runs for every pod, so it makes few calls."""
        if not self._selection.has_namespace(next(iter(pods.values())).namespace):
            return
        of_node, singled_out, young_after = self._of_node, self._singled_out, self._young_after
        share_a_spec = "/ReplicaSet/" in owner
        judged: Pod | None = None  # the pod whose verdict `group` holds
        if share_a_spec and (passed := self._obstacles.passed.get(owner)):
            judged, group = passed.pod, Group(passed.workload.ref.key, ())
            keys = groups[group]
        for key, pod in pods.items():
            meta, node = pod.metadata, pod.spec.node_name
            if node not in of_node or pod.finished:
                continue
            if not (share_a_spec and judged and _are_alike(pod, judged)):
                judged = pod
                group = Group(*self._obstacles.of_spec(pod))
                keys = groups[group]
            started = pod.status.start_time
            if (
                of_node[node]
                or key in singled_out
                or meta.deletion_timestamp
                or marks.MOVED_AT in meta.annotations
                or not started
                or started > young_after
            ):
                groups[Group(group.workload, self._of_pod(key, pod, group))].append(key)
            else:
                keys.append(key)

    def _of_pod(self, key: str, pod: Pod, group: Group) -> tuple[Obstacle, ...]:
        if key in self._evacuated:
            return ()
        of_age = self._obstacles.of_age(pod)
        found = (*group.obstacles, *self._of_node[pod.spec.node_name], *of_age)
        if key not in self._unmeasured:
            return found
        # A pod that is starting, or whose node is down, is expected to have none.
        return *found, Obstacle.of(_NO_METRICS, passing=any(each.passing for each in found))


def _are_alike(pod: Pod, sibling: Pod) -> bool:
    meta, other = pod.metadata, sibling.metadata
    if meta.labels != other.labels or _as_admitted(pod.spec) != _as_admitted(sibling.spec):
        return False
    if (meta.generation > 1 or other.generation > 1) and _sizes(pod) != _sizes(sibling):
        return False  # one was resized in place
    return have_same_marks(pod, sibling)


def _as_admitted(spec: PodSpec) -> object:
    """What admission may have set otherwise for an earlier pod of the same template."""
    return spec.priority, spec.scheduler_name, spec.resource_claims, len(spec.volumes)


def _sizes(pod: Pod) -> object:
    return [container.resources for container in pod.spec.containers]
