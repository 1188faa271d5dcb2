"""Whether each pod that stays on a source has a legal target, and if not, why not.

Asking the draft takes several passes over all the nodes, and a fifth of a cluster's pods may need
an answer. So a pod is first tried on a few light targets. The draft is asked only if none will do,
and then once for all the pods of a node that must get the same answer.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Indexes
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import owner_key
from trimtab.fit.objections import Objection
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import Pass

_TARGETS_TRIED_FIRST = 64
_ONLY_REMOVABLE_TARGETS = Refusal(
    "only nodes that an autoscaler may soon remove could take it: those are used only to relieve "
    "a share above the ceiling",
    code="only-removable-targets",
    cure="set planning.autoscaled to false",
)


class _Source:
    """What the pods of one node share. A target with headroom for the largest has it for all."""

    def __init__(self, node: int, draft: Draft, light_targets: Indexes) -> None:
        self._draft = draft
        pods = draft.pool.pod_table
        self._largest_usage = pods.usage[pods.slice_of(node)].max(axis=0)
        roomy = light_targets[
            draft.projected.has_headroom(self._largest_usage, None, light_targets)
        ]
        self.roomy_rows = set(draft.table_rows[roomy].tolist())
        self.answers: dict[Hashable, Refusal | None] = {}

    @cached_property
    def tight_targets(self) -> Indexes:
        """Those that may have headroom for one of its pods and not for another."""
        roomy = self._draft.projected.has_headroom(self._largest_usage, None)
        return np.flatnonzero(self._draft.eligible_targets & ~roomy)


class TargetCheck:
    """The draft must not change while this is in use."""

    def __init__(self, last_pass: Pass) -> None:
        self._pass, self._draft = last_pass, last_pass.draft
        targets = np.flatnonzero(self._draft.eligible_targets & ~last_pass.last_resort)
        lightest_first = np.argsort(self._draft.projected.loads[targets])
        self._light_targets = targets[lightest_first[:_TARGETS_TRIED_FIRST]]
        self._light_rows = self._draft.table_rows[self._light_targets]
        self._fitting_rows: dict[Hashable, list[int]] = {}  # of the light targets, by likeness
        self._sources: dict[int, _Source] = {}

    def why_no_target(self, candidate: Candidate) -> Refusal | None:
        if (node := source_of(candidate)) not in self._sources:
            self._sources[node] = _Source(node, self._draft, self._light_targets)
        source, likeness = self._sources[node], self._draft.rules.likeness(candidate.movable)
        vetoes = self._draft.vetoes_of(candidate)
        if self._fits_a_light_target(candidate, likeness, source, vetoes):
            return None
        case = (
            likeness,
            owner_key(candidate.pod),
            self._pass.allows_doubling_up(candidate),
            self._pass.spares_last_resort(candidate),
            self._headroom_on(source.tight_targets, candidate, vetoes),
            *((reason, nodes.tobytes()) for reason, nodes in vetoes),
        )
        if case not in source.answers:
            source.answers[case] = self._ask_the_draft(candidate)
        return source.answers[case]

    def _fits_a_light_target(
        self, candidate: Candidate, likeness: Hashable, source: _Source, vetoes: list[Objection]
    ) -> bool:
        rules, roomy = self._draft.rules, source.roomy_rows
        if (fitting := self._fitting_rows.get(likeness)) is None:
            fits = rules.fit(candidate.movable).ok[self._light_rows]
            fitting = self._fitting_rows[likeness] = self._light_rows[fits].tolist()
        for _, vetoed in vetoes:
            roomy = roomy.difference(self._light_rows[vetoed[self._light_targets]].tolist())
        return rules.replicas.is_apart_on_any(candidate.pod, filter(roomy.__contains__, fitting))

    def _headroom_on(
        self, targets: Indexes, candidate: Candidate, vetoes: list[Objection]
    ) -> Hashable:
        """Where the pod stays under the ceiling, and where it has headroom in any case."""
        if len(targets):  # headroom makes no difference on a node that is ruled out before that
            fits = self._draft.rules.fit(candidate.movable).ok[self._draft.table_rows[targets]]
            for _, vetoed in vetoes:
                fits &= ~vetoed[targets]
            targets = targets[fits]
        if not len(targets):
            return None
        has_headroom, usage = self._draft.projected.has_headroom, candidate.usage
        under_ceiling = has_headroom(usage, None, targets)
        if under_ceiling.all():
            return None
        return under_ceiling.tobytes(), has_headroom(usage, candidate.source, targets).tobytes()

    def _ask_the_draft(self, candidate: Candidate) -> Refusal | None:
        this_pass = self._pass
        may_double_up = this_pass.allows_doubling_up(candidate)
        refusal = self._draft.why_no_target(candidate, may_double_up=may_double_up)
        if not refusal and this_pass.spares_last_resort(candidate):
            others = np.flatnonzero(~this_pass.last_resort)
            return None if this_pass.are_legal(candidate, others).any() else _ONLY_REMOVABLE_TARGETS
        return refusal
