"""How services talk: the promises that every bus keeps."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from trimtab.messages.envelope import Message

M = TypeVar("M", bound=Message)
Handler = Callable[[M], Awaitable[None]]


class Bus(Protocol):
    async def publish(self, *messages: Message) -> None:
        """Returns once the messages are safe. Raises OutageError if they may not be."""

    async def publish_in_parts(self, parts: Iterable[Sequence[Message]]) -> None:
        """The same for parts that take time to make: one is on its way while the next is made."""

    async def consume(self, kind: type[M], reader: str, handler: Handler[M]) -> None:
        """Until cancelled, hand each message to one of the consumers that share a reader's name.

        Delivery is at least once, in order within a pool, and begins with what the bus retains.
        A handler that raises OutageError gets the same message again.
        """
