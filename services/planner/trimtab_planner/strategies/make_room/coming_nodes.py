"""Signs that a node autoscaler is already bringing a node for a Pending pod."""

import re
from datetime import datetime, timedelta

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import AUTOSCALER_STATUS, Cluster
from trimtab.fit.placement import Placement
from trimtab.objects import marks
from trimtab.objects.meta import condition
from trimtab.objects.node_autoscalers import is_karpenters
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod
from trimtab.objects.temporary_taints import is_temporary
from trimtab_planner.strategies.make_room.pending_pod import PendingPod

_LONGEST_START = timedelta(minutes=15)  # cluster-autoscaler's default for a node to come
# Karpenter shows its intent only in NodeClaims, which we do not watch.
_KARPENTERS_TURN = timedelta(minutes=2)
# The status is YAML, but was once plain text: "ScaleUp: InProgress".
_SCALING_UP = re.compile(r"scaleUp:\s+(status:\s+)?InProgress", re.IGNORECASE)


class ComingNodes:
    def __init__(self, cluster: Cluster, placement: Placement, now: datetime) -> None:
        self._placement, self._now, self._table = placement, now, cluster.table
        self._starting = [node for node in cluster.table.nodes if self._is_starting(node)]
        self._has_karpenter = cluster.table.where(is_karpenters).any()
        self._is_scaling_up = any(
            each.name == AUTOSCALER_STATUS and _SCALING_UP.search(each.data.get("status", ""))
            for each in cluster.config_maps
        )

    def starting_node_for(self, pending: PendingPod) -> str | None:
        """A node that has registered, and will take the pod once it is ready."""
        if not self._starting:
            return None
        table, needs = self._table, pending.needs
        fitting = table.chosen_by(needs.nodes) & table.selected(needs.volume_affinity)
        for resource, amount in needs.requests.items():
            fitting &= self._placement.free(resource) >= amount
        for node in self._starting:
            lasting = (each for each in node.spec.taints if each.hard and not is_temporary(each))
            if fitting[table.rows[node.name]] and all(
                any(each.tolerates(taint) for each in needs.nodes.tolerations) for taint in lasting
            ):
                return node.name
        return None

    def why_left_to_autoscaler(self, pod: Pod) -> Refusal | None:
        since = condition(pod.status.conditions, "PodScheduled").last_transition_time
        if since is None:
            return None
        if self._is_scaling_up and self._now - since < _LONGEST_START:
            return Refusal("cluster-autoscaler is adding nodes", code="node-is-coming")
        if self._has_karpenter and self._now - since < _KARPENTERS_TURN:
            return Refusal("Karpenter may be adding a node for it", code="node-is-coming")
        return None

    def _is_starting(self, node: Node) -> bool:
        created = node.metadata.creation_timestamp
        if created is None or self._now - created > _LONGEST_START:
            return False
        if node.spec.unschedulable or marks.marked_for_removal(node):
            return False
        return not node.ready or any(each.hard and is_temporary(each) for each in node.spec.taints)
