"""The headings under which a plan lists the pods that stay."""

from trimtab_app.cluster_plan import ClusterPlan
from trimtab_planner.pool_plan import Skip
from trimtab_planner.strategies.balance.waiting import OWN_LIMIT

_TITLES = {
    "repair": "Misplaced pods that stay",
    "balance": "Pods on hot nodes that may not move",
    "make-room": "Pending pods that get no moves",
    "renew": "Pods that are due, but stay",
    "pack": "Pods that keep a node from being emptied",
}


def skips_by_title(plan: ClusterPlan) -> dict[str, list[Skip]]:
    found: dict[str, list[Skip]] = {}
    for skip in plan.skipped_in_pools:
        found.setdefault(_title(skip), []).append(skip)
    return found


def _title(skip: Skip) -> str:
    if skip.code == OWN_LIMIT.code:  # its node is not hot
        return "Pods that no move would help"
    return _TITLES.get(skip.strategy, f"Pods that {skip.strategy} leaves")
