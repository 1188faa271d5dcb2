"""Where a run's overload hours come from. Each counts under the first cause that applies."""

from collections import defaultdict

import numpy as np

from benchmarks.recorded_cluster import OVERLOAD_SHARE, Move, RecordedCluster

_NEARLY_FULL_POOL = 0.7  # of the resource that is short, in the whole pool
CAUSES = (
    "Pods that may not move",
    "A nearly full pool",
    "A lasting one",
    "A daily peak",
    "A spike",
)


def overload_causes(cluster: RecordedCluster, moves: list[Move]) -> list[float]:
    """Hours for each of `CAUSES`.

    A lasting overload was there at the step before, so nothing was found that cured it. A daily
    peak is one that these same pods would have caused within the same hour of the day before.
    """
    by_step = defaultdict(list)
    for step, pod, target in moves:
        by_step[step].append((pod, target))
    placement, hours = cluster.first_placement.copy(), [0.0] * len(CAUSES)
    an_hour, a_day = (round(span / cluster.hours_a_step) for span in (1, 24))
    was_overloaded = np.zeros(len(cluster.nodes), bool)
    for step, usage in enumerate(cluster.usage):
        shares = cluster.sum_by_node(usage, placement) / cluster.capacity
        overloaded = shares.max(axis=1) > OVERLOAD_SHARE
        for node in np.flatnonzero(overloaded):
            channel, pods = shares[node].argmax(), placement == node
            limit = OVERLOAD_SHARE * cluster.capacity[node, channel]
            then = slice(max(0, step - a_day - an_hour // 2), max(0, step - a_day + an_hour // 2))
            applies = (
                usage[pods & ~cluster.movable, channel].sum() > limit,
                usage[:, channel].sum() > _NEARLY_FULL_POOL * cluster.capacity[:, channel].sum(),
                was_overloaded[node],
                (cluster.usage[then, pods, channel].sum(axis=1) > limit).any(),
                True,
            )
            hours[applies.index(True)] += cluster.hours_a_step
        was_overloaded = overloaded
        for pod, target in by_step[step]:
            placement[pod] = target
    return hours
