import pytest

from tests.app.descheduler.policies import LOCAL, imported, low, policy, profile
from tests.support.world import World, asking, routes
from trimtab.base.errors import BadInputError

COMPLETED = {"reason": "PodCompleted", "minTimeSinceLastTransitionSeconds": 600}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def of_plugins(**arguments):
    return imported(policy(profile(**arguments)))


def test_the_rules_of_one_profile_share_a_scope():
    settings, _ = of_plugins(
        RemoveDuplicates=None,
        RemovePodsViolatingInterPodAntiAffinity={},
        RemovePodsViolatingNodeAffinity={"nodeAffinityType": [PREFERRED]},
        RemovePodsViolatingNodeTaints={"includePreferNoSchedule": True, "excludedTaints": ["a=b"]},
        RemovePodsViolatingTopologySpreadConstraint={},
    )
    rules = [
        "taints",
        "anti-affinity",
        "spread",
        "preferred-node-affinity",
        "soft-taints",
        "replicas",
    ]
    assert settings == {
        "metrics": {"source": "requests"},
        "scoring": {"floor": 1, "ceiling": 1},
        "planning": {"strategies": ["repair"]},
        "repair": {"rules": rules, "exclude_taints": ["a=b"], "scopes": [LOCAL]},
    }


def test_what_differs_gets_a_scope_and_what_does_not_is_said_once():
    def team(name, taint, namespace):
        taints = {"includedTaints": [taint], "namespaces": {"include": [namespace]}}
        evictor = {"priorityThreshold": {"name": "high"}, "evictLocalStoragePods": name == "a"}
        return profile(name, DefaultEvictor=evictor, RemovePodsViolatingNodeTaints=taints)

    settings, notes = imported(policy(team("a", "old", "shop"), team("b", "bad", "kube-system")))
    assert settings["include_namespaces"] == ["kube-system", "*"]
    assert settings["planning"] == {"strategies": ["repair"], "max_priority": "high"}
    assert settings["repair"]["scopes"] == [
        {"rules": ["taints"], "include_taints": ["old"], "include_namespaces": ["shop"]},
        {"rules": ["taints"], "include_taints": ["bad"], "include_namespaces": ["kube-system"]}
        | LOCAL,
    ]
    assert "Only some profiles evict pods with local storage" in notes


@pytest.mark.parametrize(
    ("plugin", "arguments", "terms"),
    [
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 172800}, {"max_age": "2d"}),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 2.592e06}, {"max_age": "30d"}),
        ("PodLifeTime", {"states": ["Failed"]}, {"failed_after": "0s"}),
        (
            "PodLifeTime",
            {"maxPodLifeTimeSeconds": 90, "states": ["Pending", "Evicted"]},
            {"max_age": "1m30s", "failed_after": "1m30s", "states": ["Pending", "Evicted"]}
            | {"init_containers": False},
        ),
        ("PodLifeTime", {"conditions": [COMPLETED, {"type": "X"}]}, {"succeeded_after": "10m"}),
        (
            "RemovePodsHavingTooManyRestarts",
            {"podRestartThreshold": 5},
            {"max_restarts": 5, "init_containers": False},
        ),
        ("RemoveFailedPods", {}, {"failed_after": "1h"}),
        (
            "RemoveFailedPods",
            {"reasons": ["Failed", "OutOfcpu"], "exitCodes": [3], "includingInitContainers": True},
            {"failed_after": "1h", "states": ["OutOfcpu"], "exit_codes": [3]},
        ),
    ],
)
def test_triggers_of_renew(plugin, arguments, terms):
    scope = LOCAL | ({"node_selector": "kubernetes.io/hostname"} if "max_age" in terms else {})
    assert of_plugins(**{plugin: arguments})[0]["renew"] == {**terms, "scopes": [scope]}


@pytest.mark.parametrize(
    ("plugin", "arguments", "words"),
    [
        ("RemovePodsViolatingInterPodAntiAffinity", {}, "either pod of a pair"),
        ("RemovePodsViolatingNodeAffinity", {"nodeAffinityType": [REQUIRED]}, "nodeSelector"),
        ("RemovePodsViolatingNodeTaints", {}, "cordoned"),
    ],
)
def test_a_rule_that_reaches_other_pods_is_named(plugin, arguments, words):
    assert words in of_plugins(**{plugin: arguments})[1]


@pytest.mark.parametrize(
    ("arguments", "scoring"),
    [
        (low({"cpu": 50, "memory": 60, "pods": 90}), {"floor": 0.6}),
        (low({"cpu": 30}), {"floor": 0.3}),
        (low({"memory": 90}), {"floor": 0.9, "ceiling": 0.9}),
        (low({"cpu": 10}, useDeviationThresholds=True), {"high": 1.34}),
        (low({"cpu": 30}, useDeviationThresholds=True), {"high": 2, "floor": 0.6}),
    ],
)
def test_no_node_under_the_target_is_hot(arguments, scoring):
    assert of_plugins(LowNodeUtilization=arguments)[0]["scoring"] == scoring


def test_without_balance_a_rule_is_mended_on_a_node_that_is_nearly_full():
    world = World()
    world.node("tainted", spec={"taints": [{"key": "old", "effect": "NoSchedule"}]})
    world.node("booked")
    world.app("web", "tainted", spec=asking(cpu="1"))
    world.app("big", "booked", spec=asking(cpu="8500m"))
    settings, _ = of_plugins(RemovePodsViolatingNodeTaints={})
    assert routes(world.plan(**settings)) == [("shop/web-5d8f-0", "booked")]


def test_the_strictest_thresholds_hold_for_every_profile():
    metrics = {"metricsUtilization": {"source": "KubernetesMetrics"}}
    one = profile(
        LowNodeUtilization=low({"cpu": 70}, **metrics),
        HighNodeUtilization={"thresholds": {"cpu": 30}},
    )
    other = profile(
        LowNodeUtilization=low({"cpu": 50}, **metrics),
        HighNodeUtilization={"thresholds": {"cpu": 20, "pods": 10}},
    )
    settings, notes = imported(policy(one, other))
    assert (settings["metrics"], settings["scoring"]) == (
        {"source": "metrics-server"},
        {"floor": 0.7},
    )
    assert settings["pack"] == {"max_requested": {"cpu": 0.2, "pods": 0.1}, "scopes": [LOCAL]}
    assert "With pack on, balance relieves only" in notes


@pytest.mark.parametrize(
    ("plugin", "arguments", "why"),
    [
        ("RemovePodsViolatingNodeTaints", {"includedTaints": []}, "matches no taint"),
        ("RemoveFailedPods", {"reasons": ["Failed"]}, "no reason remains"),
        ("PodLifeTime", {"ownerKinds": {"include": ["Deployment"]}}, "no owner kind remains"),
        ("LowNodeUtilization", low({"pods": 50}), "no threshold for cpu or memory"),
        ("LowNodeUtilization", low({"cpu": 100}), "no node passes 100%"),
        ("LowNodeUtilization", low({"cpu": 9}, evictionLimits={"node": 0}), "allow no eviction"),
        (
            "LowNodeUtilization",
            low({"MetricResource": 50}, metricsUtilization={"source": "Prometheus"}),
            "its Prometheus query",
        ),
        ("OurOwnPlugin", {"anything": 1}, "does not know this plugin"),
    ],
)
def test_a_plugin_that_cannot_carry_over_is_named_and_moves_nothing(plugin, arguments, why):
    settings, notes = of_plugins(**{plugin: arguments})
    assert settings["planning"] == {"strategies": []}
    assert why in notes


@pytest.mark.parametrize(
    ("plugins", "why"),
    [
        ({}, "configured but not enabled"),
        ({"balance": {"enabled": ["RemoveDuplicates"], "disabled": ["*"]}}, "listed as disabled"),
    ],
)
def test_a_plugin_that_is_not_enabled_stays_off(plugins, why):
    settings, notes = imported(policy(profile(RemoveDuplicates={}) | {"plugins": plugins}))
    assert (settings["planning"]["strategies"], why in notes) == ([], True)


def selector(**expression):
    return {"labelSelector": {"matchExpressions": [{"key": "a", **expression}]}}


@pytest.mark.parametrize(
    ("plugin", "arguments", "cause"),
    [
        ("RemoveDuplicates", {"namespace": {}}, "may be a restriction. Did you mean namespaces?"),
        ("RemoveDuplicates", {"namespaces": {"include": ["a-*"]}}, "descheduler has no globs"),
        ("RemoveDuplicate", {}, "Did you mean RemoveDuplicates?"),
        ("DefaultEvicter", {}, "Did you mean DefaultEvictor?"),
        ("DefaultEvictor", {"podProtections": {"extraEnabled": ["PodsWithGPU"]}}, "'PodsWithPVC'"),
        ("DefaultEvictor", {"priorityThreshold": {"name": "100"}}, "no name for a PriorityClass"),
        ("DefaultEvictor", {"minPodAge": "1d"}, "the longest unit is h"),
        ("DefaultEvictor", {"labelSelector": {"matchLabels": {"a": True}}}, "must be text"),
        ("DefaultEvictor", {"labelSelector": {"matchLabels": {"a": "b,c"}}}, "not a valid"),
        ("DefaultEvictor", selector(operator="In", values=["b,c", "d"]), "not a valid"),
        ("DefaultEvictor", selector(operator="NotIn"), "not a valid"),
        ("DefaultEvictor", selector(operator="Exists", values=["b"]), "not a valid"),
        (
            "DefaultEvictor",
            {"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithoutPDB"]}},
            "Keep only podProtections",
        ),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": "60"}, "a number, with no quotes or unit"),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 0.5}, "a valid integer"),
        ("HighNodeUtilization", {"thresholds": {"cpu": "20%"}}, "a number, with no quotes or unit"),
        ("PodLifeTime", {}, "it would match every pod"),
        ("PodLifeTime", {"conditions": [{"type": "Ready"}]}, "conditions has no equal"),
        ("RemovePodsHavingTooManyRestarts", {}, "podRestartThreshold is missing"),
        ("RemovePodsViolatingNodeTaints", {"excludedTaints": ["a:NoSchedule"]}, "with no effect"),
        ("LowNodeUtilization", low({"cpu": 50}, numberOfNodes=2), "numberOfNodes has no equal"),
        (
            "HighNodeUtilization",
            {"thresholds": {"CPU": 20}},
            "thresholds.CPU: it is not a resource",
        ),
        ("HighNodeUtilization", {"thresholds": {"cpu": 120}}, "less than or equal to 100"),
    ],
)
def test_a_restriction_is_never_dropped(plugin, arguments, cause):
    with pytest.raises(BadInputError) as refusal:
        of_plugins(**{plugin: arguments})
    assert str(refusal.value).startswith(plugin)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"plugins": {"deschedule": {"enabled": ["RemoveDuplicates"]}}}, "to plugins.balance"),
        ({"plugins": {"preEvictionFilter": {"enabled": ["Ours"]}}}, "this filter has no equal"),
        ({"pluginConfig": []}, "it is not in pluginConfig"),
        ({"pluginConfig": [{"name": "RemoveDuplicates"}] * 2}, "in pluginConfig twice"),
        ({"pluginConfig": [{"name": "Ours"}]}, "which may protect pods"),
    ],
)
def test_a_profile_that_descheduler_would_not_run_as_written_is_refused(change, cause):
    with pytest.raises(BadInputError, match=f"Profile 'odd', .*{cause}"):
        imported(policy(profile(), profile("odd", RemoveDuplicates={}) | change))
