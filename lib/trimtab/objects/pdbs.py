"""PodDisruptionBudgets."""

from trimtab.objects.meta import (
    EMPTY,
    Condition,
    LabelSelector,
    Object,
    Struct,
    Time,
)


class PdbSpec(Struct, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class PdbStatus(Struct, frozen=True):
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, Time] = EMPTY  # about to go, and already taken off that number
    conditions: tuple[Condition, ...] = ()

    @property
    def lacks_a_healthy_pod(self) -> bool:
        """With every pod healthy, the PDB will never allow more than it does now."""
        return self.current_healthy < self.expected_pods


class PodDisruptionBudget(Object, frozen=True):
    spec: PdbSpec = PdbSpec()
    status: PdbStatus = PdbStatus()
