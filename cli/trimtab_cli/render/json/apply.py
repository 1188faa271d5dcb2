"""`trimtab apply -o json`."""

from collections.abc import Iterable

from trimtab.objects.kinds import Json
from trimtab_app.apply.report import Fate, MoveReport
from trimtab_cli.render.json.moves import outcome_json


def apply_json(reports: Iterable[MoveReport]) -> Json:
    moves = [
        outcome_json(saved.pod, saved.target, outcome)
        | {
            "from": saved.source or None,
            "method": saved.method,
            "strategy": saved.strategy,
            "stale": fate is Fate.STALE,
        }
        for saved, fate, outcome, _ in reports
    ]
    return {"moves": moves}
