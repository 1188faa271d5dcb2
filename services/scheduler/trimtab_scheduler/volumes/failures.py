"""Keeping a pod away from where its volumes have failed to come."""

import numpy as np

from trimtab.base.arrays import Counts
from trimtab.objects.pods import Pod
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.default_spread import ZONE


def volume_failures_near(pod: Pod, cache: Cache) -> Counts:
    """By node: the failures on it, and those in its zone. So another zone is asked first.

    kube-scheduler leaves that to its random choice among equal nodes. Ours is never random.
    """
    table = cache.arrays.table
    failures = np.zeros(len(table), np.int64)
    if not (failed_on := cache.volume_failures.get(pod.key)):
        return failures
    for node, times in failed_on.items():
        if node in table.rows:
            failures[table.rows[node]] = times
    return failures + table.domains(ZONE).totals_by_node(failures)
