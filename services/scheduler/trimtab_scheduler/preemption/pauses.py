"""Stopping a pod that never gets in from preempting its victims' replacements for ever."""

from dataclasses import dataclass

from trimtab.cluster.state import owner_key
from trimtab.objects.pods import Pod

_FIRST_PAUSE_SECONDS = 300
# A node may go, or a higher pod take the room. More often than this, the likely cause is another
# scheduler, which ignores our nominations.
_PREEMPTIONS_IN_A_ROW = 3
_OWNER_MEMORY_SECONDS = 3600  # from its last rejected pod, or from the end of its pause


@dataclass
class _PodHistory:
    uid: str
    preemptions: int = 0
    has_victims: bool = False  # since its last pause began
    pauses: int = 0
    paused_until: float = 0

    def pause(self, now: float) -> None:
        self.paused_until = now + _pause_seconds(self.pauses)
        self.has_victims = False
        self.pauses += 1


@dataclass
class _OwnerHistory:
    """Preemptors that were bound, and that a kubelet rejected as the room had gone to another."""

    preemptions: int = 0
    pauses: int = 0
    paused_until: float = 0

    def note_rejection(self, preemptions: int, now: float) -> None:
        self.preemptions += preemptions
        if now < self.paused_until:  # a sibling from the same burst does not double the pause
            return
        self.paused_until = now
        if self.preemptions >= _PREEMPTIONS_IN_A_ROW:
            self.paused_until += _pause_seconds(self.pauses)
            self.pauses += 1


class Pauses:
    def __init__(self) -> None:
        self._pods: dict[str, _PodHistory] = {}  # by key
        self._owners: dict[str, _OwnerHistory] = {}

    def note_victims(self, pod: Pod, now: float) -> None:
        history = self._pods[pod.key] = self._history_of(pod)
        history.has_victims = True
        history.preemptions += 1
        if history.preemptions >= _PREEMPTIONS_IN_A_ROW:
            history.pause(now)

    def note_room_given_up(self, pod: Pod, now: float) -> None:
        if (history := self._history_of(pod)).has_victims:
            history.pause(now)

    def note_fate(self, key: str, pod: Pod | None, now: float) -> None:
        """Of a pod that no longer waits for a node. If it is rejected, its successors answer."""
        if not (history := self._pods.get(key)):
            return
        if pod and pod.uid == history.uid and (owner := owner_key(pod)):
            if pod.live and pod.status.phase != "Running":
                return  # its kubelet may yet reject it
            if _was_rejected(pod):
                self._drop_old_owners(now)
                of_owner = self._owners.setdefault(owner, _OwnerHistory())
                of_owner.note_rejection(history.preemptions, now)
            elif not pod.terminating:
                self._owners.pop(owner, None)
        del self._pods[key]

    def is_paused(self, pod: Pod, now: float) -> bool:
        of_owner = self._owners.get(owner_key(pod), _OwnerHistory())
        return now < max(self._history_of(pod).paused_until, of_owner.paused_until)

    def _history_of(self, pod: Pod) -> _PodHistory:
        history = self._pods.get(pod.key)
        return history if history and history.uid == pod.uid else _PodHistory(pod.uid)

    def _drop_old_owners(self, now: float) -> None:
        self._owners = {
            owner: history
            for owner, history in self._owners.items()
            if now < history.paused_until + _OWNER_MEMORY_SECONDS
        }


def _pause_seconds(earlier_pauses: int) -> float:
    return _FIRST_PAUSE_SECONDS * 2.0**earlier_pauses


def _was_rejected(pod: Pod) -> bool:
    """A kubelet gives a reason, such as OutOfcpu. A pod whose containers failed has none."""
    return pod.status.phase == "Failed" and bool(pod.status.reason)
