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

    def peaks(
        self, managed: ManagedQuota, quota: ResourceQuota, window: timedelta, now: datetime
    ) -> dict[str, int]:
        """Take note of what it uses now, and return the most that it has lately used."""
        if managed.key not in self._memories:  # a restart begins the window again
            stored = managed.recent_use.items()
            self._memories[managed.key] = {key: (units(key, text), []) for key, text in stored}
        self.note(quota, now, window)
        return {
            key: earlier[0][0] if earlier else level
            for key, (level, earlier) in self._memories[managed.key].items()
        }

    def note(self, quota: ResourceQuota, now: datetime, window: timedelta = timedelta.max) -> None:
        """Only of a quota whose peaks have been asked for. With no window, nothing is forgotten."""
        if (memory := self._memories.get(quota.key)) is None:
            return
        for key, used in quota.status.used.items():
            if key in KEYS:
                level, (before, earlier) = used.units(key), memory.get(key, (0, []))
                memory[key] = level, remember(earlier, before, level, now, window)

    def keep_only(self, quotas: Mapping[str, object]) -> None:
        self._memories = {key: each for key, each in self._memories.items() if key in quotas}
