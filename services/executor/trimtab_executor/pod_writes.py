"""Writes to a pod that apply only to the very pod that was read."""

from trimtab.base import clock
from trimtab.kube.api import Api, ApiError, StrategicPatch
from trimtab.objects.kinds import PODS, Json
from trimtab.objects.pods import Pod
from trimtab_executor.surge.withdrawal import ready_condition


def preconditions(pod: Pod) -> Json:
    return {"uid": pod.uid, "resourceVersion": pod.metadata.resource_version}


async def patch_metadata(api: Api, pod: Pod, **metadata: object) -> None:
    body = {"metadata": {**preconditions(pod), **metadata}}
    await api.request_once("PATCH", PODS.path(pod.namespace, pod.name), body)


async def nominate(api: Api, pod: Pod, node: str) -> None:
    """The scheduler tries a nominated node first, and falls back on the others."""
    body = {"metadata": preconditions(pod), "status": {"nominatedNodeName": node}}
    await api.request("PATCH", PODS.path(pod.namespace, pod.name, "status"), body)


async def set_ready(api: Api, pod: Pod, *, ready: bool) -> None:
    status = {"conditions": [ready_condition(ready=ready, now=clock.now())]}
    patch = StrategicPatch(metadata=preconditions(pod), status=status)
    await api.request_once("PATCH", PODS.path(pod.namespace, pod.name, "status"), patch)


async def evict(api: Api, pod: Pod, *, dry_run: bool = False, if_unchanged: bool = False) -> None:
    """Raises ApiError when a PDB forbids it. A dry run asks the same and changes nothing.

    With `if_unchanged`, or in a dry run, it also fails if the pod has changed at all since it was
    read, as by a new opt-out.
    """
    required = preconditions(pod) if dry_run or if_unchanged else {"uid": pod.uid}
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name},
        "deleteOptions": {"preconditions": required},
    }
    query = {"dryRun": "All"} if dry_run else {}
    await api.request("POST", PODS.path(pod.namespace, pod.name, "eviction"), body, **query)


def was_refused(error: ApiError) -> bool:
    """Whether the server said no, and was not merely busy. Evictions are refused by 429 and 500."""
    two_pdbs = "more than one PodDisruptionBudget" in error.message
    return not error.transient or error.pdb_refusal or two_pdbs
