"""The counters that judge both tools in the comparison with descheduler."""

from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.descheduler import violations
from benchmarks.descheduler.violations import PREFERRED, REQUIRED, State
from trimtab.objects.kinds import Json
from trimtab_lab import manifests, usage

NOW = datetime(2026, 1, 10, tzinfo=UTC)
WEB = {"matchLabels": {"app": "web"}}
IN_ZONE_X = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x"]}]}


def pod(node: str, app: str = "web", cpu: str = "1", **spec: object) -> Json:
    return {
        "metadata": {"labels": {"app": app}, "annotations": {usage.CPU: cpu}},
        "spec": {
            "nodeName": node,
            "containers": [{"resources": {"requests": {"cpu": cpu}}}],
            **spec,
        },
        "status": {"phase": "Running"},
    }


def state(*pods: Json) -> State:
    """Four nodes of ten cores. Only a and b share a zone."""
    zones = {"a": "x", "b": "x", "c": "y", "d": "z"}
    nodes = {name: manifests.node(name, labels={"zone": zone}) for name, zone in zones.items()}
    return State(nodes, list(pods), len(pods), NOW)


@pytest.mark.parametrize(("on", "moves"), [("abcd", 0), ("abc", 1), ("aabbcc", 2), ("aaaaaa", 4)])
def test_skew_is_the_fewest_moves_and_counts_an_empty_zone(on: str, moves: int) -> None:
    spread = [{"topologyKey": "zone", "maxSkew": 1, "labelSelector": WEB}]
    pods = [pod(node, topologySpreadConstraints=spread) for node in on]
    assert violations.skew(state(*pods, pod("a", "other"))) == moves


@pytest.mark.parametrize(("on", "extra"), [("abc", 0), ("aaa", 2), ("aabcd", 0), ("aaabc", 1)])
def test_replicas_may_share_a_node_only_when_they_outnumber_the_nodes(on: str, extra: int) -> None:
    assert violations.duplicates(state(*map(pod, on), pod("a", "other"))) == extra


def test_required_and_preferred_nodes_are_counted_apart() -> None:
    required = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [IN_ZONE_X]}}}
    preferred = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": IN_ZONE_X}]}}
    cluster = state(
        *(pod(node, affinity=required) for node in "ac"),
        *(pod(node, affinity=preferred) for node in "bcd"),
    )
    assert violations.off_required_nodes(cluster) == 1
    assert violations.off_preferred_nodes(cluster) == 2


def test_anti_affinity_goes_by_domain_and_a_pod_does_not_repel_itself() -> None:
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", "labelSelector": WEB}]}}
    assert violations.anti_affinity(state(*(pod(node, affinity=apart) for node in "abc"))) == 2


def test_a_node_at_the_threshold_is_not_booked_past_it() -> None:
    assert violations.booked_nodes(50, state(pod("a", cpu="5"), pod("b", cpu="5"), pod("b"))) == 1


def test_a_tolerated_taint_is_no_violation() -> None:
    taint = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
    cluster = state(pod("a"), pod("a", tolerations=[taint]), pod("b"))
    cluster.nodes["a"]["spec"]["taints"] = [taint]
    assert violations.untolerated(cluster) == 1


def test_a_failed_pod_counts_as_failed_and_as_nothing_else() -> None:
    pods = old, young, dead = pod("a"), pod("b"), pod("c")
    for each, day, restarts in ((old, 1, 5), (young, 9, 4), (dead, 1, 5)):
        each["metadata"]["creationTimestamp"] = f"2026-01-{day:02}T00:00:00Z"
        each["status"]["containerStatuses"] = [{"restartCount": restarts}]
    dead["status"]["phase"] = "Failed"
    assert violations.older_than(timedelta(days=7), state(*pods)) == 1
    assert violations.restarted(5, state(*pods)) == 1
    assert violations.failed(state(*pods)) == 1


def test_a_replica_with_no_node_is_a_violation() -> None:
    assert violations.unplaced(state(pod("a"), pod(""))) == 1


def test_hot_is_relative_to_the_mean_of_all_nodes() -> None:
    assert violations.hot_nodes(10, state(pod("a", cpu="8"), pod("b", cpu="3"))) == 1


def test_spare_nodes_are_counted_only_from_a_packing_that_exists() -> None:
    assert violations.spare_nodes(state(*(pod(node, cpu="5") for node in "abcd"))) == 2
    with pytest.raises(ValueError, match="fewest is unknown"):
        violations.spare_nodes(state(*(pod(node, cpu="6") for node in "abc")))
