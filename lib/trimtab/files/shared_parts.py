"""Letting sibling pods share the parts in which they are equal.

Those are most of a pod. Sharing them halves the memory of a large snapshot, and makes later
comparisons of siblings quick.
"""

from typing import TypeVar

from msgspec.structs import replace

from trimtab.objects.meta import Owner
from trimtab.objects.pods import Pod

T = TypeVar("T")


class SharedParts:
    def __init__(self) -> None:
        self._latest: dict[tuple[Owner, ...], Pod] = {}  # by its owners

    def shared(self, pod: Pod) -> Pod:
        """An equal pod, made where possible of the parts of its latest sibling."""
        owners = pod.metadata.owner_references
        if sibling := self._latest.get(owners):
            pod = _with_parts_of(sibling, pod)
        self._latest[owners] = pod
        return pod


def _with_parts_of(sibling: Pod, pod: Pod) -> Pod:
    meta, spec, status, theirs = pod.metadata, pod.spec, pod.status, sibling.spec
    meta = replace(
        meta,
        labels=_shared(sibling.metadata.labels, meta.labels),
        owner_references=sibling.metadata.owner_references,
    )
    spec = replace(
        spec,
        containers=_shared(theirs.containers, spec.containers),
        tolerations=_shared(theirs.tolerations, spec.tolerations),
        affinity=_shared(theirs.affinity, spec.affinity),
        topology_spread_constraints=_shared(
            theirs.topology_spread_constraints, spec.topology_spread_constraints
        ),
    )
    statuses = _shared(sibling.status.container_statuses, status.container_statuses)
    return Pod(meta, spec, replace(status, container_statuses=statuses))


def _shared(theirs: T, own: T) -> T:
    return theirs if theirs == own else own
