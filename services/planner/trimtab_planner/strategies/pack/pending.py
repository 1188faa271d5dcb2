"""While a pod waits for room that a pool could give it, none of that pool's nodes is spare."""

from trimtab.base.arrays import Indexes
from trimtab.cluster.needs import Needs
from trimtab.cluster.resources import EGRESS, INGRESS
from trimtab.cluster.state import Cluster
from trimtab.fit.placement import Placement
from trimtab.guards.pending_pods import is_unschedulable
from trimtab.guards.targets import TargetRules


def pods_lacking_room(cluster: Cluster, rules: TargetRules, rows: Indexes) -> list[str]:
    """Their keys. A pod that no node of the pool would suit, even when empty, does not count.

    Nor does one whose room `make-room` has reserved.
    """
    placement = rules.placement
    verdicts: dict[tuple[int, bool], bool] = {}  # replicas share their needs
    waiting = []
    for pod in cluster.pods_by_node[""]:
        if pod.live and not (pod.spec.scheduling_gates or pod.key in rules.reserved):
            needs, turned_away = cluster.needs(pod), is_unschedulable(pod)
            if (key := (id(needs), turned_away)) not in verdicts:
                verdicts[key] = _suits_but_for_room(needs, placement, rows) and (
                    turned_away or not placement.fit(needs).ok.any()
                )
            if verdicts[key]:
                waiting.append(pod.key)
    return sorted(waiting)


def _suits_but_for_room(needs: Needs, placement: Placement, rows: Indexes) -> bool:
    table = placement.table
    suits = table.tolerated(needs.nodes.tolerations) & table.chosen_by(needs.nodes)
    lacks_room = suits & False
    for resource, amount in needs.requests.items():
        if resource not in (INGRESS, EGRESS):
            suits = suits & (table.allocatable(resource) >= amount)
        lacks_room |= table.allocatable(resource) - table.requested[resource] < amount
    return bool((suits & lacks_room)[rows].any())
