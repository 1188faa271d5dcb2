"""While a pod waits for room that a pool could give it, none of that pool's nodes is spare."""

from trimtab.base.arrays import Indexes
from trimtab.cluster.needs import Needs
from trimtab.cluster.resources import EGRESS, INGRESS
from trimtab.cluster.state import Cluster
from trimtab.fit.placement import Placement
from trimtab.objects.meta import condition
from trimtab.objects.pods import Pod


def pods_lacking_room(cluster: Cluster, placement: Placement, rows: Indexes) -> list[str]:
    """Their keys. A pod that no node of the pool would suit, even when empty, does not count."""
    verdicts: dict[tuple[int, bool], bool] = {}  # replicas share their needs
    waiting = []
    for pod in cluster.pods_by_node[""]:
        if pod.live and not pod.spec.scheduling_gates:
            needs, turned_away = cluster.needs(pod), _is_unschedulable(pod)
            if (key := (id(needs), turned_away)) not in verdicts:
                verdicts[key] = _suits_but_for_room(needs, placement, rows) and (
                    turned_away or not placement.fit(needs).ok.any()
                )
            if verdicts[key]:
                waiting.append(pod.key)
    return sorted(waiting)


def _is_unschedulable(pod: Pod) -> bool:
    return condition(pod.status.conditions, "PodScheduled").reason == "Unschedulable"


def _suits_but_for_room(needs: Needs, placement: Placement, rows: Indexes) -> bool:
    table = placement.table
    suits = table.tolerated(needs.nodes.tolerations) & table.chosen_by(needs.nodes)
    lacks_room = suits & False
    for resource, amount in needs.requests.items():
        if resource not in (INGRESS, EGRESS):
            suits = suits & (table.allocatable(resource) >= amount)
        lacks_room |= table.allocatable(resource) - table.requested[resource] < amount
    return bool((suits & lacks_room)[rows].any())
