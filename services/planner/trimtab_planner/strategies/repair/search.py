"""Choosing the moves that mend the most, and the fewest of those.

A greedy pass always makes the move that gains the most. Where room is short, that can take the
only node that another pod fits, or make two moves where one would do. So a small plan is made
again in other orders and with other targets, and the best is kept.
"""

import heapq
import random
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import owner_key
from trimtab.objects.pods import Pod
from trimtab_planner.candidates import Candidate, Candidates
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.repair.effects import Effects
from trimtab_planner.strategies.repair.offenders import Offenders
from trimtab_planner.target_order import best_target

_MOST_FAILURES_A_WORKLOAD = 8  # in a pass. Its other pods would hardly find a target either
_MOST_OFFENDERS_TO_RETRY = 24
_FITS_FOR_RETRIES = 400


class Repair(NamedTuple):
    """One step, and what it does."""

    candidate: Candidate
    target: int
    gain: int
    mends: str


class _Options(NamedTuple):
    candidate: Candidate
    effects: Effects
    targets: Mask  # those that are legal, and mend something
    gains: Counts

    @property
    def best_gain(self) -> int:
        return int(self.gains[self.targets].max())

    @property
    def best_targets(self) -> Mask:
        best: Mask = self.targets & (self.gains == self.best_gain)
        return best


class Search:
    def __init__(self, draft: Draft, offenders: Offenders, candidates: Candidates) -> None:
        self._draft, self._offenders, self._candidates = draft, offenders, candidates
        self._verdicts: dict[str, Candidate | Refusal] = {}
        self._fits = 0
        self.repairs: list[Repair] = []  # one for each of the draft's steps

    def run(self, pods: Sequence[Pod]) -> None:
        waiting = list(pods)
        while not self._draft.full:  # a move can make room for a pod that had none
            moves_before = len(self.repairs)
            waiting = self._greedy_pass(waiting)
            if len(self.repairs) == moves_before:
                break
        is_plainly_best = len(self.repairs) <= (0 if waiting else 1)
        if not is_plainly_best and len(pods) <= _MOST_OFFENDERS_TO_RETRY:
            self._try_other_orders(pods)

    def verdict_on(self, pod: Pod) -> Candidate | Refusal:
        if pod.key not in self._verdicts:
            self._verdicts[pod.key] = self._candidates.of(pod)
        return self._verdicts[pod.key]

    def _greedy_pass(self, pods: Sequence[Pod]) -> list[Pod]:
        """Returns the pods that found no target.

        A pod is queued by the most that it could gain, and is fitted only once it comes first.
        """
        offenders, failures, stuck = self._offenders, Counter[str](), []
        queue = [(-offenders.most_gain(pod), self._dearness(pod), pod) for pod in pods]
        heapq.heapify(queue)
        while queue and not self._draft.full:
            minus_promised, dearness, pod = heapq.heappop(queue)
            gain, options = offenders.most_gain(pod), None
            if not gain:
                continue
            if gain >= -minus_promised:
                has_hope = failures[owner_key(pod)] < _MOST_FAILURES_A_WORKLOAD
                options = self._options_of(pod) if has_hope else None
                if options is None:
                    failures[owner_key(pod)] += isinstance(self.verdict_on(pod), Candidate)
                    stuck.append(pod)
                    continue
                gain = options.best_gain
            if options and (not queue or gain >= -queue[0][0]):
                self._add(
                    options, best_target(self._draft, options.candidate, options.best_targets)
                )
            else:
                heapq.heappush(queue, (-gain, dearness, pod))
        return stuck

    def _dearness(self, pod: Pod) -> tuple[int, float, str]:
        """Of pods that gain alike, one of low priority goes first, and then one on a busy node."""
        source = self._draft.pool.index_of.get(pod.spec.node_name)
        fullest = 0 if source is None else float(self._draft.projected.shares[source].max())
        return pod.spec.priority, -fullest, pod.key

    def _try_other_orders(self, pods: Sequence[Pod]) -> None:
        rng = random.Random(0)  # so that the same cluster always gets the same plan
        movable = [pod for pod in pods if isinstance(self.verdict_on(pod), Candidate)]
        best, last_fit = self.repairs, self._fits + _FITS_FOR_RETRIES
        while self._fits < last_fit:
            self._replay(best[: rng.randrange(len(best))])
            self._finish_at_random(movable, rng)
            if _merit(self.repairs) > _merit(best):
                best = self.repairs
        self._replay(best)

    def _finish_at_random(self, pods: Sequence[Pod], rng: random.Random) -> None:
        moves_before = -1
        while len(self.repairs) > moves_before:
            moves_before = len(self.repairs)
            for pod in rng.sample(pods, len(pods)):
                if self._draft.full or pod.key in self._draft.moved_pods:
                    continue
                if self._offenders.most_gain(pod) and (options := self._options_of(pod)):
                    targets = rng.choice([options.best_targets, options.targets])
                    self._add(options, int(rng.choice(np.flatnonzero(targets))))

    def _replay(self, repairs: list[Repair]) -> None:
        """Make these the draft's steps."""
        pairs = zip(self.repairs, repairs, strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], pairs))
        self._draft.undo_to(shared)
        for repair in repairs[shared:]:
            self._draft.add(repair.candidate, repair.target, may_double_up=True)
        self.repairs = list(repairs)

    def _options_of(self, pod: Pod) -> _Options | None:
        candidate = self.verdict_on(pod)
        if isinstance(candidate, Refusal):
            return None
        self._fits += 1
        effects = self._offenders.effects_of(candidate)
        targets = effects.mending_targets()
        if targets.any():
            targets &= self._draft.legal_targets(candidate, may_double_up=True)
        return _Options(candidate, effects, targets, effects.gains()) if targets.any() else None

    def _add(self, options: _Options, target: int) -> None:
        candidate = options.candidate
        mended = [
            effect.constraint
            for effect in options.effects.each
            if effect.is_wanted and effect.changes[target] < 0
        ]
        mends = self._offenders.describe(candidate.pod, mended)
        self._draft.add(candidate, target, may_double_up=True)
        self.repairs.append(Repair(candidate, target, int(options.gains[target]), mends))


def _merit(repairs: list[Repair]) -> tuple[int, int]:
    return sum(repair.gain for repair in repairs), -len(repairs)
