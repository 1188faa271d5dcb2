"""The taint with which `pack` keeps new pods off a node that it empties. Its value is its expiry.

It is only a preference, so one that outlives Trimtab never keeps a pod Pending.
"""

from datetime import UTC, datetime

from trimtab.objects.nodes import Node, Taint

PACK = "pack"  # the strategy's name
HOLD = "trimtab.io/emptying"
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def hold_taint(until: datetime) -> Taint:
    return Taint(HOLD, "PreferNoSchedule", str(int(until.timestamp())))


def held_until(node: Node) -> datetime | None:
    """None if the node has no hold. One whose expiry cannot be read has expired."""
    for taint in node.spec.taints:
        if taint.key == HOLD:
            try:
                return datetime.fromtimestamp(int(taint.value), UTC)
            except (ValueError, OverflowError, OSError):
                return _LONG_AGO
    return None


def is_held(node: Node, now: datetime) -> bool:
    return now < (held_until(node) or now)
