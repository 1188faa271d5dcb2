"""Whether a move of `pack` still helps to empty its node."""

from collections.abc import Iterable
from typing import Protocol

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few
from trimtab.cluster.state import Cluster
from trimtab.guards.pods import keeps_node_in_use
from trimtab.messages.move import Move
from trimtab.objects.node_hold import PACK


class Ordered(Protocol):
    """A move that has yet to end: a command, or one of a saved plan."""

    @property
    def pod(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def target(self) -> str: ...


def why_node_stays(
    move: Move, ordered: Iterable[Ordered], in_flight: Iterable[Move], cluster: Cluster
) -> Refusal | None:
    """So once one of a node's moves fails, or a new pod lands there, the rest are given up.

    It is transient, since a node's commands arrive one by one, and the watch may still show a pod
    whose move has ended.
    """
    if move.strategy != PACK:
        return None
    leaving = {each.pod for each in ordered if each.target != each.source}
    leaving |= {each.pod_key for each in (move, *in_flight) if not each.in_place}
    pods = filter(keeps_node_in_use, cluster.pods_by_node[move.source])
    if staying := sorted(pod.key for pod in pods if pod.key not in leaving):
        reason = f"it was to help empty {move.source}, which keeps {first_few(staying)}"
        return Refusal(reason, code="node-not-emptied", transient=True)
    return None
