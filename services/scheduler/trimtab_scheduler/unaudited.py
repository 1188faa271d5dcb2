"""Bindings not yet in the audit trail. Each is stored before it is made, to outlive a crash."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple, NoReturn, Self

from pydantic import BaseModel

from trimtab.cluster.state import Cluster
from trimtab.objects.pods import Pod
from trimtab.process.outages import retry_during_outage
from trimtab.store.interface import Store

_STORE_KEY = "bindings"
_MAX_BINDINGS = 20_000
SAVE_TIMEOUT_SECONDS = 0.25


class Binding(NamedTuple):
    pod: str
    uid: str
    node: str

    @classmethod
    def of(cls, pod: Pod, node: str) -> Self:
        return cls(pod.key, pod.uid, node)


class StoredBindings(BaseModel):
    version: Literal[1] = 1
    entries: list[Binding] = []


class UnauditedBindings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._bindings: dict[Binding, None] = {}  # an ordered set, oldest first
        self._uncertain: set[Binding] = set()  # they may or may not have been made
        self._changed, self._next_save = asyncio.Event(), asyncio.Event()
        self._store_is_slow = False

    async def run(self) -> NoReturn:
        """Load the bindings that an earlier process left unaudited, and then save each change."""
        stored = await retry_during_outage(partial(self._store.load, _STORE_KEY, StoredBindings))
        inherited = dict.fromkeys(stored.entries)
        self._uncertain |= inherited.keys() - self._bindings.keys()
        self._bindings = inherited | self._bindings
        while True:
            await self._changed.wait()
            self._changed.clear()
            saved, self._next_save = self._next_save, asyncio.Event()
            state = StoredBindings.model_construct(entries=[*self._bindings])
            await retry_during_outage(partial(self._store.save, _STORE_KEY, state))
            self._store_is_slow = False
            saved.set()

    async def add(self, binding: Binding) -> None:
        """Add a binding, and wait until it is saved. A slow store is not waited for."""
        if len(self._bindings) >= _MAX_BINDINGS:
            oldest = next(iter(self._bindings))
            self.remove(oldest)
        self._bindings[binding] = None
        self._uncertain.discard(binding)
        self._changed.set()
        if not self._store_is_slow:
            try:
                async with asyncio.timeout(SAVE_TIMEOUT_SECONDS):
                    await self._next_save.wait()
            except TimeoutError:
                self._store_is_slow = True

    def mark_uncertain(self, binding: Binding) -> None:
        """The API server never said whether it took this binding."""
        self._uncertain.add(binding)

    def remove(self, binding: Binding) -> None:
        with suppress(KeyError):
            del self._bindings[binding]
            self._changed.set()
        self._uncertain.discard(binding)

    def resolve_uncertain(self, cluster: Cluster) -> dict[Binding, str]:
        """Check each uncertain binding against the cluster.

        Returns the bindings that should now be audited, each with the reason for its record.
        """
        to_audit = {}
        for binding in list(self._uncertain):
            pod = cluster.pods.get(binding.pod)
            if pod is None or pod.uid != binding.uid:
                to_audit[binding] = "told late, and unconfirmed: the pod has since gone"
            elif pod.spec.node_name == binding.node:
                to_audit[binding] = "told late: the scheduler was cut off as it bound the pod"
            elif pod.spec.node_name:
                self.remove(binding)
        self._uncertain -= to_audit.keys()
        return to_audit
