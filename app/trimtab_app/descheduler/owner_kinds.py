"""Owners' kinds. descheduler sees only a pod's own owner; Trimtab sees its ReplicaSet's too."""

from trimtab.workloads.table import WORKLOAD_KINDS
from trimtab_app.descheduler.plugin import Note

_OWNERS_OF_REPLICA_SETS = {
    kind.api_kind.name for kind in WORKLOAD_KINDS if kind.revision_label and kind.api_kind
}


def included_kinds(kinds: list[str], note: Note) -> list[str]:
    for kind in sorted(_OWNERS_OF_REPLICA_SETS.intersection(kinds)):
        note(f"the owner kind {kind} is dropped, as it matches no pod in descheduler")
    return [kind for kind in kinds if kind not in _OWNERS_OF_REPLICA_SETS]


def excluded_kinds(kinds: list[str], note: Note) -> list[str]:
    for kind in sorted(_OWNERS_OF_REPLICA_SETS.intersection(kinds)):
        note(f"the pods of a {kind} now stay, though that kind matches no pod in descheduler")
    return kinds
