"""The cases: a cluster, what counts as a violation, and how each tool is set up for it."""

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


@dataclass(frozen=True)
class Case:
    name: str
    cluster: Callable[[Layout], None]
    violations: Callable[[violations.State], int]
    plugin: Plugin
    strategy: str  # Trimtab's
    settings: Json  # in that strategy's section
    event: Callable[[Lab, random.Random], Awaitable[None]] | None = None
    scheduler_profile: Json | None = None  # for both tools


def _spread(name: str, when_unsatisfiable: str, rule: str) -> Case:
    args = {"constraints": [when_unsatisfiable]}
    return Case(
        name,
        partial(clusters.zone_back, when_unsatisfiable),
        violations.skew,
        Plugin("RemovePodsViolatingTopologySpreadConstraint", "balance", args),
        "repair",
        {"rules": [rule]},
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
        "renew",
        {"max_restarts": _MAX_RESTARTS},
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
    "balance",
    {},
)

CASES = (
    _spread("hard-spread", "DoNotSchedule", "spread"),
    _spread("soft-spread", "ScheduleAnyway", "soft-spread"),
    Case(
        "duplicates",
        clusters.piled_up,
        violations.duplicates,
        Plugin("RemoveDuplicates", "balance", {}),
        "repair",
        {"rules": ["replicas"]},
    ),
    Case(
        "required-affinity",
        clusters.relabelled,
        violations.off_required_nodes,
        _node_affinity(violations.REQUIRED),
        "repair",
        {"rules": ["node-affinity"]},
    ),
    Case(
        "preferred-affinity",
        clusters.preferred_nodes_back,
        violations.off_preferred_nodes,
        _node_affinity(violations.PREFERRED),
        "repair",
        {"rules": ["preferred-node-affinity"]},
    ),
    Case(
        "anti-affinity",
        clusters.bad_neighbours,
        violations.anti_affinity,
        Plugin("RemovePodsViolatingInterPodAntiAffinity", "deschedule", {}),
        "repair",
        {"rules": ["anti-affinity"]},
    ),
    Case(
        "taints",
        clusters.tainted,
        violations.untolerated,
        Plugin("RemovePodsViolatingNodeTaints", "deschedule", {}),
        "repair",
        {"rules": ["taints"]},
    ),
    Case(
        "old-pods",
        clusters.ordinary,
        partial(violations.older_than, timedelta(seconds=_MAX_AGE_SECONDS)),
        Plugin("PodLifeTime", "deschedule", {"maxPodLifeTimeSeconds": _MAX_AGE_SECONDS}),
        "renew",
        {"max_age": f"{_MAX_AGE_SECONDS}s"},
        events.grow_old,
    ),
    _restarts("restarts-ready", events.restart),
    _restarts("restarts-unready", events.crash),
    Case(
        "failed-pods",
        clusters.ordinary,
        violations.failed,
        Plugin("RemoveFailedPods", "deschedule", {"minPodLifetimeSeconds": _FAILED_SECONDS}),
        "renew",
        {"failed_after": f"{_FAILED_SECONDS}s"},
        events.fail,
    ),
    HOT_NODES,
    Case(
        "underused-nodes",
        clusters.underused,
        violations.spare_nodes,
        Plugin("HighNodeUtilization", "balance", {"thresholds": {"cpu": _UNDERUSED_PERCENT}}),
        "pack",
        {},
        scheduler_profile=_PACKING_PROFILE,
    ),
)
