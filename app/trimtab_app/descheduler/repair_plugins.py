"""The five plugins that become rules of `repair`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from trimtab.settings.repair import Rule
from trimtab_app.descheduler.fields import quoted
from trimtab_app.descheduler.owner_kinds import excluded_kinds
from trimtab_app.descheduler.plugin import Note, Plugin, SelectingPlugin, Work
from trimtab_app.descheduler.selectors import Namespaces

AffinityType = Literal[
    "requiredDuringSchedulingIgnoredDuringExecution",
    "preferredDuringSchedulingIgnoredDuringExecution",
]


def _key_or_pair(entry: str) -> str:
    if not re.fullmatch(r"[-\w./]+(=[-\w.]+)?", entry):
        raise ValueError(
            f"{quoted(entry)} matches no taint. Write key or key=value, with no effect"
        )
    return entry


Taint = Annotated[str, AfterValidator(_key_or_pair)]


class RemoveDuplicates(Plugin):
    extension_point = "balance"

    namespaces: Namespaces = Namespaces()
    exclude_owner_kinds: list[str] = Field(default_factory=list)

    def work(self, note: Note) -> Work:
        owners = {"exclude_owner_kinds": excluded_kinds(self.exclude_owner_kinds, note)}
        return Work("repair", self.namespaces.conditions | owners, {"rules": ["replicas"]})


class RemovePodsViolatingInterPodAntiAffinity(SelectingPlugin):
    def work(self, note: Note) -> Work:
        note("either pod of a pair may now move, and not only the one that has the rule")
        return Work("repair", self.conditions_on_pods, {"rules": ["anti-affinity"]})


class RemovePodsViolatingNodeAffinity(SelectingPlugin):
    node_affinity_type: list[AffinityType] = Field(min_length=1)

    def work(self, note: Note) -> Work:
        rules: list[Rule] = [
            "node-affinity" if kind.startswith("required") else "preferred-node-affinity"
            for kind in self.node_affinity_type
        ]
        if "node-affinity" in rules:
            note("a broken nodeSelector is now mended too, even if the pod has no node affinity")
        return Work("repair", self.conditions_on_pods, {"rules": rules})


class RemovePodsViolatingNodeTaints(SelectingPlugin):
    include_prefer_no_schedule: bool = False
    included_taints: list[Taint] | None = None
    excluded_taints: list[Taint] = Field(default_factory=list)

    def work(self, note: Note) -> Work | None:
        if self.included_taints == []:
            note("it is left out, since an empty includedTaints matches no taint")
            return None
        note("pods stay on a node that is cordoned, unwell or starting. See evacuate.when")
        terms = {
            "rules": ["taints", "soft-taints"] if self.include_prefer_no_schedule else ["taints"],
            "include_taints": self.included_taints,
            "exclude_taints": self.excluded_taints,
        }
        return Work("repair", self.conditions_on_pods, terms)


class RemovePodsViolatingTopologySpreadConstraint(SelectingPlugin):
    extension_point = "balance"

    constraints: list[Literal["DoNotSchedule", "ScheduleAnyway"]] = Field(default_factory=list)
    topology_balance_node_fit: bool = True  # Trimtab always checks the fit

    def work(self, note: Note) -> Work:
        rules: list[Rule] = [
            "spread" if action == "DoNotSchedule" else "soft-spread"
            for action in self.constraints or ["DoNotSchedule"]
        ]
        return Work("repair", self.conditions_on_pods, {"rules": rules})
