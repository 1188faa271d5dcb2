"""`trimtab plan -o json`."""

from trimtab.criteria.table import CRITERIA
from trimtab.messages.scores import Shares
from trimtab.objects.kinds import Json
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.reach.tally import Portion, Reach
from trimtab_cli.render.pack_summary import pack_json

_DECIMALS = 6


def plan_json(plan: ClusterPlan) -> Json:
    before, after = plan.imbalance
    return {
        **({"drain": sorted(plan.going)} if plan.inputs.drain else {}),
        "weights": _shares_json(plan.weights),
        "nodes": [
            {
                "name": score.node,
                "pool": score.pool,
                "score": _rounded(score.score),
                "state": score.state,
                "reason": score.reason,
                "utilization": _shares_json(score.utilization),
                "utilization_after": _shares_json(plan.utilization_after(score)),
            }
            for score in plan.scores
        ],
        "moves": [
            {
                "pod": planned.move.pod_key,
                "uid": planned.move.pod_uid,
                "from": planned.move.source or None,
                "to": planned.move.target or None,
                "method": planned.move.method,
                "reason": planned.reason,
                "strategy": planned.move.strategy,
                **({"for": planned.move.for_pod} if planned.move.for_pod else {}),
            }
            for planned in plan.moves
        ],
        "skipped": [
            {
                "pod": skip.pod,
                "node": skip.node,
                "reason": skip.reason,
                "code": skip.code,
                "cure": skip.cure,
                "strategy": skip.strategy,
            }
            for skip in plan.skipped
        ],
        "imbalance": {"before": _rounded(before), "after": _rounded(after)},
        **({"reach": _reach_json(plan.reach)} if plan.reach else {}),
        **pack_json(plan),
        "notes": plan.notes,
        "warnings": plan.warnings,
    }


def _reach_json(reach: Reach) -> Json:
    return {
        "basis": "usage" if reach.measured else "requests",
        "movable": _portion_json(reach.movable),
        "held_back": [
            {
                "code": part.code,
                "passing": part.passing,
                **_portion_json(part.portion),
                "workloads": part.workloads,
                "examples": [example._asdict() for example in part.examples],
                "cure": part.cure,
                "freed": _portion_json(part.freed),
                "also": part.also,
            }
            for part in reach.held_back
        ],
        "nodes_own": _portion_json(reach.of_nodes),
    }


def _portion_json(portion: Portion) -> Json:
    return {"pods": portion.pods, "share": _shares_json(portion.shares)}


def _shares_json(shares: Shares | None) -> dict[str, float | None]:
    values = shares.by_criterion() if shares else dict.fromkeys(CRITERIA)
    return {criterion.name: _rounded(value) for criterion, value in values.items()}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, _DECIMALS)
