"""The strategies' names. They are kept apart so that `--help` can list them, and stay quick."""

from typing import Literal, get_args

# In order of precedence.
StrategyName = Literal["evacuate", "repair", "balance", "make-room", "renew", "pack"]
STRATEGY_NAMES: tuple[StrategyName, ...] = get_args(StrategyName)
REPAIR: StrategyName = "repair"
MAKE_ROOM: StrategyName = "make-room"
