"""Snapshots: a cluster saved as kubectl or the API prints it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import msgspec

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.cluster.state import AUTOSCALER_STATUS, Cluster
from trimtab.files.documents import MIB, display_name, read_utf8
from trimtab.files.folders import files_at
from trimtab.files.kubectl_output import CURE, split_documents
from trimtab.files.shared_parts import SharedParts
from trimtab.guards.pacing import STATE_CONFIG_MAP
from trimtab.guards.watched import WATCHED, WATCHED_IF_AVAILABLE
from trimtab.objects import bandwidth, marks
from trimtab.objects.kinds import (
    CONFIG_MAPS,
    CSI_NODES,
    NODE_METRICS,
    POD_METRICS,
    Json,
    Kind,
    Unreadable,
)
from trimtab.objects.kubelet_summary import Summary
from trimtab.objects.meta import Object, Struct
from trimtab.objects.node_autoscalers import SCALE_DOWN_DISABLED
from trimtab.objects.pods import Pod
from trimtab.objects.priority_classes import PRIORITY_CLASSES
from trimtab.objects.rollouts import ROLLOUT_REVISION

Text = str | bytes | bytearray  # bytes are UTF-8

MAX_BYTES = 2048 * MIB
# By name, in the order in which they are written.
SNAPSHOT_KINDS: dict[str, Kind[Object]] = {
    kind.name: kind
    for kind in (
        *WATCHED,
        CSI_NODES,
        PRIORITY_CLASSES,
        CONFIG_MAPS,
        NODE_METRICS,
        POD_METRICS,
        *WATCHED_IF_AVAILABLE,
    )
}

# An object that states its kind and version in the usual way needs no second look.
_USUAL_KINDS = {
    (name, kind.api_version): kind
    for name, kind in SNAPSHOT_KINDS.items()
    if kind is not CONFIG_MAPS
}
_LIST_KINDS = {"List", *(f"{name}List" for name in SNAPSHOT_KINDS)}
_KINDS_BY_LOWER_CASE = {name.lower(): kind for name, kind in SNAPSHOT_KINDS.items()}
_KEPT_CONFIG_MAPS = (STATE_CONFIG_MAP, AUTOSCALER_STATUS)
_KEPT_ANNOTATIONS = {
    *marks.FOREIGN_ANNOTATIONS,
    *bandwidth.LINK_KEYS,
    *bandwidth.REQUEST_KEYS,
    SCALE_DOWN_DISABLED,
    ROLLOUT_REVISION,
}
# A document with none of these is no object, list or kubelet's summary, however badly written.
_TELLING_KEYS = ("kind", "metadata", "spec", "items", "node")


class _Envelope(Struct, frozen=True):
    """Just enough of a document to tell what it is. The rest is left undecoded."""

    kind: str = ""
    api_version: str = ""
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    node: msgspec.Raw = msgspec.Raw()  # of a kubelet's summary


_EnvelopeOrArray = _Envelope | list[msgspec.Raw]
_decode_envelope = msgspec.json.Decoder(_EnvelopeOrArray).decode


def read_snapshot(paths: Iterable[str]) -> Cluster:
    """Read files and folders into one cluster. Where two hold the same object, the later wins."""
    cluster, parts = Cluster(), SharedParts()
    names = []
    for path in paths:
        names.append(display_name(path))
        for file in files_at(path, MAX_BYTES):
            _read_into(cluster, parts, file, in_folder=file != path)
    if not any(cluster.by_kind.values()):
        first_unreadable = next(iter(cluster.unreadable.values()), None)
        cause = f"{first_unreadable} " if first_unreadable else ""
        raise BadInputError(f"Found no nodes, pods or metrics in {', '.join(names)}. {cause}{CURE}")
    return cluster


def write_snapshot(cluster: Cluster) -> Json:
    """A `List` of the fields that Trimtab reads, and no others."""
    items = []
    for name, kind in SNAPSHOT_KINDS.items():
        for item in sorted(cluster.by_kind[name], key=lambda item: item.key):
            fields = kind.encode(item)
            _drop_foreign_annotations(fields)
            _drop_foreign_annotations(fields.get("spec", {}).get("template", {}))
            if kind is CONFIG_MAPS and item.name != STATE_CONFIG_MAP:
                fields.pop("data", None)
            items.append(fields)
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _drop_foreign_annotations(item: Json) -> None:
    """Annotations can hold anything: `last-applied-configuration` repeats env values and args."""
    annotations = item.get("metadata", {}).get("annotations", {})
    for key in list(annotations):
        if not key.startswith("trimtab.io/") and key not in _KEPT_ANNOTATIONS:
            del annotations[key]


def _read_into(cluster: Cluster, parts: SharedParts, path: str, *, in_folder: bool) -> None:
    name = display_name(path)
    read = _objects_if_any if in_folder else _objects_in
    try:
        for item in read(read_utf8(path, MAX_BYTES), name):
            cluster.put(parts.shared(item) if isinstance(item, Pod) else item)
    except RecursionError as error:
        raise BadInputError(f"{name} nests too deeply to be a snapshot. {CURE}") from error
    except MemoryError as error:
        raise TrimtabError(f"There is not enough memory to read {name}.") from error


def _objects_if_any(text: bytearray, name: str) -> Iterator[Object | Unreadable]:
    """A folder may also hold files of other sorts, such as settings or a saved plan."""
    try:
        yield from _objects_in(text, name)
    except BadInputError:
        # A blank file is what a failed kubectl leaves, so objects may be missing.
        if not text.decode().strip() or not _is_other_data(text, name):
            raise
        yield Unreadable("the file", name, "it holds no Kubernetes objects")


def _is_other_data(text: bytearray, name: str) -> bool:
    def is_other(value: object) -> bool:
        if isinstance(value, list):
            return all(map(is_other, value))
        return isinstance(value, dict) and value.keys().isdisjoint(_TELLING_KEYS)

    try:
        return all(
            is_other(msgspec.json.decode(each)) for each in split_documents(text.decode(), name)
        )
    except msgspec.DecodeError:
        return False


def _objects_in(text: bytearray, name: str) -> Iterator[Object | Unreadable]:
    found_any = False
    try:
        for document, envelope in documents_in(text, name):
            yield from _unpack(document, envelope, name)
            found_any = True
    except msgspec.DecodeError as error:
        raise BadInputError(f"{name} is not a snapshot: {error}. {CURE}") from error
    if not found_any:
        raise BadInputError(f"{name} is empty. Did the command that wrote it fail? {CURE}")


def documents_in(text: Text, name: str) -> Iterable[tuple[Text, _EnvelopeOrArray]]:
    """Each document of a file as JSON, with its envelope."""
    with suppress(msgspec.DecodeError):
        return [(text, _decode_envelope(text))]  # one clean JSON document, as large ones are
    documents = split_documents(text if isinstance(text, str) else text.decode(), name)
    return ((document, _decode_envelope(document)) for document in documents)


def _unpack(data: Any, envelope: _EnvelopeOrArray, location: str) -> Iterator[Object | Unreadable]:
    """The objects that we read in one document. Those of other kinds are passed over."""
    if isinstance(envelope, list):
        envelope = _Envelope(items=envelope)
    if isinstance(envelope.items, list):
        yield from _unpack_list(envelope, envelope.items, location)
    elif kind := _known_kind(envelope.kind, envelope.api_version):
        found = kind.read(data)
        if kind is not CONFIG_MAPS or found.key.partition("/")[2] in _KEPT_CONFIG_MAPS:
            yield found
    elif not envelope.kind and envelope.node:
        yield from msgspec.json.decode(data, type=Summary).metrics()
    elif not envelope.kind:  # skipping it is unsafe, since it may be a PDB
        raise BadInputError(
            f'{location} has no kind. Give it one, or give its list one such as "kind": "PodList".'
        )
    elif envelope.items is msgspec.UNSET and envelope.kind in _LIST_KINDS:
        raise BadInputError(f'{location} is a {envelope.kind} with no "items". Check the spelling.')
    elif envelope.kind == "Status":
        raise BadInputError(f"{location} holds an error from the API server, not objects. {CURE}")
    elif meant := _misspelled_kind(envelope.kind, envelope.api_version):
        spelling = f"write kind: {meant.name} and apiVersion: {meant.api_version}"
        yield Unreadable(meant.name, meant.read(data).key, spelling)


def _unpack_list(
    envelope: _Envelope, items: list[msgspec.Raw], location: str
) -> Iterator[Object | Unreadable]:
    # The items of a typed list, such as a PodList, need not state their kind.
    implied = _Envelope(re.sub("(?i)list$", "", envelope.kind), envelope.api_version)
    for number, item in enumerate(items, 1):
        try:
            inner = _decode_envelope(item)
            if isinstance(inner, _Envelope):
                if implied.kind and not inner.kind:
                    inner = implied
                if kind := _USUAL_KINDS.get((inner.kind, inner.api_version)):
                    yield kind.read(item)
                    continue
            yield from _unpack(item, inner, f"{location}, item {number}")
        except msgspec.ValidationError as error:
            yield Unreadable("an object in", f"{location}, item {number}", str(error))


@lru_cache
def _misspelled_kind(name: str, api_version: str) -> Kind[Object] | None:
    """The kind that was probably meant by a mistake such as `node`, `Pods` or `v1` Deployment."""
    if name.endswith("List"):  # an empty list, whose items Go writes as null
        return None
    if "." in api_version:  # it may be a custom resource, which can have any name
        return None if name in SNAPSHOT_KINDS else _KINDS_BY_LOWER_CASE.get(name.lower())
    close = get_close_matches(name.lower(), _KINDS_BY_LOWER_CASE, 1, cutoff=0.85)
    return _KINDS_BY_LOWER_CASE[close[0]] if close else None


@lru_cache
def _known_kind(name: str, api_version: str) -> Kind[Object] | None:
    kind = SNAPSHOT_KINDS.get(name)
    group = api_version.rpartition("/")[0]
    return kind if kind and (group == kind.group or not api_version) else None
