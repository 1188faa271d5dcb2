"""Passing messages between groups when there is no Kafka.

Each group has an in-memory bus of its own, and gets a new one each time that it acquires its Lease.
Messages that were unread when it lost the Lease are therefore dropped. Some messages must still
cross between groups: observers get them all, and an optional service may read the scores.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from trimtab.bus.interface import Bus, Handler, M
from trimtab.messages.envelope import Message
from trimtab.messages.scores import NodeScore


@dataclass
class Subscribers:
    """The handlers that get messages from every group's bus, as the messages are published."""

    to_everything: Sequence[Handler[Message]]
    to_scores: list[Handler[Any]] = field(default_factory=list)


class GroupBus:
    def __init__(self, bus: Bus, subscribers: Subscribers, *, reads_scores_of_others: bool) -> None:
        self._bus, self._subscribers = bus, subscribers
        self._reads_scores_of_others = reads_scores_of_others

    async def publish(self, *messages: Message) -> None:
        await self._bus.publish(*messages)
        for handler in self._subscribers.to_everything:
            for message in messages:
                await handler(message)
        for handler in self._subscribers.to_scores:
            for message in messages:
                if isinstance(message, NodeScore):
                    await handler(message)

    async def publish_in_parts(self, parts: Iterable[Sequence[Message]]) -> None:
        for part in parts:
            await self.publish(*part)

    async def consume(self, kind: type[M], reader: str, handler: Handler[M]) -> None:
        if self._reads_scores_of_others and issubclass(kind, NodeScore):
            await self._subscribe_to_scores(handler)
        else:
            await self._bus.consume(kind, reader, handler)

    async def _subscribe_to_scores(self, handler: Handler[Any]) -> None:
        """Pass scores to the handler until cancelled.

        Scores are not queued, so none pile up while the group waits for its Lease.
        """
        self._subscribers.to_scores.append(handler)
        try:
            await asyncio.Future()
        finally:
            self._subscribers.to_scores.remove(handler)
