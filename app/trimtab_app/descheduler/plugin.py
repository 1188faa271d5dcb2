"""What every plugin's arguments share, and what they are turned into."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from math import ceil
from typing import Any, ClassVar

from trimtab.base.clock import format_duration
from trimtab.base.strategy_names import StrategyName
from trimtab_app.descheduler.fields import Fields
from trimtab_app.descheduler.selectors import LabelSelector, Namespaces

Values = dict[str, Any]  # settings, as they are written
Note = Callable[[str], None]  # tells the user what is narrower now, or has no equal

_DAY_SECONDS = 86400


class LostRestrictionError(Exception):
    """Trimtab would move what the policy holds back. The text names the field and the cure."""


@dataclass
class Work:
    """What one plugin of one profile asks of a strategy. It becomes a scope."""

    strategy: StrategyName
    conditions: Values  # which pods
    terms: Values = field(default_factory=dict)  # what a scope of `repair` or `renew` looks for
    # What cannot differ from scope to scope.
    scoring: dict[str, float] = field(default_factory=dict)
    max_requested: dict[str, float] = field(default_factory=dict)
    uses_metrics: bool = False
    most_per_node: int | None = None

    @property
    def clears_pods(self) -> bool:
        return bool(self.terms.keys() & {"failed_after", "succeeded_after"})


class Arguments(Fields):
    api_version: str = ""
    kind: str = ""


class Plugin(Arguments):
    """The arguments of a plugin that evicts. Its class has the plugin's name."""

    extension_point: ClassVar[str] = "deschedule"

    @abstractmethod
    def work(self, note: Note) -> Work | None:
        """None if nothing of it carries over."""


class SelectingPlugin(Plugin):
    namespaces: Namespaces = Namespaces()
    label_selector: LabelSelector = LabelSelector()

    @property
    def conditions_on_pods(self) -> Values:
        return self.namespaces.conditions | {"pod_selector": ",".join(self.label_selector.terms)}


def duration_text(seconds: float) -> str:
    """Rounded up, since each duration is a wait."""
    days, rest = divmod(ceil(seconds), _DAY_SECONDS)
    return f"{days}d" if days and not rest else format_duration(timedelta(seconds=ceil(seconds)))
