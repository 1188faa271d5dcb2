"""One pool's scores, with the hysteresis that turns a high score into a hot node."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator

from trimtab.base.arrays import Floats
from trimtab.base.clock import format_duration
from trimtab.criteria.arrays import by_criterion
from trimtab.criteria.table import CPU, CRITERIA
from trimtab.load.contention import is_excused, waits_for_another_cause
from trimtab.load.hot import is_under_floor, pool_mean, why_hot
from trimtab.load.node_shares import NodeShares
from trimtab.load.topsis import node_scores
from trimtab.messages.metrics import Contention, NodeUsage
from trimtab.messages.scores import NodeScore, NodeState, Shares
from trimtab.settings.scoring import Scoring
from trimtab_scorer.adaptive_weights import adapted_weights, updated_scarcity

# In adaptive weights, the first cycle after an outage counts for no more time than this.
_LONGEST_GAP = timedelta(hours=1)
_CPU = CRITERIA.index(CPU)


class NodeHysteresis(BaseModel):
    """What the scorer remembers of a node from earlier checks."""

    state: NodeState = "normal"
    streak: int = 0  # checks in a row at which it looked hot
    sampled_at: AwareDatetime | None = None
    held_until: AwareDatetime | None = None  # it stays a source until then, though no longer hot

    def is_held(self, now: datetime) -> bool:
        return self.held_until is not None and (self.state == "hot" or now < self.held_until)


class Hysteresis(BaseModel):
    """What the scorer stores for a pool, from one cycle to the next."""

    model_config = ConfigDict(serialize_by_alias=True)

    version: Literal[1] = 1
    scored_at: AwareDatetime | None = None  # the last cycle, so that none is counted twice
    nodes: dict[str, NodeHysteresis] = {}
    # By criterion, for adaptive weights.
    scarcity: tuple[float, ...] = Field(
        default=(), alias="pressure", max_length=len(CRITERIA), validate_default=True
    )

    @field_validator("scarcity")
    @classmethod
    def _with_every_criterion(cls, stored: tuple[float, ...]) -> tuple[float, ...]:
        """A criterion that was added since starts out as scarce as the average."""
        return stored + (1.0,) * (len(CRITERIA) - len(stored))


class _NodeFigures(NamedTuple):
    """A node's figures in this cycle."""

    score: float
    fullest: float  # its largest share
    utilization: Shares
    why_hot: str | None


class _Verdict(NamedTuple):
    hysteresis: NodeHysteresis
    reason: str
    confirming: bool = False


def score_pool(
    past: Hysteresis, nodes: Sequence[NodeUsage], weights: Floats, settings: Scoring
) -> tuple[Hysteresis, list[NodeScore]]:
    now = nodes[0].at
    load = NodeShares.of(nodes, settings.floor)
    shares, scarcity = by_criterion(load.channel_shares), np.array(past.scarcity)
    if settings.adaptive:
        if past.scored_at and load.takes_pods.any():
            elapsed = min(now - past.scored_at, _LONGEST_GAP)
            scarcity = updated_scarcity(scarcity, shares[load.takes_pods], elapsed)
        weights = adapted_weights(weights, scarcity)
    weights = load.weights_in_use(weights)
    scores = node_scores(shares, weights, settings, shares[load.takes_pods])
    mean = pool_mean(scores, load.takes_pods)
    figures_by_node = _node_figures(load, shares, scores, settings)
    index_of = {name: index for index, name in enumerate(load.names)}
    named_weights = Shares.of(weights)

    # A node whose message was lost keeps its record. One that has left the pool does not.
    remembered = dict(past.nodes) if len(nodes) < nodes[0].pool_size else {}
    messages = []
    for node in nodes:
        index = index_of.get(node.node)
        score, utilization, contention, is_source = None, None, None, False
        if index is None:
            reason = node.excluded or "it has no metrics"
            verdict = _Verdict(NodeHysteresis(state="excluded"), reason)
        else:
            figures, last = figures_by_node[index], past.nodes.get(node.node) or NodeHysteresis()
            verdict = _verdict(node, figures, last, mean, settings)
            score, utilization = figures.score, figures.utilization
            if contention := load.contention.get(index):
                reason = _with_waiting(verdict, utilization.cpu, contention, settings)
                verdict = verdict._replace(reason=reason)
            is_idle = is_under_floor(figures.fullest, settings)
            is_source = verdict.hysteresis.is_held(node.at) and not is_idle
        remembered[node.node] = verdict.hysteresis
        messages.append(
            NodeScore(
                at=node.at,
                pool=node.pool,
                cycle=node.cycle,
                pool_size=len(nodes),
                node=node.node,
                state=verdict.hysteresis.state,
                reason=verdict.reason,
                source=is_source,
                confirming=verdict.confirming,
                score=score,
                utilization=utilization,
                weights=named_weights,
                contention=contention,
            )
        )
    return Hysteresis(scored_at=now, nodes=remembered, pressure=scarcity.tolist()), messages


def _node_figures(
    load: NodeShares, shares: Floats, scores: Floats, settings: Scoring
) -> list[_NodeFigures]:
    # Only the verdict excuses a calm node. To the planner it is as full as it is, so takes no pod.
    counted, measured = shares.copy(), load.as_measured(shares)
    for node, contention in load.contention.items():
        if is_excused(measured[node, _CPU], contention, settings):
            counted[node, _CPU] = settings.ceiling
    reasons = why_hot(scores, counted, measured, load.takes_pods, settings)
    figures = scores.tolist(), shares.max(axis=1).tolist(), load.utilizations(shares)
    return [
        _NodeFigures(score, fullest, utilization, reasons.get(node))
        for node, (score, fullest, utilization) in enumerate(zip(*figures, strict=True))
    ]


def _verdict(
    node: NodeUsage,
    figures: _NodeFigures,
    last: NodeHysteresis,
    mean: float | None,
    settings: Scoring,
) -> _Verdict:
    """A node's state after this check. It is the first of the four cases below that applies."""
    assert node.reading is not None
    now, sampled_at = node.at, node.reading.sampled_at
    present = NodeHysteresis(sampled_at=sampled_at, held_until=last.held_until)
    if figures.why_hot:
        # A metric source may serve one sample to several checks. Only the first confirms anything.
        is_new_sample = sampled_at != last.sampled_at
        present.streak = max(1, last.streak + is_new_sample)
    hold_left = max((last.held_until or now) - now, timedelta(0))

    # It has looked hot at enough checks in a row. Its hold starts afresh.
    if figures.why_hot and present.streak >= settings.confirm:
        present.state, present.held_until = "hot", now + settings.hold
        return _Verdict(present, figures.why_hot)

    # It looks hot, but needs more checks before it becomes a source.
    if figures.why_hot and not hold_left:
        progress = f"confirming, check {present.streak} of {settings.confirm}"
        return _Verdict(present, f"{figures.why_hot}; {progress}", confirming=True)

    # It was hot lately, so it is a source still, whether or not it looks hot now.
    if hold_left and not is_under_floor(figures.fullest, settings):
        left = format_duration(hold_left)
        return _Verdict(present, f"it was hot, and stays a source for {left}")

    # It is no source.
    present.state, reason = _state_if_not_hot(node, figures.score, mean, settings)
    return _Verdict(present, reason)


def _with_waiting(
    verdict: _Verdict, cpu_share: float, contention: Contention, settings: Scoring
) -> str:
    """The verdict's reason, with whatever waiting for CPU has to do with it."""
    if contention.usable < 1 or contention.for_cores > settings.contention:
        return f"{verdict.reason}; its pods wait for a core {contention.for_cores:.0%} of the time"
    if waits_for_another_cause(contention, settings):
        cause = "pods' own CPU limits can account" if contention.throttled else "nothing accounts"
        waiting = f"tasks wait for CPU {contention.waiting:.0%} of the time"
        return f"{verdict.reason}; {waiting}, which {cause} for"
    present = verdict.hysteresis
    is_let_be = present.state == "normal" and not present.streak
    if is_let_be and is_excused(cpu_share, contention, settings):
        return f"cpu is at {cpu_share:.0%}, above the ceiling, but nothing waits for a core"
    return verdict.reason


def _state_if_not_hot(
    node: NodeUsage, score: float, mean: float | None, settings: Scoring
) -> tuple[NodeState, str]:
    if node.closed or mean is None:
        return "excluded", node.closed or "no node can take pods"
    if score < settings.low * mean:
        return "cold", f"score {score:.2f} is under {settings.low * mean:.2f}"
    if score > settings.high * mean:
        if settings.only_ceiling_counts:
            return "normal", f"packed, but no share is above the {settings.ceiling:.0%} ceiling"
        return "normal", f"above its pool, but every share is under the {settings.floor:.0%} floor"
    return "normal", f"score {score:.2f} is near the pool's mean of {mean:.2f}"
