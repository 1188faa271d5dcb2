"""The bus of a single process."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from trimtab.base.write_permit import wait_for_write_permit
from trimtab.bus.interface import Handler, M
from trimtab.messages.envelope import Message
from trimtab.process.outages import retry_during_outage

_RETAINED = 1000  # messages of each topic, for a reader that starts late


@dataclass
class _Backlog:
    """What one reader has yet to handle of one topic."""

    messages: deque[Any]
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    consuming: asyncio.Lock = field(default_factory=asyncio.Lock)


class MemoryBus:
    def __init__(self) -> None:
        self._retained: defaultdict[str, deque[Message]] = defaultdict(
            lambda: deque(maxlen=_RETAINED)
        )
        self._backlogs: defaultdict[str, dict[str, _Backlog]] = defaultdict(dict)

    async def publish(self, *messages: Message) -> None:
        await wait_for_write_permit()
        for message in messages:
            self._retained[message.topic].append(message)
            for backlog in self._backlogs[message.topic].values():
                backlog.messages.append(message)
                backlog.arrived.set()

    async def publish_in_parts(self, parts: Iterable[Sequence[Message]]) -> None:
        for part in parts:
            await self.publish(*part)

    async def consume(self, kind: type[M], reader: str, handler: Handler[M]) -> None:
        fresh = _Backlog(deque(self._retained[kind.topic]))
        backlog = self._backlogs[kind.topic].setdefault(reader, fresh)
        async with backlog.consuming:  # a second consumer stands by
            while True:
                while backlog.messages:
                    await retry_during_outage(partial(handler, backlog.messages[0]))
                    backlog.messages.popleft()
                backlog.arrived.clear()
                await backlog.arrived.wait()
