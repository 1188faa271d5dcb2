"""Why a node is left alone although its tasks wait for CPU, or because they do not."""

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few
from trimtab.load.contention import is_excused, waits_for_another_cause
from trimtab_planner.pool_plan import PoolPlan
from trimtab_planner.strategies.interface import PlanInputs

OWN_LIMIT = Refusal(
    "its own CPU limit can account for its waiting, and no move would cure that",
    code="own-cpu-limit",
    cure="raise or remove its CPU limit",
)


def note_waiting(plan: PoolPlan, inputs: PlanInputs) -> None:
    """The notes have no figures, which would change the pool's status every cycle."""
    scoring = inputs.settings.scoring
    throttled, unexplained, excused = [], [], []
    for name, score in inputs.pool.score_of.items():
        contention, shares = score.contention, score.utilization
        if not (contention and shares) or score.source or score.confirming:
            continue
        if not inputs.candidates.selection.has_node(name):
            continue
        if is_excused(shares.cpu, contention, scoring):
            excused.append(name)
        elif waits_for_another_cause(contention, scoring) and not contention.throttled:
            unexplained.append(name)
        elif waits_for_another_cause(contention, scoring):
            throttled.append(name)
            for pod in inputs.pods_on(name):
                if pod.key in contention.throttled:
                    plan.skip(pod.key, name, OWN_LIMIT)

    if throttled:
        plan.notes.append(
            f"Pods' own CPU limits can account for the waiting on {first_few(throttled)}, "
            "and no move would cure that. Raise or remove those limits."
        )
    if unexplained:
        plan.notes.append(
            f"Tasks wait for CPU on {first_few(unexplained)}, but nothing shows that cores are "
            "short there, so no pod moves for it."
        )
    if excused:
        plan.notes.append(
            f"CPU is above the ceiling on {first_few(excused)}, but nothing waits for a core."
        )
