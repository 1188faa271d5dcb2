"""What a pool's pods may use next, as weighted scenarios drawn from their history.

A scenario asks what each node would carry if the pods stayed where they are now, and every
workload used what it did at one past moment. With history, the scenario axis is:

    the present | the last hour | the last week | each hour's peaks | all at peak | recurring peaks

The "coming twelve hours" of docs/planning.md are not further scenarios. They are extra weight on
those of the week's slots that have that time of day.

A slot with no sample is left out, so without history there is only the present. A workload's
*swing* in a scenario is how much more its average pod uses there than now.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from trimtab.base.arrays import Floats, Indexes, Mask
from trimtab.criteria.table import CHANNELS
from trimtab.settings.planning import Ingredients
from trimtab_planner.arrays import Float32s
from trimtab_planner.history import (
    CPU_CHANNEL,
    HISTORY_UNITS,
    HOURLY_PEAKS,
    LAST_HOUR,
    LAST_WEEK,
    History,
    WorkloadUsage,
)
from trimtab_planner.pod_usage_table import PodUsageTable

PRESENT = 0  # on the scenario axis
_ALL_AT_PEAK = -2


class _Weight(NamedTuple):
    """The total weight of one kind of scenario, in each of the objective's two terms."""

    imbalance: float
    risk: float


_PRESENT_WEIGHT = _Weight(imbalance=0.7, risk=0.55)
_LAST_HOUR_WEIGHT = _Weight(imbalance=0.55, risk=0.4)
_LAST_WEEK_WEIGHT = _Weight(imbalance=0.25, risk=0.25)
# This is scaled by `_daily_regularity`, so only a pool whose days are all alike gets all of it.
_COMING_HOURS_WEIGHT = _Weight(imbalance=2.4, risk=0.45)
# Peaks say nothing of the usual load. An hour's show the spikes that the week's samples miss.
_HOURLY_PEAKS_WEIGHT = _Weight(imbalance=0, risk=0.16)
_ALL_AT_PEAK_WEIGHT = _Weight(imbalance=0, risk=0.01)
_RECURRING_PEAK_WEIGHT = _Weight(imbalance=0, risk=0.015)

_HOUR_SECONDS, _DAY_SECONDS = 3600, 86400
_SLOTS_A_DAY = _DAY_SECONDS // LAST_WEEK.period_seconds
_COMING_SLOTS = 12 * _HOUR_SECONDS // LAST_WEEK.period_seconds
_TOO_FEW_SAMPLES = 3  # with no more samples than this from the last hour, confidence is 0
_SIMILARITY_SHARPNESS = 24  # how strongly past moments that resemble the present are favoured
_LEAST_SIMILARITY = 0.1  # added to similarities that average 1, so that every moment counts a bit

# These only keep divisors above zero.
_LEAST_PEAK = 1e-6
_LEAST_SQUARED_ERROR = 1e-9
_LEAST_SUM = 1e-12


@dataclass(frozen=True)
class Scenarios:
    """In a scenario a pod uses what it does now, plus its workload's swing times its own scale."""

    pod_table: PodUsageTable
    row_of_pod: Indexes  # by pod: its workload's row in `swings`
    swing_scales: Float32s  # pod x channel; see `_swing_scales`
    peak_usage: Floats  # pod x channel: at its peak of the last three days
    swings: Float32s  # workload x channel x scenario, in HISTORY_UNITS
    imbalance_weights: Float32s  # by scenario; they sum to 1
    risk_weights: Float32s  # likewise
    last_hour: Indexes  # the present, then the last hour's sampled scenarios, newest first
    confidence: float  # from 0 with no history, to 1 with an hour of it

    def __len__(self) -> int:
        return len(self.risk_weights)

    @classmethod
    def present_only(cls, pods: PodUsageTable) -> Self:
        return cls(
            pods,
            row_of_pod=np.zeros(len(pods.keys), np.int64),
            swing_scales=np.zeros(pods.usage.shape, np.float32),
            peak_usage=pods.usage,
            swings=np.zeros((1, len(CHANNELS), 1), np.float32),
            imbalance_weights=np.ones(1, np.float32),
            risk_weights=np.ones(1, np.float32),
            last_hour=np.array([PRESENT]),
            confidence=0,
        )

    @classmethod
    def from_history(
        cls, pods: PodUsageTable, history: History, present: WorkloadUsage, ingredients: Ingredients
    ) -> Self:
        sampled = _sampled_slots(history)
        if not (ingredients.history and sampled[: LAST_WEEK.slots.stop].any()):
            return cls.present_only(pods)

        # Both are workload x channel x 1.
        peaks = np.fmax.reduce(history.usage[:, :, HOURLY_PEAKS.slots], axis=2, keepdims=True)
        recurring_peaks = _recurring_peaks(history)
        swings = _swings(present, *_runs_of(history.usage, sampled), peaks, recurring_peaks)

        similarity = _similarity_to_present(history, present, sampled[LAST_WEEK.slots])
        imbalance_weights, risk_weights = _scenario_weights(
            history,
            sampled,
            similarity,
            regularity=history.of_past_week(_daily_regularity) if ingredients.daily else 0,
            peaks_recur=ingredients.daily and not np.isnan(recurring_peaks).all(),
        )

        scales = _swing_scales(pods, present, peaks[:, :, 0])
        newest_first = np.argsort(LAST_HOUR.ages(history.at))
        recent_slots = newest_first[sampled[LAST_HOUR.slots][newest_first]]
        return cls(
            pods,
            row_of_pod=present.row_of_pod,
            swing_scales=scales,
            peak_usage=pods.usage + scales * swings[present.row_of_pod, :, _ALL_AT_PEAK],
            swings=swings,
            imbalance_weights=imbalance_weights,
            risk_weights=risk_weights,
            last_hour=np.append(PRESENT, sampled.cumsum()[recent_slots]),
            confidence=_confidence(len(recent_slots)),
        )

    def usage_of(self, pods: Indexes) -> Float32s:
        """What these pods use, as pod x channel x scenario."""
        usage: Float32s = self.swings[self.row_of_pod[pods]]
        usage *= self.swing_scales[pods, :, None]
        usage += self.pod_table.usage[pods, :, None].astype(np.float32)
        return usage

    def node_swings(self) -> Float32s:
        """Node x channel x scenario: each node's change from its present usage."""
        node_count = len(self.pod_table.starts) - 1
        swings = np.zeros((node_count, len(CHANNELS), len(self)), np.float32)
        if len(self) > 1:
            for node in range(node_count):
                pods = self.pod_table.slice_of(node)
                workload_swings = self.swings[self.row_of_pod[pods]]
                # The sum over pods (p) of scale times swing, by channel (c) and scenario (s).
                np.einsum("pc,pcs->cs", self.swing_scales[pods], workload_swings, out=swings[node])
        return swings


def _sampled_slots(history: History) -> Mask:
    """Which slots hold a sample from before the present. This hour's peak may be one."""
    ages = np.concatenate([LAST_HOUR.ages(history.at), LAST_WEEK.ages(history.at)])
    sampled: Mask = np.logical_or.reduce(~np.isnan(history.usage[:, CPU_CHANNEL]))
    sampled[: len(ages)] &= ages > 0
    return sampled


def _runs_of(usage: Float32s, sampled: Mask) -> list[Float32s]:
    """The sampled slots, as views of each unbroken run. Picking them one by one is far slower."""
    edges = np.flatnonzero(np.diff(sampled, prepend=False, append=False)).tolist()
    return [usage[:, :, start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _swings(present: WorkloadUsage, *other_scenarios: Float32s) -> Float32s:
    """Lay the scenarios' usage along one axis, after the present's, and subtract the present's."""
    present_usage = present.means.astype(np.float32)[:, :, None]
    swings: Float32s = np.concatenate([present_usage, *other_scenarios], axis=2)
    swings -= present_usage
    np.copyto(swings, 0, where=np.isnan(swings))  # in a gap, a workload stays as it is now
    return swings


def _swing_scales(pods: PodUsageTable, present: WorkloadUsage, peaks: Float32s) -> Float32s:
    """Pod x channel: what to multiply its workload's swing by, to get the pod's own swing.

    A pod that uses twice what its workload's average pod does should swing about twice as far. But
    that ratio means little while the workload is idle. So a tenth of the workload's peak is added
    to both sides: 20m against an average of 10m, with a peak of 1000m, gives 120 / 110, not 2.

    The pod's side is in its channel's own unit, and the workload's is in HISTORY_UNITS. The scale
    therefore converts the swing's unit as well.
    """
    part_of_peak = 0.1
    damping = part_of_peak * np.fmax(peaks, _LEAST_PEAK)[present.row_of_pod]
    pod_usage = pods.usage + damping * HISTORY_UNITS
    average_pod_usage = present.means[present.row_of_pod] + damping
    scales: Floats = pod_usage / average_pod_usage
    return scales.astype(np.float32)


def _confidence(samples_in_last_hour: int) -> float:
    most_samples = LAST_HOUR.size - 1  # one slot is the present's
    return max(0.0, (samples_in_last_hour - _TOO_FEW_SAMPLES) / (most_samples - _TOO_FEW_SAMPLES))


def _scenario_weights(
    history: History, sampled: Mask, similarity: Floats, *, regularity: float, peaks_recur: bool
) -> Float32s:
    """Two rows, by scenario: the weights for imbalance, and for risk. Each row sums to 1."""
    hour_sampled, week_sampled = sampled[LAST_HOUR.slots], sampled[LAST_WEEK.slots]
    last_week = _split_weight(_LAST_WEEK_WEIGHT, similarity, risk_proportions=week_sampled)
    coming_hours = _split_weight(_COMING_HOURS_WEIGHT, week_sampled & _coming_hours(history))
    weights = np.concatenate(
        [
            _split_weight(_PRESENT_WEIGHT, np.ones(1)),
            _split_weight(_LAST_HOUR_WEIGHT, hour_sampled),
            last_week + coming_hours * regularity,
            _split_weight(_HOURLY_PEAKS_WEIGHT, sampled[HOURLY_PEAKS.slots]),
            _split_weight(_ALL_AT_PEAK_WEIGHT, np.ones(1)),
            _split_weight(_RECURRING_PEAK_WEIGHT, np.array([peaks_recur])),
        ],
        axis=1,
    )
    weights = weights[:, np.concatenate([[True], sampled, [True, True]])]
    weights /= weights.sum(axis=1, keepdims=True)
    return np.ascontiguousarray(weights, np.float32)


def _split_weight(
    total: _Weight, proportions: Floats | Mask, risk_proportions: Floats | Mask | None = None
) -> Floats:
    """Split one kind's total weight among its scenarios: a row for imbalance, and one for risk.

    Proportions of [1, 0, 1] give half each to the first scenario and the third. Both rows use
    `proportions`, unless `risk_proportions` is given.
    """
    if risk_proportions is None:
        risk_proportions = proportions
    both = np.array([proportions, risk_proportions], float)
    sums = np.maximum(both.sum(axis=1, keepdims=True), _LEAST_SUM)
    weights: Floats = np.array(total)[:, None] * both / sums
    return weights


def _similarity_to_present(history: History, present: WorkloadUsage, sampled: Mask) -> Floats:
    """How much the pods' CPU usage in each of the week's slots resembles the present."""
    if not sampled.any():
        return np.zeros(len(sampled))
    now = present.means[:, CPU_CHANNEL, None].astype(np.float32)
    squares = (history.usage[:, CPU_CHANNEL, LAST_WEEK.slots] - now) ** 2
    distance = present.replicas.astype(np.float32) @ np.fmax(squares, 0)  # a gap counts as 0
    mean_distance = float(distance[sampled].mean()) + _LEAST_SUM
    closeness = sampled * np.exp(-_SIMILARITY_SHARPNESS * distance / mean_distance, dtype=float)
    similarity: Floats = closeness / closeness[sampled].mean() + _LEAST_SIMILARITY * sampled
    return similarity


def _coming_hours(history: History) -> Mask:
    """The week's slots that were written at the time of day of the next twelve hours."""
    slots_ahead = -LAST_WEEK.ages(history.at) % _SLOTS_A_DAY
    coming: Mask = slots_ahead < _COMING_SLOTS
    return coming


def _daily_regularity(history: History) -> float:
    """How alike the pool's days are, from 0 to 1.

    It is 1 if CPU usage is always just what it was 24 hours before. It is 0 if the usage of 24
    hours before is no better a guess than that of 12 hours before.
    """
    newest_first = np.argsort(LAST_WEEK.ages(history.at))[1:]  # without the present's slot
    cpu = history.usage[:, CPU_CHANNEL, LAST_WEEK.slots][:, newest_first]
    compared = len(newest_first) - _SLOTS_A_DAY  # the slots that have one a day before them

    def change_over(slots: int) -> Float32s:
        return cpu[:, :compared] - cpu[:, slots : slots + compared]

    over_a_day, over_half_a_day = change_over(_SLOTS_A_DAY), change_over(_SLOTS_A_DAY // 2)
    known = ~np.isnan(over_a_day + over_half_a_day)

    def squared_error(changes: Float32s) -> float:
        return float(changes[known] @ changes[known] + _LEAST_SQUARED_ERROR)

    return max(0, 1 - squared_error(over_a_day) / squared_error(over_half_a_day))


def _recurring_peaks(history: History) -> Float32s:
    """What each workload reached, in this hour or the next, on two of the last three days."""

    def peak(days_ago: int) -> Float32s:
        then = history.at - days_ago * _DAY_SECONDS
        this_hour, next_hour = HOURLY_PEAKS.slot(then), HOURLY_PEAKS.slot(then + _HOUR_SECONDS)
        return np.fmax(history.usage[:, :, this_hour], history.usage[:, :, next_hour])

    one, two, three = peak(days_ago=1), peak(days_ago=2), peak(days_ago=3)
    # `minimum` keeps a gap and `fmax` passes over it, so a pair with a day missing does not count.
    reached_twice = [np.minimum(one, two), np.minimum(one, three), np.minimum(two, three)]
    recurring: Float32s = np.fmax.reduce(reached_twice)[:, :, None]
    return recurring
