"""What descheduler's Helm chart installs, given some of its values."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from trimtab.base.errors import BadInputError
from trimtab_app.descheduler.fields import did_you_mean, quoted, read
from trimtab_app.descheduler.plugin import Note
from trimtab_app.descheduler.policy import API_VERSION
from trimtab_app.descheduler.runs import Runs, runs_of

_CHART_VERSION = "0.36"
_POLICY = "deschedulerPolicy"
_TELLTALE_KEYS = {
    *(_POLICY, "deschedulerPolicyAPIVersion", "deschedulingInterval"),
    *("schedule", "cmdOptions"),
}


class _Values(BaseModel):
    """Those that bear on what is evicted, with the chart's defaults."""

    model_config = ConfigDict(alias_generator=to_camel)

    kind: Literal["CronJob", "Deployment"] = "CronJob"
    schedule: str = "*/2 * * * *"
    time_zone: str | None = None
    suspend: bool | None = None
    descheduling_interval: str = "5m"
    replicas: int | None = None
    cmd_options: dict[str, Any] | None = None
    api_version: str = Field(default=API_VERSION, alias="deschedulerPolicyAPIVersion")
    descheduler_policy: dict[str, Any] | None = Field(default_factory=dict)


def find(document: dict[str, Any]) -> dict[str, Any] | None:
    """The chart's values, if the document holds them. A parent chart's has them under its name."""
    for values in (document.get("descheduler"), document):
        if not isinstance(values, dict) or "apiVersion" in values:
            continue
        if values.keys() & _TELLTALE_KEYS or values.get("kind") in ("CronJob", "Deployment"):
            return values
    return None


def installed(given: dict[str, Any], note: Note) -> tuple[dict[str, Any], Runs]:
    values = read(_Values, given, "The chart's values")
    if values.descheduler_policy is None:
        raise BadInputError(
            f"With {_POLICY} null, the chart makes no policy. Import the ConfigMap that it mounts."
        )
    if "{{" in str(values.descheduler_policy):
        raise BadInputError(f"{_POLICY} holds a template. Import what `helm template` prints.")
    policy = {"apiVersion": values.api_version, **values.descheduler_policy}
    if not policy.keys() & {"profiles", "strategies"}:  # Helm merges mappings, but not lists
        _refuse_misplaced_policy(given)
        policy["profiles"] = [_default_profile()]
        note(
            f"The values give no profiles, so these are the defaults of chart {_CHART_VERSION}. "
            "For another version, import `helm get values --all`"
        )
    return policy, _runs(values)


def _refuse_misplaced_policy(given: dict[str, Any]) -> None:
    """The chart's defaults must not pass for a policy that was meant to replace them."""
    for key in given.keys() - _TELLTALE_KEYS:
        if key in ("profiles", "strategies") or did_you_mean(str(key), [_POLICY]):
            raise BadInputError(f"The chart ignores {quoted(key)}. A policy goes under {_POLICY}.")


def _runs(values: _Values) -> Runs:
    options = (values.cmd_options or {}).items()
    arguments = [f"--{key}" if value is None else f"--{key}={value}" for key, value in options]
    if values.kind == "Deployment":
        interval = f"--descheduling-interval={values.descheduling_interval}"
        return runs_of([interval, *arguments], stopped=values.replicas == 0)
    return runs_of(
        arguments,
        schedule=values.schedule,
        time_zone=values.time_zone,
        stopped=bool(values.suspend),
    )


def _default_profile() -> dict[str, Any]:
    resources = ("cpu", "memory", "pods")
    balance: dict[str, Any] = {
        "RemoveDuplicates": {},
        "RemovePodsViolatingTopologySpreadConstraint": {},
        "LowNodeUtilization": {
            "thresholds": dict.fromkeys(resources, 20),
            "targetThresholds": dict.fromkeys(resources, 50),
        },
    }
    deschedule = {
        "RemovePodsHavingTooManyRestarts": {
            "podRestartThreshold": 100,
            "includingInitContainers": True,
        },
        "RemovePodsViolatingNodeTaints": {},
        "RemovePodsViolatingNodeAffinity": {
            "nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]
        },
        "RemovePodsViolatingInterPodAntiAffinity": {},
    }
    evictor = {"evictLocalStoragePods": True, "ignorePvcPods": True}
    arguments = {"DefaultEvictor": evictor, **balance, **deschedule}
    return {
        "pluginConfig": [{"name": name, "args": args} for name, args in arguments.items()],
        "plugins": {"balance": {"enabled": [*balance]}, "deschedule": {"enabled": [*deschedule]}},
    }
