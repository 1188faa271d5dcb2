"""Building the situations that the protocol decides on."""

from dataclasses import replace
from datetime import timedelta

from tests.support.world import NOW, World, ago, key_of, merge, owned_by
from trimtab.messages.move import Move
from trimtab.objects import marks
from trimtab.objects.meta import Meta, Namespace
from trimtab.settings.moving import Moving
from trimtab.workloads.lookup import workload_of
from trimtab_executor.outcomes import Cause
from trimtab_executor.surge import stand_in
from trimtab_executor.surge.protocol import next_step
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.withdrawal import EndpointHistory, ready_condition

PROBE = {"readinessProbe": {"tcpSocket": {"port": 80}}}
OPT_OUT = {"metadata": {"annotations": {marks.MOVE: "false"}}}
EARLIER = "earlier-cause"  # the code of an undo that an earlier step began


def seconds(count):
    return timedelta(seconds=count)


class MidMove:
    """`web` is moving from n1 to n2. Its stand-in is Ready, and nothing else has been done.

    Both pods are in a Service and have no preStop. Each method changes one thing, and returns
    the whole. Objects go by name: old, stand-in, sibling, deployment, replica-set, n1, n2 and n3.
    """

    def __init__(self, sibling_on=None, probe=True, age=40, target="n2", **move_fields):
        """`age` is the stand-in's, in seconds. It has been Ready for all of them."""
        self.world = world = World()
        nodes = {f"n{n}": world.node(f"n{n}", zone=zone) for n, zone in enumerate("abb", 1)}
        on = ["n1", sibling_on] if sibling_on else ["n1"]
        app = world.app("web", on, spec={"containers": [PROBE if probe else {}]})
        cluster = world.cluster()
        old = cluster.pods.get(app.key)
        self.move = Move.of(
            old, workload_of(old, old.controller, cluster).ref, target, **move_fields
        )

        new = stand_in.manifest(self.move, app.template, old)
        del new["spec"]["schedulingGates"]
        since = {"status": "True", "lastTransitionTime": ago(seconds=age)}
        meta = {"namespace": "shop", "uid": "new", "creationTimestamp": ago(seconds=age)}
        status = {"conditions": [{"type": "Ready", **since}, {"type": "ContainersReady", **since}]}
        merge(new, {"metadata": meta, "spec": {"nodeName": "n2"}, "status": status})
        world.items.append(new)
        world.usage[key_of(new)] = (0, 0, 0)

        pods = {"old": app.pod, "stand-in": new, "sibling": app.pods[-1]}
        controllers = {"deployment": app.deployment, "replica-set": app.replica_set}
        self._objects = nodes | pods | controllers
        self._endpoint_histories = {self.move.pod_uid: EndpointHistory(), "new": EndpointHistory()}
        self._fields = {}

    def where(self, **fields):
        """Set fields of the situation outright."""
        self._fields |= fields
        return self

    def patched(self, name, patch):
        merge(self._objects[name], patch)
        return self

    def deleted(self, name):
        self.world.items.remove(self._objects[name])
        return self

    def unready(self, name):
        self._objects[name]["status"]["conditions"][0] = {"type": "Ready", "status": "False"}
        return self

    def unscheduled(self, **status):
        self._objects["stand-in"]["status"] = status
        return self.patched("stand-in", {"spec": {"nodeName": ""}})

    def gated(self, **status):
        gates = {"schedulingGates": [{"name": marks.STAND_IN}]}
        return self.unscheduled(**status).patched("stand-in", {"spec": gates})

    def cost_lowered(self):
        annotations = {marks.DELETION_COST: marks.LOWEST_COST, marks.SAVED_COST: ""}
        return self.patched("old", {"metadata": {"annotations": annotations}})

    def with_pdb(self, debited=None, healthy=1):
        """It needs one healthy pod. `debited` names the pod that it has been debited for."""
        pdb = self.world.budget("web", "web", healthy=healthy, minAvailable=1)
        if debited:
            name = self._objects[debited]["metadata"]["name"]
            pdb["status"]["disruptedPods"] = {name: ago(seconds=1)}
        return self

    def with_history(self, name, **fields):
        self._endpoint_histories[self._objects[name]["metadata"]["uid"]] = EndpointHistory(**fields)
        return self

    def withdrawn(self, name, out_for=0, put_back=None):
        """It has been out of its EndpointSlices, and was last put back, so many seconds ago."""
        self._objects[name]["status"]["conditions"][0] = ready_condition(ready=False, now=NOW)
        if name == "old":
            self._objects["deployment"]["status"]["readyReplicas"] -= 1
        return self.with_history(
            name,
            first_withdrawal_at=NOW - seconds(out_for or 0),
            out_of_endpoints_since=None if out_for is None else NOW - seconds(out_for),
            kubelet_restored_at=NOW - seconds(put_back) if put_back else None,
        )

    def about_to_hand_over(self):
        return self.cost_lowered().withdrawn("old", out_for=7, put_back=7)

    def handed_over(self, seconds_ago=None):
        """With `seconds_ago`, this driver remembers it."""
        owner = {"ownerReferences": owned_by("ReplicaSet", self.move.owner)}
        if seconds_ago is not None:
            self.where(handed_over_at=NOW - seconds(seconds_ago))
        return self.patched("stand-in", {"metadata": owner})

    def tidied(self):
        meta = {"labels": {marks.STAND_IN: None}, "annotations": {marks.MOVE_RECORD: None}}
        return self.patched("stand-in", {"metadata": meta})

    def undoing(self):
        return self.where(undo_cause=Cause("why", code=EARLIER))

    def situation(self):
        cluster, move = self.world.cluster(), self.move
        replicas = [
            pod
            for pod in cluster.pods
            if pod.live and pod.controller and pod.controller.kind == "ReplicaSet"
        ]
        others = [pod for pod in replicas if pod.uid != move.pod_uid]
        situation = Situation(
            move,
            NOW,
            Namespace(Meta("shop")),
            old_pod=cluster.pods.get(move.pod_key),
            stand_in=cluster.pods.get(f"shop/{move.stand_in}"),
            replica_set=cluster.replica_sets.get(f"shop/{move.owner}"),
            parent=cluster.deployments.get("shop/web"),
            source=cluster.nodes.get("n1"),
            replicas=tuple(replicas),
            other_replicas_nodes=tuple(cluster.nodes.get(pod.spec.node_name) for pod in others),
            pdbs=tuple(cluster.pdbs),
            endpoint_histories=self._endpoint_histories,
        )
        situation = replace(situation, target=cluster.nodes.get(situation.target_name))
        return replace(situation, **self._fields)

    def step(self):
        return next_step(self.situation(), Moving())
