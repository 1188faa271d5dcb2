"""DefaultEvictor: the conditions that a profile puts on all of its plugins."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trimtab.base.clock import parse_duration
from trimtab.objects.selector_syntax import DNS_SUBDOMAIN
from trimtab.settings.scopes import Protection, SelectorText
from trimtab_app.descheduler.fields import Count, Fields, Whole, quoted
from trimtab_app.descheduler.plugin import Arguments, Note, Values, duration_text
from trimtab_app.descheduler.selectors import LabelSelector

OnByDefault = Literal[
    "PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"
]
OffByDefault = Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"]

_PROTECTIONS: dict[OffByDefault, Protection] = {
    "PodsWithPVC": "with-pvc",
    "PodsWithResourceClaims": "with-resource-claims",
    "PodsWithoutPDB": "without-pdb",
}
_ALWAYS_PROTECTED: dict[OnByDefault, str] = {
    "DaemonSetPods": "DaemonSet pods",
    "SystemCriticalPods": "system-critical pods",
}


class PriorityThreshold(Fields):
    value: Annotated[Whole, Field(ge=-(2**31), le=2_000_000_000)] | None = None
    name: str = ""

    @model_validator(mode="after")
    def _one_valid_limit(self) -> Self:
        if self.name and self.value is not None:
            raise ValueError("give a name or a value, not both")
        is_number = re.fullmatch(r"[0-9.]+(e[0-9]+)?", self.name.lower())
        if self.name and (is_number or not re.fullmatch(DNS_SUBDOMAIN, self.name.lower())):
            raise ValueError(f"{quoted(self.name)} is no name for a PriorityClass. Give its value")
        return self


class StorageClass(Fields):
    name: str


class ProtectedClaims(Fields):
    protected_storage_classes: list[StorageClass] = Field(default_factory=list)


class ProtectionConfig(Fields):
    claims: ProtectedClaims = Field(default=ProtectedClaims(), alias="PodsWithPVC")


class PodProtections(Fields):
    default_disabled: list[OnByDefault] = Field(default_factory=list)
    extra_enabled: list[OffByDefault] = Field(default_factory=list)
    config: ProtectionConfig = ProtectionConfig()


class DefaultEvictor(Arguments):
    label_selector: LabelSelector = LabelSelector()
    namespace_label_selector: LabelSelector = LabelSelector()
    node_selector: SelectorText = ""
    node_fit: bool = False  # Trimtab always checks the fit
    priority_threshold: PriorityThreshold = PriorityThreshold()
    min_replicas: Count = 0
    min_pod_age: Annotated[timedelta, BeforeValidator(lambda age: parse_duration(str(age)))] = (
        timedelta(0)
    )
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = ""
    pod_protections: PodProtections = PodProtections()
    # The deprecated way to say the same.
    evict_local_storage_pods: bool = False
    evict_daemon_set_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False
    ignore_pods_without_pdb: bool = Field(default=False, alias="ignorePodsWithoutPDB")

    @model_validator(mode="after")
    def _one_way_to_protect(self) -> Self:
        protections = self.pod_protections
        if self._flagged and (protections.default_disabled or protections.extra_enabled):
            raise ValueError(
                "descheduler refuses podProtections beside a deprecated flag such as "
                "ignorePvcPods. Keep only podProtections"
            )
        return self

    @property
    def _flagged(self) -> set[str]:
        flags = {
            "PodsWithLocalStorage": self.evict_local_storage_pods,
            "DaemonSetPods": self.evict_daemon_set_pods,
            "SystemCriticalPods": self.evict_system_critical_pods,
            "FailedBarePods": self.evict_failed_bare_pods,
            "PodsWithPVC": self.ignore_pvc_pods,
            "PodsWithoutPDB": self.ignore_pods_without_pdb,
        }
        return {name for name, is_set in flags.items() if is_set}

    def _switches(self, protection: OnByDefault | OffByDefault) -> bool:
        """Whether this protection is not as it is by default."""
        listed = (*self.pod_protections.default_disabled, *self.pod_protections.extra_enabled)
        return protection in listed or protection in self._flagged

    @property
    def frees_failed_bare_pods(self) -> bool:
        return self._switches("FailedBarePods")

    def conditions(self, note: Note) -> Values:
        if self.no_eviction_policy == "Preferred":
            note("noEvictionPolicy is always Mandatory: a pod marked prefer-no-eviction stays")
        return {
            "namespace_selector": ",".join(self.namespace_label_selector.terms),
            "pod_selector": ",".join(self.label_selector.terms),
            "node_selector": self._nodes(note),
            "max_priority": self._max_priority(note),
            "min_pod_age": duration_text(self.min_pod_age.total_seconds())
            if self.min_pod_age
            else None,
            "min_replicas": self.min_replicas if self.min_replicas > 1 else None,
            "protect": self._protect(note),
        }

    def _nodes(self, note: Note) -> str:
        if self.node_selector and self.node_fit:
            note("nodeSelector now limits the nodes that pods leave, as well as those they go to")
        elif self.node_selector:
            note("nodeSelector now limits the nodes, though without nodeFit descheduler ignores it")
        return self.node_selector

    def _max_priority(self, note: Note) -> int | str | None:
        name, value = self.priority_threshold.name, self.priority_threshold.value
        if name != name.lower():
            note(f"no PriorityClass has capitals, so {name} is written as {name.lower()}")
        if (name or value is not None) and self._switches("SystemCriticalPods"):
            note("priorityThreshold now holds, though descheduler drops it with SystemCriticalPods")
        return name.lower() or value

    def _protect(self, note: Note) -> list[Protection]:
        if kept := [pods for name, pods in _ALWAYS_PROTECTED.items() if self._switches(name)]:
            note(f"{' and '.join(kept)} stay, though the policy lets them go")
        classes = self.pod_protections.config.claims.protected_storage_classes
        if classes and self._switches("PodsWithPVC"):
            note("protectedStorageClasses has no equal, so every pod with a PVC stays")
        protect = [ours for theirs, ours in _PROTECTIONS.items() if self._switches(theirs)]
        return (
            protect if self._switches("PodsWithLocalStorage") else ["with-local-storage", *protect]
        )
