"""The `trimtab` policy: choose pod and target together, by what a move gains over its cost.

It works in batches. A batch takes the most urgent sources, and a shortlist of the lightest targets.
Matrix products give each pod a high estimate of its *net gain*, which is its gain less its cost.
Only the pods whose estimate could win are valued exactly, judged by the guards and fitted. A node
takes part in at most one move of a batch, so the estimates hold throughout the batch.

Three kinds of index are used. A `source` or `target` is a node's index in the pool, a `pod` is a
pod's index in the pool, and a `row` is a pod's position in one batch's arrays.
"""

import logging
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.base.refusal import Refusal
from trimtab.criteria.arrays import by_criterion
from trimtab_planner.arrays import Float32s
from trimtab_planner.candidates import Candidate
from trimtab_planner.projected_load import ProjectedLoad
from trimtab_planner.scenarios import PRESENT
from trimtab_planner.strategies.balance import bounds
from trimtab_planner.strategies.balance.costs import Costs
from trimtab_planner.strategies.balance.objective import NodeEffect
from trimtab_planner.strategies.balance.passes import Pass
from trimtab_planner.strategies.balance.thresholds import needs_unloading

log = logging.getLogger(__name__)

_SOURCES_A_BATCH = 24
_SHORTLIST_BY_LOAD = 48
_SHORTLIST_BY_EACH_CRITERION = 4
_LARGE_POD_QUANTILE = 0.9  # targets are shortlisted for a pod that uses more than most
# A target will do if its net gain is at least this fraction of the best target's.
_GOOD_ENOUGH = 0.9
_GOOD_ENOUGH_NEARBY = 0.8  # for a target that keeps the pod in its zone or node group
# Likewise for a pod, but only in a large pool, where each one that is fitted takes long.
_GOOD_ENOUGH_POD = 0.75


def add_moves(this_pass: Pass, costs: Costs) -> None:
    """Run batches until no pod is left to try.

    The loop ends because every round leaves fewer pods to try. A batch hands pods back only if it
    has made a move, and it never hands back a pod that it moved.
    """
    draft, projected = this_pass.draft, this_pass.draft.projected
    pod_table = projected.scenarios.pod_table
    to_try = this_pass.sources[pod_table.nodes]  # by pod
    hot_at_start = projected.hot
    this_pass.objective.reweigh()  # to allow for the moves that are booked
    while to_try.any() and not draft.full:
        sources_left = np.flatnonzero(np.bincount(pod_table.nodes[to_try]))
        sources = _most_urgent(projected, sources_left)
        to_unload = sources[needs_unloading(projected, sources, hot_at_start[sources])]
        pods = [_pods_to_try_on(source, to_try, this_pass) for source in to_unload.tolist()]
        for source in sources.tolist():
            to_try[pod_table.slice_of(source)] = False
        if any(map(len, pods)):
            batch = _Batch(this_pass, costs, np.concatenate(pods))
            batch.add_moves()
            to_try[batch.pods_to_try_again()] = True
    this_pass.drop_pointless_steps(costs.cheapest_move)


def _pods_to_try_on(source: int, to_try: Mask, this_pass: Pass) -> Indexes:
    projected = this_pass.draft.projected
    pod_table = projected.scenarios.pod_table
    on_source = pod_table.slice_of(source)
    wanted = to_try[on_source]
    if this_pass.only_relieves(source):
        wanted = wanted & projected.relieves(pod_table.usage[on_source], source)
    pods: Indexes = on_source.start + np.flatnonzero(wanted)
    return pods


def _most_urgent(projected: ProjectedLoad, sources: Indexes) -> Indexes:
    """One batch's sources, heaviest first. Being above the ceiling counts as 100% more load."""
    urgency = projected.loads[sources] + projected.over_ceiling[sources]
    return sources[np.argsort(-urgency, kind="stable")[:_SOURCES_A_BATCH]]


class _Tier(NamedTuple):
    """A group of targets. The ordinary ones are tried first, and then those of last resort."""

    targets: Mask
    shortlist: Indexes
    estimates: Float32s  # by row: a high estimate of the net gain on the best of the shortlist


class _Option(NamedTuple):
    """A pod that could move, and what it would gain on each target of a shortlist."""

    row: int
    candidate: Candidate
    targets_ignoring_load: Mask  # within the tier, whether shortlisted or not
    shortlist: Indexes
    net_gains: Floats  # for each of the shortlist; -inf where the move is not legal

    @property
    def net_gain(self) -> float:
        """The net gain on the best target, even if that target is busy."""
        return float(self.net_gains.max())


class _Batch:
    """The pods of a few sources, with a row for each pod that could gain more than it costs."""

    def __init__(self, this_pass: Pass, costs: Costs, pods: Indexes) -> None:
        self._pass, self._costs = this_pass, costs
        self._draft, self._objective = this_pass.draft, this_pass.objective
        scenarios = self._draft.projected.scenarios
        self._present_usage = scenarios.pod_table.usage[pods]
        self._pod_of_row, self._usage = self._those_that_could_pay(pods)  # row x channel x scenario
        self._source_of_row = scenarios.pod_table.nodes[self._pod_of_row]
        self._on_source = self._objective.on_sources(self._usage, self._source_of_row)
        # By row: the pod has moved, is refused, or has no move that is worth its cost.
        self._settled = np.zeros(len(self._pod_of_row), bool)
        # By node: it has been the source or the target of a move in this batch.
        self._busy = np.zeros(len(self._draft.node_names), bool)

    def add_moves(self) -> None:
        """Make at most one move off each source."""
        if not len(self._pod_of_row):
            return
        tiers = self._tiers()
        self._settled |= ~np.any([tier.estimates > 0 for tier in tiers], axis=0)
        most_urgent_first = dict.fromkeys(self._source_of_row[~self._settled].tolist())
        for source in most_urgent_first:
            if not (self._draft.full or self._busy[source]):
                self._move_best_pod(source, tiers)
        if self._busy.any():
            self._objective.reweigh()

    def _those_that_could_pay(self, pods: Indexes) -> tuple[Indexes, Float32s]:
        """With their usage. Most pods are too small even at their peak, which is quicker to see."""
        scenarios, least = self._draft.projected.scenarios, self._costs.cheapest_move
        sources, source_of_pod = np.unique(scenarios.pod_table.nodes[pods], return_inverse=True)
        slopes = bounds.gain_slopes(self._objective, sources)
        at_peak = (scenarios.peak_usage[pods] * slopes.sum(axis=2)[source_of_pod]).sum(axis=1)
        pods, slopes = pods[at_peak > least], slopes[source_of_pod[at_peak > least]]
        usage = scenarios.usage_of(pods)
        could_pay = bounds.gain_upper_bounds(usage, slopes) > least
        return pods[could_pay], usage[could_pay]

    def pods_to_try_again(self) -> Indexes:
        return self._pod_of_row[~self._settled]

    def _tiers(self) -> list[_Tier]:
        eligible, last_resort = self._draft.eligible_targets, self._pass.last_resort
        tiers = []
        for targets in (eligible & ~last_resort, eligible & last_resort):
            if targets.any():
                shortlist = self._shortlist(targets)
                tiers.append(_Tier(targets, shortlist, self._estimates(shortlist)))
        return tiers

    def _move_best_pod(self, source: int, tiers: list[_Tier]) -> None:
        rows = np.flatnonzero((self._source_of_row == source) & ~self._settled)
        option = None
        for tier in tiers:
            option = option or self._best_option(rows, tier)
        if option is None:
            self._settled[rows] = True
            return
        free_target = self._good_free_target(option)
        if free_target is None:
            return  # the pod's good targets are all busy, so the source waits for the next batch
        target = self._nearest_good_target(option, free_target)
        self._pass.add(option.candidate, target)
        self._busy[[source, target]] = True
        self._settled[option.row] = True

    def _best_option(self, rows: Indexes, tier: _Tier) -> _Option | None:
        """The pod with the highest net gain, or None if no pod's net gain is above 0.

        Pods are tried in order of estimate, until none that is left could do better.
        """
        best, any_stranded = None, False
        good_enough = _GOOD_ENOUGH_POD if len(tier.shortlist) >= _SHORTLIST_BY_LOAD else 1
        for row in rows[np.argsort(-tier.estimates[rows], kind="stable")].tolist():
            to_beat = best.net_gain / good_enough if best else 0
            if tier.estimates[row] <= to_beat:
                break
            if self._pass.pods.has_common_refusal(int(self._pod_of_row[row])):
                self._settled[row] = True
                continue
            if any_stranded and self._is_stranded(row):
                continue
            # The work gets slower at each stage: the exact gains, the guards, and then the fit.
            gains = self._gains(row, tier.shortlist)
            if candidate := self._candidate_that_could_beat(to_beat, row, gains.max()):
                option = self._fitted_option(row, candidate, tier, gains)
                any_stranded |= not option.targets_ignoring_load.any()
                if option.net_gain > to_beat:
                    best = option
        return best

    def _is_stranded(self, row: int) -> bool:
        """Whether the pod may go nowhere. Where one pod of a source is so, the rest often are."""
        candidate = self._pass.pods.candidate(int(self._pod_of_row[row]))
        if isinstance(candidate, Refusal):
            return False
        if self._pass.denied_doubling_up[self._source_of_row[row]]:
            return not self._pass.targets_ignoring_load(candidate).any()
        return not self._draft.targets_ignoring_load(candidate, may_double_up=True).any()

    def _candidate_that_could_beat(
        self, to_beat: float, row: int, best_gain: float
    ) -> Candidate | None:
        """None if the pod is refused, or if its best gain less its own cost is too little."""
        if best_gain - self._costs.cheapest_move <= to_beat:
            return None
        candidate = self._pass.pods.candidate(int(self._pod_of_row[row]))
        if isinstance(candidate, Refusal):
            self._settled[row] = True
            return None
        return candidate if best_gain - self._costs.of_pod(candidate) > to_beat else None

    def _fitted_option(
        self, row: int, candidate: Candidate, tier: _Tier, gains: Float32s
    ) -> _Option:
        """Find where the pod may go. `gains` are its exact gains on the tier's shortlist."""
        self._pass.note_if_denied_doubling_up(candidate)
        allowed = self._pass.targets_ignoring_load(candidate) & tier.targets
        pod_cost = self._costs.of_pod(candidate)
        net_gains = self._net_gains(candidate, gains - pod_cost, tier.shortlist, allowed)
        option = _Option(row, candidate, allowed, tier.shortlist, net_gains)

        # The tier's shortlist ignores this pod's constraints, so it may miss the pod's best nodes.
        falls_short = net_gains.max() < _GOOD_ENOUGH * (gains.max() - pod_cost)
        has_other_targets = allowed.sum() > allowed[tier.shortlist].sum()
        if falls_short and has_other_targets:
            option = self._option_among(allowed, row, candidate)
        log.debug(
            "Candidate %s: at best %s, with a net gain of %.5f",
            candidate.pod.key,
            self._draft.node_names[option.shortlist[option.net_gains.argmax()]],
            option.net_gain,
        )
        return option

    def _option_among(self, allowed: Mask, row: int, candidate: Candidate) -> _Option:
        """Value the pod on a shortlist of its own, drawn from nodes that it may go to."""
        shortlist = self._shortlist(allowed)
        gains_less_pod_cost = self._gains(row, shortlist) - self._costs.of_pod(candidate)
        net_gains = self._net_gains(candidate, gains_less_pod_cost, shortlist, allowed)
        return _Option(row, candidate, allowed, shortlist, net_gains)

    def _good_free_target(self, option: _Option) -> int | None:
        """The best target that is not busy, if it is nearly as good as the best of all."""
        net_gains = np.where(self._busy[option.shortlist], -np.inf, option.net_gains)
        if net_gains.max() >= _GOOD_ENOUGH * option.net_gain:
            return int(option.shortlist[net_gains.argmax()])
        return None

    def _nearest_good_target(self, option: _Option, best_target: int) -> int:
        """Prefer a target that keeps the pod in its zone or node group, if it is nearly as good."""
        remoteness = self._draft.remoteness(option.candidate)
        for level in range(remoteness[best_target]):
            nearer = option.targets_ignoring_load & (remoteness == level) & ~self._busy
            shortlisted = nearer[option.shortlist]
            targets, net_gains = option.shortlist[shortlisted], option.net_gains[shortlisted]
            if nearer.any() and not shortlisted.any():
                nearby = self._option_among(nearer, option.row, option.candidate)
                targets, net_gains = nearby.shortlist, nearby.net_gains
            if (net_gains >= _GOOD_ENOUGH_NEARBY * option.net_gain).any():
                return int(targets[net_gains.argmax()])
        return best_target

    def _shortlist(self, targets: Mask) -> Indexes:
        """The targets that a large pod would leave least loaded, in all or by one criterion."""
        nodes = np.flatnonzero(targets)
        if len(nodes) <= _SHORTLIST_BY_LOAD:
            return nodes
        projected = self._draft.projected
        shares = by_criterion(projected.shares + self._large_pod_usage / projected.capacity)[nodes]
        loads = projected.by_scenario.loads
        expected_rise = (loads @ self._objective.imbalance_weights - loads[:, PRESENT])[nodes]
        lowest = [_lowest(shares @ projected.weights + expected_rise, _SHORTLIST_BY_LOAD)]
        for criterion in np.flatnonzero(projected.weights):
            lowest.append(_lowest(shares[:, criterion], _SHORTLIST_BY_EACH_CRITERION))
        shortlist: Indexes = nodes[np.unique(np.concatenate(lowest))]
        return shortlist

    @cached_property
    def _large_pod_usage(self) -> Floats:
        usage: Floats = np.quantile(self._present_usage, _LARGE_POD_QUANTILE, axis=0)
        return usage

    def _estimates(self, targets: Indexes) -> Float32s:
        """By row: a high estimate of the pod's net gain on the best of these targets."""
        penalties = bounds.low_penalty_estimates(
            self._objective, self._usage, targets
        )  # row x target
        penalties[self._source_of_row[:, None] == targets] = np.inf
        estimates: Float32s = (
            self._on_source.penalty - penalties.min(axis=1) - self._costs.cheapest_move
        )
        return estimates

    def _gains(self, row: int, targets: Indexes) -> Float32s:
        """One pod's exact gain on each of these targets."""
        on_source = NodeEffect(self._on_source.penalty[row], self._on_source.load[row])
        on_targets = self._objective.on_targets(self._usage[row], targets, margin=True)
        return self._objective.gains_of(on_source, on_targets)

    def _net_gains(
        self, candidate: Candidate, gains_less_pod_cost: Float32s, targets: Indexes, allowed: Mask
    ) -> Floats:
        headroom = self._draft.projected.has_headroom(candidate.usage, candidate.source, targets)
        net_gains = gains_less_pod_cost - self._costs.of_targets(candidate, targets)
        return np.where(allowed[targets] & headroom, net_gains, -np.inf)


def _lowest(values: Floats, count: int) -> Indexes:
    """The indexes of that many of the lowest values, in no order."""
    return np.argpartition(values, count)[:count]
