"""The scorer's handler: metrics in, scores out."""

import logging
from collections.abc import Sequence
from typing import get_args

from trimtab.base import clock
from trimtab.bus.interface import Bus
from trimtab.messages.audit import AuditRecord
from trimtab.messages.cycles import CycleAssembler
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.scores import NodeScore, NodeState, Shares
from trimtab.process.telemetry import LAST_CYCLE, NODES
from trimtab.settings import Settings
from trimtab.settings.scoring import Scoring
from trimtab.store.interface import Store
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, NodeHysteresis, score_pool

log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, bus: Bus, store: Store, settings: Settings) -> None:
        self._bus, self._store, self._settings = bus, store, settings
        self._weights = consistent_weights(settings.scoring.judgments)
        self._cycles: CycleAssembler[NodeUsage] = CycleAssembler(settings.metrics.max_age)
        self._due: dict[str, list[NodeUsage]] = {}  # by pool: a cycle that is not yet scored

    async def run(self) -> None:
        await self._bus.consume(NodeUsage, "scorer", self.on_usage)

    async def on_usage(self, usage: NodeUsage) -> None:
        """After an OutageError the same message comes again, and finds its cycle still due."""
        # Scoring reads no pods, and a cycle's worth would burden the garbage collector.
        if nodes := self._cycles.add(usage.model_copy(update={"pods": {}}), clock.now()):
            self._due[usage.pool] = nodes
        if due := self._due.get(usage.pool):
            if self._cycles.is_fresh(due[0], clock.now()):
                await self._score(due)
            del self._due[usage.pool]

    async def _score(self, nodes: list[NodeUsage]) -> None:
        pool_name = nodes[0].pool
        key = f"hysteresis/{pool_name}"
        past = await self._store.load(key, Hysteresis)
        if past.scored_at and nodes[0].at <= past.scored_at:
            return
        present, scores = score_pool(past, nodes, self._weights, self._settings.scoring)
        log_scores(scores, self._settings.scoring)
        unseen = NodeHysteresis()
        changed = (
            score for score in scores if score.state != past.nodes.get(score.node, unseen).state
        )
        # Publish before saving. A crash between the two then repeats records, and loses none.
        await self._bus.publish(*map(_state_change_record, changed), *scores)
        await self._store.save(key, present)
        for state in get_args(NodeState):
            NODES.set(sum(score.state == state for score in scores), pool_name, state)
        LAST_CYCLE.labels("scorer").set_to_current_time()


def log_scores(scores: Sequence[NodeScore], settings: Scoring) -> None:
    if not log.isEnabledFor(logging.DEBUG):
        return
    log.debug(
        "Scoring pool %r: weights %s; hot above %g x the mean or a share of %g; cold under %g x",
        scores[0].pool,
        _as_text(scores[0].weights),
        settings.high,
        settings.ceiling,
        settings.low,
    )
    for score in scores:
        log.debug(
            "Node %s: %s, score %.3f, shares %s: %s",
            score.node,
            score.state,
            score.score or 0,
            _as_text(score.utilization),
            score.reason,
            extra=score.model_dump(include={"node", "state", "score", "utilization"}),
        )


def _as_text(shares: Shares | None) -> str:
    if shares is None:
        return "unknown"
    return " ".join(f"{name}={share:.3f}" for name, share in shares if share is not None)


def _state_change_record(score: NodeScore) -> AuditRecord:
    return AuditRecord(
        at=score.at,
        pool=score.pool,
        cycle=score.cycle,
        kind="score",
        node=score.node,
        reason=f"now {score.state}: {score.reason}",
    )
