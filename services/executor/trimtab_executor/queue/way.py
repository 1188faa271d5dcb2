"""Whether the pods of a command's `after` have made way for it. This does no I/O."""

from collections.abc import Iterable

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, occupied_node
from trimtab.messages.migration import MoveCommand
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab_executor.outcomes import way_not_made
from trimtab_executor.queue.accepted import AcceptedCommands


def is_being_made(
    command: MoveCommand, accepted: AcceptedCommands, in_flight: Iterable[Move], cluster: Cluster
) -> bool:
    """Whether to wait. An old pod keeps its room until it has gone, well after its move ends."""
    if not command.after or _not_moved(command, accepted):
        return False
    moving = {each.pod for each in accepted.open.values()} | {each.pod_key for each in in_flight}
    is_stopping = any(not pod.live for pod in _still_on_target(command, cluster))
    return is_stopping or not moving.isdisjoint(command.after)


def why_not_made(
    command: MoveCommand, accepted: AcceptedCommands, cluster: Cluster
) -> Refusal | None:
    """For when there is nothing more to wait for."""
    # That such a pod has gone is not enough: its replacement may have come to the same node.
    if not_moved := _not_moved(command, accepted):
        return way_not_made(not_moved, command.target)
    # The watch may lag behind the end of a move, or the pod's own command may yet come.
    if staying := [pod.key for pod in _still_on_target(command, cluster)]:
        return way_not_made(staying, command.target, transient=True)
    return None


def _not_moved(command: MoveCommand, accepted: AcceptedCommands) -> list[str]:
    """The commands of one plan share their time of issue."""
    return [pod for pod in command.after if accepted.not_moved.get(pod) == command.at]


def _still_on_target(command: MoveCommand, cluster: Cluster) -> list[Pod]:
    pods = filter(None, map(cluster.pods.get, command.after))
    return [pod for pod in pods if occupied_node(pod) == command.target]
