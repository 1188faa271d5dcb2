"""`trimtab simulate -o json`."""

from trimtab.objects.kinds import Json
from trimtab_app.simulator.comparison import Comparison
from trimtab_app.simulator.replay import ReplayResult
from trimtab_app.simulator.savings import Savings


def simulation_json(comparison: Comparison) -> Json:
    """Each policy's result is under `policies`. The first is repeated at the top level."""
    results = {run.policy: _run_json(run) for run in comparison.runs}
    first = results[comparison.runs[0].policy]
    return {**first, "policies": results, "warnings": comparison.warnings}


def _savings_json(savings: Savings) -> Json:
    return {
        "nodes": round(float(savings.nodes.mean()), 3),
        "node_hours": round(savings.node_hours, 3),
        "share": round(savings.share, 6),
        "cost": None if savings.cost is None else round(savings.cost, 6),
    }


def _run_json(run: ReplayResult) -> Json:
    return {
        "policy": run.policy,
        "imbalance": round(run.imbalance, 6),
        "overload_hours": round(run.overload_hours, 3),
        **({"savings": _savings_json(run.savings)} if run.savings else {}),
        "moves": [
            {
                "step": move.step,
                "pod": move.pod,
                "from": move.source,
                "to": move.target,
                "reason": move.reason,
                "strategy": move.strategy,
            }
            for move in run.moves
        ],
    }
