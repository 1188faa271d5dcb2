"""`scoring`: how criteria are weighed, and when a node is hot."""

import re
from collections.abc import Collection
from datetime import timedelta
from fractions import Fraction
from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from trimtab.criteria.table import CRITERIA
from trimtab.settings.section import Section
from trimtab.settings.values import Duration

# The judgment `cpu/memory: 2` says that CPU matters twice as much as memory.
COMPARISONS = tuple(f"{one.name}/{other.name}" for one, other in combinations(CRITERIA, 2))
_DEFAULT_JUDGMENTS = {
    f"{earlier}/{criterion.name}": float(ratio)
    for criterion in CRITERIA
    for earlier, ratio in criterion.judgments.items()
}
_DECIMAL = r"\d{0,3}(\.\d+)?(?<=\d)"
_FRACTION = r"\d{1,3} */ *[1-9]\d{0,2}"


def is_on_the_scale(judgment: float) -> bool:
    """AHP's scale runs from 1/9, which may be written 0.11, to 9."""
    return 0.11 <= judgment <= 9


def _parse_judgment(value: object) -> float:
    if re.fullmatch(f"{_DECIMAL}|{_FRACTION}", str(value)):
        ratio = float(Fraction(str(value).replace(" ", "")))
        if is_on_the_scale(ratio):
            return ratio
    raise ValueError(f"{value!r} is not a number or fraction from 1/9 to 9")


def _without_empty_judgments(given: object) -> object:
    if not isinstance(given, dict):
        return given
    empty = [pair for pair in COMPARISONS if given.get(pair) is None]
    return {pair: ratio for pair, ratio in given.items() if pair not in empty}


def _with_defaults(given: dict[str, float]) -> dict[str, float]:
    """Fill in the defaults, and turn `memory/cpu: 2` into `cpu/memory: 1/2`."""
    judgments: dict[str, float] = {}
    for pair, ratio in given.items():
        if pair not in COMPARISONS:
            pair, ratio = "/".join(reversed(pair.split("/"))), 1 / ratio
        if pair not in COMPARISONS or pair in judgments:
            raise ValueError(f"give each of {', '.join(COMPARISONS)} once at most, and no other")
        judgments[pair] = ratio
    return _DEFAULT_JUDGMENTS | judgments


Judgments = Annotated[
    dict[str, Annotated[float, BeforeValidator(_parse_judgment)]],
    BeforeValidator(_without_empty_judgments),
    AfterValidator(_with_defaults),
]


class Scoring(Section):
    judgments: Judgments = Field(default_factory=dict)
    adaptive: bool = False
    method: Literal["topsis", "sum"] = "topsis"
    reference: Literal["absolute", "relative"] = "absolute"
    high: float = Field(default=1.25, ge=1)  # times the pool's mean score: above it a node is hot
    low: float = Field(default=0.75, ge=0, le=1)  # likewise: below it a node is cold
    confirm: int = Field(default=3, ge=1)  # checks in a row before a node is hot
    hold: Duration = timedelta(minutes=10)  # how long a node stays a source after it was hot
    floor: float = Field(default=0.4, ge=0, le=1)  # a node with every share under it is not hot
    ceiling: float = Field(default=0.8, gt=0, le=2)  # a node with any share over it is hot
    # A node whose pods wait for a core for more of the time is hot. With 0, waiting is ignored.
    contention: float = Field(default=0.25, ge=0, le=1)
    _only_ceiling_counts: bool = PrivateAttr(default=False)

    @property
    def only_ceiling_counts(self) -> bool:
        """Packing loads nodes above their pool's mean on purpose, so that makes none hot."""
        return self._only_ceiling_counts

    def for_strategies(self, names: Collection[str]) -> Self:
        scoring = self.model_copy()
        scoring._only_ceiling_counts = "pack" in names  # noqa: SLF001
        return scoring

    @model_validator(mode="after")
    def _floor_is_under_ceiling(self) -> Self:
        if self.floor > self.ceiling:
            raise ValueError(f"floor ({self.floor}) must not be above ceiling ({self.ceiling})")
        return self
