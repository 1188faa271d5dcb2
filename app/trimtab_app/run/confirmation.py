"""Telling a hot node from a spike, in a run that starts with no history. This does no I/O."""

from datetime import datetime

from trimtab.cluster.state import Cluster
from trimtab.messages.metrics import NodeUsage
from trimtab.messages.scores import NodeScore
from trimtab.settings import Settings
from trimtab_app.plan_pass import by_pool
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_scorer.ahp import consistent_weights
from trimtab_scorer.scoring import Hysteresis, score_pool


class Confirmation:
    """Each check is scored on its own sample, and only the plan uses their average.

    A new average starts at its first sample, so a spike there would keep it hot for minutes.
    """

    def __init__(self, settings: Settings, now: datetime) -> None:
        self._settings, self._weights = settings, consistent_weights(settings.scoring.judgments)
        # Only a new sample confirms anything, and a source may serve one for `max_age`.
        longest_gap = max(settings.interval, settings.metrics.max_age)
        self._deadline = now + (settings.scoring.confirm - 1) * longest_gap
        self._averages = SmoothedUsage()
        self._hysteresis: dict[str, Hysteresis] = {}
        self._suspects: set[str] | None = None
        self.usage: dict[str, list[NodeUsage]] = {}  # by pool
        self.scores: dict[str, list[NodeScore]] = {}  # likewise

    def check(self, samples: Samples, cluster: Cluster, now: datetime) -> list[str]:
        """Returns the nodes that have looked hot at every check, and need another."""
        settings = self._settings
        self._averages, smoothed = measure(self._averages, samples, cluster, settings, now)
        _, sampled = measure(SmoothedUsage(), samples, cluster, settings, now)
        self.usage, self.scores = by_pool(smoothed), {}
        for pool, nodes in by_pool(sampled).items():
            past = self._hysteresis.get(pool, Hysteresis())
            self._hysteresis[pool], self.scores[pool] = score_pool(
                past, nodes, self._weights, settings.scoring
            )
        found = {each.node for scores in self.scores.values() for each in scores if each.confirming}
        self._suspects = found if self._suspects is None else self._suspects & found
        return sorted(self._suspects) if now < self._deadline else []
