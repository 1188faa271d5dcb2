"""`trimtab move -o json` and `trimtab cleanup -o json`."""

from trimtab.objects.kinds import Json
from trimtab_app.cleanup import CleanupResult
from trimtab_executor.outcomes import Outcome


def outcome_json(pod: str, target: str, outcome: Outcome) -> Json:
    return {
        "pod": pod,
        "to": target or None,
        "result": outcome.result,
        "reason": outcome.reason,
        "code": outcome.code,
        "cure": outcome.cure,
        "replacement": outcome.replacement,
        "landed_on": outcome.landed_on,
    }


def cleanup_json(result: CleanupResult) -> Json:
    moves = [outcome_json(move.pod_key, move.target, outcome) for move, outcome in result.outcomes]
    printed: Json = {"moves": moves, "left_to": result.live_executors}
    if result.ungated:
        printed["ungated"] = result.ungated
    if result.released:
        printed["released"] = result.released
    return printed
