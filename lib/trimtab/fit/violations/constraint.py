"""One placement rule, as it bears on some pods."""

from abc import ABC, abstractmethod
from enum import IntEnum

from trimtab.base.arrays import Counts
from trimtab.objects.pods import Pod
from trimtab.settings.repair import RepairTerms, Rule

# The cost of one misplaced pod. Kubernetes weighs preferences from 1 to 100.
ONE_POD = 100


class Rank(IntEnum):
    """A move may mend one constraint at the expense of another only if that ranks lower."""

    REQUIRED = 0
    PREFERRED = 1
    UNSTATED = 2  # no manifest asks for it


_RANKS: dict[Rule, Rank] = {
    "node-affinity": Rank.REQUIRED,
    "taints": Rank.REQUIRED,
    "anti-affinity": Rank.REQUIRED,
    "spread": Rank.REQUIRED,
    "preferred-node-affinity": Rank.PREFERRED,
    "soft-taints": Rank.PREFERRED,
    "preferred-anti-affinity": Rank.PREFERRED,
    "soft-spread": Rank.PREFERRED,
    "replicas": Rank.UNSTATED,
}


class Constraint(ABC):
    """It has a cost, which is 0 while it is met. `row` is where the pod is in the node table."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.rank = rule, _RANKS[rule]

    @abstractmethod
    def relief(self, pod: Pod, row: int) -> int:
        """The most that moving this pod could lower the cost. This is quick."""

    @abstractmethod
    def changes(self, pod: Pod, row: int) -> Counts:
        """For each node, how the cost would change if the pod went there."""

    @abstractmethod
    def describe(self, pod: Pod, row: int) -> str:
        """What is wrong, in words that follow "mends" or "it breaks"."""

    def count(self, pod: Pod, row: int, sign: int) -> None:  # noqa: B027
        """A pod has come to a node (+1), or left one (-1)."""

    def is_among(self, terms: RepairTerms, row: int) -> bool:
        """Whether these settings ask for it to be mended."""
        return self.rule in terms.rules
