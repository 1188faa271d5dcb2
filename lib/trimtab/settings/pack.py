"""`pack`: which nodes the strategy of that name empties, and how long it keeps them empty."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from trimtab.settings.scopes import Scoped
from trimtab.settings.values import PositiveDuration


class Pack(Scoped):
    min_nodes: int = Field(default=1, ge=1)  # in each pool
    # By resource: only a node whose requests are at most this share of its allocatable is emptied.
    max_requested: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    hold: PositiveDuration = timedelta(minutes=30)
