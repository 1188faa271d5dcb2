"""Adding up a pod's requests and limits as Kubernetes does."""

from collections.abc import Callable, Mapping

from trimtab.objects import bandwidth
from trimtab.objects.meta import Meta, Resources
from trimtab.objects.pods import Container, ContainerStatus, PodSpec

ResourceList = dict[str, int]  # millicores of CPU, whole units of the rest

# Bandwidth requests count as two more resources. These names show in messages.
INGRESS = "bandwidth in"
EGRESS = "bandwidth out"


def resource_list(resources: Resources) -> ResourceList:
    return {name: amount.units(name) for name, amount in resources.items()} if resources else {}


def larger(one: Mapping[str, int], other: Mapping[str, int]) -> ResourceList:
    """The larger amount of each resource."""
    if not other or one == other:
        return dict(one)
    return {**one, **{name: max(amount, one.get(name, 0)) for name, amount in other.items()}}


def _add(one: Mapping[str, int], other: Mapping[str, int]) -> ResourceList:
    if not (one and other):
        return {**one, **other}
    return {**one, **{name: amount + one.get(name, 0) for name, amount in other.items()}}


def pod_requests(
    meta: Meta, spec: PodSpec, statuses: tuple[ContainerStatus, ...] = ()
) -> ResourceList:
    """All that a pod takes of its node: resources, a pod slot and bandwidth."""
    allocated = {each.name: each.resources.requests for each in statuses if each.resources.requests}

    def requests_of(container: Container) -> ResourceList:
        # In a template a missing request will default to the limit.
        requests = resource_list(container.resources.limits | container.resources.requests)
        if container.name not in allocated:
            return requests
        # During an in-place resize, the scheduler counts the larger of the two.
        return larger(requests, resource_list(allocated[container.name]))

    # Pod-level requests override the containers'. Pod-level limits only fill in for missing ones.
    total = _peak_of_containers(spec, requests_of)
    if spec.resources.limits or spec.resources.requests:
        total = (
            resource_list(spec.resources.limits) | total | resource_list(spec.resources.requests)
        )
    ingress, egress = bandwidth.requested(meta)
    total |= {"pods": 1, INGRESS: round(ingress), EGRESS: round(egress)}
    if spec.overhead:
        total = _add(total, resource_list(spec.overhead))
    return {name: amount for name, amount in total.items() if amount}


def pod_limits(spec: PodSpec) -> ResourceList:
    total = _peak_of_containers(spec, lambda container: resource_list(container.resources.limits))
    total |= resource_list(spec.resources.limits)
    overhead = resource_list(spec.overhead)  # it adds only to what has a limit
    return _add(total, {name: amount for name, amount in overhead.items() if name in total})


def _peak_of_containers(
    spec: PodSpec, amounts_of: Callable[[Container], ResourceList]
) -> ResourceList:
    """The most that is needed at once: init containers run in turn, and sidecars stay."""
    running: ResourceList = {}
    peak: ResourceList = {}
    for container in spec.init_containers:
        during = _add(running, amounts_of(container))
        peak = larger(peak, during)
        if container.restart_policy == "Always":
            running = during
    for container in spec.containers:
        running = _add(running, amounts_of(container))
    return larger(running, peak)
