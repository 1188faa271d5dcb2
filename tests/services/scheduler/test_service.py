"""The scheduler and the extender on the real control plane."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.services.scheduler.helpers import (
    claim,
    event,
    extend_kube_scheduler,
    node_of,
    on,
    pod,
    priority_class,
    schedule,
    set_links,
    submit,
    why_it_waits,
)
from tests.support.chart import alone, render
from tests.support.custom_resources import eventually
from tests.support.scene import HOME
from tests.support.servers import open_bus, reading
from tests.support.webhook import install_webhook
from tests.support.world import mounting
from trimtab.base import clock
from trimtab.messages.audit import AuditRecord
from trimtab.messages.scores import NodeScore, Shares
from trimtab.objects.bandwidth import BANDWIDTH
from trimtab.objects.kinds import LEASES, NODES, PODS
from trimtab.process.serving import serving
from trimtab.process.telemetry import MEASURED_NODES
from trimtab.process.tls import tls_context
from trimtab.settings.endpoints import Endpoint
from trimtab_lab import manifests
from trimtab_lab.certificates import Certificate
from trimtab_lab.lab import path_of, until
from trimtab_lab.processes import LOOPBACK, free_ports
from trimtab_lab.programs import KUBERNETES_MINOR

pytestmark = pytest.mark.usefixtures("optional_rights")


async def twelve_of_thirteen(scene, scheduler):
    """Returns why the thirteenth waits, having seen it take the room of a pod that goes.

    Set the links before the scheduler starts, or its watch may show the pods before them.
    """
    spec = {"annotations": {BANDWIDTH: "500M"}, "schedulerName": scheduler}
    await asyncio.gather(*(submit(scene, f"feed-{n}", **spec) for n in range(13)))
    full = {"n1": 2, "n2": 2, "n3": 8}
    await until(lambda: sum(map(bool, scene.where(None))) >= 12, "twelve pods", 60)
    (last,) = (each.name for each in scene.pods() if not each.spec.node_name)
    why = await why_it_waits(scene, last)
    assert Counter(scene.where(None)) == {**full, "": 1}
    leaving = next(each for each in scene.pods() if each.spec.node_name == "n2")
    await scene.api.request("DELETE", PODS.path(scene.namespace, leaving.name))
    assert await node_of(scene, last) == "n2"
    assert Counter(scene.where(None)) == full
    return why


async def test_links_of_1g_1g_and_4g_take_twelve_pods_with_kafka_and_redis_down(scene):
    kafka, redis = (f"{LOOPBACK}:{port}" for port in free_ports(2))
    scene.configure(kafka={"bootstrap_servers": kafka}, redis={"url": f"redis://{redis}"})
    await set_links(scene, "1G", "1G", "4G")
    trimtab = await scene.start("run", "--enable", "scheduler")
    why = await twelve_of_thirteen(scene, "trimtab")
    assert why == "0/3 nodes can take it: no room for its bandwidth in request (3 nodes)."
    assert await event(scene, "FailedScheduling") == why
    assert "Successfully assigned" in await event(scene, "Scheduled")
    bound = 'trimtab_scheduling_attempts_total{by="scheduler",result="bound"} 13.0'
    assert bound in await trimtab.get("/metrics")
    lease = await scene.api.json("GET", LEASES.path(HOME, "trimtab-scheduler"))
    assert lease["spec"]["holderIdentity"]
    assert await trimtab.stop() == 0


async def test_the_same_as_an_extender_of_kube_scheduler_which_refuses_nonsense(scene):
    await set_links(scene, "1G", "1G", "4G")
    url = await extend_kube_scheduler(scene)
    assert "3 no room for its bandwidth in request" in await twelve_of_thirteen(scene, "ext")

    async def post(verb, **body):
        async with aiohttp.request("POST", f"{url}/{verb}", **body) as response:
            return await response.json() if response.ok else response.status

    for verb in ("filter", "prioritize", "preempt", "bind"):
        for body in (b"", b"[]", b"{}", b"\xff", b'{"Pod": null, "NodeNames": []}', b"[" * 10**5):
            assert await post(verb, data=body) == 400
    await set_links(scene, "2G")
    wide = await submit(scene, "wide", annotations={BANDWIDTH: "1G"}, schedulerName="none")
    assert await post("filter", json={"Pod": wide}) == 400
    nodes = await scene.api.json("GET", NODES.path())

    async def nodes_with_room():
        return (await post("filter", json={"Pod": wide, "NodeNames": ["n1"]}))["NodeNames"]

    await eventually(nodes_with_room, ["n1"])  # once its watch shows the wider link
    reply = await post("filter", json={"Pod": wide, "Nodes": nodes, "NodeNames": None})
    assert reply["Nodes"]["items"] == nodes["items"][:1]
    assert reply["FailedAndUnresolvableNodes"].keys() == {"n2", "n3"}
    scores = await post("prioritize", json={"Pod": wide, "NodeNames": ["n1", "n2", "gone"]})
    assert {each["Host"]: each["Score"] for each in scores} == {"n1": 10, "n2": 0, "gone": 0}
    uid = (await until(lambda: pod(scene, "wide"), "the pod")).uid
    binding = {"PodName": "wide", "PodNamespace": scene.namespace, "PodUID": uid, "Node": "n2"}
    assert "bandwidth" in (await post("bind", json=binding))["Error"]


async def test_priority_gates_and_nominations_are_honoured(scene):
    scene.configure(scheduler={"preemption": False})
    urgent = await priority_class(scene, 1000)
    on_n1 = {"cpu": "6", "nodeSelector": {"kubernetes.io/hostname": "n1"}}
    await submit(scene, "a-humble", **on_n1)
    gated = await submit(scene, "gated", "9", schedulingGates=[{"name": "example.com/wait"}])
    nomination = {"status": {"nominatedNodeName": "n3"}}
    await scene.api.request("PATCH", f"{path_of(gated)}/status", nomination)
    await submit(scene, "rival", "2", nodeSelector={"kubernetes.io/hostname": "n3"})
    for name in ("urgent", "urgent-too"):
        await submit(scene, name, **urgent, **on_n1)
    await submit(scene, "resident", nodeName="n2")
    records = await schedule(scene)

    assert await node_of(scene, "urgent") == "n1"
    assert "preempt" not in await why_it_waits(scene, "a-humble")
    assert "scheduler.preemption is off" in await why_it_waits(scene, "urgent-too")
    assert "no room for its cpu request (1 node)" in await why_it_waits(scene, "rival")
    assert not pod(scene, "gated").spec.node_name
    await scene.api.request("PATCH", path_of(gated), {"spec": {"schedulingGates": None}})
    assert await node_of(scene, "gated") == "n3"
    await until(lambda: any("nominated" in r.reason and r.target == "n3" for r in records), "audit")


async def test_a_pod_that_cannot_be_placed_says_why_and_is_placed_once_it_can_be(scene):
    await set_links(scene, "10Gbps")
    down = {"url": f"http://{LOOPBACK}:{free_ports(1)[0]}"}  # none of this needs metrics
    scene.configure(enable=["scheduler"], metrics={"source": "prometheus", "prometheus": down})
    await schedule(scene, only=())
    misspelled = await submit(scene, "misspelled", annotations={BANDWIDTH: "100Mbps"})
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    await scene.add("v1", "PersistentVolumeClaim", "late", spec=size)
    await submit(scene, "late", **mounting(persistentVolumeClaim={"claimName": "late"}))
    await submit(scene, "huge", "30")

    await why_it_waits(scene, "late", saying="has no StorageClass")
    assert (await event(scene, "InvalidBandwidth")).endswith("; write 100M.")
    about_nodes = await scene.api.json(
        "GET", "/api/v1/namespaces/default/events", fieldSelector="reason=InvalidBandwidth"
    )
    assert "write 10G" in about_nodes["items"][0]["message"]
    await why_it_waits(scene, "misspelled")
    mended = {"metadata": {"annotations": {BANDWIDTH: "100M"}}}
    await scene.api.request("PATCH", path_of(misspelled), mended)
    assert await node_of(scene, "misspelled")
    assert await why_it_waits(scene, "huge")
    await scene.lab.create(manifests.node("large", cpu="32"))
    assert await node_of(scene, "huge") == "large"


@pytest.mark.skipif(KUBERNETES_MINOR < 34, reason="The API server drops resourceClaims by default.")
async def test_a_pod_with_resource_claims_gets_an_event_with_the_cure(scene):
    await schedule(scene)
    await submit(scene, "device", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    why = await event(scene, "FailedScheduling")
    assert why.startswith(
        "Trimtab does not allocate resource claims. Remove schedulerName: trimtab"
    )
    assert await why_it_waits(scene, "device") == why


async def test_the_role_of_0_1_0_still_places_pods_and_the_rest_say_what_it_lacks(scene):
    read = {"verbs": ["list", "watch"]}
    core = ["nodes", "pods", "namespaces", "persistentvolumes", "persistentvolumeclaims"]
    rules = [
        {"apiGroups": [""], "resources": core, **read},
        {"apiGroups": ["storage.k8s.io"], "resources": ["csinodes"], **read},
        {"apiGroups": [""], "resources": ["pods/binding", "events"], "verbs": ["create"]},
        {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]},
    ]
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": scene.namespace}}
    await scene.add("v1", "ServiceAccount", "old")
    account = {"kind": "ServiceAccount", "name": "old", "namespace": scene.namespace}
    role = {"kind": "ClusterRole", "name": scene.namespace}
    await scene.add_for_now({**head, "kind": "ClusterRole", "rules": rules})
    await scene.add_for_now(
        {**head, "kind": "ClusterRoleBinding", "roleRef": role, "subjects": [account]}
    )
    token = await scene.lab.token(scene.namespace, "old")
    scene.kubeconfig = scene.lab.plane.kubeconfig("old", {"token": token})
    urgent = await priority_class(scene, 1000)
    await schedule(scene)

    await submit(scene, "plain", "6", **on("n1"))
    assert await node_of(scene, "plain") == "n1"
    await submit(scene, "urgent", "6", **on("n1"), **urgent)
    assert "may not read poddisruptionbudgets. Grant" in await why_it_waits(scene, "urgent")
    await submit(scene, "late", **await claim(scene, "data", "any"))
    await why_it_waits(scene, "late", saying="may not read storageclasses")


async def test_admission_is_told_that_the_target_is_a_node(scene):
    """Only then does the API server copy the node's zone and region to the pod's labels."""
    targets = []
    await install_webhook(scene, lambda item: targets.append(item.get("target")), "pods/binding")
    await schedule(scene)
    await submit(scene, "web", **on("n2"))
    assert await node_of(scene, "web") == "n2"
    assert targets[-1] == {"kind": "Node", "name": "n2"}


async def test_a_binding_that_is_refused_frees_its_room_and_is_tried_again(scene):
    denials = {("Binding", "first"): "not yet"}

    def deny(item):
        return denials.get((item["kind"], item["metadata"]["name"]))

    await install_webhook(scene, deny, "pods/binding")
    await schedule(scene)
    whole_of_n1 = {"cpu": "10", "nodeSelector": {"kubernetes.io/hostname": "n1"}}
    await submit(scene, "first", **whole_of_n1)
    assert "not yet" in await why_it_waits(scene, "first", "SchedulerError")
    second = await submit(scene, "second", **whole_of_n1)
    assert await node_of(scene, "second") == "n1"
    denials.clear()
    await scene.api.request("DELETE", path_of(second))
    assert await node_of(scene, "first") == "n1"


async def test_a_standby_takes_over_and_a_stand_in_lands_on_its_target(scene):
    old, *_ = await scene.app("web", ["n1", "n2", "n3", "n3"], pod={"schedulerName": "trimtab"})
    async with AsyncExitStack() as first:
        leaders_records = await schedule(scene, stack=first)
        await submit(scene, "early")
        await node_of(scene, "early")
        scene.configure(identity="second")
        records = await schedule(scene)
        await submit(scene, "later")
        await node_of(scene, "later")
        await until(
            lambda: any(r.pod.endswith("/later") for r in leaders_records), "the leader's record"
        )
        assert not records
    assert (await scene.move(old, "n3")).code == 0  # the fullest node, with two siblings
    await until(lambda: scene.where("web") == ["n2", "n3", "n3", "n3"], "the move to show")
    await until(lambda: records, "the standby's record")
    assert [(record.kind, record.target) for record in records] == [("placement", "n3")]


async def knows_real_load():
    await until(lambda: MEASURED_NODES.collect()[0].samples[0].value == 3, "scores", 60)


async def test_new_pods_avoid_nodes_that_are_really_busy(scene):
    await asyncio.gather(scene.heat("n1", "8"), scene.heat("n3", "7"))
    await submit(scene, "idle", "2", nodeName="n2")  # by requests alone, n2 is the worst
    scene.configure(enable=["scheduler"])
    MEASURED_NODES.set(0)
    await schedule(scene, only=())
    await knows_real_load()
    await submit(scene, "new", "1")
    assert await node_of(scene, "new") == "n2"


async def test_a_binding_made_just_before_a_kill_is_audited_by_the_successor(scene, on_servers):
    scene.configure(**on_servers)
    bus = await scene.stack.enter_async_context(open_bus(scene.settings))
    records = await scene.stack.enter_async_context(reading(bus, AuditRecord))
    await submit(scene, "new")
    await (await scene.start("run", "--only", "scheduler", dying_after="BIND")).wait()
    node = await node_of(scene, "new")
    await schedule(scene)
    (record,) = await until(lambda: records, "its audit record")
    assert (record.kind, record.target, "told late" in record.reason) == ("placement", node, True)


async def test_on_kafka_it_reads_scores_and_audits_under_the_charts_account(scene, on_servers):
    scene.configure(**on_servers)
    for manifest in await render(alone("scheduler", settings=on_servers)):
        if manifest["kind"] != "Deployment":
            await scene.add_for_now(manifest)
    token = await scene.lab.token(HOME, "trimtab-scheduler")
    scene.kubeconfig = scene.lab.plane.kubeconfig("scheduler", {"token": token})
    bus = await scene.stack.enter_async_context(open_bus(scene.settings))
    records = await scene.stack.enter_async_context(reading(bus, AuditRecord))
    shared = {"at": clock.now(), "cycle": "c", "pool_size": 3, "state": "normal", "reason": ""}
    for node, cpu in {"n1": 0.9, "n2": 0.8, "n3": 0.1}.items():
        used = Shares(cpu=cpu, memory=0.1)
        await bus.publish(NodeScore(**shared, node=node, utilization=used, weights=used))
    MEASURED_NODES.set(0)
    await schedule(scene)
    await knows_real_load()
    await submit(scene, "new", "1")
    (record,) = await until(lambda: records, "its audit record")
    assert (record.kind, record.target, await node_of(scene, "new")) == ("placement", "n3", "n3")


async def test_a_server_admits_only_its_clients_and_takes_up_a_renewed_certificate(
    lab, tmp_path, monkeypatch
):
    monkeypatch.setattr("trimtab.process.serving._RELOAD_SECONDS", 0.05)
    ours, client = Certificate.make(lab.plane.programs, tmp_path), lab.plane.certificate
    files = {"cert_file": ours.file, "key_file": ours.key, "client_ca_file": client.file}
    where = Endpoint(port=free_ports(1)[0], **{name: str(file) for name, file in files.items()})

    async def ask(*identity):
        tls, url = tls_context(ours.file, *identity), f"https://{LOOPBACK}:{where.port}/"
        async with aiohttp.ClientSession() as http, http.post(url, ssl=tls) as response:
            return response.status

    async def is_renewed():
        try:
            return await ask(*client) == 404
        except aiohttp.ClientError:  # it still shows the old certificate
            return False

    async with serving([], where, "extender", "nothing"):
        assert await ask(*client) == 404
        with pytest.raises(aiohttp.ClientError):
            await ask()
        Certificate.make(lab.plane.programs, tmp_path)
        await eventually(is_renewed, True)
