"""The room on a pool's nodes, by requests and by load at its peak, as arrays for what-ifs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.cluster.state import owner_key
from trimtab.load.hot import ROUNDING
from trimtab_planner.arrays import Float32s
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.scenarios import Scenarios

ALL_AT_PEAK = -2  # on the scenario axis, if there is history
_FLOAT32_ROUNDING = 1e-6
_TARGETS_TRIED_AT_ONCE = 32
_BEST_FIT_WEIGHT = 0.01
_LEAST_NEED = 1e-9


def real_moments(scenarios: Scenarios) -> Indexes:
    """Every scenario but the one in which all workloads peak at once, which may never happen."""
    every = np.arange(len(scenarios))
    return np.delete(every, ALL_AT_PEAK) if len(every) > 1 else every


@dataclass(frozen=True, eq=False)
class Demand:
    """What a pod would take of a target."""

    number: int
    candidate: Candidate
    owner: str
    source: int
    amounts: Floats  # by dimension, at present
    usage: Float32s  # channel x moment
    typical: Floats  # by dimension, with load at the pool's busiest moment
    size: float  # its largest share of what the pool uses, at its own peak


class Room:
    """A dimension is a requested resource, or a channel of load up to the ceiling.

    Arrays are dimension x node, and leave out the dimensions that nothing uses or limits. Placing
    a pod here changes nothing in the draft, and frees no room on its source, which is to go.
    """

    def __init__(self, draft: Draft) -> None:
        projected, table, rows = draft.projected, draft.placement.table, draft.table_rows
        self._ceiling = projected.scoring.ceiling
        self._moments = real_moments(projected.scenarios)
        self._shares = projected.by_scenario.shares.take(self._moments, axis=2)
        self._share_per_unit = projected.by_scenario.share_per_unit

        self.resources = [
            name
            for name, requested in sorted(table.requested.items())
            if requested[rows].any() and np.isfinite(table.allocatable(name)[rows]).all()
        ]
        self._channels = np.flatnonzero(np.isfinite(projected.capacity).all(axis=0))
        self._load_capacity = projected.capacity.T[self._channels]
        totals = np.einsum("cn,ncm->cm", self._load_capacity, self._shares[:, self._channels])
        self._busiest = totals.argmax(axis=1)  # by channel: the moment of the pool's peak

        def with_load(by_resource: list[Floats], shares: Floats | Float32s | float) -> Floats:
            return np.vstack([*by_resource, shares * self._load_capacity])

        free = [draft.placement.free(name)[rows] for name in self.resources]
        allocatable = [table.allocatable(name)[rows] for name in self.resources]
        at_busiest = self._shares[:, self._channels, self._busiest].T
        self.capacity = with_load(allocatable, self._ceiling)
        # Before any what-if.
        self.used = self.capacity - with_load(free, self._ceiling - at_busiest)
        self._free = with_load(free, self._ceiling + ROUNDING - projected.shares.T[self._channels])
        self._free_at_peak = with_load(free, self._headroom(slice(None)).T)
        # Such a node can take no pod, however much room it has when the pool is busiest.
        self.passes_ceiling = self._shares.max(axis=(1, 2)) > self._ceiling + _FLOAT32_ROUNDING
        self._mix = np.maximum(self.used.sum(axis=1), _LEAST_NEED)[:, None]

        self.target_of: dict[Demand, int] = {}
        self.arrivals: defaultdict[int, list[Demand]] = defaultdict(list)
        self._replicas: defaultdict[str, Counter[int]] = defaultdict(Counter)  # those placed here
        # By each demand's number. The arrays have spare rows, and -1 stands for no target.
        self._demands: list[Demand] = []
        self._targets, self._amounts = np.full(1, -1), np.zeros((1, len(self.used)))

    def demand(self, candidate: Candidate, source: int) -> Demand:
        requests = [candidate.movable.needs.requests.get(name, 0) for name in self.resources]
        usage = candidate.scenario_usage
        if usage.shape[1] > 1:
            usage = usage[:, self._moments]
        else:  # a pod with no metrics has no history either
            usage = usage.repeat(len(self._moments), axis=1)
        amounts = np.concatenate([requests, candidate.usage[self._channels]])
        typical = self.at_busiest(candidate.movable.needs.requests, usage)
        at_peak = np.concatenate([requests, usage[self._channels].max(axis=1)])
        size, number = float((at_peak / self._mix[:, 0]).max()), len(self._demands)
        if number == len(self._targets):
            self._targets = np.concatenate([self._targets, np.full_like(self._targets, -1)])
            self._amounts = np.concatenate([self._amounts, self._amounts])
        self._amounts[number] = amounts
        owner = owner_key(candidate.pod)
        self._demands.append(
            Demand(number, candidate, owner, source, amounts, usage, typical, size)
        )
        return self._demands[-1]

    def at_busiest(self, requests: Mapping[str, int], usage: Float32s) -> Floats:
        """By dimension, with `usage` (channel x scenario) taken when the pool is busiest."""
        moments = (
            self._busiest if usage.shape[1] == len(self._moments) else self._moments[self._busiest]
        )
        requested = [requests.get(name, 0) for name in self.resources]
        return np.concatenate([requested, usage[self._channels, moments]])

    def could_go(self, own_use: Floats, targets: Mask) -> Mask:
        """The nodes whose pods the other targets have room for now, if only in total."""
        free = np.maximum(self._free, 0) * targets
        held = self.capacity - self._free - own_use[:, None]
        fits: Mask = (held <= free.sum(axis=1, keepdims=True) - free).all(axis=0)
        return fits

    def largest_first(self, demands: Iterable[Demand]) -> list[Demand]:
        return sorted(demands, key=lambda demand: (-demand.size, demand.candidate.pod.key))

    def in_the_way_of(self, demand: Demand, allowed: Mask, most: int) -> list[Demand]:
        """Placed pods whose targets would have room for this one without them, smallest first."""
        count = len(self._demands)
        targets = self._targets[:count]
        placed = np.flatnonzero((targets >= 0) & allowed[targets])
        freed = self._free[:, targets[placed]] + self._amounts[placed].T
        found = placed[(freed >= demand.amounts[:, None]).all(axis=0)]
        sizes = (self._amounts[found] / self._mix.T).max(axis=1)
        # Of pods that are alike, one speaks for all.
        _, first = np.unique(sizes, return_index=True)
        return [self._demands[index] for index in found[first[:most]]]

    def with_room_now(self, amounts: Floats) -> Mask:
        needed = np.flatnonzero(amounts > 0)
        return np.asarray((self._free[needed] >= amounts[needed, None]).all(axis=0))

    def under_ceiling_at_peak(self, demand: Demand, nodes: Indexes | slice) -> Mask:
        fullest = self._peaks_with(demand, nodes).max(axis=1)
        under: Mask = fullest <= self._ceiling + _FLOAT32_ROUNDING
        return under

    def best_target(self, demand: Demand, allowed: Mask, drawbacks: Float32s) -> int | None:
        """Of the nodes with room and the least drawback, the one that wastes the least room."""
        nodes = np.flatnonzero(allowed & self.with_room_now(demand.amounts))
        if not len(nodes):
            return None
        if placed := self._replicas.get(demand.owner):
            drawbacks = drawbacks.copy()
            drawbacks[list(placed)] += list(placed.values())
        costs = drawbacks[nodes] + self._waste(nodes, demand.typical[:, None])
        best = nodes[[costs.argmin()]]
        if len(self._moments) == 1 and self.under_ceiling_at_peak(demand, best)[0]:
            return int(best[0])  # with no history, those costs are exact
        # Looking at every moment is slow, so the likeliest targets are tried first.
        in_order = nodes[np.argsort(costs, kind="stable")]
        for start in range(0, len(in_order), _TARGETS_TRIED_AT_ONCE):
            some = in_order[start : start + _TARGETS_TRIED_AT_ONCE]
            if (target := self._best_at_peak(demand, some, drawbacks)) is not None:
                return target
        return None

    def _best_at_peak(self, demand: Demand, nodes: Indexes, drawbacks: Float32s) -> int | None:
        """A pod takes only what it adds to a node's peak, which is little if they peak apart."""
        peaks = self._peaks_with(demand, nodes)
        under = peaks.max(axis=1) <= self._ceiling + _FLOAT32_ROUNDING
        if not under.any():
            return None
        nodes, first_channel = nodes[under], len(self.resources)
        left = (self._ceiling - peaks[under][:, self._channels].T) * self._load_capacity[:, nodes]
        taken = np.repeat(demand.typical[:, None], len(nodes), axis=1)
        taken[first_channel:] = self._free_at_peak[first_channel:, nodes] - left
        return int(nodes[(drawbacks[nodes] + self._waste(nodes, taken)).argmin()])

    def _waste(self, nodes: Indexes, taken: Floats) -> Floats:
        """What the room that is taken was worth, scaled to weigh less than any drawback.

        Room is worth as much as it holds of the pool's own mix of needs. Ten free cores with no
        free memory are worth nothing, so a pod that needs only cores costs nothing there.
        """
        free = self._free_at_peak.take(nodes, axis=1) / self._mix
        worth, worth_after = free.min(axis=0), (free - taken / self._mix).min(axis=0)
        waste = worth - worth_after + _BEST_FIT_WEIGHT * worth
        scaled: Floats = waste / (2 * np.abs(waste).max() + _LEAST_NEED)
        return scaled

    def _peaks_with(self, demand: Demand, nodes: Indexes | slice) -> Float32s:
        """Node x channel."""
        shares = self._shares[nodes] + demand.usage * self._share_per_unit[nodes]
        peaks: Float32s = shares.max(axis=2)
        return peaks

    def place(self, demand: Demand, target: int | None) -> None:
        """Put the pod on a target, or with None back on its source."""
        self._targets[demand.number] = -1 if target is None else target
        if (old := self.target_of.pop(demand, None)) is not None:
            self.arrivals[old].remove(demand)
            self._count(demand, old, -1)
        if target is not None:
            self.target_of[demand] = target
            self.arrivals[target].append(demand)
            self._count(demand, target, 1)

    def _count(self, demand: Demand, node: int, sign: int) -> None:
        first_channel = len(self.resources)
        self._free[:, node] -= sign * demand.amounts
        self._shares[node] += sign * demand.usage * self._share_per_unit[node]
        self._free_at_peak[:first_channel, node] = self._free[:first_channel, node]
        self._free_at_peak[first_channel:, node] = (
            self._headroom(node) * self._load_capacity[:, node]
        )
        self._replicas[demand.owner][node] += sign

    def _headroom(self, nodes: int | slice) -> Float32s:
        """By channel: the share that is left under the ceiling at a node's own peak."""
        headroom: Float32s = self._ceiling - self._shares[nodes].max(axis=-1)[..., self._channels]
        return headroom
