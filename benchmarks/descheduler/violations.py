"""Counts what is wrong with a cluster. It reads the API's own JSON, with neither tool's logic.

Only the forms that the cases use are understood: one namespace, `matchLabels`, `In` and `Equal`.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import mean

from trimtab.base.quantity import parse_quantity
from trimtab.objects.kinds import Json
from trimtab_lab.usage import CPU

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class State:
    nodes: dict[str, Json]  # by name
    pods: list[Json]
    replicas: int  # that the Deployments ask for, in all
    now: datetime

    @property
    def placed(self) -> list[Json]:
        """The pods that hold a place on a node."""
        return [
            pod
            for pod in self.pods
            if _node_name(pod)
            and pod["status"]["phase"] in ("Pending", "Running")
            and "deletionTimestamp" not in pod["metadata"]
        ]

    def node_of(self, pod: Json) -> Json:
        return self.nodes[_node_name(pod)]

    def workloads(self) -> list[list[Json]]:
        by_app = defaultdict(list)
        for pod in self.placed:
            by_app[_labels(pod)["app"]].append(pod)
        return list(by_app.values())


def unplaced(state: State) -> int:
    """Replicas with no node. Every case counts them, or a pod left Pending would seem mended."""
    return max(0, state.replicas - len(state.placed))


def skew(state: State) -> int:
    """The fewest pods that must change domain for each spread constraint to hold."""
    moves = 0
    for pods in state.workloads():
        for constraint in pods[0]["spec"].get("topologySpreadConstraints", ()):
            key = constraint["topologyKey"]
            domains = Counter({_labels(node)[key]: 0 for node in state.nodes.values()})
            domains.update(
                _labels(state.node_of(pod))[key]
                for pod in state.placed
                if _selects(constraint["labelSelector"], pod)
            )
            sizes = sorted(domains.values())
            while sizes[-1] - sizes[0] > constraint["maxSkew"]:
                sizes = sorted([sizes[0] + 1, *sizes[1:-1], sizes[-1] - 1])
                moves += 1
    return moves


def duplicates(state: State) -> int:
    """Replicas beyond a node's even share of their workload, rounded up."""
    return sum(
        max(0, here - math.ceil(len(pods) / len(state.nodes)))
        for pods in state.workloads()
        for here in Counter(map(_node_name, pods)).values()
    )


def off_required_nodes(state: State) -> int:
    return sum(
        not any(_matches(term, state.node_of(pod)) for term in required["nodeSelectorTerms"])
        for pod in state.placed
        if (required := _affinity(pod, "nodeAffinity").get(REQUIRED))
    )


def off_preferred_nodes(state: State) -> int:
    """Pods for which some other node has a greater weight."""

    def weight(pod: Json, node: Json) -> int:
        terms = _affinity(pod, "nodeAffinity").get(PREFERRED, ())
        return sum(term["weight"] for term in terms if _matches(term["preference"], node))

    return sum(
        any(weight(pod, node) > weight(pod, state.node_of(pod)) for node in state.nodes.values())
        for pod in state.placed
    )


def anti_affinity(state: State) -> int:
    """Pods that share a domain with one that they are required to avoid."""

    def is_broken(pod: Json, term: Json) -> bool:
        key = term["topologyKey"]
        return any(
            _labels(state.node_of(other))[key] == _labels(state.node_of(pod))[key]
            for other in state.placed
            if other is not pod and _selects(term["labelSelector"], other)
        )

    return sum(
        any(is_broken(pod, term) for term in _affinity(pod, "podAntiAffinity").get(REQUIRED, ()))
        for pod in state.placed
    )


def untolerated(state: State) -> int:
    """Pods on a node with a NoSchedule taint that they do not tolerate."""

    def tolerates(pod: Json, taint: Json) -> bool:
        return any(
            all(toleration.get(field) == taint.get(field) for field in ("key", "value", "effect"))
            for toleration in pod["spec"].get("tolerations", ())
        )

    return sum(
        any(
            taint["effect"] == "NoSchedule" and not tolerates(pod, taint)
            for taint in state.node_of(pod)["spec"].get("taints", ())
        )
        for pod in state.placed
    )


def older_than(age: timedelta, state: State) -> int:
    return sum(
        state.now - datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) > age
        for pod in state.placed
    )


def restarted(times: int, state: State) -> int:
    return sum(
        sum(each["restartCount"] for each in pod["status"].get("containerStatuses", ())) >= times
        for pod in state.placed
    )


def failed(state: State) -> int:
    return sum(pod["status"]["phase"] == "Failed" for pod in state.pods)


def hot_nodes(points: int, state: State) -> int:
    """Nodes whose real use of CPU is more than this many points above the mean."""
    shares = dict.fromkeys(state.nodes, 0.0)
    for pod in state.placed:
        used = float(parse_quantity(pod["metadata"]["annotations"][CPU]))
        shares[_node_name(pod)] += used / _cores(state.node_of(pod))
    return sum(share > mean(shares.values()) + points / 100 for share in shares.values())


def booked_nodes(percent: int, state: State) -> int:
    """Nodes with more than this share of their CPU requested."""
    requested = Counter[str]()
    for pod in state.placed:
        requested[_node_name(pod)] += _requested_millicores(pod)
    return sum(requested[name] > 10 * percent * _cores(node) for name, node in state.nodes.items())


def spare_nodes(state: State) -> int:
    """Nodes in use beyond the fewest that hold the CPU requests. Nodes must be of one size."""
    (size,) = {round(1000 * _cores(node)) for node in state.nodes.values()}
    requests = sorted(map(_requested_millicores, state.placed), reverse=True)
    free = [size] * math.ceil(sum(requests) / size)
    for request in requests:  # first fit, to prove that so few would do
        roomy = next((number for number, room in enumerate(free) if room >= request), None)
        if roomy is None:
            raise ValueError(f"The pods may not fit on {len(free)} nodes, so the fewest is unknown")
        free[roomy] -= request
    return len(set(map(_node_name, state.placed))) - len(free)


def _node_name(pod: Json) -> str:
    return str(pod["spec"].get("nodeName", ""))


def _labels(pod_or_node: Json) -> dict[str, str]:
    return dict(pod_or_node["metadata"].get("labels", {}))


def _affinity(pod: Json, kind: str) -> Json:
    return dict(pod["spec"].get("affinity", {}).get(kind, {}))


def _selects(selector: Json, pod: Json) -> bool:
    return dict(selector["matchLabels"]).items() <= _labels(pod).items()


def _matches(term: Json, node: Json) -> bool:
    return all(
        _labels(node).get(each["key"]) in each["values"] for each in term["matchExpressions"]
    )


def _cores(node: Json) -> float:
    return float(parse_quantity(node["status"]["allocatable"]["cpu"]))


def _requested_millicores(pod: Json) -> int:
    requests = (each["resources"]["requests"]["cpu"] for each in pod["spec"]["containers"])
    return round(1000 * sum(float(parse_quantity(request)) for request in requests))
