"""Siblings that no guard on a pod's spec can tell apart, so that one is judged for all."""

from typing import TypeVar

from msgspec.structs import replace

from trimtab.objects import bandwidth, marks
from trimtab.objects.pods import Container, Pod, PodSpec, VolumeMount
from trimtab.objects.storage import Volume

Named = TypeVar("Named", Volume, VolumeMount)

# Other annotations often differ in every pod, as a network plugin's do.
_GUARDED_ANNOTATIONS = frozenset(
    {marks.MOVE, *bandwidth.REQUEST_KEYS, *marks.FOREIGN_ANNOTATIONS} - {marks.DELETION_COST}
)
_TOKEN_VOLUME = "kube-api-access-"  # admission adds it to each pod, with a random suffix


def are_twins(pod: Pod, sibling: Pod) -> bool:
    """They may differ in their names, nodes, ages and statuses."""
    meta, other = pod.metadata, sibling.metadata
    if (
        meta.labels != other.labels
        or meta.owner_references != other.owner_references
        or meta.generation != other.generation
        or not have_same_marks(pod, sibling)
    ):
        return False
    spec = replace(pod.spec, node_name=sibling.spec.node_name)
    return spec == sibling.spec or _with_token_unnamed(spec) == _with_token_unnamed(sibling.spec)


def have_same_marks(pod: Pod, sibling: Pod) -> bool:
    """Whether their annotations mean the same to the guards on a pod's spec."""
    has_annotations = pod.metadata.annotations or sibling.metadata.annotations
    return not has_annotations or _guarded_annotations(pod) == _guarded_annotations(sibling)


def _guarded_annotations(pod: Pod) -> object:
    annotations = pod.metadata.annotations
    found: dict[str, object] = {
        key: annotations[key] for key in _GUARDED_ANNOTATIONS.intersection(annotations)
    }
    if annotations.get(marks.DELETION_COST) == marks.LOWEST_COST:
        found[marks.DELETION_COST] = pod.name  # it holds back every pod but itself
    if found.get(marks.DO_NOT_DISRUPT, "true") != "true":
        found["since"] = pod.status.start_time  # the mark may be a duration
    return found


def _with_token_unnamed(spec: PodSpec) -> PodSpec:
    return replace(
        spec,
        volumes=_unnamed(spec.volumes),
        containers=_mounting_unnamed(spec.containers),
        init_containers=_mounting_unnamed(spec.init_containers),
    )


def _mounting_unnamed(containers: tuple[Container, ...]) -> tuple[Container, ...]:
    return tuple(replace(each, volume_mounts=_unnamed(each.volume_mounts)) for each in containers)


def _unnamed(items: tuple[Named, ...]) -> tuple[Named, ...]:
    return tuple(
        replace(each, name=_TOKEN_VOLUME) if each.name.startswith(_TOKEN_VOLUME) else each
        for each in items
    )
