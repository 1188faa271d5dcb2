"""Replaying a recording under one policy, and measuring how level the cluster stayed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.errors import BadInputError
from trimtab.criteria.arrays import by_criterion
from trimtab.files.recording import Recording
from trimtab.load.node_shares import NodeShares
from trimtab.messages.metrics import NodeUsage
from trimtab.objects.node_hold import PACK
from trimtab.settings import Settings
from trimtab_app.plan_pass import by_pool
from trimtab_app.simulator.cluster import SimulatedCluster
from trimtab_app.simulator.savings import Savings
from trimtab_app.simulator.services import SimulatedServices
from trimtab_collector.measure import measure
from trimtab_collector.requested import requested_samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_scorer.ahp import consistent_weights

NO_MOVES = "none"
POLICIES = ("trimtab", "ktahp", "weighted", NO_MOVES)
BY_REQUESTS = "requests"  # to set beside `pack`: it sees no load, and fills nodes by requests alone
OVERLOAD_SHARE = 0.9
_SECONDS_PER_HOUR = 3600


class SimulatedMove(NamedTuple):
    step: int
    pod: str
    source: str
    target: str
    reason: str
    strategy: str


@dataclass(frozen=True)
class ReplayResult:
    policy: str
    moves: list[SimulatedMove]
    nodes: list[str]  # those that were measured
    loads: Floats  # step x node: weighted utilisation
    fullest: Floats  # step x node: the largest share
    imbalances: Floats  # by step
    step: timedelta
    savings: Savings | None = None  # only with `pack` on

    @property
    def imbalance(self) -> float:
        return float(self.imbalances.mean())

    @property
    def overloaded_nodes(self) -> Floats:
        """How many nodes are overloaded at each step."""
        counts: Floats = (self.fullest > OVERLOAD_SHARE).sum(axis=1, dtype=float)
        return counts

    @property
    def overload_hours(self) -> float:
        return float(self.overloaded_nodes.sum()) * self.step.total_seconds() / _SECONDS_PER_HOUR


def replay(
    recording: Recording,
    policy: str,
    settings: Settings,
    on_step: Callable[[], None] = lambda: None,
) -> ReplayResult:
    """A move decided at one step holds from the next, and the pod keeps its name."""
    simulated = SimulatedCluster(recording)
    services = SimulatedServices(simulated.cluster, _settings_for(policy, settings, recording.step))
    moves, node_usage, in_use = [], [], []
    for step in range(len(recording.usage)):
        node_usage.append(simulated.node_usage(step))
        in_use.append(simulated.nodes_in_use())
        if policy != NO_MOVES:
            now = simulated.time(step)
            if policy == BY_REQUESTS:
                samples = requested_samples(simulated.cluster, now)
            else:
                samples = simulated.samples(step)
            for planned in services.cycle(samples, now):
                pod, source, target = planned.move.pod_key, planned.move.source, planned.move.target
                simulated.move(pod, target, now)
                strategy = planned.move.strategy
                assert strategy is not None
                moves.append(SimulatedMove(step, pod, source, target, planned.reason, strategy))
        on_step()
    # Find the nodes' pools and capacities from idle samples, so that no node is left out of the
    # results because of an implausible usage at some step.
    idle = simulated.idle_samples()
    _, nodes = measure(SmoothedUsage(), idle, simulated.cluster, settings, simulated.time(0))
    run = _measure_run(policy, moves, np.array(node_usage), nodes, settings, recording.step)
    if PACK not in settings.planning.strategies:
        return run
    savings = Savings.of(np.array(in_use), simulated.cluster.table, recording.step)
    return replace(run, savings=savings)


def _settings_for(policy: str, given: Settings, step: timedelta) -> Settings:
    """`weighted` is the policy `ktahp`, with nodes scored by a weighted sum."""
    # A sample is a mean over its step, so it stands for all the cycles that fall within it.
    confirm = math.ceil(given.scoring.confirm * given.interval / step)
    method = "sum" if policy == "weighted" else given.scoring.method
    scoring = {"confirm": confirm, "method": method}
    if policy == BY_REQUESTS:
        scoring["ceiling"] = 1
    planning_policy = "trimtab" if policy == "trimtab" else "ktahp"
    return given.model_copy(
        update={
            "apply": True,
            "interval": timedelta(0),  # no sample here straddles a move
            "scoring": given.scoring.model_copy(update=scoring),
            "planning": given.planning.model_copy(update={"policy": planning_policy}),
        }
    )


def _measure_run(
    policy: str,
    moves: list[SimulatedMove],
    node_usage: Floats,
    nodes: list[NodeUsage],
    settings: Settings,
    step: timedelta,
) -> ReplayResult:
    """`node_usage` is step x node x channel: what the nodes really used, with no smoothing."""
    row_of = {node.node: row for row, node in enumerate(nodes)}
    weights = consistent_weights(settings.scoring.judgments)
    names: list[str] = []
    loads, fullest, deviations = [], [], []
    for members in by_pool(nodes).values():
        pool = NodeShares.of(members, floor=0)
        rows = [row_of[name] for name in pool.names]
        shares = by_criterion(node_usage[:, rows] / pool.capacity)
        shares[:, ~pool.has_figures] = 0
        pool_loads = shares @ pool.weights_in_use(weights)
        names += pool.names
        loads.append(pool_loads)
        fullest.append(shares.max(axis=2))
        if pool.takes_pods.any():
            counted = pool_loads[:, pool.takes_pods]
            deviations.append(counted - counted.mean(axis=1, keepdims=True))
    if not deviations:
        cause = nodes[0].excluded or nodes[0].closed
        raise BadInputError(f"No node in the recording can take pods. {nodes[0].node}: {cause}.")
    imbalances = np.sqrt((np.hstack(deviations) ** 2).mean(axis=1))
    return ReplayResult(
        policy, moves, names, np.hstack(loads), np.hstack(fullest), imbalances, step
    )
