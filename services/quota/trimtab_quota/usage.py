"""Each quota's recent use. When a node dies its pods stop counting, and yet must be replaced."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from trimtab.objects.dynamicquota import ManagedQuota
from trimtab.objects.policies import ResourceQuota
from trimtab_quota.amounts import KEYS, units
from trimtab_quota.peaks import remember

_Memory = tuple[int, list[tuple[int, datetime]]]  # the last level, and the higher ones before it


class RecentUse:
    """Kept in memory, as it changes with every pod. What limits a shrink is in the status too."""

    def __init__(self) -> None:
        self._memories: dict[str, dict[str, _Memory]] = {}
        self._windows: dict[str, timedelta] = {}

    def peaks(
        self, managed: ManagedQuota, quota: ResourceQuota, window: timedelta, now: datetime
    ) -> dict[str, int]:
        """Take note of what it uses now, and return the most that it has lately used."""
        if managed.key not in self._memories:  # a restart begins the window again
            stored = managed.recent_use.items()
            self._memories[managed.key] = {key: (units(key, text), []) for key, text in stored}
        self._windows[managed.key] = window
        self.note(quota, now)
        return {
            key: earlier[0][0] if earlier else level
            for key, (level, earlier) in self._memories[managed.key].items()
        }

    def note(self, quota: ResourceQuota, now: datetime) -> None:
        """A quota whose peaks were never asked for is no one's, and is passed over."""
        if quota.key not in self._memories:
            return
        memory, window = self._memories[quota.key], self._windows[quota.key]
        for key, used in quota.status.used.items():
            if key in KEYS:
                level, (before, earlier) = used.units(key), memory.get(key, (0, []))
                memory[key] = level, remember(earlier, before, level, now, window)

    def keep_only(self, quotas: Mapping[str, object]) -> None:
        self._memories = {key: each for key, each in self._memories.items() if key in quotas}
        self._windows = {key: self._windows[key] for key in self._memories}
