"""Replays a plan under rules that are restated here as plainly as possible."""

from collections import Counter

from tests.support.random_world import TAINT
from tests.support.world import (
    HOST,
    REQUIRED,
    ZONE,
    key_of,
)


class PlanChecker:
    """Makes a plan's moves one by one, and asserts that each keeps every rule."""

    def __init__(self, world):
        self.world = world
        self.nodes = {node["metadata"]["name"]: node for node in world.of_kind("Node")}
        self.pods = {key_of(pod): pod for pod in world.of_kind("Pod") if takes_room(pod)}

    def check(self, move):
        pod, source, target = self.pods[move["pod"]], move["from"], move["to"]
        assert pod["spec"]["nodeName"] == source
        assert source != target or move["strategy"] == "renew"
        self.check_node(pod, target)
        self.check_overlap(pod, target)
        if move["strategy"] == "evacuate":  # it need only be schedulable
            self.world.carry_out(move)
            return
        assert target not in self.world.silent or target == source
        if pod["spec"].get("tolerations") and TAINT in self.taints(source):
            assert TAINT in self.taints(target) or move["strategy"] == "repair"
        unmet_affinities, skews, fullest = self.unmet_affinities(), self.skews(), self.fullest()
        nodes, zones = (+self.counts(app_of(pod), key) for key in (HOST, ZONE))
        self.world.carry_out(move)
        assert len(nodes) == 1 or len(+self.counts(app_of(pod), HOST)) > 1
        if move["strategy"] != "repair" or not names_a_zone(pod):
            assert len(zones) == 1 or len(+self.counts(app_of(pod), ZONE)) > 1
        if move["strategy"] == "balance" and "would send it next" not in move["reason"]:
            assert nodes[target] < nodes[source] or fullest[source] > 0.8
        assert self.unmet_affinities() <= unmet_affinities - {move["pod"]}
        for key, (skew, allowed) in self.skews().items():
            assert skew <= max(allowed, skews[key][0])
        after = self.fullest()
        eased = max(after[source], after[target]) < max(fullest[source], fullest[target])
        is_a_swap = "makes way" in move["reason"] and after[target] <= fullest[target] + 0.0051
        assert after[target] <= 0.801 or eased or is_a_swap or target == source

    def taints(self, node):
        return self.nodes[node]["spec"].get("taints", [])

    def check_node(self, pod, target):
        node, spec = self.nodes[target], pod["spec"]
        assert not node["spec"].get("unschedulable")
        assert all(taint in spec.get("tolerations", ()) for taint in self.taints(target))
        assert spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
        together = [pod, *self.near(target, HOST)]
        containers = [each["spec"]["containers"][0] for each in together]
        room = node["status"]["allocatable"]
        assert len(together) <= int(room["pods"])
        asked = sum(millicores(each["resources"]["requests"]["cpu"]) for each in containers)
        assert asked <= 1000 * int(room["cpu"])
        assert "ports" not in containers[0] or all("ports" not in c for c in containers[1:])

    def check_overlap(self, pod, target):
        for other in self.pods.values():
            for one, two in ((pod, other), (other, pod)):
                for app, key in self.terms(one, "podAntiAffinity"):
                    assert app_of(two) != app or other not in self.near(target, key)
        for constraint in hard_spreads(pod):
            counts = self.counts(app_of(pod), constraint["topologyKey"])
            there = counts[self.domain(target, constraint["topologyKey"])]
            assert there + 1 - min(counts.values()) <= constraint["maxSkew"]

    def unmet_affinities(self):
        """The pods whose required affinity is not met."""
        return {
            key
            for key, pod in self.pods.items()
            for app, topology in self.terms(pod, "podAffinity")
            if app not in map(app_of, self.near(pod["spec"]["nodeName"], topology))
        }

    def skews(self):
        return {
            key: (max(counts.values()) - min(counts.values()), constraint["maxSkew"])
            for key, pod in self.pods.items()
            for constraint in hard_spreads(pod)
            for counts in [self.counts(app_of(pod), constraint["topologyKey"])]
        }

    def fullest(self):
        def of(name):
            held = [self.world.usage[key] for key in (name, *map(key_of, self.near(name, HOST)))]
            cores = int(self.nodes[name]["status"]["allocatable"]["cpu"])
            return max(
                sum(u[i] for u in held) / size for i, size in enumerate((cores, 4 * cores, 10))
            )

        return {name: of(name) for name in self.nodes}

    def counts(self, app, key):
        counts = Counter({self.domain(name, key): 0 for name in self.nodes})
        mine = (pod for pod in self.pods.values() if app_of(pod) == app)
        counts.update(self.domain(pod["spec"]["nodeName"], key) for pod in mine)
        return counts

    def domain(self, node, key):
        return self.nodes[node]["metadata"]["labels"][key]

    def near(self, node, key):
        here = self.domain(node, key)
        return [p for p in self.pods.values() if self.domain(p["spec"]["nodeName"], key) == here]

    @staticmethod
    def terms(pod, kind):
        required = pod["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, ())
        return [(t["labelSelector"]["matchLabels"]["app"], t["topologyKey"]) for t in required]


def millicores(cpu):
    return int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)


def takes_room(pod):
    return pod["spec"].get("nodeName") and pod["status"]["phase"] == "Running"


def hard_spreads(pod):
    spreads = pod["spec"].get("topologySpreadConstraints", ())
    return [each for each in spreads if each["whenUnsatisfiable"] == "DoNotSchedule"]


def names_a_zone(pod):
    return "nodeSelector" in pod["spec"] or "nodeAffinity" in pod["spec"].get("affinity", {})


def app_of(pod):
    return pod["metadata"]["labels"]["app"]
