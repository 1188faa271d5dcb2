"""The `repair` strategy: its moves, its reasons, and its veto on the strategies after it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from trimtab.base.refusal import Refusal
from trimtab.base.words import pluralize
from trimtab.cluster.state import owner_key
from trimtab.fit.objections import Fit, Objection
from trimtab.objects.pods import Pod
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft, Step
from trimtab_planner.pool_plan import PoolPlan
from trimtab_planner.strategies.interface import PlanInputs, Strategy
from trimtab_planner.strategies.repair.offenders import Offenders
from trimtab_planner.strategies.repair.search import Search

_MOST_EXPLAINED_PODS, _MOST_EXPLAINED_OF_A_WORKLOAD = 1000, 10
_TARGETS_TRIED_FIRST = 16


class Repair(Strategy):
    name = "repair"

    def __init__(self, inputs: PlanInputs, draft: Draft, plan: PoolPlan) -> None:
        super().__init__(inputs, draft, plan)
        self._offenders = Offenders(inputs, draft)
        self._search = Search(inputs, draft, self._offenders)
        self._mended: dict[str, str] = {}  # by pod key

    def add_moves(self) -> None:
        at_fault = self._search.run()
        self._mended = {each.step.candidate.pod.key: each.mends for each in self._search.repairs}
        self._note_what_stays(at_fault)

    def reason(self, step: Step) -> str:
        return f"mends {self._mended[step.candidate.pod.key]}"

    def vetoes(self, candidate: Candidate) -> Iterator[Objection]:
        """No later move may break what we would then mend, unless only that relieves a node."""
        objections = self._offenders.harms_of(candidate)
        if objections and not self._is_only_relief(candidate, objections):
            yield from objections

    def _is_only_relief(self, candidate: Candidate, objections: list[Objection]) -> bool:
        draft, source = self.draft, candidate.source
        if source is None or candidate.movable.strategy != "balance":
            return False
        if not draft.projected.relieves(candidate.usage, source):
            return False
        harmless = Fit(objections).ok & draft.eligible_targets & ~draft.pool.vacant
        targets = np.flatnonzero(harmless & draft.rules.fit(candidate.movable).ok[draft.table_rows])
        has_headroom = partial(draft.projected.has_headroom, candidate.usage, source)
        if has_headroom(targets[:_TARGETS_TRIED_FIRST]).any():
            return False
        return len(targets) <= _TARGETS_TRIED_FIRST or not has_headroom()[targets].any()

    def _note_what_stays(self, pods: list[Pod]) -> None:
        if not pods:
            if not self.draft.steps:
                is_narrowed = self.inputs.candidates.selection.is_narrowed
                among = ", of those that were asked for" * is_narrowed
                self.plan.notes.append(f"No pod is left that breaks a rule of repair.rules{among}.")
            return
        misplaced = pluralize(len(pods), "misplaced pod")
        if self._search.is_full:
            self.plan.notes.append(f"Later plans will look at {misplaced}.")
            return
        self.plan.notes.append(f"{misplaced} cannot be moved now.")
        explained = Counter[str]()
        most = _MOST_EXPLAINED_PODS if self.inputs.most_explained_nodes is None else 0
        for pod in pods:
            if len(self.plan.skipped) >= most:
                break
            explained[owner_key(pod)] += 1
            if explained[owner_key(pod)] <= _MOST_EXPLAINED_OF_A_WORKLOAD:
                self._skip(pod)

    def _skip(self, pod: Pod) -> None:
        if refusal := self._why_it_stays(pod):
            broken = self._offenders.describe(pod, self._offenders.broken_by(pod))
            refusal = replace(refusal, reason=f"it breaks {broken}, but {refusal.reason}")
            self.plan.skip(pod.key, pod.spec.node_name, refusal)

    def _why_it_stays(self, pod: Pod) -> Refusal | None:
        candidate = self._search.verdict_on(pod)
        if isinstance(candidate, Refusal):
            return candidate
        effects = self._offenders.effects_of(candidate)
        objections = [
            ("the move would mend nothing", effects.gains() == 0),
            *(effect.objection for effect in effects.each),
            ("pack has emptied the node", self.draft.pool.vacant & ~effects.mending_targets()),
            ("the move would mend nothing", ~effects.mending_targets()),
        ]
        return self.draft.why_no_target(candidate, may_double_up=True, own_objections=objections)
