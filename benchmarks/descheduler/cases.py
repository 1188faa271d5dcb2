"""The cases: a cluster, what counts as a violation, and the policy that both tools get."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from benchmarks.descheduler import clusters, events, violations
from benchmarks.descheduler.layout import Layout
from trimtab.objects.kinds import Json
from trimtab_lab.lab import Lab

_MAX_AGE_SECONDS, _FAILED_SECONDS, _MAX_RESTARTS = 7 * 86400, 3600, 10
_HOT_POINTS = 10
_BAND = {"cpu": _HOT_POINTS}  # either side of the mean. With memory too, it finds no node cold
_BOOKED_PERCENT = 50  # of CPU requested, as in the defaults of descheduler's chart
_UNDERUSED_PERCENT = 50  # of CPU requested, as for Cluster Autoscaler
# HighNodeUtilization needs MostAllocated. The scores that would spread pods again are off too.
_PACKING_PROFILE = {
    "schedulerName": "default-scheduler",
    "plugins": {
        "score": {
            "disabled": [{"name": "PodTopologySpread"}, {"name": "NodeResourcesBalancedAllocation"}]
        }
    },
    "pluginConfig": [
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    ],
}


@dataclass(frozen=True)
class Plugin:
    """One of descheduler's strategies."""

    name: str
    extension_point: str
    args: Json

    @property
    def policy(self) -> Json:
        profile = {
            "name": "benchmark",
            "pluginConfig": [
                {"name": "DefaultEvictor", "args": {"nodeFit": True}},
                {"name": self.name, "args": self.args},
            ],
            "plugins": {self.extension_point: {"enabled": [self.name]}},
        }
        metrics = self.args.get("metricsUtilization")
        return {
            "apiVersion": "descheduler/v1alpha2",
            "kind": "DeschedulerPolicy",
            "metricsProviders": [metrics] if metrics else [],
            "profiles": [profile],
        }


@dataclass(frozen=True)
class Case:
    name: str
    cluster: Callable[[Layout], None]
    violations: Callable[[violations.State], int]
    plugin: Plugin
    event: Callable[[Lab, random.Random], Awaitable[None]] | None = None
    scheduler_profile: Json | None = None  # for both tools


def _spread(name: str, when_unsatisfiable: str) -> Case:
    args = {"constraints": [when_unsatisfiable]}
    return Case(
        name,
        partial(clusters.zone_back, when_unsatisfiable),
        violations.skew,
        Plugin("RemovePodsViolatingTopologySpreadConstraint", "balance", args),
    )


def _node_affinity(kind: str) -> Plugin:
    return Plugin("RemovePodsViolatingNodeAffinity", "deschedule", {"nodeAffinityType": [kind]})


def _restarts(name: str, event: Callable[[Lab, random.Random], Awaitable[None]]) -> Case:
    args = {"podRestartThreshold": _MAX_RESTARTS}
    return Case(
        name,
        clusters.ordinary,
        partial(violations.restarted, _MAX_RESTARTS),
        Plugin("RemovePodsHavingTooManyRestarts", "deschedule", args),
        event,
    )


HOT_NODES = Case(
    "hot-nodes",
    clusters.uneven,
    partial(violations.hot_nodes, _HOT_POINTS),
    Plugin(
        "LowNodeUtilization",
        "balance",
        {
            "useDeviationThresholds": True,
            "thresholds": _BAND,
            "targetThresholds": _BAND,
            "metricsUtilization": {"source": "KubernetesMetrics"},
        },
    ),
)

CASES = (
    _spread("hard-spread", "DoNotSchedule"),
    _spread("soft-spread", "ScheduleAnyway"),
    Case(
        "duplicates",
        clusters.piled_up,
        violations.duplicates,
        Plugin("RemoveDuplicates", "balance", {}),
    ),
    Case(
        "required-affinity",
        clusters.relabelled,
        violations.off_required_nodes,
        _node_affinity(violations.REQUIRED),
    ),
    Case(
        "preferred-affinity",
        clusters.preferred_nodes_back,
        violations.off_preferred_nodes,
        _node_affinity(violations.PREFERRED),
    ),
    Case(
        "anti-affinity",
        clusters.bad_neighbours,
        violations.anti_affinity,
        Plugin("RemovePodsViolatingInterPodAntiAffinity", "deschedule", {}),
    ),
    Case(
        "taints",
        clusters.tainted,
        violations.untolerated,
        Plugin("RemovePodsViolatingNodeTaints", "deschedule", {}),
    ),
    Case(
        "old-pods",
        clusters.ordinary,
        partial(violations.older_than, timedelta(seconds=_MAX_AGE_SECONDS)),
        Plugin("PodLifeTime", "deschedule", {"maxPodLifeTimeSeconds": _MAX_AGE_SECONDS}),
        events.grow_old,
    ),
    _restarts("restarts-ready", events.restart),
    _restarts("restarts-unready", events.crash),
    Case(
        "failed-pods",
        clusters.ordinary,
        violations.failed,
        Plugin("RemoveFailedPods", "deschedule", {"minPodLifetimeSeconds": _FAILED_SECONDS}),
        events.fail,
    ),
    HOT_NODES,
    Case(
        "booked-nodes",
        clusters.scaled_up,
        partial(violations.booked_nodes, _BOOKED_PERCENT),
        Plugin(
            "LowNodeUtilization",
            "balance",
            {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": _BOOKED_PERCENT}},
        ),
    ),
    Case(
        "underused-nodes",
        clusters.underused,
        violations.spare_nodes,
        Plugin("HighNodeUtilization", "balance", {"thresholds": {"cpu": _UNDERUSED_PERCENT}}),
        scheduler_profile=_PACKING_PROFILE,
    ),
)
