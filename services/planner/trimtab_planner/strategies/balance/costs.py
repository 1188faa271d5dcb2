"""What a move costs under the `trimtab` policy. Costs are on the same scale as gains.

For a sense of that scale, take a pod that adds 1 point to a node's load. Moving it from a node at
50% to one at 40% gains about 2 x 0.01 x 0.10 = 0.002.
"""

import math
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Floats, Indexes
from trimtab.cluster.resources import ResourceList
from trimtab.cluster.state import Cluster
from trimtab.fit.preferences import PREFERRED_ANTI_AFFINITY
from trimtab.objects.pods import Pod
from trimtab.settings.planning import Ingredients
from trimtab_planner.candidates import Candidate
from trimtab_planner.draft import Draft
from trimtab_planner.projected_load import ProjectedLoad
from trimtab_planner.strategies.balance.measured_pods import source_of
from trimtab_planner.strategies.balance.passes import relieves_source

# Most costs are counted in *cost units*. A gain lasts only until the loads next shift, so the unit
# grows with the pool's volatility.
_STEADY_COST_UNIT = 0.0002  # in a pool whose loads never shift
_COST_UNIT_PER_VOLATILITY = 0.67

# These are in cost units. A negative one is a discount.
_ANY_MOVE = 1.25  # the "base cost" of docs/planning.md
_EVICTION = 20
_QOS_CLASS = {"BestEffort": -0.25, "Guaranteed": 0.25}
_MOST_START_UP_COST = 1
_LEAST_PRIORITY_COST = -0.1  # for a negative priority
_PLACEMENT_CONSTRAINTS = 0.5
_IMAGE_PULL = 0.5
_TAKING_LAST_ROOM = 2

# A longer start-up costs no more than this one. The pod may only have turned Ready again lately.
_LONGEST_COUNTED_START_UP_SECONDS = 120
# Priority costs by its logarithm: 1,000 costs half a unit, and 1,000,000 costs a whole one.
_LOG10_OF_PRIORITY_COSTING_ONE_UNIT = 6
# These are fixed, and do not grow with volatility.
_WORSENED_PREFERENCE = 25 * _STEADY_COST_UNIT
_FRAGMENTING_THE_POOL = 25 * _STEADY_COST_UNIT


class Costs:
    def __init__(self, draft: Draft, cluster: Cluster, ingredients: Ingredients) -> None:
        self._draft, self._cluster, self._ingredients = draft, cluster, ingredients
        self._unit = _STEADY_COST_UNIT + _COST_UNIT_PER_VOLATILITY * _volatility(draft.projected)
        discount = _QOS_CLASS["BestEffort"] + _LEAST_PRIORITY_COST if ingredients.costs else 0
        self.cheapest_move = self._unit * (_ANY_MOVE + discount)

    def of_pod(self, candidate: Candidate) -> float:
        """The part of the cost that does not depend on the target."""
        movable, pod = candidate.movable, candidate.pod
        units = _ANY_MOVE
        if movable.method == "evict":
            units += _EVICTION
        if self._ingredients.costs:
            units += _start_up_cost(pod)
            units += _priority_cost(pod) + _QOS_CLASS.get(pod.status.qos_class, 0)
            if movable.needs.constrained:
                units += _PLACEMENT_CONSTRAINTS
        return self._unit * units

    def of_targets(self, candidate: Candidate, targets: Indexes) -> Floats:
        """For each of these targets, the part of the cost that depends on the target."""
        draft, spec = self._draft, candidate.pod.spec
        rows, costs = draft.table_rows[targets], np.zeros(len(targets))
        if self._ingredients.costs:
            for container in spec.init_containers + spec.containers:
                lacks_image = draft.placement.table.lacking_image(container.image)[rows]
                costs[lacks_image] = _IMAGE_PULL * self._unit
        for preference, served_worse in draft.worsened_preferences(candidate):
            # Anti-affinity lets a workload survive a node's loss, which matters more than balance.
            barred = preference == PREFERRED_ANTI_AFFINITY and not relieves_source(draft, candidate)
            costs[served_worse[targets]] += np.inf if barred else _WORSENED_PREFERENCE
        if self._ingredients.fragmentation:
            for largest in self._largest_requests:
                node = self._last_room_taken(candidate, largest)
                if node is not None:
                    costs[targets == node] += _TAKING_LAST_ROOM * self._unit + _FRAGMENTING_THE_POOL
        return costs

    @cached_property
    def _largest_requests(self) -> list[ResourceList]:
        """The requests of two of the pool's pods: the largest by CPU, and the largest by memory."""
        keys = self._draft.projected.scenarios.pod_table.keys
        pods = filter(None, map(self._cluster.pods.get, keys))
        requests = [self._cluster.needs(pod).requests for pod in pods]
        return [max(requests, key=lambda each: each.get(name, 0)) for name in ("cpu", "memory")]

    def _last_room_taken(self, candidate: Candidate, largest: ResourceList) -> int | None:
        """The only node with room for the `largest` requests, if the candidate would use it up."""
        draft, movable = self._draft, candidate.movable
        # Resource x node: what would be free once the candidate had left its source, if the node
        # were then given the largest pod.
        spare = np.array(
            [
                draft.placement.free(name)[draft.table_rows] - amount
                for name, amount in largest.items()
            ]
        )
        freed = [movable.replaced_pod.needs.requests.get(name, 0) for name in largest]
        spare[:, source_of(candidate)] += freed
        with_room = np.flatnonzero((spare >= 0).all(axis=0) & draft.projected.takes_pods)
        if len(with_room) != 1:
            return None
        needed = [movable.needs.requests.get(name, 0) for name in largest]
        node = int(with_room[0])
        return node if (spare[:, node] < needed).any() else None


def _volatility(projected: ProjectedLoad) -> float:
    """How far the nodes' loads usually shift against one another in five minutes.

    It is a median, so that one great jump does not raise costs just when a move is most needed.
    """
    last_hour = projected.scenarios.last_hour
    if len(last_hour) == 1:
        return 0
    loads = projected.by_scenario.loads[:, last_hour][projected.takes_pods]  # node x sample
    return float(np.median(np.diff(loads).std(axis=0)))


def _start_up_cost(pod: Pod) -> float:
    ready_since, started = pod.ready_since, pod.started
    if not (ready_since and started):
        return 0
    seconds = max((ready_since - started).total_seconds(), 0)
    return _MOST_START_UP_COST * min(seconds / _LONGEST_COUNTED_START_UP_SECONDS, 1)


def _priority_cost(pod: Pod) -> float:
    priority = pod.spec.priority
    signed_log10 = math.copysign(math.log10(1 + abs(priority)), priority)
    return max(signed_log10 / _LOG10_OF_PRIORITY_COSTING_ONE_UNIT, _LEAST_PRIORITY_COST)
