"""What moving one pod would do to all the constraints on it, taken together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.fit.objections import Objection
from trimtab.fit.violations.constraint import Constraint, Rank

# So far apart that no gain of one rank outweighs a gain of the rank above.
WEIGHTS = {Rank.REQUIRED: 10**10, Rank.PREFERRED: 10**4, Rank.UNSTATED: 1}

_WOULD_BREAK = {
    "node-affinity": "node selector or node affinity",
    "taints": "a taint it does not tolerate",
    "soft-taints": "a PreferNoSchedule taint",
    "replicas": "its replicas would pile up there",
}


class Effect(NamedTuple):
    constraint: Constraint
    changes: Counts  # in its cost, for each target
    is_wanted: bool  # the settings ask for it to be mended

    @property
    def objection(self) -> Objection:
        rule = self.constraint.rule
        return _WOULD_BREAK.get(rule, f"it would break the rule {rule}"), self.changes > 0


@dataclass(frozen=True)
class Effects:
    each: list[Effect]
    barred_for_preferences: Mask  # the targets that only a required rule may send the pod to

    def mending_targets(self) -> Mask:
        """Where the pod would mend a constraint, and harm none of the same rank or a higher one."""
        mending = np.zeros_like(self.barred_for_preferences)
        harming = mending.copy()
        for rank in Rank:
            of_rank = [effect for effect in self.each if effect.constraint.rank is rank]
            for effect in of_rank:
                harming |= effect.changes > 0
            for effect in of_rank:
                if effect.is_wanted:
                    mending |= (effect.changes < 0) & ~harming
            harming |= self.barred_for_preferences
        return mending

    def gains(self) -> Counts:
        """For each target. Harm to a constraint counts even if nobody asked for it to be mended."""
        gains = np.zeros(len(self.barred_for_preferences), np.int64)
        for constraint, changes, is_wanted in self.each:
            gains -= WEIGHTS[constraint.rank] * (changes if is_wanted else np.maximum(changes, 0))
        return gains
