"""A move's identity. The pods involved carry it, so that any executor can finish the move."""

import hashlib
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from trimtab.base.digest import digest
from trimtab.objects.marks import MOVE_RECORD
from trimtab.objects.pods import Pod

Method = Literal["surge", "evict", "delete"]  # only a finished pod is deleted
EVACUATE = "evacuate"  # the strategy of a move off a node that is going, also in `trimtab drain`
RENEW = "renew"
MANUAL = "manual"  # stands for the strategy in a move that `trimtab move` makes

# A stand-in is named as Kubernetes names a ReplicaSet's pods, since dashboards and alerts often
# find a pod's workload from the pod's name.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_LETTER_OF_BYTE = bytes(ord(_ALPHABET[byte % len(_ALPHABET)]) for byte in range(256))
_SUFFIX_LENGTH, _LONGEST_NAME = 5, 63


class WorkloadRef(BaseModel):
    model_config = ConfigDict(frozen=True)

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Move(BaseModel):
    model_config = ConfigDict(frozen=True, cache_strings=False)  # its strings seldom repeat

    version: Literal[1, 2] = 2  # they differ only in how the stand-in is named
    pod: str
    pod_uid: str
    owner: str  # the pod's own controller: for a surge, the ReplicaSet
    workload: WorkloadRef
    source: str  # empty if `renew` removes a pod that has no node
    # Empty if no node has room, so that the stand-in waits Pending for a new one, or if the pod is
    # only removed. With `renew` it may be the source.
    target: str
    method: Method = "surge"
    strategy: str | None = None  # None if it was stored with none
    force: bool = False  # `trimtab drain --force` began it, so no opt-out undoes it
    for_pod: str | None = None  # the key of the Pending pod that is to have its room on the source

    @classmethod
    def of(
        cls,
        pod: Pod,
        workload: WorkloadRef,
        target: str,
        method: Method = "surge",
        strategy: str | None = None,
        *,
        force: bool = False,
    ) -> Self:
        return cls(
            pod=pod.name,
            pod_uid=pod.uid,
            owner=pod.controller.name if pod.controller else "",
            workload=workload,
            source=pod.spec.node_name,
            target=target,
            method=method,
            strategy=strategy,
            force=force,
        )

    def making_room_for(self, pod_key: str | None) -> Self:
        return self.model_copy(update={"for_pod": pod_key})

    @property
    def id(self) -> str:
        """Derived from the decision, so that a repeated command collides with the first."""
        return digest(self.pod_uid or self.pod_key, self.target, length=16)

    @property
    def evacuates(self) -> bool:
        return self.strategy == EVACUATE

    @property
    def clears(self) -> bool:
        """Whether it deletes a finished pod. That disturbs nothing, so pacing keeps it apart."""
        return self.method == "delete"

    @property
    def only_removes(self) -> bool:
        """Whether `renew` takes away a pod that serves nothing, and makes no stand-in for it."""
        return self.strategy == RENEW and not self.target

    @property
    def in_place(self) -> bool:
        return bool(self.target) and self.target == self.source

    @property
    def shifts_load(self) -> bool:
        return not (self.in_place or self.only_removes)

    @property
    def backoff_key(self) -> str:
        return finished_pods_key(self.workload) if self.clears else self.workload.key

    @property
    def destination(self) -> str:
        """The target, for a sentence."""
        return "deletion" if self.clears else self.target or "any node with room"

    @property
    def namespace(self) -> str:
        return self.workload.namespace

    @property
    def pod_key(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def stand_in(self) -> str:
        """The stand-in's name."""
        if self.version == 1:
            return _name_prefix(self.owner) + digest(self.pod_uid, length=_SUFFIX_LENGTH)
        return stand_in_name(self.owner, self.pod_uid)

    @property
    def owner_key(self) -> str:
        kind = self.workload.kind if self.owner == self.workload.name else "ReplicaSet"
        return f"{self.namespace}/{kind}/{self.owner}"


def finished_pods_key(workload: WorkloadRef) -> str:
    """They back off apart from the workload, whose other pods may still move."""
    return f"{workload.key}/finished"


def stand_in_name(owner: str, pod_uid: str) -> str:
    """The same pod always gets the same stand-in, so the API server refuses a second."""
    hashed = hashlib.sha256(pod_uid.encode()).digest()[:_SUFFIX_LENGTH]
    return _name_prefix(owner) + hashed.translate(_LETTER_OF_BYTE).decode()


def _name_prefix(owner: str) -> str:
    return f"{owner}-"[: _LONGEST_NAME - _SUFFIX_LENGTH]


def recorded_move(pod: Pod) -> Move | None:
    """The move that this pod is part of, as its stand-in or as the pod being replaced."""
    if MOVE_RECORD not in pod.annotations:
        return None
    try:
        move = Move.model_validate_json(pod.annotations[MOVE_RECORD])
    except ValidationError:
        return None
    # Anyone who can annotate a pod can forge a record. So a record is believed only if it is about
    # this very pod, in the pod's own namespace.
    is_involved = pod.uid == move.pod_uid or pod.name == move.stand_in
    return move if is_involved and move.namespace == pod.namespace else None
