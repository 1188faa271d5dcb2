"""What became of each move of a plan."""

from enum import Enum, auto
from typing import NamedTuple

from trimtab.files.plan_file import SavedMove
from trimtab.messages.move import Move
from trimtab_executor.outcomes import Outcome


class Fate(Enum):
    MOVED = auto()
    DONE_EARLIER = auto()
    STALE = auto()  # the cluster, or the settings, no longer allow it as it was planned
    NOT_TRIED = auto()  # all moving was stopped
    FAILED = auto()  # it was tried, and the pod is not where the plan wanted it


class MoveReport(NamedTuple):
    saved: SavedMove
    fate: Fate
    outcome: Outcome
    move: Move | None = None  # None if it gets no Event and no audit record

    @classmethod
    def of(cls, saved: SavedMove, outcome: Outcome, move: Move | None = None) -> "MoveReport":
        """For a move that was tried, now or earlier."""
        if outcome.result != "moved" or not saved.may_land_on(outcome.landed_on):
            return cls(saved, Fate.FAILED, outcome, move)
        return cls(saved, Fate.MOVED if move else Fate.DONE_EARLIER, outcome, move)

    @property
    def succeeded(self) -> bool:
        return self.fate in (Fate.MOVED, Fate.DONE_EARLIER)
