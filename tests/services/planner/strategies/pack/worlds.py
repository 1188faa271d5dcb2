"""Clusters with nodes to spare. Nodes have 10 cores, so a core is 10% of one."""

from tests.support.world import World, asking, merge

PINNED = {"trimtab.io/move": "false"}


def priced(price):
    return {"metadata": {"annotations": {"trimtab.io/cost": price}}}


def with_pods(patches=None, **cores_by_node):
    """For each node, the cores that each of its pods both requests and uses."""
    world = World()
    world.apps = {}
    for node, sizes in cores_by_node.items():
        world.node(node, **(patches or {}).get(node, {}))
        for number, cores in enumerate(sizes):
            name = f"{node}{number}"
            world.apps[name] = world.app(name, node, cores, spec=asking(cpu=str(cores)))
    return world


def plan_of(world, **settings):
    return world.plan(**merge({"planning": {"strategies": ["pack"]}}, settings))


def emptied(plan):
    return sorted({move["from"] for move in plan["moves"]})


def nodes_in_use(world):
    return {pod["spec"].get("nodeName") for pod in world.of_kind("Pod")}
