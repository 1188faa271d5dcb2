"""What an entry in the table of criteria says."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Channel:
    """One measured figure, and so one column in an array of usage."""

    name: str  # its key in messages, and in the Prometheus queries `node_NAME` and `pod_NAME`
    label: str  # in sentences
    description: str  # in the messages' schema
    recorded_as: str  # its array in a recording


@dataclass(frozen=True, eq=False, kw_only=True)
class Criterion:
    """One kind of load. A node's share of it is that of its busiest channel."""

    name: str  # its key in settings, messages and JSON
    label: str  # in sentences and on pages
    heading: str  # of a narrow column
    unit: str  # of its channels' usage
    channels: tuple[Channel, ...]

    # A node's capacity on each channel: what it has allocatable of the resource with this name,
    # its link's bandwidth, or the same number on every node.
    capacity: Literal["allocatable", "link"] | float
    # Whether a node with no figures for it is still balanced, by the other criteria.
    optional: bool
    # Whether use beyond capacity only slows pods down. If not, no move may take a node past it.
    compressible: bool
    # The default judgments: how many times more each earlier criterion matters than this one. Name
    # at least one. Any that is left out is derived from the first that is named.
    judgments: Mapping[str, float]

    decimals: int  # how many decimal places of `unit` are worth keeping
    # The planner's history stores usage in multiples of this, so that it fits 16-bit floats.
    history_unit: float
    most_plausible_share: float  # a figure above this many times capacity is a fault


@dataclass(frozen=True, eq=False, kw_only=True)
class Pressure:
    """A criterion that is a symptom, such as waiting, and not an amount that pods use.

    It does not add up over pods, nor go with a pod that moves. So it has no channel and no weight.
    It leaves a node less capacity for another criterion, and moving that load is what relieves it.
    """

    name: str  # its key in messages and JSON, and its name in sentences
    heading: str  # of a narrow column
    narrows: Criterion
    least_usable: float  # it leaves a node this part of its capacity at least
    decimals: int  # how many decimal places of a fraction of the time are worth keeping
