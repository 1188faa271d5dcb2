"""The cluster that `plan` and the like work on: from the files of `--from`, or else live."""

import gc
from datetime import datetime

from trimtab.base import clock
from trimtab.cluster.state import Cluster
from trimtab.files.snapshot import read_snapshot
from trimtab.objects.kinds import NODE_METRICS, POD_METRICS
from trimtab.settings import Settings
from trimtab_cli.event_loop import run_to_end


def load_cluster(
    paths: list[str] | None,
    kubeconfig: str | None,
    context: str | None,
    settings: Settings,
    *,
    needs_metrics: bool = True,
) -> tuple[Cluster, datetime]:
    """The cluster with its metrics, and the time to take as now."""
    if not paths:
        from trimtab_app.live_cluster import read_live_cluster  # files need no Kubernetes client

        reading = read_live_cluster(kubeconfig, context, settings, needs_metrics=needs_metrics)
        return run_to_end(reading), clock.now()
    cluster, now = _read_for_good(paths), clock.now()
    taken_at = cluster.newest_sample(now) or now
    if settings.metrics.source == "requests":  # they served only to date the snapshot
        for kind in (NODE_METRICS, POD_METRICS):
            for key in cluster.keys(kind.name):
                cluster.remove(kind.name, key)
    return cluster, taken_at


def _read_for_good(paths: list[str]) -> Cluster:
    """The cluster stays in memory until the process ends, which is soon.

    So the garbage collector need never look at it. And freeing a large cluster, object by object,
    would delay the exit by a second.
    """
    gc.disable()
    try:
        cluster = read_snapshot(paths)
        reference_cycle: list[object] = [cluster]
        reference_cycle.append(reference_cycle)
    finally:
        gc.freeze()
        gc.enable()
    return cluster
