"""Binding a pod, with its room held from before the request until the watch shows it."""

from trimtab.base.errors import TrimtabError
from trimtab.base.retry import Retry
from trimtab.kube.api import Api, ApiError
from trimtab.objects.kinds import PODS
from trimtab.objects.pods import Pod
from trimtab_scheduler.cache import Cache
from trimtab_scheduler.unaudited import Binding, UnauditedBindings

_TRIES = 4


async def bind(api: Api, cache: Cache, unaudited: UnauditedBindings, pod: Pod, node: str) -> None:
    """Bind a pod that is assumed on the node. If that fails, forget it and raise."""
    path = PODS.path(pod.namespace, pod.name, "binding")
    target = {"kind": "Node", "name": node}  # with no kind, the pod gets no topology labels
    body = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": target}
    binding, retry = Binding.of(pod, node), Retry(first=0.2, longest=2)
    await unaudited.add(binding)
    for tries in range(1, _TRIES + 1):
        try:
            await api.request("POST", path, body)
        except TrimtabError as error:
            refused = isinstance(error, ApiError) and not error.transient
            # The API server has no code for this, only these words.
            if refused and f'already assigned to node "{node}"' in str(error):
                return  # an earlier try was stored, though its answer was lost
            if refused or tries == _TRIES:
                if refused and tries == 1:
                    unaudited.remove(binding)
                else:
                    unaudited.mark_uncertain(binding)
                cache.forget(pod)
                raise
            await retry.wait()  # the binding may have been made, so the pod stays assumed
        else:
            return


async def set_nomination(api: Api, pod: Pod, node: str | None) -> None:
    patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node}}
    await api.request("PATCH", PODS.path(pod.namespace, pod.name, "status"), patch)
