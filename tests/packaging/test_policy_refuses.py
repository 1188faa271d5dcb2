"""What the chart's admission policy refuses, on the real API server, of what RBAC would allow."""

import yaml

from tests.packaging.policy_requests import (
    ALL_STRATEGIES,
    NOT_A_STAND_IN,
    add_pod,
    assert_verdicts,
    container,
    deletion,
    eviction,
    patch,
    placeholder_for,
    stand_in_for,
)
from tests.packaging.release import ALLOWED
from tests.services.executor.helpers import budget_counts, one_hot_node
from tests.services.executor.test_renew import fail
from tests.support.chart import CHART, of_kind, render
from tests.support.custom_resources import eventually, job_at_once
from trimtab.base import clock
from trimtab.objects import marks
from trimtab.objects.kinds import (
    CONFIG_MAPS,
    CRON_HPAS,
    DYNAMIC_QUOTAS,
    EVENTS,
    HPAS,
    LEASES,
    NODES,
    PDBS,
    PODS,
    QUOTAS,
)
from trimtab.objects.node_hold import HOLD
from trimtab_lab.lab import path_of, until

ON = {"enabled": True}


async def test_new_pods(scene, release):
    (pod,) = await scene.app("web", ["n1"])
    await release.set_up(ALL_STRATEGIES, admissionPolicy={"hostPaths": ["/run/agent"]})

    def having(namespace=None, **spec):
        return stand_in_for(pod, namespace, spec=spec)

    def mounting(namespace=None, **source):
        return having(namespace, volumes=[{"name": "volume", **source}])

    def secured(kind="containers", **context):
        return having(**{kind: container(name=kind.lower(), securityContext=context)})

    def without(key):
        method, path, manifest = stand_in_for(pod)
        del manifest["metadata"][key]
        return method, path, manifest

    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "web", "uid": "its-uid"}
    daemon = {"ownerReferences": [owner | {"controller": True}]}
    secret, system = {"name": "key"}, "kube-system"
    variable = {"name": "KEY", "valueFrom": {"secretKeyRef": secret | {"key": "key"}}}
    cases = {
        "a stand-in": (stand_in_for(pod), ALLOWED),
        "with no gate": (having(schedulingGates=[]), NOT_A_STAND_IN),
        "with another gate": (having(schedulingGates=[{"name": "a.io/b"}]), NOT_A_STAND_IN),
        "on a node": (having(schedulingGates=[], nodeName="n1"), NOT_A_STAND_IN),
        "with no label": (without("labels"), NOT_A_STAND_IN),
        "with no record": (without("annotations"), NOT_A_STAND_IN),
        "with no owner": (without("ownerReferences"), NOT_A_STAND_IN),
        "owned by a DaemonSet": (stand_in_for(pod, metadata=daemon), NOT_A_STAND_IN),
        "hostNetwork": (having(hostNetwork=True), "node's network"),
        "hostPID": (having(hostPID=True), "node's network or processes"),
        "hostIPC": (having(hostIPC=True), "node's network or processes"),
        "privileged": (secured(privileged=True), "privileged container"),
        "an unmasked /proc": (
            having(
                hostUsers=False, containers=container(securityContext={"procMount": "Unmasked"})
            ),
            "privileged container",
        ),
        "a flexVolume": (mounting(flexVolume={"driver": "a/b"}), "node's files"),
        "SYS_ADMIN": (secured(capabilities={"add": ["SYS_ADMIN"]}), "capabilities"),
        "in an init container": (
            secured("initContainers", capabilities={"add": ["ALL"]}),
            "capabilities",
        ),
        "a mesh's init container": (
            secured("initContainers", capabilities={"add": ["NET_ADMIN", "NET_RAW"]}),
            ALLOWED,
        ),
        "a hostPath": (mounting(hostPath={"path": "/"}), "node's files"),
        "a listed hostPath": (mounting(hostPath={"path": "/run/agent"}), ALLOWED),
        "below a listed hostPath": (mounting(hostPath={"path": "/run/agent/a"}), "node's files"),
        "a gitRepo": (mounting(gitRepo={"repository": "a"}), "node's files"),
        "its namespace's Secret": (mounting(secret={"secretName": "key"}), ALLOWED),
        "evacuated from kube-system": (having(system), ALLOWED),
        "a system Secret": (mounting(system, secret={"secretName": "key"}), "Secrets"),
        "projected": (mounting(system, projected={"sources": [{"secret": secret}]}), "Secrets"),
        "as a variable": (having(system, containers=container(env=[variable])), "Secrets"),
        "as variables": (
            having(system, containers=container(envFrom=[{"secretRef": secret}])),
            "Secrets",
        ),
        "as Trimtab": (having(release.home, serviceAccountName="trimtab"), "Trimtab's own"),
        "a placeholder": (await placeholder_for(scene, pod), ALLOWED),
        "a placeholder by another name": (
            await placeholder_for(scene, pod, metadata={"name": "other"}),
            "a placeholder must",
        ),
        "a placeholder with no pod": (
            await placeholder_for(scene, pod, metadata={"ownerReferences": []}),
            "a placeholder must",
        ),
    }
    for controller in ("daemon-set", "deployment", "job", "namespace", "replicaset"):
        request = having(system, serviceAccountName=f"{controller}-controller")
        cases[controller] = request, "a service account that can"
    # Or Pod Security would refuse these first.
    unlabelled = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": None}}}
    await scene.api.request("PATCH", f"/api/v1/namespaces/{release.home}", unlabelled)
    await assert_verdicts(release, cases)


async def test_an_account_with_any_one_powerful_right(scene, release):
    (pod,) = await scene.app("web", ["n1"])
    await release.set_up()
    rbac, cases = {"apiVersion": "rbac.authorization.k8s.io/v1"}, {}
    rights = yaml.safe_load((CHART / "files" / "powerful-rights.yaml").read_text())
    for number, right in enumerate([*rights, {"verb": "list", "resource": "pods"}]):
        name = f"{scene.namespace}-{number}"
        await scene.add("v1", "ServiceAccount", name)
        rule = {"apiGroups": [right.get("group", "")], "resources": [right["resource"]]}
        role = {"kind": "ClusterRole", "rules": [rule | {"verbs": [right["verb"]]}]}
        binding = {
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": scene.namespace, "name": name}],
        }
        for each in (role, binding):
            await scene.add_for_now(rbac | each | {"metadata": {"name": name}})
        refusal = f"can {right['verb']} {right['resource']}" if right in rights else ALLOWED
        cases[name] = stand_in_for(pod, spec={"serviceAccountName": name}), refusal
    await assert_verdicts(release, cases)


async def test_what_the_values_waive(scene, release):
    (pod,) = await scene.app("web", ["n1"])
    settings = {"planning": {"strategies": ["evacuate"], "allow": ["host-path"]}}
    await release.set_up(settings, admissionPolicy={"privilegedNamespaces": ["kube-s*"]})
    on_the_host = {"hostNetwork": True, "serviceAccountName": "job-controller"}
    mount = {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}
    cases = {
        "in a privileged namespace": (stand_in_for(pod, "kube-system", spec=on_the_host), ALLOWED),
        "elsewhere": (stand_in_for(pod, spec={"hostNetwork": True}), "privilegedNamespaces"),
        "a hostPath": (stand_in_for(pod, spec=mount), ALLOWED),
        "a system hostPath": (stand_in_for(pod, "kube-public", spec=mount), "node's files"),
    }
    await assert_verdicts(release, cases)


async def test_changes_to_pods(scene, release):
    pod, finished = await scene.app("web", ["n1", "n2"])
    await fail(scene, finished)
    new = await add_pod(scene, stand_in_for(pod))
    holder = await add_pod(scene, await placeholder_for(scene, pod))
    await release.set_up(ALL_STRATEGIES)

    def owned_by(kind, name):
        owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "a-uid"}
        return {"ownerReferences": [owner | {"controller": True}, {"$patch": "replace"}]}

    def annotated(key, value="1"):
        return {"annotations": {key: value}}

    def with_condition(type_):
        return {"conditions": [{"type": type_, "status": "False"}]}

    record, replica_set = new.annotations[marks.MOVE_RECORD], pod.controller.name
    ungated = {"schedulingGates": None}
    cases = {
        "its cost": (patch(pod, metadata=annotated(marks.DELETION_COST)), ALLOWED),
        "its move": (patch(pod, metadata=annotated(marks.MOVE_RECORD, record)), ALLOWED),
        "another's move": (patch(pod, metadata=annotated(marks.MOVE_RECORD)), "own move"),
        "its opt-out": (patch(pod, metadata=annotated(marks.MOVE)), "annotation trimtab.io/move"),
        "an image": (patch(pod, spec={"containers": container(image="b")}), "spec.containers"),
        "a stand-in's image": (patch(new, spec={"containers": container(image="b")}), "spec.cont"),
        "a stand-in's node": (patch(new, spec={"nodeSelector": {"a": "b"}}), "spec.nodeSelector"),
        "a deadline": (patch(pod, spec={"activeDeadlineSeconds": 1}), "activeDeadlineSeconds"),
        "a label": (patch(pod, metadata={"labels": {"app": "other"}}), "label app"),
        "a label taken off": (patch(pod, metadata={"labels": {"app": None}}), "label app"),
        "as a stand-in": (
            patch(pod, metadata={"labels": {marks.STAND_IN: "true"}}),
            "may not mark",
        ),
        "a finalizer": (patch(pod, metadata={"finalizers": ["a.io/b"]}), "metadata.finalizers"),
        "a stand-in's gate": (patch(new, spec=ungated), ALLOWED),
        "a placeholder's gate": (patch(holder, spec=ungated), "may lift only"),
        "a hand-over": (patch(new, metadata=owned_by("ReplicaSet", replica_set)), ALLOWED),
        "to another ReplicaSet": (patch(new, metadata=owned_by("ReplicaSet", "b")), "owner"),
        "another pod's owner": (patch(pod, metadata=owned_by("ReplicaSet", replica_set)), "owner"),
        "a withdrawal": (patch(pod, "status", status=with_condition("Ready")), ALLOWED),
        "a nomination": (patch(new, "status", status={"nominatedNodeName": "n2"}), ALLOWED),
        "another condition": (patch(pod, "status", status=with_condition("A")), "condition A"),
        "the scheduler's condition": (
            patch(new, "status", status={"conditions": [{"type": "PodScheduled", "reason": "A"}]}),
            "condition PodScheduled",
        ),
        "a phase": (patch(pod, "status", status={"phase": "Failed"}), "status.phase"),
        "an address": (
            patch(new, "status", status={"podIP": "127.0.0.9"}),
            "status.podIP",
        ),
        "a label by way of status": (
            patch(pod, "status", metadata={"labels": {"app": "other"}}),
            "label app",
        ),
        "deleting a stand-in": (deletion(new), ALLOWED),
        "deleting a placeholder": (deletion(holder), ALLOWED),
        "deleting a finished pod": (deletion(finished), ALLOWED),
        "deleting a running pod": (deletion(pod), "may delete only"),
        "an eviction": (eviction(pod), ALLOWED),
        "with no grace": (eviction(pod, gracePeriodSeconds=0), "grace period"),
    }
    await assert_verdicts(release, cases)


async def test_a_pdb_can_be_debited_and_refunded_but_its_counts_not_raised(scene, release):
    pod, _ = await scene.app("web", ["n1", "n2"])
    await scene.budget("web", minAvailable=1)
    await budget_counts(scene, "web", 2, of=2)
    await release.set_up()

    def status(**fields):
        return "PATCH", PDBS.path(scene.namespace, "web", "status"), {"status": fields}

    listed = {pod.name: clock.format_time(clock.now())}
    cases = {
        "a debit": (status(disruptionsAllowed=0, disruptedPods=listed), ALLOWED),
        "a refund": (status(disruptedPods={pod.name: None}), ALLOWED),
        "more disruptions": (status(disruptionsAllowed=2), "may not raise"),
        "more healthy pods": (status(currentHealthy=9), "status.currentHealthy"),
    }
    await assert_verdicts(release, cases)


async def test_the_api_servers_type_check_finds_no_fault(scene):
    values = {"apply": True, "quota": ON, "cronhpa": ON, "scheduler": ON}
    (policy,) = of_kind(await render(values, namespace="another"), "ValidatingAdmissionPolicy")
    await scene.add_for_now(policy)

    async def warnings():
        status = (await scene.api.json("GET", path_of(policy))).get("status", {})
        return status.get("typeChecking")

    await eventually(warnings, {})


async def test_other_kinds(scene, policies, release):
    namespace, theirs = scene.namespace, {"key": "team", "effect": "NoSchedule"}
    await scene.api.request("PATCH", NODES.path("", "n1"), {"spec": {"taints": [theirs]}})
    await policies.quota({"pods": "12"})
    await policies.dynamic_quota("tenants")
    await policies.workload("web", 1, (1, 2))
    await policies.cron("web", job_at_once("up", targetSize=3))
    spec = {"schedulerName": "trimtab", "containers": container()}
    await scene.add("v1", "Pod", "pending", spec=spec)
    modes, size = {"accessModes": ["ReadWriteOnce"]}, {"storage": "1Gi"}
    spec = modes | {"storageClassName": "none", "resources": {"requests": size}}
    claim = path_of(await scene.add("v1", "PersistentVolumeClaim", "data", spec=spec))
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace}}
    volume["spec"] = modes | {"capacity": size, "hostPath": {"path": "/data"}}
    await scene.add_for_now(volume)
    await release.set_up(ALL_STRATEGIES, quota=ON, cronhpa=ON, scheduler=ON)
    victim, marked = scene.pods("web")[0], [{"type": "DisruptionTarget", "status": "True"}]
    selected = {"annotations": {"volume.kubernetes.io/selected-node": "n1"}}
    bound = {"claimRef": {"namespace": namespace, "name": "data"}}
    reclaimed = {"persistentVolumeReclaimPolicy": "Delete"}

    def node(**body):
        return "PATCH", NODES.path("", "n1"), body

    def held(effect):
        return {"taints": [theirs, {"key": HOLD, "effect": effect}]}

    def changing(kind, name, **spec):
        return "PATCH", kind.path(namespace if kind.namespaced else "", name), {"spec": spec}

    def binding(**metadata):
        body = {"metadata": {"name": "pending", **metadata}, "target": {"name": "n2"}}
        return "POST", PODS.path(namespace, "pending", "binding"), body

    other = {"metadata": {"name": "other"}}
    event = other | {"involvedObject": {"namespace": namespace}, "source": {"component": "kubelet"}}
    target = {"name": "other"}
    cases = {
        "a hold": (node(spec=held("PreferNoSchedule")), ALLOWED),
        "a hold that evicts": (node(spec=held("NoExecute")), "only the taint"),
        "another's taint": (node(spec={"taints": []}), "only the taint"),
        "a cordon": (node(spec={"unschedulable": True}), "spec.unschedulable"),
        "a node's label": (node(metadata={"labels": {"a": "b"}}), "label a"),
        "a ConfigMap": (("POST", CONFIG_MAPS.path(release.home), other), "only the ConfigMap"),
        "a Lease": (("POST", LEASES.path(release.home), other), "own Leases"),
        "an Event": (("POST", EVENTS.path(namespace), event), "own name"),
        "an HPA's bounds": (changing(HPAS, "web", maxReplicas=9), ALLOWED),
        "an HPA's target": (changing(HPAS, "web", scaleTargetRef=target), "scaleTargetRef"),
        "a CronHPA's target": (changing(CRON_HPAS, "web", scaleTargetRef=target), "status"),
        "a quota's limits": (changing(QUOTAS, "compute", hard={"pods": "1"}), ALLOWED),
        "a quota's label": (
            ("PATCH", QUOTAS.path(namespace, "compute"), {"metadata": {"labels": {"a": "b"}}}),
            "label a",
        ),
        "a DynamicQuota": (changing(DYNAMIC_QUOTAS, "tenants", namespaces=["a"]), "namespaces"),
        "a victim's mark": (patch(victim, "status", status={"conditions": marked}), ALLOWED),
        "a victim": (deletion(victim), ALLOWED),
        "a claim's node": (("PATCH", claim, {"metadata": selected}), ALLOWED),
        "a claim's volume": (("PATCH", claim, {"spec": {"volumeName": "a"}}), "spec.volumeName"),
        "a volume's claim": (("PATCH", path_of(volume), {"spec": bound}), ALLOWED),
        "a volume's fate": (("PATCH", path_of(volume), {"spec": reclaimed}), "ReclaimPolicy"),
        "a binding": (binding(), ALLOWED),
        "with annotations": (binding(annotations={"a": "b"}), "may not annotate"),
    }
    await assert_verdicts(release, cases)


async def test_a_refusal_is_told_once_with_its_cure_and_the_workload_backs_off(scene, release):
    await one_hot_node(scene, pod={"hostPID": True})
    running = await release.run()
    (record,) = await running.logs(result="refused")
    assert record["code"] == "admission-denied"
    assert "admissionPolicy.privilegedNamespaces" in record["message"]
    await running.cycles(10)
    assert (len(running.records(result="refused")), await release.refusals()) == (1, 1)
    ((reason, message),) = await scene.events()
    assert (reason, "admissionPolicy.privilegedNamespaces" in message) == ("MoveRefused", True)
    await scene.ends_up(web=["n1"])


async def test_a_huge_pod_stays_within_the_limits_on_cel(scene, release):
    (pod,) = await scene.app("web", ["n1"])
    await release.set_up(ALL_STRATEGIES)
    env = [{"name": f"V{number}", "value": "a"} for number in range(200)]
    spec = {
        "containers": [{"name": f"c{number}", "image": "a", "env": env} for number in range(50)],
        "volumes": [{"name": f"v{number}", "emptyDir": {}} for number in range(200)],
    }
    metadata = {"annotations": {f"a.io/{number}": "a" * 200 for number in range(1000)}}
    huge = await add_pod(scene, stand_in_for(pod, spec=spec, metadata=metadata))
    cases = {
        "creating": (stand_in_for(pod, "kube-system", spec=spec, metadata=metadata), ALLOWED),
        "ungating": (patch(huge, spec={"schedulingGates": None}), ALLOWED),
    }
    await assert_verdicts(release, cases)


async def test_marks_that_a_webhook_adds_to_an_update_strand_no_pod(scene, release):
    """The policy cannot tell a webhook's change from the request's own, so these make it."""
    (pod,) = await scene.app("web", ["n1"])
    spec = {"containers": container(), "schedulingGates": [{"name": marks.STEER}]}
    await scene.add("v1", "Pod", "steered", spec=spec)
    steered = await until(lambda: scene.cluster.pods.get(f"{scene.namespace}/steered"), "the pod")
    await release.set_up(admissionPolicy={"ignoredKeys": ["example.com/listed"]})

    def stamped(key):
        return {"annotations": {key: "x"}, "labels": {key: "x"}}

    ungated = {"schedulingGates": [{"name": marks.STEER, "$patch": "delete"}]}
    other_image = ungated | {"containers": [{"name": "app", "image": "other"}]}
    cases = {
        "a listed key": (patch(pod, metadata=stamped("example.com/listed")), ALLOWED),
        "another key": (patch(pod, metadata=stamped("example.com/other")), "example.com/other"),
        "lifting the gate": (patch(steered, metadata=stamped("a.io/b"), spec=ungated), ALLOWED),
        "with a new image": (patch(steered, spec=other_image), "only lift the gate"),
        "keeping the gate": (patch(steered, metadata=stamped("a.io/b")), "may not change"),
    }
    await assert_verdicts(release, cases)
