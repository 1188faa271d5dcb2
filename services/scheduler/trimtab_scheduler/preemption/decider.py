"""Reaching a decision on preemption while the cluster goes on changing."""

import time

from trimtab.objects.pods import Pod
from trimtab.settings.scheduler import Scheduler
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.pod_filter import PodFilter
from trimtab_scheduler.preemption.decision import Decision, decide_without_search, nominated_for
from trimtab_scheduler.preemption.paced_search import PacedSearch
from trimtab_scheduler.preemption.pauses import Pauses
from trimtab_scheduler.preemption.victims import confirmed


class Decider:
    def __init__(self, cache: Cache, settings: Scheduler) -> None:
        self._cache, self._settings = cache, settings
        self._search = PacedSearch(cache)
        self.pauses = Pauses()

    async def decide(self, pod: Pod, epoch: int) -> Decision | None:
        """None if something changed during the search, so that the pod must be tried afresh."""
        cache, settings = self._cache, self._settings
        if decision := decide_without_search(pod, cache, settings):
            return decision
        if self.pauses.is_paused(pod, time.monotonic()):
            return Decision("Earlier victims made way in vain, so for now it preempts no more.")
        found = await self._search.best_candidate(pod, epoch)
        if cache.cluster.pods.get(pod.key) != pod:
            return None
        if found is None:
            return Decision("Preemption would not help.")
        pod_filter = PodFilter(cache, pod, cache.cluster.needs(pod))
        if pod_filter.fit().ok.any() or decide_without_search(pod, cache, settings):
            return None
        candidate = confirmed(found, pod_filter, cache)
        return nominated_for(candidate.node, candidate) if candidate else None
