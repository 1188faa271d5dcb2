"""Which pods may move, and what load each would take with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.refusal import Refusal
from trimtab.guards.movable import Guards, Movable
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab_planner.arrays import Float32s
from trimtab_planner.node_loads import requests_by_channel
from trimtab_planner.pool import Pool
from trimtab_planner.scenarios import Scenarios
from trimtab_planner.selection import Selection


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pod that the guards let move."""

    movable: Movable
    source: int | None  # its node's index, or None if the pod or the node has no usable metrics
    usage: Floats  # by channel
    # Where the pod is in the pool's scenarios, if it has a source.
    in_scenarios: tuple[Scenarios, int] | None = None

    @cached_property
    def scenario_usage(self) -> Float32s:
        """Channel x scenario. Most candidates are only explained, and never need it."""
        if self.in_scenarios is None:
            return self.usage[:, None].astype(np.float32)
        scenarios, index = self.in_scenarios
        usage: Float32s = scenarios.usage_of(np.array([index]))[0]
        return usage

    @property
    def pod(self) -> Pod:
        return self.movable.pod


@dataclass(frozen=True)
class Candidates:
    """Turns a pod into a `Candidate`, or says why it may not move."""

    pool: Pool
    guards: Guards
    # By pod key: the moves that are unfinished, or that an earlier strategy has planned.
    earlier_moves: Mapping[str, Move]
    selection: Selection
    strategy: str

    def of(self, pod: Pod) -> Candidate | Refusal:
        """The pod may be on any node of the pool, and need not have metrics."""
        movable = self.judge(pod)
        if isinstance(movable, Refusal):
            return movable
        source = self.pool.index_of.get(pod.spec.node_name)
        index = None if source is None else self.pool.pod_table.find(pod.key, source)
        if index is not None:
            return self.measured(movable, index)
        measured = self.pool.pod_usage(pod.key, pod.spec.node_name)
        usage = np.array(measured) if measured else requests_by_channel(movable.needs.requests)
        return Candidate(movable, None, usage)

    def measured(self, movable: Movable, index: int) -> Candidate:
        """The candidate for the pod that has this index in the pool's `PodUsageTable`."""
        pods = self.pool.pod_table
        in_scenarios = self.pool.scenarios, index
        return Candidate(movable, int(pods.nodes[index]), pods.usage[index], in_scenarios)

    def judge(self, pod: Pod) -> Movable | Refusal:
        if refusal := self.selection.why_not(pod):
            return refusal
        if move := self.earlier_moves.get(pod.key):
            return Refusal(
                f"it is already on its way to {move.destination}", code="already-ordered"
            )
        return self.guards.judge(pod, self.strategy)
