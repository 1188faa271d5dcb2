"""Which samples to trust."""

import math
from datetime import datetime, timedelta

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.base.clock import format_duration
from trimtab.criteria.table import CRITERION_OF
from trimtab.messages.envelope import MAX_AMOUNT
from trimtab.objects.metrics import Stall
from trimtab.objects.nodes import Node
from trimtab_collector.capacity import Capacities
from trimtab_collector.samples import Sample

_MOST_PLAUSIBLE_WAITING = 1.5  # a rate is extrapolated, so it can pass 1 by a little


def why_untrusted(sample: Sample, max_age: timedelta, now: datetime) -> str | None:
    age = now - sample.at
    if age > max_age:
        return f"its metrics are {format_duration(age)} old (max_age is {format_duration(max_age)})"
    if -age > max_age:
        return f"its metrics are dated {format_duration(-age)} in the future"
    for (channel, criterion), value in zip(CRITERION_OF.items(), sample.values, strict=False):
        if math.isnan(value) and not criterion.optional:
            return f"its metrics have no figure for {channel.label}"
        if value < 0 or value > MAX_AMOUNT:
            return f"its figure for {channel.label} is {'negative' if value < 0 else 'not finite'}"
    return None


def trusted(times: Floats, values: Floats, max_age: timedelta, now: datetime) -> Mask:
    """For many samples at once, whether `why_untrusted` would find nothing wrong."""
    sound: Mask = abs(now.timestamp() - times) <= max_age.total_seconds()
    for column, criterion in zip(values.T, CRITERION_OF.values(), strict=True):
        in_range = (column >= 0) & (column <= MAX_AMOUNT)
        sound &= (in_range | np.isnan(column)) if criterion.optional else in_range
    return sound


def trusted_stall(stall: Stall) -> Stall:
    """A faulty figure is dropped, and its node or pod is still judged by its usage."""

    def fraction(value: float | None, most: float) -> float | None:
        return min(value, 1) if value is not None and 0 <= value <= most else None

    # Throttling is summed over a pod's containers.
    waiting = fraction(stall.waiting, _MOST_PLAUSIBLE_WAITING)
    return Stall(waiting, fraction(stall.throttled, MAX_AMOUNT))


def why_no_capacity(capacities: Capacities) -> str | None:
    for criterion, capacity in capacities.items():
        if capacity is None and not criterion.optional:
            return f"it has no allocatable {criterion.name}"
    return None


def why_implausible(sample: Sample, node: Node, capacities: Capacities) -> str | None:
    """Why the sample cannot be right for a node of this capacity, or None if it can."""
    for (channel, criterion), used in zip(CRITERION_OF.items(), sample.values, strict=False):
        capacity = capacities[criterion]
        if capacity is None or not used > criterion.most_plausible_share * capacity:
            continue
        if criterion.capacity == "allocatable":  # usage includes the system's reserve too
            capacity = max(capacity, float(node.status.capacity.get(criterion.name, 0)))
        if used > criterion.most_plausible_share * capacity:
            return f"its figure for {channel.label} is {used / capacity:.0f} times its capacity"
    return None
