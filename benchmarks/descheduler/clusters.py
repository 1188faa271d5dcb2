"""The cluster of each case, as it is before either tool runs."""

from collections.abc import Sequence

from benchmarks.descheduler.layout import CORES, NAMESPACE, ZONE, Layout
from benchmarks.descheduler.violations import PREFERRED, REQUIRED
from trimtab.objects.kinds import Json
from trimtab_lab import manifests

_FAST = {"disk": "fast"}
_ON_FAST = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["fast"]}]}


def ordinary(layout: Layout) -> None:
    nodes = layout.add_nodes(8)
    layout.add_mix(nodes, (8, 6, 4, 3, 3, 2, 2, 1, 1, 1, 1, 1))


def zone_back(when_unsatisfiable: str, layout: Layout) -> None:
    """Every pod is in two zones, as the third was down."""
    first, second, _ = (layout.add_nodes(3, {ZONE: zone}) for zone in "abc")
    for name, replicas in {"web": 12, "api": 9, "cart": 6, "search": 3, "mail": 2}.items():
        spread = {
            "topologyKey": ZONE,
            "maxSkew": 1,
            "whenUnsatisfiable": when_unsatisfiable,
            "labelSelector": {"matchLabels": {"app": name}},
        }
        on = layout.seats(first, replicas // 2) + layout.seats(second, replicas - replicas // 2)
        layout.add_app(on, name, topologySpreadConstraints=[spread])
    layout.add_mix(first + second)


def piled_up(layout: Layout) -> None:
    """Some Deployments were started while only a few of the nodes were up."""
    nodes = layout.add_nodes(8)
    for replicas, were_up in ((8, 4), (6, 3), (4, 2), (3, 1), (2, 1)):
        layout.add_app(layout.seats(layout.rng.sample(nodes, were_up), replicas))
    layout.add_mix(nodes)


def relabelled(layout: Layout) -> None:
    """Two nodes have lost the label that their pods require."""
    fast, were_fast, others = layout.add_nodes(3, _FAST), layout.add_nodes(2), layout.add_nodes(3)
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [_ON_FAST]}}}
    for replicas in (6, 5, 3, 2, 1, 1, 1):
        layout.add_app(layout.seats(were_fast + fast, replicas), affinity=affinity)
    layout.add_mix(fast + were_fast + others)


def preferred_nodes_back(layout: Layout) -> None:
    """Pods ran elsewhere while the nodes that they prefer were away. Those have room for all."""
    _, others = layout.add_nodes(3, _FAST), layout.add_nodes(5)
    affinity = {"nodeAffinity": {PREFERRED: [{"weight": 100, "preference": _ON_FAST}]}}
    for replicas in (4, 3, 2, 1, 1):
        layout.add_app(layout.seats(others, replicas), affinity=affinity)
    layout.add_mix(list(layout.nodes))


def bad_neighbours(layout: Layout) -> None:
    """Pods share nodes with those that they must avoid: their own kind, or another app's."""

    def avoiding(app: str) -> Json:
        term = {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {"app": app}},
        }
        return {"podAntiAffinity": {REQUIRED: [term]}}

    nodes = layout.add_nodes(8)
    for name, replicas, sharing in (("web", 6, 4), ("api", 3, 2)):
        on = layout.seats(layout.rng.sample(nodes, sharing), replicas)
        layout.add_app(on, name, affinity=avoiding(name))
    noisy = layout.seats(nodes, 3)
    layout.add_app(noisy, "reports")
    for on in (noisy[:1], noisy[1:], layout.seats(nodes, 4)):
        layout.add_app(on, affinity=avoiding("reports"))
    layout.add_mix(nodes)


def tainted(layout: Layout) -> None:
    """Two nodes have been set aside for one app, with other pods still on them."""
    nodes, taint = layout.add_nodes(8), {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
    layout.add_mix(nodes, (8, 6, 4, 3, 3, 2, 2, 1, 1, 1, 1, 1))
    layout.add_app(nodes[:2], "ml", tolerations=[taint])
    for name in nodes[:2]:
        layout.nodes[name]["spec"]["taints"] = [taint]


def scaled_up(layout: Layout) -> None:
    """Four empty nodes have joined five that are well booked."""
    full, _ = layout.add_nodes(5), layout.add_nodes(4)
    layout.add_mix(full, (10, 10, 8, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 1, 1))


def underused(layout: Layout) -> None:
    """After a scale-down, six of the ten nodes hold only a few pods."""
    busy, quiet = layout.add_nodes(4), layout.add_nodes(6)
    layout.add_mix(busy, (10, 8, 6, 5, 5, 4, 3, 3, 2, 2, 1, 1, 1, 1))
    layout.add_mix(busy + quiet, (6, 4))
    layout.add_mix(quiet, (2, 1, 1, 1))


def uneven(
    layout: Layout,
    nodes: int = 12,
    pods_a_node: int = 10,
    replicas: Sequence[int] = (1, 1, 2, 3, 5),
) -> None:
    """Even by requests and pod count. A quarter of the nodes hold the busy pods."""
    rng, names = layout.rng, layout.add_nodes(nodes)
    for group, share in ((names[: nodes // 4], 0.86), (names[nodes // 4 :], 0.28)):
        cores = share * CORES / pods_a_node
        seats = rng.sample(group * pods_a_node, len(group) * pods_a_node)
        while seats:
            on = [seats.pop() for _ in range(min(len(seats), rng.choice(replicas)))]
            cpu = f"{1000 * cores * rng.uniform(0.7, 1.3):.0f}m"
            name, memory = f"app-{len(layout.deployments)}", f"{round(1500 * cores)}Mi"
            deployment = manifests.deployment(NAMESPACE, name, cpu=cpu, memory=memory)
            layout.deployments.append((deployment, on))
