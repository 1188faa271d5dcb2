"""What waiting for a core does to a node's share of CPU."""

from trimtab.criteria.table import CONTENTION
from trimtab.load.hot import ROUNDING
from trimtab.messages.metrics import Contention
from trimtab.settings.scoring import Scoring

# Past `scoring.contention`, each point of waiting counts as this many points of CPU.
_SHARE_PER_WAITING = 0.4
_CALM = 0.05  # nothing is held up on a node whose tasks wait for less of the time than this
_MOST_EXCUSED = 0.1  # how far above the ceiling a calm node may be. A burst still needs room


def usable_part(cpu_share: float, for_cores: float, scoring: Scoring) -> float:
    """The part of its CPU that a node is taken to have, given how long its pods wait for a core.

    It puts the node at the ceiling when they wait for `scoring.contention` of the time. It sets in
    gradually, so that a node that is nearly contended draws no pods.
    """
    if for_cores <= scoring.contention:
        counts_as = scoring.ceiling * (for_cores / scoring.contention) ** 2
    else:
        counts_as = scoring.ceiling + _SHARE_PER_WAITING * (for_cores - scoring.contention)
    return max(cpu_share / counts_as, CONTENTION.least_usable) if counts_as > cpu_share else 1


def waits_beside_idle_cores(cpu_share: float, contention: Contention, scoring: Scoring) -> bool:
    """Whether the pods wait too long on a node that is too idle to count as above the ceiling."""
    counts_as = cpu_share / contention.usable
    return contention.for_cores > scoring.contention and counts_as <= scoring.ceiling + ROUNDING


def is_excused(cpu_share: float, contention: Contention, scoring: Scoring) -> bool:
    """Whether CPU is above the ceiling and does no harm. Waiting of any cause rules that out."""
    excess = cpu_share - scoring.ceiling
    return contention.waiting < _CALM and ROUNDING < excess <= _MOST_EXCUSED + ROUNDING


def waits_for_another_cause(contention: Contention, scoring: Scoring) -> bool:
    """Whether the node's tasks wait too long, though not demonstrably for a core."""
    return contention.for_cores <= scoring.contention < contention.waiting
