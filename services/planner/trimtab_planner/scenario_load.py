"""Each node's shares and load in every scenario."""

from typing import Self

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.criteria.arrays import COLUMNS
from trimtab_planner.arrays import Float32s
from trimtab_planner.scenarios import PRESENT

_CHANNELS_BY_CRITERION = [range(columns.start, columns.stop) for columns in COLUMNS.values()]


class ScenarioLoad:
    """A node's load is the weighted sum of its criteria's shares."""

    def __init__(
        self, shares: Float32s, share_per_unit: Float32s, takes_pods: Mask, weights: list[float]
    ) -> None:
        self.shares = shares  # node x channel x scenario
        self.share_per_unit = share_per_unit  # node x channel x 1: one over its capacity
        self.takes_pods = takes_pods  # only these nodes count toward the mean
        self.weights = weights  # by criterion
        self.nodes_in_mean = max(1, int(takes_pods.sum()))
        self.loads = self.load_of(shares)  # node x scenario
        self._total_load = self.loads[takes_pods].sum(axis=0, dtype=float)
        self.mean_load = self._mean_load()  # by scenario
        self.changed_nodes: list[int] = []  # each that `add` has changed, in order
        self.measured_imbalance = self.imbalance()  # before any move is counted

    def present_only(self) -> Self:
        shares = self.shares[:, :, PRESENT : PRESENT + 1]
        return type(self)(shares, self.share_per_unit, self.takes_pods, self.weights)

    def imbalance(self) -> Float32s:
        """By scenario: the standard deviation of the nodes' loads."""
        deviations = self.loads[self.takes_pods] - self.mean_load
        imbalance: Float32s = np.sqrt((deviations**2).sum(axis=0) / self.nodes_in_mean)
        return imbalance

    def load_of(self, shares: Float32s) -> Float32s:
        """The loads for shares whose last two axes are channel x scenario, less the channel axis.

        Of a criterion with several channels, only the busiest counts.
        """
        load = None
        for weight, channels in zip(self.weights, _CHANNELS_BY_CRITERION, strict=True):
            busiest = shares[..., channels[0], :]
            for channel in channels[1:]:
                busiest = np.maximum(busiest, shares[..., channel, :])
            if load is None:
                load = weight * busiest
            else:
                load += weight * busiest
        assert load is not None
        return load

    def add(self, usage: Float32s, node: int, signed_fraction: float) -> None:
        """Add a fraction of `usage` (channel x scenario) to a node. A negative one takes it off."""
        self.shares[node] += signed_fraction * usage * self.share_per_unit[node]
        load = self.load_of(self.shares[node])
        if self.takes_pods[node]:
            self._total_load += load - self.loads[node]
            self.mean_load = self._mean_load()
        self.loads[node] = load
        self.changed_nodes.append(node)

    def _mean_load(self) -> Float32s:
        mean: Float32s = (self._total_load / self.nodes_in_mean).astype(np.float32)
        return mean
