"""`planning`: which pods may move, when, and how many."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode

from trimtab.base.strategy_names import StrategyName
from trimtab.objects.meta import Labels
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings.scopes import PriorityLimit, SelectorText
from trimtab.settings.section import Section
from trimtab.settings.values import Duration, PositiveDuration, Zone, as_list
from trimtab.settings.windows import parse_window


def _as_list_of_windows(value: object) -> object:
    """A window may itself contain commas and spaces, so a plain string is one window."""
    return [value] if isinstance(value, str) and not value.startswith("[") else as_list(value)


def _valid_window(text: str) -> str:
    parse_window(text)
    return text


Windows = Annotated[
    tuple[Annotated[str, AfterValidator(_valid_window)], ...],
    NoDecode,
    BeforeValidator(_as_list_of_windows),
]
Waiver = Literal["spot", "empty-dir", "host-path", "data-stores"]


class Ingredients(Section):
    """The parts of the `trimtab` policy. docs/measurements.md shows what each earns."""

    history: bool = True  # every scenario but the present
    risk: bool = True  # of overload
    forecast: bool = True  # sources that are not yet hot
    daily: bool = True  # the scenarios that go by the time of day
    costs: bool = True  # of start-up, priority, QoS, constraints and images
    chains: bool = True  # swaps, and moves that make way for another
    fragmentation: bool = False  # a cost for taking the last room for the largest pod
    feedback: bool = False  # backing off a workload whose moves do not help


class Planning(Section):
    strategies: Annotated[tuple[StrategyName, ...], NoDecode, BeforeValidator(as_list)] = (
        "balance",
    )
    policy: Literal["trimtab", "ktahp"] = "trimtab"
    pod_selector: SelectorText = ""
    node_selector: SelectorText = ""
    max_priority: PriorityLimit = None
    min_pod_age: Duration = timedelta(minutes=5)
    rest: Duration = timedelta(hours=1)  # how long a moved pod is left alone
    hpa_cooldown: Duration = timedelta(minutes=5)
    evict: bool = False
    # The guards to waive for every pod.
    allow: Annotated[tuple[Waiver, ...], NoDecode, BeforeValidator(as_list)] = ()
    autoscaled: Literal["auto"] | bool = "auto"  # whether a node autoscaler manages the nodes
    max_in_flight: int | None = Field(default=None, ge=1)  # guards/caps.py has the defaults
    max_in_flight_per_namespace: int | None = Field(default=None, ge=1)
    max_moves_per_hour: int | None = Field(default=None, ge=0)
    command_ttl: PositiveDuration = timedelta(minutes=5)
    review_after: PositiveDuration = timedelta(hours=1)
    windows: Windows = ()
    time_zone: Zone = "UTC"
    ingredients: Ingredients = Ingredients()

    @property
    def goes_by_load(self) -> bool:
        """Whether any strategy is on that plans pool by pool, from metrics."""
        return any(name != "evacuate" for name in self.strategies)

    def selects_pod(self, labels: Labels) -> bool:
        return selects_text(self.pod_selector, labels)

    def selects_node(self, labels: Labels) -> bool:
        return selects_text(self.node_selector, labels)
