"""Pods in the states that `renew` cares about."""

from tests.support.world import World, ago, key_of, merge, owned_by, skip_of


def nodes(count=2):
    world = World()
    for number in range(count):
        world.node(f"n{number + 1}", cpu=1)
    return world


def settings(planning=None, **terms):
    return {"planning": {"strategies": ["renew"], **(planning or {})}, "renew": terms}


def renew(world, planning=None, **terms):
    return world.plan(**settings(planning, **terms))


def moves(plan):
    return [(move["pod"], move["method"], move["to"]) for move in plan["moves"]]


def code(plan, pod):
    return skip_of(plan, key_of(pod))["code"]


def aged(pod, **span):
    return merge(pod, {"metadata": {"creationTimestamp": ago(**span)}})


def restarted(pod, times, **status):
    statuses = [{"name": "app", "restartCount": times, **status}]
    return merge(pod, {"status": {"containerStatuses": statuses}})


def unready(pod, **since):
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": ago(**since or {"hours": 1})}
    return merge(pod, {"status": {"conditions": [ready]}})


def crash_looping(*pods):
    for pod in pods:
        restarted(unready(pod), 9, state={"waiting": {"reason": "CrashLoopBackOff"}})


def unscheduled(pod):
    status = {"phase": "Pending", "conditions": None, "startTime": None}
    return merge(aged(pod, days=1), {"spec": {"nodeName": None}, "status": status})


def finished(world, name, node="n1", *, owner=("Job", "report"), exit_code=1, hours=2, **patch):
    ended = {"reason": "Error", "exitCode": exit_code, "finishedAt": ago(hours=hours)}
    pod = world.add(
        *("v1", "Pod", name),
        metadata={"ownerReferences": owned_by(*owner) if owner else []},
        spec={"nodeName": node, "containers": [{"name": "app"}]},
        status={
            "phase": "Failed" if exit_code else "Succeeded",
            "startTime": ago(days=3),
            "containerStatuses": [{"name": "app", "state": {"terminated": ended}}],
        },
    )
    world.usage[key_of(pod)] = (0, 0, 0)
    world.silent.add(key_of(pod))
    return merge(pod, patch)


def carry_out(world, plan):
    """Each replacement keeps its pod's name."""
    pods = {key_of(pod): pod for pod in world.of_kind("Pod")}
    for move in plan["moves"]:
        pod = pods[move["pod"]]
        if move["method"] == "delete":
            world.items.remove(pod)
            continue
        aged(pod, seconds=0)["spec"]["nodeName"] = move["to"] or move["from"] or "n1"
        pod["status"] = {
            "phase": "Running",
            "startTime": ago(seconds=0),
            "conditions": [{"type": "Ready", "status": "True"}],
        }
