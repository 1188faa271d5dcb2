"""The two plugins that become `balance` and `pack`."""

import re
from math import ceil
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from trimtab.settings.scoring import Scoring
from trimtab_app.descheduler.fields import Count, Fields
from trimtab_app.descheduler.plugin import LostRestrictionError, Note, Plugin, Work
from trimtab_app.descheduler.selectors import Namespaces


def _resource_name(name: str) -> str:
    """A misspelt one would be a threshold that every node meets."""
    if not re.fullmatch(
        r"cpu|memory|pods|ephemeral-storage|MetricResource|hugepages-.+|.+/.+", name
    ):
        raise ValueError("it is not a resource such as cpu, memory, pods or nvidia.com/gpu")
    return name


Resource = Annotated[str, Field(max_length=320), AfterValidator(_resource_name)]
Percent = Annotated[float, Field(ge=0, le=100, strict=True)]
Thresholds = Annotated[dict[Resource, Percent], Field(min_length=1)]

_BALANCED = ("cpu", "memory")


class UtilizationPlugin(Plugin):
    extension_point = "balance"

    thresholds: Thresholds
    number_of_nodes: Count = 0
    evictable_namespaces: Namespaces = Namespaces()

    def _refuse_number_of_nodes(self) -> None:
        if self.number_of_nodes:
            raise LostRestrictionError(
                f"numberOfNodes has no equal: Trimtab would not wait until more than "
                f"{self.number_of_nodes} nodes are underused. Remove it, if that will do"
            )


class MetricsUtilization(Fields):
    source: Literal["", "KubernetesMetrics", "Prometheus"] = ""
    metrics_server: bool = False
    prometheus: dict[str, Any] = Field(default_factory=dict)


class EvictionLimits(Fields):
    node: Count | None = None


class LowNodeUtilization(UtilizationPlugin):
    target_thresholds: Thresholds
    use_deviation_thresholds: bool = False
    metrics_utilization: MetricsUtilization = MetricsUtilization()
    eviction_limits: EvictionLimits = EvictionLimits()

    def work(self, note: Note) -> Work | None:
        if why := self._why_left_out():
            note(f"it is left out, since {why}")
            return None
        self._refuse_number_of_nodes()
        if others := sorted(self.target_thresholds.keys() - _BALANCED):
            note(f"its thresholds for {' and '.join(others)} have no equal, and are dropped")
        for resource in sorted(_BALANCED - self.target_thresholds.keys()):
            note(f"Trimtab balances {resource} too, at the same threshold")
        note("thresholds has no equal: a pod goes to any node that it does not overload")
        metrics = self.metrics_utilization
        return Work(
            "balance",
            self.evictable_namespaces.conditions,
            scoring=self._scoring(note),
            uses_metrics=metrics.metrics_server or metrics.source == "KubernetesMetrics",
            most_per_node=self.eviction_limits.node,
        )

    @property
    def _target(self) -> float:
        """As a share. Trimtab has one for all resources, so it takes the highest."""
        return max(self.target_thresholds.get(resource, 0) for resource in _BALANCED) / 100

    def _why_left_out(self) -> str | None:
        if self.metrics_utilization.source == "Prometheus":
            return (
                "Trimtab cannot balance by its Prometheus query. To balance by real use, add "
                "balance to planning.strategies and set metrics.source to prometheus"
            )
        if self.target_thresholds.keys().isdisjoint(_BALANCED):
            return "it has no threshold for cpu or memory, which are what Trimtab balances"
        if self._target == 1:
            return "Trimtab would use its highest target, and no node passes 100%"
        if self.eviction_limits.node == 0:
            return "its evictionLimits allow no eviction"
        return None

    def _scoring(self, note: Note) -> dict[str, float]:
        target, defaults = self._target, Scoring()
        if not self.use_deviation_thresholds:
            note(
                f"targetThresholds became scoring.floor. A node that passes {target:.0%} is hot "
                "only if it is also well above its pool's mean, or above scoring.ceiling"
            )
            return {"floor": round(target, 4)}
        # At the floor and above it, `high` times the mean is at least `target` above the mean.
        floor = min(max(defaults.floor, 2 * target), 1)
        high = max(defaults.high, ceil(100 * floor / (floor - target)) / 100)
        note(
            f"{100 * target:g} points above the mean became scoring.high and scoring.floor. "
            "A node above scoring.ceiling is hot whatever the mean"
        )
        return {"floor": round(floor, 4), "high": high}


class HighNodeUtilization(UtilizationPlugin):
    eviction_modes: list[Literal["OnlyThresholdingResources"]] = Field(default_factory=list)

    def work(self, note: Note) -> Work:
        self._refuse_number_of_nodes()
        note("Trimtab empties a node wholly or not at all, so one pod that stays keeps its node")
        requesting = {"requesting": list(self.thresholds) if self.eviction_modes else []}
        shares = {name: round(percent / 100, 6) for name, percent in self.thresholds.items()}
        return Work("pack", self.evictable_namespaces.conditions | requesting, max_requested=shares)
