"""Whether a queued command may start, must wait, or is refused."""

import time

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster
from trimtab.guards.emptying import why_node_stays
from trimtab.guards.evacuation import Evacuation
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing, why_out_of_hours
from trimtab.guards.removable import Removable
from trimtab.guards.room import why_room_is_not_made
from trimtab.kube.executors import ExecutorFinder
from trimtab.messages.migration import MoveCommand
from trimtab.messages.move import Move
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab_executor.outcomes import already_moving
from trimtab_executor.queue import way
from trimtab_executor.queue.accepted import AcceptedCommands
from trimtab_executor.recheck import recheck

_TRANSIENT_REFUSAL_SECONDS = 10  # how long a command waits for a transient refusal to pass


class StartChecks:
    def __init__(self, cluster: Cluster, settings: Settings, finder: ExecutorFinder) -> None:
        self._cluster, self._settings, self._finder = cluster, settings, finder
        self._refused_since: dict[str, float] = {}  # by move id, while a refusal is transient

    def why_left_to_another(self, command: MoveCommand, in_flight: list[Move]) -> Refusal | None:
        """The pod is already moving elsewhere, or another Trimtab is paused or in charge."""
        for move in in_flight:
            if move.pod_uid == command.pod_uid and move.target != command.target:
                return already_moving(move)
        executors, namespace = self._finder.latest, command.pod.partition("/")[0]
        if operator_pause := executors.pause_elsewhere(clock.now()):
            return Refusal(str(operator_pause), code="paused-by-operator")
        other = executors.other_in_charge_of(namespace)
        if other and other.renewing:
            reason = f"another executor, {other}, is in charge of namespace {namespace}"
            return Refusal(reason, code="another-executor")
        return None

    def check(
        self,
        command: MoveCommand,
        pod: Pod,
        move: Move,
        *,
        pacing: Pacing,
        hourly_budget: int,
        in_flight: list[Move],
        accepted: AcceptedCommands,
    ) -> Movable | Removable | Refusal | None:
        """Start the command, refuse it, or leave it in the queue (None)."""
        settings, now, queued = self._settings, clock.now(), accepted.open.values()
        if move.evacuates:  # its node will not wait for a window, or for the next hour's budget
            why_stopped = pacing.why_paused(now, evacuating=True)
        elif move.clears:
            why_stopped = pacing.why_paused(now) or why_out_of_hours(settings, now)
        else:
            why_stopped = pacing.why_stopped(hourly_budget, now) or why_out_of_hours(settings, now)
        if refusal := self._why_invalid(command, move) or why_stopped:
            return refusal
        refused_since = self._refused_since.pop(move.id, time.monotonic())
        if self._finder.latest.other_in_charge_of(move.namespace):
            # We have not yet seen that executor renew its Lease. If it does, `why_left_to_another`
            # refuses the command. If its Lease expires, the command starts.
            return None
        if not pacing.has_slot(move, in_flight, settings):
            return None
        if way.is_being_made(command, accepted, in_flight, self._cluster):
            return None
        no_way = way.why_not_made(command, accepted, self._cluster)
        verdict = no_way or self._recheck(pod, move, pacing, in_flight)
        if not isinstance(verdict, Refusal):
            verdict = why_node_stays(move, queued, in_flight, self._cluster) or verdict
        if command.for_pod and not isinstance(verdict, Refusal):
            to_leave = {each.pod: each.for_pod for each in queued}
            move = move.making_room_for(command.for_pod)
            verdict = why_room_is_not_made(move, to_leave, self._cluster, settings, now) or verdict
        if isinstance(verdict, Refusal):
            if verdict.transient and time.monotonic() - refused_since < _TRANSIENT_REFUSAL_SECONDS:
                self._refused_since[move.id] = refused_since
                return None
        elif verdict.method != command.method:
            reason = f"it was planned as a move by {command.method}, which no longer holds"
            return Refusal(reason, code="method-changed")
        return verdict

    def forget(self, move_id: str) -> None:
        self._refused_since.pop(move_id, None)

    async def require_being_in_charge(self, namespace: str) -> None:
        """Ask the API server, and raise unless we are in charge. The command stays queued."""
        try:
            executors = await self._finder.claim(self._settings)
        except TrimtabError as error:
            raise TrimtabError(f"Cannot look for other executors. {error}") from error
        if operator_pause := executors.pause_elsewhere(clock.now()):
            raise TrimtabError(f"Meanwhile {operator_pause}.")
        if other := executors.other_in_charge_of(namespace):
            raise TrimtabError(f"Another executor, {other}, may be in charge.")

    def _recheck(
        self, pod: Pod, move: Move, pacing: Pacing, in_flight: list[Move]
    ) -> Movable | Removable | Refusal:
        if move.only_removes:
            return Guards(self._cluster, self._settings, clock.now(), pacing).judge_removal(pod)
        return recheck(
            pod,
            move.target,
            self._cluster,
            self._settings,
            clock.now(),
            pacing=pacing,
            underway=in_flight,
            evacuation=Evacuation() if move.evacuates else None,
            strategy=move.strategy,
        )

    def _why_invalid(self, command: MoveCommand, move: Move) -> Refusal | None:
        if command.id != move.id:
            reason = "the command's id does not derive from its pod and target"
            return Refusal(reason, code="bad-command-id")
        nodes = [self._cluster.nodes.get(name) for name in (move.source, move.target)]
        pools = {self._settings.pool_of(node.labels) for node in nodes if node}
        if len(pools) > 1 and not move.evacuates:
            return Refusal(f"{move.target} is in another pool", code="another-pool")
        return None
