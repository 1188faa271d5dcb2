"""The RBAC rights that moving pods needs."""

from collections.abc import Collection, Iterable
from http import HTTPStatus

from trimtab.base.refusal import Refusal
from trimtab.kube.api import Api, ApiError
from trimtab.kube.rights import Right
from trimtab.messages.move import Move
from trimtab.objects import kinds
from trimtab.objects.kinds import PODS
from trimtab.workloads.table import RIGHTS_TO_SURGE, kind_of


def rights_to_finish(namespaces: Iterable[str]) -> list[Right]:
    """To see through moves that have begun in these namespaces."""
    rights: list[Right] = []
    for namespace in namespaces:
        rights += (
            *(Right(verb, PODS, namespace) for verb in ("get", "list", "watch", "patch", "delete")),
            Right("patch", PODS, namespace, "status"),
            Right("create", PODS, namespace, "eviction"),
            *(Right(verb, resource, namespace) for verb, resource in RIGHTS_TO_SURGE),
            Right("list", kinds.PDBS, namespace),
            Right("patch", kinds.PDBS, namespace, "status"),
            Right("list", kinds.SERVICES, namespace),
            Right("list", kinds.ENDPOINT_SLICES, namespace),
            Right("create", kinds.EVENTS, namespace),
        )
    if rights:
        rights += (Right("get", kinds.NODES), Right("get", kinds.NAMESPACES))
    return rights


def rights_to_move(namespaces: Collection[str]) -> list[Right]:
    return rights_to_finish(namespaces) + [Right("create", PODS, each) for each in namespaces]


def optional_rights(moves: Iterable[Move]) -> list[Right]:
    """What these surges need besides `rights_to_finish`, as their workloads are of a CRD."""
    rights = (
        Right(verb, resource, move.namespace)
        for move in moves
        for verb, resource in kind_of(move.workload).rights_to_surge
        if (verb, resource) not in RIGHTS_TO_SURGE
    )
    return list(dict.fromkeys(rights))


async def why_workload_is_forbidden(api: Api, move: Move) -> Refusal | None:
    """A surge reads its workload at every step. Without that right it could not even be undone."""
    kind = kind_of(move.workload)
    if not (kind.optional and kind.parent_api_kind):
        return None
    try:
        await api.get(kind.parent_api_kind, move.namespace, move.workload.name)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        right = Right("get", kind.parent_api_kind, move.namespace)
        cure = "grant the role in docs/permissions.md"
        return Refusal(f"RBAC forbids this user to {right}", code="workload-forbidden", cure=cure)
    return None
