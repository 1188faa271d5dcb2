"""For random policies and pods, no scope covers a pod that descheduler's filters protect.

`evicts` restates those filters from descheduler's source. It shares no code with the import.
"""

import random
from datetime import datetime

import pytest
import yaml

from tests.app.descheduler.policies import imported, low, policy, profile
from tests.support.world import NOW, World, ago, asking, key_of, labelled, owned_by
from trimtab.guards.scope import Scope as SharedScope
from trimtab.guards.strategy_scope import StrategyScope
from trimtab.settings import Settings
from trimtab_cli.render.settings_yaml import settings_yaml

NAMESPACES = {"shop": {"x": "1"}, "blog": {"x": "2", "y": "1"}, "kube-system": {}}
NODES = {"n1": {"pool": "a"}, "n2": {"pool": "b"}}
KINDS = ["ReplicaSet", "StatefulSet", "Job", "Deployment"]
CLASSES = {"high": 100}
FLAGS = {
    "PodsWithLocalStorage": "evictLocalStoragePods",
    "SystemCriticalPods": "evictSystemCriticalPods",
    "PodsWithPVC": "ignorePvcPods",
    "PodsWithoutPDB": "ignorePodsWithoutPDB",
}
VOLUMES = [{"emptyDir": {}}, {"hostPath": {}}, {"persistentVolumeClaim": {"claimName": "c"}}]
# For each plugin: its strategy, the rule or trigger that stands for it, and what it requires.
PLUGINS = {
    "RemoveDuplicates": ("repair", "replicas", {}),
    "RemovePodsViolatingInterPodAntiAffinity": ("repair", "anti-affinity", {}),
    "RemovePodsViolatingNodeTaints": ("repair", "taints", {}),
    "RemovePodsViolatingTopologySpreadConstraint": ("repair", "spread", {}),
    "RemovePodsViolatingNodeAffinity": (
        *("repair", "node-affinity"),
        {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]},
    ),
    "PodLifeTime": ("renew", "max_age", {"maxPodLifeTimeSeconds": 60}),
    "RemoveFailedPods": ("renew", "failed_after", {}),
    "RemovePodsHavingTooManyRestarts": ("renew", "max_restarts", {"podRestartThreshold": 3}),
    "LowNodeUtilization": ("balance", None, low({"cpu": 50})),
    "HighNodeUtilization": ("pack", None, {"thresholds": {"cpu": 20}}),
}


def some(rng, choices, chance=0.3):
    return [choice for choice in choices if rng.random() < chance]


def sometimes(rng, **fields):
    return dict(some(rng, fields.items()))


def random_selector(rng):
    key, operator = rng.choice("xy"), rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "="])
    if operator == "=":
        return {"matchLabels": {key: rng.choice(["1", "2", ""])}}
    values = rng.sample(["1", "2", ""], rng.randint(1, 2)) if "In" in operator else []
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def random_evictor(rng):
    switched = some(rng, [*FLAGS, "PodsWithResourceClaims"])
    waived = [name for name in switched if FLAGS.get(name, "").startswith("evict")]
    lists = {"defaultDisabled": waived, "extraEnabled": sorted({*switched} - {*waived})}
    flags = {FLAGS[name]: True for name in switched if name in FLAGS}
    return rng.choice([flags, {"podProtections": lists}]) | sometimes(
        rng,
        labelSelector=random_selector(rng),
        namespaceLabelSelector=random_selector(rng),
        priorityThreshold=rng.choice([{"value": 0}, {"value": 100}, {"name": "high"}]),
        minReplicas=rng.randint(0, 3),
        minPodAge="1h",
    )


def random_arguments(rng, plugin):
    names, kinds = rng.sample(sorted(NAMESPACES), rng.randint(1, 2)), rng.sample(KINDS, 2)
    side = rng.choice(["include", "exclude"])
    if plugin.endswith("NodeUtilization"):
        fields = {"evictableNamespaces": {"exclude": names}}
    else:
        fields = {"namespaces": {side: names}}
        if plugin != "RemoveDuplicates":
            fields["labelSelector"] = random_selector(rng)
    fields |= {
        "HighNodeUtilization": {"evictionModes": ["OnlyThresholdingResources"]},
        "PodLifeTime": {"ownerKinds": {rng.choice(["include", "exclude"]): kinds}},
        "RemoveDuplicates": {"excludeOwnerKinds": kinds},
        "RemoveFailedPods": {"excludeOwnerKinds": kinds},
    }.get(plugin, {})
    return PLUGINS[plugin][2] | sometimes(rng, **fields)


def random_world(rng):
    world = World()
    world.add("scheduling.k8s.io/v1", "PriorityClass", "high", None, value=CLASSES["high"])
    for name, labels in NODES.items():
        world.node(name, **labelled(labels))
    for name, labels in NAMESPACES.items():
        world.add("v1", "Namespace", name, None, **labelled(labels))
    for number in range(25):
        spec = asking(**dict.fromkeys(some(rng, ["cpu", "memory"], 0.6), "1"))
        spec["volumes"] = [{"name": "v", **volume} for volume in some(rng, VOLUMES, 0.15)]
        spec["priority"] = rng.choice([-1, 0, 99, 100])
        spec["resourceClaims"] = some(rng, [{"name": "gpu"}], 0.15)
        name, on = f"app{number}", rng.choices(sorted(NODES), k=rng.randint(1, 3))
        app = world.app(name, on, spec=spec, namespace=rng.choice(sorted(NAMESPACES)))
        kind = rng.choice(KINDS[:3])
        for pod in app.pods:
            pod["metadata"]["labels"] |= {
                key: rng.choice(["1", "2", ""]) for key in some(rng, "xy", 0.6)
            }
            pod["metadata"]["ownerReferences"] = owned_by(kind, f"{name}-5d8f")
            pod["metadata"]["creationTimestamp"] = ago(days=2)
            pod["status"]["startTime"] = rng.choice([ago(days=1), ago(minutes=59), None])
        if rng.random() < 0.7:
            world.budget(name, name)  # it is in shop, wherever the pods are
    return world


def matches(selector, labels):
    for each in (selector or {}).get("matchExpressions", []):
        is_listed = each["key"] in labels and labels[each["key"]] in each["values"]
        is_there = each["key"] in labels
        by_operator = {"In": is_listed, "NotIn": not is_listed, "Exists": is_there}
        if not by_operator.get(each["operator"], not is_there):
            return False
    return (selector or {}).get("matchLabels", {}).items() <= labels.items()


def evictor_allows(args, pod, world):
    meta, spec, started = pod["metadata"], pod["spec"], pod["status"]["startTime"]
    switched = {name for names in args.get("podProtections", {}).values() for name in names}
    switched |= {name for name, flag in FLAGS.items() if args.get(flag)}
    volumes = {key for volume in spec["volumes"] for key in volume}
    threshold = args.get("priorityThreshold", {})
    limit = threshold.get("value", CLASSES.get(threshold.get("name"), 2e9))
    owners = [each["metadata"]["ownerReferences"] for each in world.of_kind("Pod")]
    has_pdb = any(
        pdb["metadata"]["namespace"] == meta["namespace"]
        and matches(pdb["spec"]["selector"], meta["labels"])
        for pdb in world.of_kind("PodDisruptionBudget")
    )
    age = (NOW - datetime.fromisoformat(started)).total_seconds() if started else 0
    protected = [
        "PodsWithLocalStorage" not in switched and volumes & {"emptyDir", "hostPath"},
        "SystemCriticalPods" not in switched and spec["priority"] >= limit,
        "PodsWithPVC" in switched and "persistentVolumeClaim" in volumes,
        "PodsWithoutPDB" in switched and not has_pdb,
        "PodsWithResourceClaims" in switched and spec["resourceClaims"],
        not matches(args.get("labelSelector"), meta["labels"]),
        not matches(args.get("namespaceLabelSelector"), NAMESPACES[meta["namespace"]]),
        owners.count(meta["ownerReferences"]) < args.get("minReplicas", 0),
        "minPodAge" in args and age < 3600,
    ]
    return not any(protected)


def plugin_allows(args, pod):
    meta = pod["metadata"]
    kind, name = meta["ownerReferences"][0]["kind"], meta["namespace"]
    names = args.get("namespaces") or args.get("evictableNamespaces") or {}
    kinds = args.get("ownerKinds") or {"exclude": args.get("excludeOwnerKinds", [])}
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    return (
        all(
            value in lists.get("include", [value]) and value not in lists.get("exclude", [])
            for value, lists in ((name, names), (kind, kinds))
        )
        and matches(args.get("labelSelector"), meta["labels"])
        and ("evictionModes" not in args or "cpu" in requests)
    )


def evicts(plugin, profiles, node_selector, pod, world):
    if node_selector and NODES[pod["spec"]["nodeName"]]["pool"] != "a":
        return False
    return any(
        plugin in arguments
        and plugin_allows(arguments[plugin], pod)
        and evictor_allows(arguments["DefaultEvictor"], pod, world)
        for arguments in profiles
    )


def covered_keys(plugin, settings, cluster):
    strategy, term, _ = PLUGINS[plugin]
    if strategy not in settings.planning.strategies:
        return set()
    shared = SharedScope(cluster, settings, evacuating=False)
    own = StrategyScope(strategy, settings.scopes_of(strategy), cluster, NOW)

    def stands_for_plugin(scope):
        return term in scope.rules if strategy == "repair" else not term or getattr(scope, term)

    return {
        pod.key
        for pod in cluster.pods
        if not any(shared.of_pod(pod))
        and not shared.why_node_is_outside(cluster.nodes.get(pod.spec.node_name))
        and any(map(stands_for_plugin, own.covering(pod)))
    }


@pytest.mark.parametrize("seed", range(4))
def test_no_scope_covers_a_protected_pod(seed):
    rng = random.Random(seed)
    world = random_world(rng)
    cluster, pods = world.cluster(), {key_of(pod): pod for pod in world.of_kind("Pod")}
    covered = 0
    for _ in range(50):
        profiles = [
            {"DefaultEvictor": random_evictor(rng)}
            | {plugin: random_arguments(rng, plugin) for plugin in some(rng, PLUGINS)}
            for _ in range(rng.randint(1, 3))
        ]
        nodes = rng.choice([None, None, "pool=a"])
        written, _ = imported(policy(*(profile(**each) for each in profiles), nodeSelector=nodes))
        settings = Settings(**yaml.safe_load(settings_yaml(written)))
        assert (settings.apply, settings.planning.evict) == (False, False)
        for plugin in PLUGINS:
            for key in covered_keys(plugin, settings, cluster):
                assert evicts(plugin, profiles, nodes, pods[key], world), (plugin, key, profiles)
                covered += 1
    assert covered > 500  # scopes that cover nothing would pass too
