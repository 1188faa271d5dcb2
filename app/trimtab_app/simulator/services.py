"""The collector's, scorer's and planner's decisions in a row, with no bus or store."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from trimtab.cluster.state import Cluster
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.pacing import Pacing
from trimtab.messages.audit import AuditRecord
from trimtab.messages.metrics import NodeUsage
from trimtab.settings import Settings
from trimtab_app.plan_pass import by_pool
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_planner.cycle import PoolMemory, decide
from trimtab_planner.node_loads import Measurements
from trimtab_planner.pool_plan import PlannedMove
from trimtab_planner.strategies.evacuate.whole_plan import nodes_to_evacuate, plan_evacuation
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool


class SimulatedServices:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self._weights = consistent_weights(settings.scoring.judgments)
        self._averages, self._pacing = SmoothedUsage(), Pacing()
        self._hysteresis: defaultdict[str, Hysteresis] = defaultdict(Hysteresis)
        self._memories: defaultdict[str, PoolMemory] = defaultdict(PoolMemory)
        self._going = nodes_to_evacuate(cluster, settings)

    def cycle(self, samples: Samples, now: datetime) -> Iterator[PlannedMove]:
        """Yield one cycle's moves. The caller must make each move before it asks for the next."""
        self._averages, nodes = measure(self._averages, samples, self._cluster, self._settings, now)
        if evacuations := self._evacuations(nodes, now):
            yield from evacuations
            return  # these samples do not show them yet
        for pool, usage in by_pool(nodes).items():
            self._hysteresis[pool], scores = score_pool(
                self._hysteresis[pool], usage, self._weights, self._settings.scoring
            )
            decision = decide(
                usage, scores, self._memories, self._cluster, self._settings, self._pacing, now, 0
            )
            for planned in decision.moves:
                yield planned
                outcome = AuditRecord(
                    at=now, kind="outcome", move=planned.move.id, result="moved", reason=""
                )
                self._memories[pool].ledger.record(outcome, self._settings)
                self._pacing = self._pacing.after_start(now)

    def _evacuations(self, usage: list[NodeUsage], now: datetime) -> list[PlannedMove]:
        """All are made in the first cycle, since no node comes or goes in a recording.

        For the same reason, a pod that would wait for a new node stays where it is.
        """
        going, self._going = self._going, {}
        if not going:
            return []
        plan = plan_evacuation(
            self._cluster, self._settings, now, going, Evacuation(), Measurements(usage), Pacing()
        )
        return [planned for planned in plan.moves if planned.move.target]
