"""A v1alpha2 DeschedulerPolicy, as of descheduler 0.36. Each plugin's module has its arguments."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from trimtab.settings.scopes import SelectorText
from trimtab_app.descheduler.fields import Count, Fields

KIND, API_VERSION = "DeschedulerPolicy", "descheduler/v1alpha2"


def _plugin_name(entry: object) -> object:
    """Some of descheduler's own pages list a plugin as `- name: PodLifeTime`."""
    return entry["name"] if isinstance(entry, dict) and entry.keys() == {"name"} else entry


PluginName = Annotated[str, BeforeValidator(_plugin_name)]


class PluginSet(Fields):
    enabled: list[PluginName] = Field(default_factory=list)
    disabled: list[PluginName] = Field(default_factory=list)


class ExtensionPoints(Fields):
    deschedule: PluginSet = PluginSet()
    balance: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    preevictionfilter: PluginSet = PluginSet()
    presort: PluginSet = PluginSet()
    sort: PluginSet = PluginSet()

    @model_validator(mode="before")
    @classmethod
    def _in_lower_case(cls, given: Any) -> Any:
        """People write `preEvictionFilter`, as descheduler's README does."""
        if not isinstance(given, dict):
            return given
        lowered = {str(key).lower(): value for key, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("an extension point is given twice, in different case. Keep one")
        return lowered


class PluginConfig(Fields):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


class Profile(Fields):
    name: str = ""
    plugin_config: list[PluginConfig] = Field(default_factory=list)
    plugins: ExtensionPoints = ExtensionPoints()


class Policy(Fields):
    api_version: str = API_VERSION
    kind: str = KIND
    profiles: list[Profile] = Field(default_factory=list, max_length=100)
    node_selector: SelectorText = ""
    max_no_of_pods_to_evict_per_node: Count | None = None
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    max_no_of_pods_to_evict_total: Count | None = None
    grace_period_seconds: Count | None = None
    eviction_failure_event_notification: bool = False  # Trimtab always records a failure
    # These only offer metrics. LowNodeUtilization's own arguments say whether they are used.
    metrics_collector: dict[str, Any] = Field(default_factory=dict)
    metrics_providers: list[dict[str, Any]] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)
