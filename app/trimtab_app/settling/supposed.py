"""A copy of a cluster and its metrics, as planned moves would leave them."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from msgspec.structs import replace

from trimtab.base.arrays import Floats
from trimtab.base.clock import format_time
from trimtab.cluster.state import Cluster
from trimtab.criteria.table import CHANNELS
from trimtab.guards.obstacles import Obstacles
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.move import Move
from trimtab.objects import marks
from trimtab.objects.meta import Condition
from trimtab.objects.node_hold import PACK, hold_taint
from trimtab.objects.pods import Pod, PodStatus
from trimtab_app.plan_pass import Inputs
from trimtab_planner.node_loads import Measurements, NodeLoads
from trimtab_planner.pool_plan import PlannedMove

_READY = (Condition(type="Ready", status="True"),)


class SupposedCluster:
    """A new pod has its old pod's name, and may be moved again unless it is told to `rest`."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, real = inputs, inputs.cluster
        self._cluster = Cluster(chain(*real.by_kind.values(), real.unreadable.values()))
        self._loads = NodeLoads(real, Measurements(inputs.usage))
        self._usage = {node.node: node for node in inputs.usage}
        self._restless: set[str] = set()  # these two hold pod keys
        self._awaiting_a_node: set[str] = set()

    def inputs(self) -> Inputs:
        real = self._inputs
        obstacles = Obstacles(self._cluster, real.settings, real.now, real.pacing)
        usage = list(self._usage.values())
        return real._replace(cluster=self._cluster, obstacles=obstacles, usage=usage)

    def awaits_a_node(self, move: Move) -> bool:
        """Whether this move only repeats one whose stand-in has no node to go to."""
        return not move.target and move.pod_key in self._awaiting_a_node

    def carry_out(self, moves: Iterable[PlannedMove]) -> None:
        for move in (each.move for each in moves):
            if move.only_removes:
                self._remove(move)
            elif move.target:
                self._start(move.pod_key, move.target)
                self._restless.add(move.pod_key)
            else:
                self._awaiting_a_node.add(move.pod_key)
            if move.for_pod:
                self._start(move.for_pod, move.source)
                self._mark_as_just_moved(move.for_pod)
            if move.strategy == PACK:
                self._hold(move.source)

    def rest(self, pod_keys: Iterable[str]) -> bool:
        """Let none of these pods move a second time. False if that changes nothing."""
        resting = self._restless.intersection(pod_keys)
        self._restless -= resting
        for key in resting:
            self._mark_as_just_moved(key)
        return bool(resting)

    def _remove(self, move: Move) -> None:
        """The scheduler places the replacement of an unready pod. Its own node is our guess."""
        if move.clears or not move.source:
            self._cluster.remove("Pod", move.pod_key)
        else:
            self._start(move.pod_key, move.source)
            self._mark_as_just_moved(move.pod_key)

    def _start(self, key: str, node: str) -> None:
        pod = self._cluster.pods.by_key[key]
        usage = self._loads.usage_of(self._inputs.cluster.pods.by_key[key])
        self._set_usage(key, pod.spec.node_name, None)
        self._set_usage(key, node, usage)
        # It is too new for `renew`, yet has run for long enough to be moved.
        metadata = replace(pod.metadata, creation_timestamp=self._inputs.now)
        status = PodStatus(phase="Running", start_time=pod.started, conditions=_READY)
        spec = replace(pod.spec, node_name=node)
        self._cluster.put(replace(pod, metadata=metadata, spec=spec, status=status))

    def _mark_as_just_moved(self, key: str) -> None:
        pod: Pod = self._cluster.pods.by_key[key]
        annotations = pod.annotations | {marks.MOVED_AT: format_time(self._inputs.now)}
        self._cluster.put(replace(pod, metadata=replace(pod.metadata, annotations=annotations)))

    def _hold(self, name: str) -> None:
        node = self._cluster.nodes.by_key[name]
        hold = hold_taint(self._inputs.now + self._inputs.settings.pack.hold)
        taints = (*(each for each in node.spec.taints if each.key != hold.key), hold)
        self._cluster.put(replace(node, spec=replace(node.spec, taints=taints)))

    def _set_usage(self, key: str, name: str, usage: Floats | None) -> None:
        """None takes the pod's usage off the node."""
        node = self._usage.get(name)
        if node is None:
            return
        pods = dict(node.pods)
        change = -np.array(pods.pop(key, (0.0,) * len(CHANNELS)))
        if usage is not None:
            pods[key] = tuple(usage.tolist())
            change += usage
        self._usage[name] = _changed_by(change, node).model_copy(update={"pods": pods})


def _changed_by(change: Floats, node: NodeUsage) -> NodeUsage:
    if (reading := node.reading) is None:
        return node
    amounts = {
        channel.name: max(0.0, amount + more)
        for channel, amount, more in zip(
            CHANNELS, reading.usage.by_channel(), change.tolist(), strict=True
        )
        if amount is not None
    }
    reading = reading.model_copy(update={"usage": reading.usage.model_copy(update=amounts)})
    return node.model_copy(update={"reading": reading})
