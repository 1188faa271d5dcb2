"""The `commands.migration` topic: a move for the executor to make."""

from typing import Annotated

from pydantic import Field

from trimtab.messages.envelope import POOL_DESCRIPTION, Message, Moment
from trimtab.messages.move import Method

# Bounded, since a move's command is stored, and quoted in audit records.
LONGEST_TEXT, MOST_AWAITED = 2000, 16
ShortText = Annotated[str, Field(max_length=LONGEST_TEXT)]


class MoveCommand(Message):
    topic = "commands.migration"

    pool: ShortText = Field(default="", description=POOL_DESCRIPTION)
    id: ShortText = Field(description="Derived from the pod's UID and the target.")
    cycle: ShortText | None = None
    expires_at: Moment
    pod: ShortText = Field(description="namespace/name")
    pod_uid: ShortText
    source: ShortText
    target: ShortText = Field(
        description="Empty if the stand-in is to wait for a node to be added, or there is none."
    )
    method: Method
    reason: ShortText
    strategy: ShortText = "balance"
    after: tuple[ShortText, ...] = Field(
        default=(),
        max_length=MOST_AWAITED,
        description="The pods that must leave the target first, as namespace/name.",
    )
    for_pod: ShortText | None = Field(
        default=None, description="The Pending pod that it makes room for, as namespace/name."
    )
