"""Which nodes are ruled out for a pod, and why."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.base.words import pluralize

Objection = tuple[str, Mask]  # a reason, and the nodes that it rules out


class Fit:
    """Which nodes can take a pod, and why the others cannot."""

    def __init__(self, objections: Iterable[Objection]) -> None:
        self.objections = list(objections)
        self.ok: Mask = ~np.logical_or.reduce([mask for _, mask in self.objections])

    def why_not(self, row: int) -> str | None:
        """The first reason that rules this node out."""
        return next((reason for reason, mask in self.objections if mask[row]), None)

    def explain(self, among: Mask) -> str:
        """How many of these nodes each reason rules out, counting each node once."""
        tally: Counter[str] = Counter()
        for reason, mask in self.objections:
            tally[reason] += int(np.count_nonzero(mask & among))
            among = among & ~mask
        return ", ".join(f"{why} ({pluralize(n, 'node')})" for why, n in tally.most_common() if n)
