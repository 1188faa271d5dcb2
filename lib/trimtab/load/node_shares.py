"""The shares and capacities of a pool's nodes, as arrays for the scorer and the planner."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, Mask
from trimtab.criteria.arrays import COLUMNS, by_criterion
from trimtab.criteria.table import CHANNELS, CONTENTION, CRITERIA
from trimtab.messages.metrics import Amounts, Contention, NodeUsage
from trimtab.messages.scores import Shares

_REQUIRED: Mask = np.array([not criterion.optional for criterion in CRITERIA])
_NARROWED = CONTENTION.narrows
_MOST_GUESS_OF_FLOOR = 0.99  # a guessed share is kept to this fraction of the floor


@dataclass(frozen=True)
class NodeShares:
    """The nodes of one pool that have figures to trust and are in service.

    Contention narrows a node's capacity, so its share counts as more than was measured.
    """

    names: list[str]
    sampled_since: list[datetime]  # the start of the time that each node's newest sample covers
    channel_shares: Floats  # node x channel
    capacity: Floats  # node x channel
    has_figures: Mask  # node x criterion. Where False, the share and the capacity are guesses
    takes_pods: Mask  # only these count towards the pool's mean
    contention: dict[int, Contention]  # by index of the nodes that report it

    @classmethod
    def of(cls, nodes: Sequence[NodeUsage], floor: float) -> Self:
        usable = [node for node in nodes if node.reading and not node.excluded]
        readings = [node.reading for node in usable if node.reading]
        capacity = _as_array([reading.allocatable for reading in readings])
        contention = {node: r.contention for node, r in enumerate(readings) if r.contention}
        for node, each in contention.items():
            capacity[node, COLUMNS[_NARROWED]] *= each.usable
        shares = _as_array([reading.usage for reading in readings]) / capacity
        has_figures = ~np.isnan(by_criterion(shares))
        for known, columns in zip(has_figures.T, COLUMNS.values(), strict=True):
            if not known.all():
                _fill_gaps(shares[:, columns], capacity[:, columns], known, floor)
        return cls(
            names=[node.node for node in usable],
            sampled_since=[r.sampled_at - timedelta(seconds=r.span_seconds) for r in readings],
            channel_shares=shares,
            capacity=capacity,
            has_figures=has_figures,
            takes_pods=np.array([not node.closed for node in usable], dtype=bool),
            contention=contention,
        )

    def weights_in_use(self, weights: Floats) -> Floats:
        """Give no weight to an optional criterion that no node reports, and rescale the rest."""
        in_use = self.has_figures.any(axis=0) | _REQUIRED
        if in_use.all():
            return weights
        return np.where(in_use, weights / weights[in_use].sum(), 0)

    def as_measured(self, shares: Floats) -> Floats:
        """These shares, node x criterion, as parts of the nodes' whole capacity."""
        measured, column = shares.copy(), CRITERIA.index(_NARROWED)
        for node, each in self.contention.items():
            measured[node, column] *= each.usable
        return measured

    def utilization(self, channel_shares: Floats, node: int) -> Shares:
        """One node's row of these shares, by criterion and as measured, leaving out guesses."""
        row, known = channel_shares[node].tolist(), self.has_figures[node].tolist()
        if contention := self.contention.get(node):
            row[COLUMNS[_NARROWED]] = [each * contention.usable for each in row[COLUMNS[_NARROWED]]]
        return Shares.of(
            max(row[columns]) if has_figures else None
            for columns, has_figures in zip(COLUMNS.values(), known, strict=True)
        )

    def utilizations(self, shares: Floats) -> list[Shares]:
        """Every node's `utilization` at once. Here `shares` is node x criterion."""
        without_guesses = self.as_measured(shares).astype(object)
        without_guesses[~self.has_figures] = None
        return [Shares.of(row) for row in without_guesses.tolist()]


def _as_array(amounts: list[Amounts]) -> Floats:
    """Node x channel, with NaN for a missing figure."""
    return np.array([each.by_channel() for each in amounts], float).reshape(-1, len(CHANNELS))


def _fill_gaps(shares: Floats, capacity: Floats, known: Mask, floor: float) -> None:
    """Guess, in place, one criterion's channels on the nodes that have no figures for it.

    Such a node must not look idle, nor may a guess make it hot. It counts as the pool's median,
    kept under the floor, with the pool's least capacity.
    """
    if known.any():
        shares[~known] = np.minimum(np.median(shares[known], axis=0), _MOST_GUESS_OF_FLOOR * floor)
        capacity[~known] = capacity[known].min(axis=0)
    else:
        shares[:], capacity[:] = 0, np.inf
