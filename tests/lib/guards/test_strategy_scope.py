import pytest

from tests.lib.guards.verdicts import assert_refused, moves
from tests.support.world import ZONE, labelled, merge, mounting, routes
from trimtab.guards.scope_warnings import scope_warnings
from trimtab.settings import Settings


def scoped(*scopes, **more):
    return {"balance": {"scopes": scopes}, **more}


@pytest.mark.parametrize(
    ("key", "covers", "leaves_out", "words"),
    [
        ("include_namespaces", ["sh*"], ["blog"], "namespace shop is left out"),
        ("exclude_namespaces", ["blog"], ["sh*"], "namespace shop is left out"),
        ("namespace_selector", "team=a", "team=b", "its namespace does not match team=b"),
        ("pod_selector", "app=web", "app=api", "it does not match app=api"),
        ("node_selector", ZONE, f"{ZONE}=b", "its node does not match"),
        ("include_owner_kinds", ["Deployment"], ["Job"], "its owner is no Job"),
        ("exclude_owner_kinds", ["Job"], ["ReplicaSet"], "pods of a ReplicaSet are left out"),
        ("max_priority", 1, 0, "its priority is 0 or more"),
        ("max_priority", "system-node-critical", "missing", "sees no PriorityClass missing"),
        ("min_pod_age", "1d", "25h", "younger than 25h"),
        ("min_replicas", 1, 2, "fewer than 2 replicas"),
        ("requesting", ["a.io/gpu", "cpu"], ["a.io/gpu"], "it requests no a.io/gpu"),
        ("protect", ["with-pvc", "with-local-storage"], ["without-pdb"], "no PDB selects it"),
    ],
)
def test_each_condition_of_a_scope(world, web, key, covers, leaves_out, words):
    world.add("v1", "Namespace", "shop", None, **labelled({"team": "a"}))
    assert moves(world, web, **scoped({key: covers}))
    assert_refused(world, web, "outside-strategy-scope", words, **scoped({key: leaves_out}))


@pytest.mark.parametrize(
    ("protection", "spec"),
    [
        ("with-pvc", mounting(persistentVolumeClaim={"claimName": "data"})),
        ("with-local-storage", mounting(emptyDir={})),
        ("with-local-storage", mounting(hostPath={"path": "/"})),
        ("with-resource-claims", {"resourceClaims": [{"name": "gpu"}]}),
    ],
)
def test_a_protection_goes_by_the_live_pod(world, web, protection, spec):
    merge(web.pod, {"spec": spec})
    assert_refused(world, web, "outside-strategy-scope", **scoped({"protect": [protection]}))


def test_a_pod_needs_all_conditions_of_any_one_scope(world, web):
    near_misses = [{"pod_selector": "app=web", "min_replicas": 2}, {"pod_selector": "app=api"}]
    words = "(it has fewer than 2 replicas; it does not match app=api)"
    assert_refused(world, web, "outside-strategy-scope", words, **scoped(*near_misses))
    assert moves(world, web, **scoped(*near_misses, {"pod_selector": "app=web"}))


def test_a_scope_cannot_reach_past_the_shared_one_or_into_another_strategy(world, web):
    settings = scoped({"include_namespaces": ["shop"]}, exclude_namespaces=["shop"])
    assert not routes(world.plan(**settings))
    assert moves(world, web, renew={"scopes": [{"pod_selector": "app=api"}]})


def test_only_the_scopes_that_cover_a_pod_choose_its_targets(world, web):
    world.node("idle", **labelled({"gpu": "true"}))
    assert routes(world.plan()) == [(web.key, "idle")]
    assert moves(world, web, **scoped({"node_selector": "!gpu"}, {"pod_selector": "app=api"}))


@pytest.mark.parametrize(
    ("scope", "warning"),
    [
        ({"include_namespaces": ["shpo"]}, "shpo in balance.scopes.1.include_namespaces matches"),
        ({"exclude_namespaces": ["shpo"]}, "shpo in balance.scopes.1.exclude_namespaces matches"),
        ({"include_namespaces": ["kube-system"]}, "out of the shared scope: it is a system"),
        ({"namespace_selector": "team"}, "namespace_selector matches no namespace"),
        ({"pod_selector": "app=wbe"}, "app=wbe in balance.scopes.1.pod_selector matches no pod"),
        ({"node_selector": "gpu"}, "node_selector matches no node"),
        ({"max_priority": "high"}, "covers no pod, as Trimtab sees no PriorityClass high"),
    ],
)
def test_a_likely_mistake_is_warned_of_while_its_strategy_is_on(world, web, scope, warning):
    world.add("v1", "Namespace", "kube-system", None)
    sound = {"include_namespaces": ["shop"], "pod_selector": "app=web", "node_selector": ZONE}
    settings = Settings(**scoped(sound, scope))
    (found,) = scope_warnings(world.cluster(), settings)
    assert warning in found
    assert not scope_warnings(world.cluster(), settings.with_strategies(["renew"]))
