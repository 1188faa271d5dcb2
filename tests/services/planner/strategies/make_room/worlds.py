"""Clusters whose free room is in pieces. Nodes have 10 cores, and pods use little of theirs."""

from tests.support.world import World, ago, asking, key_of, merge, owned_by
from trimtab.guards.placeholders import PLACEHOLDER

ON = {"strategies": ["make-room"]}


def pending(world, name, cpu, *, minutes=10, namespace="shop", owner=None, **spec):
    """A pod that the scheduler has found no node for. Returns its manifest."""
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    unschedulable["lastTransitionTime"] = ago(minutes=minutes)
    pod = world.add(
        *("v1", "Pod", name, namespace),
        metadata={"creationTimestamp": ago(minutes=minutes), "labels": {"app": name}},
        spec=merge(asking(cpu=str(cpu)), spec),
        status={"phase": "Pending", "conditions": [unschedulable]},
    )
    if owner:
        pod["metadata"]["ownerReferences"] = owned_by("ReplicaSet", owner)
    world.usage[key_of(pod)] = (0.1, 0, 0)
    world.silent.add(key_of(pod))
    return pod


def movable(world, name, node, cpu, *, uses=0.1, **spec):
    return world.app(name, node, uses, spec=merge(asking(cpu=str(cpu)), spec))


def pinned(world, node, cpu, *, uses=0.1):
    opted_out = {"trimtab.io/move": "false"}
    return world.app(f"pinned-{node}", node, uses, spec=asking(cpu=str(cpu)), marks=opted_out)


def in_pieces(*sizes, free=(3, 3)):
    """`n0` has 2 cores free and a movable pod of each size. Each other node has its `free`."""
    world = World()
    world.node("n0")
    pinned(world, "n0", 8 - sum(sizes))
    world.apps = [
        movable(world, name, "n0", size) for name, size in zip("abcde", sizes, strict=False)
    ]
    for number, cores in enumerate(free, 1):
        world.node(f"n{number}")
        pinned(world, f"n{number}", 10 - cores)
    return world


def plan_of(world, **settings):
    return world.plan(**merge({"planning": dict(ON)}, settings))


def moved(plan):
    """Each move's app, and the Pending pod that it is for."""
    return [(move["pod"].split("/")[1].split("-")[0], move["for"]) for move in plan["moves"]]


def codes(plan):
    return {skip["pod"].split("/")[1]: skip["code"] for skip in plan["skipped"] if not skip["node"]}


def placeholder_for(world, pod, node):
    meta = pod["metadata"]
    world.silent.add(f"{meta['namespace']}/placeholder")
    return world.add(
        *("v1", "Pod", "placeholder", meta["namespace"]),
        metadata={
            "labels": {PLACEHOLDER: meta["uid"]},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": meta["name"]}],
        },
        spec=pod["spec"] | {"schedulingGates": [{"name": PLACEHOLDER}]},
        status={"phase": "Pending", "nominatedNodeName": node},
    )
