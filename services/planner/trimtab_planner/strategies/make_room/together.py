"""Letting several Pending pods in together, where one's best way would shut another out."""

from collections.abc import Callable, Sequence

from trimtab_planner.strategies.make_room.pending_pod import PendingPod
from trimtab_planner.strategies.make_room.search import RoomSearch, Way


class Together:
    """Tries other ways for each pod, depth first. No pod loses its room to one behind it."""

    def __init__(
        self, search: RoomSearch, queue: Sequence[PendingPod], may_go_on: Callable[[], bool]
    ) -> None:
        self._search, self._queue, self._may_go_on = search, queue, may_go_on
        self._best: list[Way] = []

    def improve(self, ways: list[Way]) -> list[Way]:
        """The draft holds `ways` before, and what is returned after."""
        for way in reversed(ways):
            self._search.release(way)
        self._best = ways
        self._extend([])
        for way in self._best:
            self._search.hold(way)
        return self._best

    def _extend(self, ways: list[Way]) -> None:
        """Add the first pod that has a way. One that had none before may have one by now."""
        if self._merit(ways) > self._merit(self._best):
            self._best = ways
        let_in = {way.pending for way in ways}
        for pending in self._queue:
            if pending in let_in:
                continue
            has_a_way = False
            for way in self._search.ways(pending):
                has_a_way = True
                if self._may_go_on() and self._may_beat_best([*ways, way]):
                    self._extend([*ways, way])
                else:  # its later ways have no fewer moves
                    self._search.release(way)
                    break
            if has_a_way:
                return

    def _may_beat_best(self, ways: list[Way]) -> bool:
        return len(self._best) < len(self._queue) or _moves(ways) < _moves(self._best)

    def _merit(self, ways: list[Way]) -> tuple[list[bool], int]:
        let_in = {way.pending for way in ways}
        return [pending in let_in for pending in self._queue], -_moves(ways)


def _moves(ways: list[Way]) -> int:
    return sum(len(way.moves) for way in ways)
