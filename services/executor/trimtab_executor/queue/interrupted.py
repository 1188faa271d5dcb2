"""Whether a move that was interrupted at its start had got as far as changing anything."""

from trimtab.kube.api import Api
from trimtab.messages.move import recorded_move
from trimtab.objects.kinds import PODS
from trimtab_executor.queue.accepted import StartedMove


async def had_begun(api: Api, started: StartedMove) -> bool:
    """Asks the server, since the view may not have caught up after an outage."""
    move = started.move
    pod = await api.get(PODS, move.namespace, move.pod)
    if move.clears:
        return pod is None or pod.terminating or pod.uid != move.pod_uid
    old = pod if pod and pod.live and pod.uid == move.pod_uid else None
    if move.method == "evict":
        return old is None
    if not started.stand_in_not_seen_yet or (old and recorded_move(old)):
        return True
    return await api.get(PODS, move.namespace, move.stand_in) is not None
