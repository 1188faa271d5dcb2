import numpy as np
import pytest

from tests.services.planner.histories import padded
from tests.support.world import GIB
from trimtab.criteria.table import CHANNELS, CRITERIA
from trimtab_planner.scenario_load import ScenarioLoad
from trimtab_planner.strategies.balance.bounds import (
    gain_slopes,
    gain_upper_bounds,
    low_penalty_estimates,
)
from trimtab_planner.strategies.balance.objective import Objective


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_hold_and_the_estimate_of_a_penalty_is_near_the_truth(seed):
    rng, node_count, pod_count, scenario_count = np.random.default_rng(seed), 8, 6, 5
    shares = rng.uniform(0.15, 0.65, (node_count, len(CHANNELS), scenario_count)).astype(np.float32)
    small_node = np.float32(padded([16, 64 * GIB, 5e9, 5e9], CHANNELS, fill=1))[:, None]
    share_per_unit = (1 / rng.choice([1, 2], (node_count, 1, 1)) / small_node).astype(np.float32)
    cpu_and_memory = np.array(padded([1, 1], CHANNELS))[:, None]
    pod_shares = rng.uniform(0, 0.1, (pod_count, len(CHANNELS), scenario_count)) * cpu_and_memory
    usage = (pod_shares / share_per_unit.max(axis=0)).astype(np.float32)
    weights = padded([4 / 7, 2 / 7, 1 / 7], CRITERIA)
    load = ScenarioLoad(shares, share_per_unit, np.ones(node_count, bool), weights)
    equal = np.full(scenario_count, 1 / scenario_count, np.float32)
    objective = Objective(load, equal, equal, ceiling=0.8, uncertainty=0)

    nodes = np.arange(node_count)
    exact = np.array([objective.on_targets(pod, nodes).penalty for pod in usage])
    estimate = low_penalty_estimates(objective, usage, nodes)
    assert (estimate <= exact + 1e-6).all()
    assert estimate == pytest.approx(exact, abs=2e-3)
    gains = np.array([objective.gains(pod, nodes[:1], nodes) for pod in usage])
    assert (
        gains.max(axis=1)
        <= gain_upper_bounds(usage, gain_slopes(objective, np.zeros(pod_count, int)))
    ).all()
