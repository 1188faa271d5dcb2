"""A Kubernetes Event for each move's outcome. It goes on the workload, which outlives the pod."""

from trimtab.kube.api import Api, ApiError
from trimtab.kube.events import post_event
from trimtab.messages.audit import Result
from trimtab.messages.move import Move
from trimtab.objects.kinds import EVENTS, Json
from trimtab_executor.earlier_move import EarlierMove
from trimtab_executor.outcomes import Outcome

REASONS: dict[Result, str] = {
    "moved": "PodMoved",
    "refused": "MoveRefused",
    "undone": "MoveUndone",
    "missed": "MoveMissed",
    "held": "MoveHeld",
}
PAUSED = "MovingPaused"
# Annotations of the Event.
_LANDED_ON = "trimtab.io/landed-on"  # the new pod's node
_STRATEGY = "trimtab.io/strategy"


async def post_outcome(api: Api, move: Move, outcome: Outcome) -> None:
    strategy = f" (strategy: {move.strategy})" if move.strategy else ""
    annotations = {_LANDED_ON: outcome.landed_on, _STRATEGY: move.strategy}
    await post_event(
        api,
        move.id,
        _references(move),
        REASONS[outcome.result],
        f"{_subject(move)}: {outcome.reason}{strategy}",
        warning=outcome.result not in ("moved", "refused"),
        annotations={key: value for key, value in annotations.items() if value},
    )


async def post_pause(api: Api, move: Move, why: str) -> None:
    """`move` is the failure that paused all moving."""
    await post_event(api, move.id, _references(move), PAUSED, why, warning=True)


async def list_earlier_moves(api: Api, namespace: str) -> list[EarlierMove]:
    selector = f"source=trimtab,reason={REASONS['moved']}"
    try:
        events = await api.json("GET", EVENTS.path(namespace), fieldSelector=selector)
    except ApiError as error:
        if error.transient:
            raise
        return []  # moving does not require the right to list Events
    return [
        EarlierMove(
            pod=f"{namespace}/{event['related'].get('name')}",
            pod_uid=event["related"].get("uid", ""),
            landed_on=event["metadata"].get("annotations", {}).get(_LANDED_ON),
            message=event.get("message", ""),
        )
        for event in events["items"]
        if "related" in event
    ]


def _subject(move: Move) -> str:
    if move.only_removes:
        return f"Removal of {move.pod}" + (f" from {move.source}" if move.source else "")
    if move.in_place:
        return f"Replacement of {move.pod} on {move.source}"
    return f"Move of {move.pod} from {move.source} to {move.destination}"


def _references(move: Move) -> Json:
    workload = move.workload
    return {
        "involvedObject": {
            "apiVersion": workload.api_version,
            **workload.model_dump(include={"kind", "namespace", "name", "uid"}),
        },
        "related": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": move.namespace,
            "name": move.pod,
            "uid": move.pod_uid,
        },
    }
