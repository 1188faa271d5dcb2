"""The strategies, in order of precedence: an earlier one plans first, and may veto a later one.

`evacuate` comes before them all. It needs no metrics, so it plans outside the pools' cycles.
"""

from trimtab_planner.strategies.balance.strategy import Balance
from trimtab_planner.strategies.interface import Strategy
from trimtab_planner.strategies.make_room.strategy import MakeRoom
from trimtab_planner.strategies.repair.strategy import Repair

STRATEGIES: tuple[type[Strategy], ...] = (Repair, Balance, MakeRoom)
