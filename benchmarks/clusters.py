"""Large generated clusters: 30 pods a node, as a rule in Deployments of 1 to 60 replicas."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trimtab.objects.kinds import Json
from trimtab.objects.metrics import NETWORK_RX, NETWORK_TX

PODS_PER_NODE = 30
CREATED, SAMPLED = "2026-01-01T00:00:00Z", "2026-03-01T12:00:00Z"
_CORES, _GIBIBYTES = 32, 128
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_READY = [{"type": "Ready", "status": "True", "lastTransitionTime": CREATED}]


class Shape(NamedTuple):
    hot_nodes: float = 0.05  # as a share of all
    skewed: bool = False  # a few pods use most of the CPU, and most use next to none
    guarded: bool = False  # each workload has a PDB and an HPA, and all are in one namespace
    one_deployment: bool = False
    padded: bool = False  # pods are 8 kB


_EVEN = Shape()
_SKEWED = Shape(hot_nodes=0.2, skewed=True)
SHAPES = {
    "even": _EVEN,
    "padded": Shape(padded=True),
    "skewed": _SKEWED,
    "guarded": _SKEWED._replace(guarded=True),
    "one-deployment": _SKEWED._replace(one_deployment=True),
}
HARD_SHAPES = ("skewed", "guarded", "one-deployment")


def generate(nodes: int, shape: Shape = _EVEN) -> Iterator[Json]:
    """Every object, with metrics."""
    rng = random.Random(0)
    names = [f"node-{number:04}" for number in range(nodes)]
    heat = {name: 2.2 if rng.random() < shape.hot_nodes else 1 for name in names}
    seats = rng.sample(names, PODS_PER_NODE * nodes, counts=[PODS_PER_NODE] * nodes)
    totals: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0, 0])
    while seats:
        replicas = len(seats) if shape.one_deployment else rng.choice([1, 2, 3, 5, 10, 20, 60])
        on = [seats.pop() for _ in range(min(len(seats), replicas))]
        namespaces = 1 if shape.guarded else max(1, nodes // 25)
        deployment, replica_set = _controllers(len(seats), len(on), namespaces, shape, rng)
        yield from (deployment, replica_set)
        if shape.guarded:
            yield from (_pdb(deployment), _hpa(deployment))
        typical = rng.uniform(0.1, 0.7), rng.uniform(0.5, 2.5) * 2**30, rng.uniform(0, 1e8)
        for number, node in enumerate(on):
            usage = [each * rng.uniform(0.9, 1.1) for each in typical]
            if shape.skewed:
                usage[0] = min(rng.lognormvariate(-1.6, 1.1), 3)
            usage[0] *= heat[node]
            totals[node] = [total + more for total, more in zip(totals[node], usage, strict=True)]
            yield (pod := _pod(replica_set, number, node, shape.padded))
            containers = [{"name": "app", "usage": _usage(usage)}]
            yield _metrics("PodMetrics", pod, containers=containers)
    for number, name in enumerate(names):
        yield (item := _node(name, f"zone-{number % 3}"))
        yield _metrics("NodeMetrics", item, usage=_usage(totals[name]))


def write_items(path: Path, items: Iterator[Json]) -> None:
    with path.open("w") as file:
        file.write('{"apiVersion":"v1","kind":"List","items":[')
        for number, item in enumerate(items):
            file.write("," * bool(number) + json.dumps(item, separators=(",", ":")))
        file.write("]}")


def _object(api_version: str, kind: str, name: str, meta: Json, **fields: object) -> Json:
    identity = {"name": name, "uid": f"{kind}-{name}".ljust(36, "0"), "resourceVersion": "1234567"}
    meta = {**identity, "creationTimestamp": CREATED, **meta}
    return {"apiVersion": api_version, "kind": kind, "metadata": meta, **fields}


def _owned_by(owner: Json) -> Json:
    meta = owner["metadata"]
    link = {
        "apiVersion": "apps/v1",
        "kind": owner["kind"],
        "name": meta["name"],
        "uid": meta["uid"],
    }
    reference = {**link, "controller": True, "blockOwnerDeletion": True}
    return {"namespace": meta["namespace"], "ownerReferences": [reference]}


def _node(name: str, zone: str) -> Json:
    room = {"cpu": str(_CORES), "memory": f"{_GIBIBYTES}Gi", "pods": "110"}
    meta = {"labels": {_HOST: name, _ZONE: zone}, "annotations": {"trimtab.io/bandwidth": "10G"}}
    status = {"capacity": room, "allocatable": room, "conditions": _READY}
    return _object("v1", "Node", name, meta, spec={}, status=status)


def _controllers(
    number: int, replicas: int, namespaces: int, shape: Shape, rng: random.Random
) -> tuple[Json, Json]:
    name = f"app-{number}"
    selector, labels = {"app": name}, {"app": name, "pod-template-hash": "5d8f7c9b6"}
    requests = {"cpu": rng.choice(["100m", "250m", "500m"]), "memory": rng.choice(["1Gi", "2Gi"])}
    container = {
        "name": "app",
        "image": f"shop/{name}:1.4.2",
        "resources": {"requests": requests, "limits": {"memory": "4Gi"}},
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
    }
    spec: Json = {"containers": [container]}
    peers = {"labelSelector": {"matchLabels": selector}}
    draw = rng.random()
    if draw < 0.1 and not shape.one_deployment:  # which has more replicas than there are nodes
        apart = {
            "requiredDuringSchedulingIgnoredDuringExecution": [{**peers, "topologyKey": _HOST}]
        }
        spec["affinity"] = {"podAntiAffinity": apart}
    elif draw < 0.2 or shape.one_deployment:
        spread = {"maxSkew": 1, "topologyKey": _ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [peers | spread]
    counts = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), replicas)

    def controller(kind: str, title: str, matching: Json, meta: Json) -> Json:
        template = {"metadata": {"labels": matching}, "spec": spec}
        return _object(
            *("apps/v1", kind, title, {"generation": 1, **meta}),
            spec={
                "replicas": replicas,
                "selector": {"matchLabels": matching},
                "template": template,
            },
            status={"observedGeneration": 1, **counts},
        )

    namespace = {"namespace": f"team-{rng.randrange(namespaces)}"}
    deployment = controller("Deployment", name, selector, namespace)
    return deployment, controller("ReplicaSet", f"{name}-5d8f7c9b6", labels, _owned_by(deployment))


def _pdb(deployment: Json) -> Json:
    meta, replicas = deployment["metadata"], deployment["spec"]["replicas"]
    return _object(
        *("policy/v1", "PodDisruptionBudget", meta["name"], {"namespace": meta["namespace"]}),
        spec={"selector": deployment["spec"]["selector"], "maxUnavailable": 1},
        status={
            "expectedPods": replicas,
            "currentHealthy": replicas,
            "desiredHealthy": replicas - 1,
            "disruptionsAllowed": 1,
        },
    )


def _hpa(deployment: Json) -> Json:
    meta, replicas = deployment["metadata"], deployment["spec"]["replicas"]

    def cpu(**level: Json) -> list[Json]:
        return [{"type": "Resource", "resource": {"name": "cpu", **level}}]

    return _object(
        *("autoscaling/v2", "HorizontalPodAutoscaler", meta["name"]),
        {"namespace": meta["namespace"]},
        spec={
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": meta["name"]},
            "maxReplicas": 2 * replicas,
            "metrics": cpu(target={"type": "Utilization", "averageUtilization": 70}),
        },
        status={
            "currentReplicas": replicas,
            "desiredReplicas": replicas,
            "currentMetrics": cpu(current={"averageUtilization": 65}),
        },
    )


def _pod(replica_set: Json, number: int, node: str, padded: bool) -> Json:
    template, name = replica_set["spec"]["template"], replica_set["metadata"]["name"]
    meta = {**template["metadata"], **_owned_by(replica_set), "generateName": f"{name}-"}
    spec = {**template["spec"], "nodeName": node, "schedulerName": "default-scheduler"}
    spec["tolerations"] = [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
        for state in ("not-ready", "unreachable")
    ]
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": CREATED,
        "conditions": _READY,
    }
    status["containerStatuses"] = [{"name": "app", "ready": True, "restartCount": 0}]
    if padded:  # with what makes real pods large
        names = [f"SERVICE_SETTING_{each}" for each in range(45)]
        env = [{"name": each, "value": f"the value of {each.lower()}"} for each in names]
        spec["containers"] = [{**spec["containers"][0], "env": env}]
        fields: Json = {
            f'k:{{"name":"{each}"}}': {".": {}, "f:name": {}, "f:value": {}} for each in names
        }
        meta["managedFields"] = [{"manager": "kube-controller-manager", "fieldsV1": fields}]
    return _object("v1", "Pod", f"{name}-{number:05}", meta, spec=spec, status=status)


def _usage(usage: list[float]) -> Json:
    cpu, memory, traffic = usage
    rates = {NETWORK_RX: f"{traffic / 2:.0f}", NETWORK_TX: f"{traffic:.0f}"}
    return {"cpu": f"{cpu * 1e9:.0f}n", "memory": f"{memory / 1024:.0f}Ki", **rates}


def _metrics(kind: str, item: Json, **fields: object) -> Json:
    meta = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace")}
    head = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": meta}
    return {**head, "timestamp": SAMPLED, "window": "15s", **fields}
