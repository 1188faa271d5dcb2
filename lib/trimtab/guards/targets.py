"""Where a pod that may move may go. The planner, the executor and `explain` all ask here."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Mask
from trimtab.base.strategy_names import REPAIR
from trimtab.cluster.needs import Needs
from trimtab.cluster.node_table import NodeTable
from trimtab.cluster.state import Cluster, occupied_node
from trimtab.fit.attachments import Attachments, claims_of
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Fit, Objection
from trimtab.fit.placement import Placement
from trimtab.fit.preferences import asked_for_over_own_node
from trimtab.fit.violations.rulebook import Relocation
from trimtab.guards import like_for_like
from trimtab.guards.movable import Movable
from trimtab.guards.pacing import Pacing
from trimtab.guards.replica_spread import ReplicaSpread
from trimtab.guards.scope import unselected_nodes
from trimtab.guards.strategy_scope import nodes_outside
from trimtab.guards.underway import arriving_needs, old_pod
from trimtab.messages.move import Move
from trimtab.objects.node_health import why_unfit_as_target
from trimtab.objects.pods import Pod
from trimtab.settings import Settings


class _LastFit(NamedTuple):
    needs: Needs  # only twins have the very same object
    case: object  # what else it depends on
    fit: Fit


class TargetRules:
    """A pod need not move, so these rules ask more of a target than the scheduler would.

    Without `pacing` the move is an explicit order, which may name a node that is backed off.
    In an evacuation the pod must move, so `fit` asks less and `drawbacks` has the rest.
    """

    def __init__(
        self, cluster: Cluster, settings: Settings, now: datetime, pacing: Pacing | None
    ) -> None:
        self._cluster, self._waivers = cluster, settings.planning.allow
        self._pacing, self._now = pacing, now
        self.placement = Placement(cluster, settings.metrics.default_bandwidth)
        self.replicas = ReplicaSpread(cluster)
        self.relocations: list[Relocation] = []  # every change that has been supposed, in order
        self.attachments = Attachments(cluster, cluster.pods)
        self._platforms = like_for_like.Platforms(cluster)
        self.reserved: dict[str, str] = {}  # by key of a Pending pod: the node that is to take it
        self._last_fit: _LastFit | None = None
        table = cluster.table
        self._unfit_nodes = table.cached(_unfit_nodes, lambda: _unfit_nodes(table))
        self._unselected_nodes = unselected_nodes(table, settings)
        self._backed_off_nodes = _as_objections(
            table, pacing.avoided_targets(now) if pacing else {}
        )

    def fit(self, movable: Movable) -> Fit:
        """Callers must not change the masks: twins on one node, asked in turn, share them."""
        case = (
            self.placement.changes,
            movable.replaced_pod,
            movable.strategy,
            movable.scopes,
            movable.evacuation,
            claims_of(movable.pod),
            self.replicas.barred(movable.pod),
        )
        last = self._last_fit
        if not (last and last.needs is movable.needs and last.case == case):
            last = self._last_fit = _LastFit(movable.needs, case, Fit(self._objections(movable)))
        return last.fit

    def likeness(self, movable: Movable) -> Hashable:
        """All that `fit` reads of a pod that is moved for its load. A new rule must add to this.

        Until a change is supposed, pods of one likeness fit the same nodes, but for their own.
        """
        pod, needs, old = movable.pod, movable.needs, movable.replaced_pod
        placement = self.placement
        return (
            needs.nodes,
            needs.volume_affinity,
            *needs.requests.items(),
            InterPodFilter(placement.pod_counts, needs, old).likeness(),
            like_for_like.kind_of_node(placement.table, old.row),
            self._platforms.unproven(pod),
            self.replicas.barred(pod),
            *claims_of(pod),
            tuple([scope.node_selector for scope in movable.scopes]),
            self._avoided_by_workload(movable),
        )

    def scheduling_fit(self, movable: Movable) -> Fit:
        """Where kube-scheduler would accept the new pod, whatever we think of the node."""
        leaves_first = movable.replaced_pod if movable.method == "evict" else None
        return self.placement.fit(movable.needs, leaves_first)

    def drawbacks(self, movable: Movable) -> Iterator[Objection]:
        """The rules that an evacuation takes as preferences, with the weightiest first."""
        table, source = self.placement.table, movable.replaced_pod.row
        yield from self.replicas.objections(movable.pod)
        if "spot" not in self._waivers:
            yield from like_for_like.onto_spot(table, source)
        yield from like_for_like.off_reserved_nodes(table, source, movable.needs.nodes.tolerations)
        # These add what the scheduler never checks: the rules once the old pod has gone.
        yield from self.placement.objections(movable.needs, movable.replaced_pod)
        if not (movable.evacuation and movable.evacuation.drain):
            yield from self._unselected_nodes
        yield from self._backed_off_nodes

    def suppose(self, movable: Movable, target: str, sign: int) -> None:
        """Count a planned move as made (+1), or take that back (-1)."""
        pod = movable.pod
        self.placement.suppose(movable.replaced_pod.needs, pod.spec.node_name, -sign)
        self.placement.suppose(movable.needs, target, sign)
        self.attachments.suppose(pod, target, sign)
        self._relocate(pod, target if sign > 0 else pod.spec.node_name)

    def suppose_started(self, move: Move) -> None:
        """Count the new pod of a move under way, unless the watch already shows it."""
        pod = old_pod(move, self._cluster)
        if pod and (needs := arriving_needs(move, pod, self._cluster)):
            self.placement.suppose(needs, move.target, 1)
            self.attachments.suppose(pod, move.target, 1)

    def suppose_finished(self, move: Move) -> None:
        """Count that move as finished. Its volumes still count, as they are slow to detach."""
        if pod := old_pod(move, self._cluster):
            self.placement.suppose(self._cluster.needs(pod), move.source, -1)
            self._relocate(pod, move.target)
        pending = self._cluster.pods.get(move.for_pod) if move.for_pod else None
        # One that is nominated is counted on its node already.
        if (
            pending
            and pending.live
            and not (occupied_node(pending) or pending.key in self.reserved)
        ):
            self.reserve(pending, move.source, 1)

    def reserve(self, pending: Pod, node: str, sign: int) -> None:
        """Count a Pending pod as on a node (+1), or take that back (-1)."""
        self.placement.suppose(self._cluster.needs(pending), node, sign)
        self.attachments.suppose(pending, node, sign)
        if sign > 0:
            self.reserved[pending.key] = node
        else:
            del self.reserved[pending.key]

    def _relocate(self, pod: Pod, node: str) -> None:
        self.replicas.put(pod, node)
        self.relocations.append(Relocation(pod, node))

    def _objections(self, movable: Movable) -> Iterable[Objection]:
        if movable.evacuation:
            return self._objections_in_an_evacuation(movable)
        return [
            *self._unfit_nodes,
            *self._unselected_nodes,
            *nodes_outside(movable.scopes, self.placement.table),
            *self._backed_off_nodes,
            *self.placement.objections(movable.needs, movable.replaced_pod),
            *self._objections_beyond_scheduling(movable),
        ]

    def _objections_in_an_evacuation(self, movable: Movable) -> Iterator[Objection]:
        table, source = self.placement.table, movable.replaced_pod.row
        yield from self._unfit_nodes  # the source is among them
        yield from self.scheduling_fit(movable).objections
        yield from self._platforms.objections(movable.pod)
        yield from like_for_like.onto_reserved_nodes(table, source, movable.needs.nodes.tolerations)
        yield from self.attachments.objections(movable.pod)

    def _objections_beyond_scheduling(self, movable: Movable) -> Iterator[Objection]:
        pod, table, source = movable.pod, self.placement.table, movable.replaced_pod.row
        yield from self._platforms.objections(pod)
        tolerations = movable.needs.nodes.tolerations
        yield from like_for_like.onto_reserved_nodes(table, source, tolerations)
        yield from self.attachments.objections(pod)
        barred = self.replicas.barred(pod)
        yield from self.replicas.onto_one_node(barred)
        cautions = [
            *like_for_like.off_reserved_nodes(table, source, tolerations),
            *(() if "spot" in self._waivers else like_for_like.onto_spot(table, source)),
            *self.replicas.into_one_zone(barred),
        ]
        if cautions and movable.strategy == REPAIR:  # the pod's own affinity outweighs these
            asked_for = asked_for_over_own_node(pod, movable.replaced_pod.needs.nodes, table)
            cautions = [(reason, nodes & ~asked_for) for reason, nodes in cautions]
        yield from cautions
        if nodes := self._avoided_by_workload(movable):
            yield from _as_objections(
                table, dict.fromkeys(nodes, "its stand-in failed there lately")
            )

    def _avoided_by_workload(self, movable: Movable) -> tuple[str, ...]:
        if not (self._pacing and self._pacing.backoffs):
            return ()
        return self._pacing.targets_avoided_by(movable.workload.ref.key, self._now)


def _unfit_nodes(table: NodeTable) -> list[Objection]:
    states = {node.name: why_unfit_as_target(node) for node in table.nodes}
    return _as_objections(
        table, {name: f"the node is {why}" for name, why in states.items() if why}
    )


def _as_objections(table: NodeTable, reasons: Mapping[str, str]) -> list[Objection]:
    """From a reason for each node, to the nodes for each reason."""
    masks = defaultdict[str, Mask](lambda: np.zeros(len(table), bool))
    for node, reason in reasons.items():
        if node in table.rows:
            masks[reason][table.rows[node]] = True
    return list(masks.items())
