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
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft, Step
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.repair.effects import Effects
from trimtab_planner.strategies.repair.offenders import Offenders
from trimtab_planner.target_order import best_target

_MOST_FAILURES_A_WORKLOAD = 8  # in a pass. Its other pods would hardly find a target either
_MOST_PUT_BACK_A_WORKLOAD = 50  # likewise. Its other pods would hardly keep their promise either
_MOST_PODS_TO_RETRY = 24
_FITS_FOR_RETRIES = 300


class Repair(NamedTuple):
    """One step, and what it does."""

    step: Step
    gain: int
    mends: str

    @property
    def route(self) -> tuple[str, int]:
        return self.step.candidate.pod.key, self.step.target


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
    def __init__(self, inputs: PlanInputs, draft: Draft, offenders: Offenders) -> None:
        self._draft, self._offenders, self._candidates = draft, offenders, inputs.candidates
        self._most_moves = inputs.most_moves_for_a_backlog
        self._verdicts: dict[str, Candidate | Refusal] = {}
        self._fits = 0
        self.repairs: list[Repair] = []  # one for each of the draft's steps

    @property
    def is_full(self) -> bool:
        return self._draft.full or len(self.repairs) >= self._most_moves

    def run(self) -> list[Pod]:
        """Returns the pods that are still at fault."""
        offenders = self._offenders
        first_at_fault = at_fault = offenders.find()
        while at_fault and not self.is_full:
            moves_before = len(self.repairs)
            self._greedy_pass(at_fault)
            moved = [repair.step.candidate.pod for repair in self.repairs[moves_before:]]
            if not moved:
                break
            # A move can make room for a pod that had none, or leave another at fault.
            at_fault = self._still_at_fault([*at_fault, *offenders.with_neighbours(moved)])
        is_plainly_best = len(self.repairs) <= (0 if at_fault else 1)
        if is_plainly_best or len(first_at_fault) > _MOST_PODS_TO_RETRY:
            return at_fault
        involved = offenders.with_neighbours([*first_at_fault, *at_fault])
        self._try_other_orders(involved)
        return self._still_at_fault(involved)

    def _still_at_fault(self, pods: Sequence[Pod]) -> list[Pod]:
        staying = {pod.key: pod for pod in pods if pod.key not in self._draft.moved_pods}
        return list(filter(self._offenders.broken_by, staying.values()))

    def verdict_on(self, pod: Pod) -> Candidate | Refusal:
        if pod.key not in self._verdicts:
            self._verdicts[pod.key] = self._candidates.of(pod)
        return self._verdicts[pod.key]

    def _greedy_pass(self, pods: Sequence[Pod]) -> None:
        """A pod is queued by the most that it could gain, and is fitted once it comes first."""
        offenders, failures, put_back = self._offenders, Counter[str](), Counter[str]()
        queue = [(-offenders.most_gain(pod), self._dearness(pod), pod) for pod in pods]
        heapq.heapify(queue)
        while queue and not self.is_full:
            minus_promised, dearness, pod = heapq.heappop(queue)
            gain, options = offenders.most_gain(pod), None
            if not gain:
                continue
            if gain >= -minus_promised:
                has_hope = failures[owner_key(pod)] < _MOST_FAILURES_A_WORKLOAD
                options = self._options_of(pod) if has_hope else None
                if options is None:
                    failures[owner_key(pod)] += isinstance(self.verdict_on(pod), Candidate)
                    continue
                gain = options.best_gain
            is_best = not queue or gain >= -queue[0][0]
            if options and (is_best or put_back[owner_key(pod)] >= _MOST_PUT_BACK_A_WORKLOAD):
                self._add(
                    options, best_target(self._draft, options.candidate, options.best_targets)
                )
            else:
                put_back[owner_key(pod)] += options is not None
                heapq.heappush(queue, (-gain, dearness, pod))

    def _dearness(self, pod: Pod) -> tuple[int, float, str]:
        """Of pods that gain alike, one of low priority goes first, and then one on a busy node."""
        source = self._draft.pool.index_of.get(pod.spec.node_name)
        fullest = 0 if source is None else float(self._draft.projected.shares[source].max())
        return pod.spec.priority, -fullest, pod.key

    def _try_other_orders(self, pods: Sequence[Pod]) -> None:
        rng = random.Random(0)  # so that the same cluster always gets the same plan
        best, last_fit = self.repairs, self._fits + _FITS_FOR_RETRIES
        tried = Counter(each.route for each in best)
        while self._fits < last_fit:
            self._replay(best[: rng.choice([0, rng.randrange(len(best))])])
            kept = len(self.repairs)
            self._finish_another_way(pods, tried, rng)
            tried.update(each.route for each in self.repairs[kept:])
            if _merit(self.repairs) > _merit(best):
                best = self.repairs
        self._replay(best)

    def _finish_another_way(
        self, pods: Sequence[Pod], tried: Counter[tuple[str, int]], rng: random.Random
    ) -> None:
        """Pods go in a random order, each most likely to a target that it has seldom had."""
        moves_before = -1
        while len(self.repairs) > moves_before:
            moves_before = len(self.repairs)
            for pod in rng.sample(pods, len(pods)):
                if self._draft.full or pod.key in self._draft.moved_pods:
                    continue
                if self._offenders.most_gain(pod) and (options := self._options_of(pod)):
                    targets = rng.choice([options.best_targets, options.targets])
                    nodes = np.flatnonzero(targets).tolist()
                    weights = [(1 + tried[pod.key, node]) ** -2 for node in nodes]
                    self._add(options, rng.choices(nodes, weights)[0])

    def _replay(self, repairs: list[Repair]) -> None:
        """Make these the draft's steps."""
        pairs = zip(self.repairs, repairs, strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], pairs))
        self._draft.undo_to(shared)
        self._draft.redo(repair.step for repair in repairs[shared:])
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
        self.repairs.append(Repair(self._draft.steps[-1], int(options.gains[target]), mends))


def _merit(repairs: list[Repair]) -> tuple[int, int]:
    return sum(repair.gain for repair in repairs), -len(repairs)
