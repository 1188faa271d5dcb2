"""How many pods one plan takes up, so that it stays quick when a whole cluster is due."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from trimtab.objects.pods import Pod

_MOST_SKIPS = 1000
_GOLDEN_RATIO = 0.6180339887  # its multiples fall evenly between 0 and 1


@dataclass
class Turns:
    """Gives out `pods` in order, until too many have had to stay.

    Pods that may never move could fill the head of the list for ever. So once half of the skips
    are used, it goes on from a place that changes with the time.
    """

    pods: list[Pod]
    now: datetime
    skips: int = 0
    given: int = 0

    def as_long_as(self, has_room: Callable[[], bool]) -> Iterator[Pod]:
        yield from self._until(_MOST_SKIPS // 2, self.pods, has_room)
        rest = self.pods[self.given :]
        if len(rest) > _MOST_SKIPS // 2:
            start = int(int(self.now.timestamp()) * _GOLDEN_RATIO % 1 * len(rest))
            rest = rest[start:] + rest[:start]
        yield from self._until(_MOST_SKIPS, rest, has_room)

    @property
    def left(self) -> int:
        return len(self.pods) - self.given

    def _until(
        self, most_skips: int, pods: list[Pod], has_room: Callable[[], bool]
    ) -> Iterator[Pod]:
        for pod in pods:
            if self.skips >= most_skips or not has_room():
                return
            self.given += 1
            yield pod
