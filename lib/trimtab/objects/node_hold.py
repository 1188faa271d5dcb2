"""The taint with which `pack` keeps new pods off a node that it empties. Its value is its expiry.

It is only a preference, so one that outlives Trimtab never keeps a pod Pending.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from trimtab.objects.nodes import Node, Taint

PACK = "pack"  # the strategy's name
HOLD = "trimtab.io/emptying"
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def hold_taint(until: datetime) -> Taint:
    return Taint(HOLD, "PreferNoSchedule", str(int(until.timestamp())))


def expiry_of(value: str) -> datetime:
    """A hold whose value cannot be read has expired."""
    try:
        return datetime.fromtimestamp(int(value), UTC)
    except (ValueError, OverflowError, OSError):
        return _LONG_AGO


def expiries_of_holds(nodes: Iterable[Node]) -> dict[str, datetime]:
    """By name of each node that has a hold."""
    return {
        node.name: expiry_of(taint.value)
        for node in nodes
        for taint in node.spec.taints
        if taint.key == HOLD
    }


def held_until(node: Node) -> datetime | None:
    return max((expiry_of(t.value) for t in node.spec.taints if t.key == HOLD), default=None)


def is_held(node: Node, now: datetime) -> bool:
    return now < (held_until(node) or now)
