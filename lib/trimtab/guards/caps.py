"""The caps on moves in flight: in all, and for each namespace, workload and node."""

from collections.abc import Collection

from trimtab.messages.move import Move
from trimtab.settings.planning import Planning

# Unless `planning.max_in_flight` is set. An evacuation has a deadline, and other moves have none.
_IN_FLIGHT, _IN_FLIGHT_IN_AN_EVACUATION = 10, 25
_PER_NODE, _PER_TARGET_IN_AN_EVACUATION = 2, 10
_CLEARED_AT_ONCE = 2


def most_in_flight(planning: Planning, *, evacuating: bool = False) -> int:
    return planning.max_in_flight or (_IN_FLIGHT_IN_AN_EVACUATION if evacuating else _IN_FLIGHT)


def has_slot(move: Move, in_flight: Collection[Move], planning: Planning) -> bool:
    in_flight = [other for other in in_flight if other.clears == move.clears]
    if move.clears:
        return len(in_flight) < _CLEARED_AT_ONCE
    most = most_in_flight(planning, evacuating=move.evacuates)
    in_namespace = sum(other.namespace == move.namespace for other in in_flight)
    if len(in_flight) >= most or in_namespace >= (planning.max_in_flight_per_namespace or most):
        return False
    if any(other.workload.key == move.workload.key for other in in_flight):
        return False
    if move.target and not move.evacuates:
        # A move in place counts twice, so it has its node's spare room to itself.
        moves = (each for each in (move, *in_flight) if not each.only_removes)
        ends = [end for each in moves for end in (each.source, each.target)]
        return all(ends.count(node) <= _PER_NODE for node in (move.source, move.target))
    to_same_target = sum(other.target == move.target for other in in_flight)
    if move.target:
        return to_same_target < _PER_TARGET_IN_AN_EVACUATION
    # With no target, the new pod may take minutes. These leave half of the slots to the others.
    return to_same_target < max(most // 2, 1)
