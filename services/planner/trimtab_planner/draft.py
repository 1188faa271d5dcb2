"""A plan in the making. A strategy chooses the steps, and the draft keeps every one legal."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Counts, Floats, Mask
from trimtab.base.refusal import Refusal
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Fit, Objection
from trimtab.fit.placement import Placement
from trimtab.fit.preferences import worsened_preferences
from trimtab.guards.like_for_like import topology_distance
from trimtab.guards.replica_spread import DOUBLING_UP
from trimtab.guards.targets import TargetRules
from trimtab.load.hot import is_no_worse, over_ceiling
from trimtab.objects.pods import Pod
from trimtab_planner.arrays import Float32s
from trimtab_planner.candidates import Candidate
from trimtab_planner.pool import Pool

log = logging.getLogger(__name__)

Veto = Callable[[Candidate], Iterable[Objection]]

_MOST_CACHED_CANDIDATES = 256


class Step(NamedTuple):
    candidate: Candidate
    target: int
    worsened_preferences: tuple[str, ...]  # those that the target serves worse than the source
    doubles_up: bool  # with another replica
    source_shares: Float32s | None  # channel x scenario: the source's, just before this step


class Draft:
    """One strategy's steps, on top of those of the strategies before it.

    Each step changes the pool's projected load, and where the target rules suppose pods to be.
    Masks and indexes are over the pool's measured nodes. `table_rows` gives each one's row in
    the cluster's node table.

    Three sets of targets narrow in turn: `eligible_targets` may take some pod,
    `targets_ignoring_load` may take a given pod, and `legal_targets` also have headroom for it.
    """

    def __init__(
        self,
        pool: Pool,
        rules: TargetRules,
        vetoes: Sequence[Veto],
        most_steps: float,
        now: datetime,
        *,
        relieves_load: bool = False,
    ) -> None:
        """Only one that `relieves_load` may heat a target, or use a node that `pack` holds."""
        self.pool, self.rules = pool, rules
        self._vetoes, self._most_steps = vetoes, most_steps
        self._relieves_load = relieves_load
        self.projected, self.node_names = pool.projected, pool.node_shares.names
        self.table_rows = pool.table_rows
        self.eligible_targets = (
            pool.node_shares.takes_pods & ~pool.scored_hot & ~pool.losing_load & ~pool.emptying
        )
        if not relieves_load:
            self.eligible_targets &= ~pool.held(now)
        self.steps: list[Step] = []
        self.moved_pods: set[str] = set()  # their keys
        # Caches, so that `add` need not fit a pod a second time. Any change of steps empties them.
        self._fitting_targets: dict[Candidate, Mask] = {}
        self._cool_targets: dict[Candidate, Mask] = {}

    @property
    def placement(self) -> Placement:
        return self.rules.placement

    @property
    def steps_left(self) -> float:
        """How many more steps pacing allows."""
        return self._most_steps - len(self.steps)

    @property
    def full(self) -> bool:
        return self.steps_left <= 0

    def has_headroom(self, candidate: Candidate, targets: slice = slice(None)) -> Mask:
        if self._relieves_load:
            return self.projected.has_headroom(candidate.usage, candidate.source, targets)
        if candidate not in self._cool_targets:
            self._cool_targets = {
                candidate: self.projected.stays_cool(candidate.usage, candidate.source)
            }
        return self._cool_targets[candidate][targets]

    def targets_ignoring_load(self, candidate: Candidate, *, may_double_up: bool = False) -> Mask:
        """The eligible targets that the guards and earlier strategies' vetoes allow this pod."""
        fitting: Mask = self._fitting(candidate) & self.eligible_targets
        return fitting if may_double_up else fitting & ~self.doubling_up(candidate)

    def may_swap_into(self, candidate: Candidate, node: int) -> bool:
        """Whether the pod may go to a source of this plan, which is no target otherwise."""
        shares, pool = self.projected.shares[node], self.pool
        with_pod = shares + candidate.usage / self.projected.capacity[node]
        return bool(
            pool.node_shares.takes_pods[node]
            and not pool.losing_load[node]
            and is_no_worse(shares, with_pod, self.projected.scoring)
            and self._fitting(candidate)[node]
            and not self.doubling_up(candidate)[node]
        )

    def _fitting(self, candidate: Candidate) -> Mask:
        if candidate.pod.key in self.moved_pods:
            return np.zeros(len(self.node_names), bool)
        if candidate not in self._fitting_targets:
            if len(self._fitting_targets) >= _MOST_CACHED_CANDIDATES:
                self._fitting_targets.clear()
            fitting = self.rules.fit(candidate.movable).ok[self.table_rows]
            for _, vetoed in self.vetoes_of(candidate):
                fitting &= ~vetoed
            self._fitting_targets[candidate] = fitting
        return self._fitting_targets[candidate]

    def legal_targets(self, candidate: Candidate, *, may_double_up: bool = False) -> Mask:
        """The nodes that `add` accepts: those of `targets_ignoring_load` that have headroom."""
        targets = self.targets_ignoring_load(candidate, may_double_up=may_double_up)
        return targets & self.has_headroom(candidate) if targets.any() else targets

    def why_no_target(
        self,
        candidate: Candidate,
        *,
        may_double_up: bool = False,
        own_objections: Iterable[Objection] = (),
    ) -> Refusal | None:
        """`own_objections` are the strategy's, and are given last."""
        if not self.eligible_targets.any():
            is_one_of_several = len(self.pool.score_of) < len(self.placement.table)
            others = "every other node" + " of its pool" * is_one_of_several
            return Refusal(
                f"there is no target: {others} is hot, excluded, closed or just relieved",
                code="no-target",
            )
        with_pod = self.projected.shares + candidate.usage / self.projected.capacity
        passes_ceiling = over_ceiling(with_pod.max(axis=1), self.projected.scoring)
        no_headroom = ~self.has_headroom(candidate)
        objections = [
            ("the node is not a target", ~self.eligible_targets),
            *self._within_pool(self.rules.fit(candidate.movable).objections),
            *self.vetoes_of(candidate),
            ("the node would pass the ceiling", no_headroom & passes_ceiling),
            ("the node would turn hot", no_headroom),
        ]
        if not may_double_up:
            objections.append((DOUBLING_UP, self.doubling_up(candidate)))
        fit = Fit([*objections, *own_objections])
        if fit.ok.any():
            return None
        return Refusal(
            f"no node can take it: {fit.explain(self.eligible_targets)}", code="fits-no-target"
        )

    def doubling_up(self, candidate: Candidate) -> Mask:
        """The nodes that, given the pod, would hold more of its replicas than its source does."""
        if not self.rules.replicas.has_siblings(candidate.pod):
            return np.zeros(len(self.node_names), bool)
        return self.rules.replicas.doubling_up(candidate.pod)[self.table_rows]

    def worsened_preferences(self, candidate: Candidate) -> list[Objection]:
        """Each of the pod's preferences, with the nodes that meet it less well than the source."""
        movable = candidate.movable
        neighbours = InterPodFilter(self.placement.pod_counts, movable.needs, movable.replaced_pod)
        spec = movable.workload.template_for(movable.pod).spec
        return self._within_pool(worsened_preferences(spec, neighbours))

    def remoteness(self, candidate: Candidate) -> Counts:
        """For each node, 0 to 2: 1 if its zone is not the pod's, and 1 if its node group is not."""
        return topology_distance(self.placement.table, candidate.movable.replaced_pod.row)[
            self.table_rows
        ]

    def add(
        self,
        candidate: Candidate,
        target: int,
        *,
        may_double_up: bool = False,
        swapping: bool = False,
    ) -> None:
        """Raises ValueError for a step that is not legal, which is a bug in the strategy."""
        source, projected = candidate.source, self.projected
        doubles_up = bool(self.doubling_up(candidate)[target])
        if swapping:
            is_legal = self.may_swap_into(candidate, target)
        else:
            is_legal = (
                (may_double_up or not doubles_up)
                and self.targets_ignoring_load(candidate, may_double_up=True)[target]
                and self.has_headroom(candidate, slice(target, target + 1))[0]
            )
        if self.full or not is_legal:
            raise ValueError(f"{candidate.pod.key} may not move to {self.node_names[target]}")
        worsened = [name for name, worse in self.worsened_preferences(candidate) if worse[target]]
        source_shares = None if source is None else projected.by_scenario.shares[source].copy()
        step = Step(candidate, target, tuple(dict.fromkeys(worsened)), doubles_up, source_shares)
        self._push(step)
        log.debug("Chose %s for %s", self.node_names[target], candidate.pod.key)

    def reserve(self, pending: Pod, usage: Floats, node: str, sign: int) -> None:
        """Keep room for a Pending pod on a node of any pool (+1), or take that back (-1)."""
        self.rules.reserve(pending, node, sign)
        self.pool.expect(usage, node, sign)
        self._fitting_targets.clear()
        self._cool_targets.clear()

    def undo_to(self, length: int) -> None:
        """Take back the latest steps, until this many are left."""
        while len(self.steps) > length:
            self._pop()

    def redo(self, steps: Iterable[Step]) -> None:
        """Put back steps that were undone, on top of just those that came before them then."""
        for step in steps:
            self._push(step)

    def drop(self, dropped: Collection[int], is_still_legal: Callable[[Step], bool]) -> None:
        """Take out the steps with these indexes.

        A later step may have relied on a dropped one, for room or to meet a rule. So every step
        from the first dropped one is undone, and they are replayed in order. A step that may have
        relied on a dropped one stays only if `is_still_legal` says so.
        """
        first = min(dropped)
        changed_nodes = {node for index in dropped for node in self._nodes_of(self.steps[index])}
        changed_workloads: set[str] = set()
        undone = self.steps[first:]
        self.undo_to(first)
        for index, step in enumerate(undone, first):
            if not self._may_depend_on(step, changed_nodes, changed_workloads):
                # Its two nodes and its workload are just as they were when it was added, so it is
                # still legal. No dropped step gets here, since its nodes are in `changed_nodes`.
                self._push(step)
            elif index not in dropped and is_still_legal(step):
                self.add(step.candidate, step.target, may_double_up=True)
            else:
                changed_nodes.update(self._nodes_of(step))
                changed_workloads.add(step.candidate.movable.workload.ref.key)

    def _may_depend_on(self, step: Step, nodes: set[str], workloads: set[str]) -> bool:
        """Whether a change to these nodes or workloads could make the step illegal."""
        movable, pod_counts = step.candidate.movable, self.placement.pod_counts
        return bool(
            not nodes.isdisjoint(self._nodes_of(step))
            or movable.workload.ref.key in workloads
            # Vetoes and rules between pods, such as affinity, can depend on a pod on any node.
            or self._vetoes
            or any(movable.needs.rules)
            or pod_counts.rules_concerning(movable.needs, movable.replaced_pod.needs)
        )

    def _nodes_of(self, step: Step) -> tuple[str, str]:
        return step.candidate.pod.spec.node_name, self.node_names[step.target]

    def vetoes_of(self, candidate: Candidate) -> list[Objection]:
        return [objection for veto in self._vetoes for objection in veto(candidate)]

    def _within_pool(self, objections: Iterable[Objection]) -> list[Objection]:
        return [(reason, nodes[self.table_rows]) for reason, nodes in objections]

    def _push(self, step: Step) -> None:
        self.steps.append(step)
        self.moved_pods.add(step.candidate.pod.key)
        self._count(step, 1)

    def _pop(self) -> None:
        step = self.steps.pop()
        self.moved_pods.remove(step.candidate.pod.key)
        self._count(step, -1)

    def _count(self, step: Step, sign: int) -> None:
        """Count a step as made (+1), or take that back (-1)."""
        candidate = step.candidate
        if candidate.source is not None:
            self.projected.add(candidate.usage, candidate.scenario_usage, candidate.source, -sign)
            self.pool.departures[candidate.source] += sign
        self.projected.add(candidate.usage, candidate.scenario_usage, step.target, sign)
        self.rules.suppose(candidate.movable, self.node_names[step.target], sign)
        self.pool.arrivals[step.target] += sign
        self._fitting_targets.clear()
        self._cool_targets.clear()
