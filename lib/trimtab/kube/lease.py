"""One active replica at a time, by Lease. Expiry is timed here, so clocks need not agree."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from trimtab import clock
from trimtab.errors import TrimtabError
from trimtab.kube.api import Api, ApiError
from trimtab.kube.rights import Right
from trimtab.logs import Changes
from trimtab.objects.kinds import LEASES, Json
from trimtab.telemetry import LEADER

log = logging.getLogger(__name__)

DURATION_SECONDS = 12
_GIVE_UP_SECONDS = 8  # the holder stops well before anyone else may start
_PERIOD_SECONDS = 2
_PROCESS = "trimtab.io/process"  # tells apart two processes with one identity


class Lease:
    def __init__(self, api: Api, namespace: str, service: str, identity: str) -> None:
        name = f"trimtab-{service}"
        self._api, self._namespace, self._name, self._identity = api, namespace, name, identity
        self._path = LEASES.path(namespace, name)
        self._process = secrets.token_hex(8)
        self._has_held = self._has_worked = False
        self._renewed = -math.inf
        self._seen: tuple[str, float] = ("", 0.0)  # a version, and when we first saw it
        self._news = Changes(log, logging.INFO)

    def rights(self) -> list[Right]:
        named = [Right(verb, LEASES, self._namespace, name=self._name) for verb in ("get", "patch")]
        return [*named, Right("create", LEASES, self._namespace)]

    async def lead(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `work` whenever the Lease is ours, and cancel it whenever it is not."""
        LEADER.labels(self._name).set(0)
        while True:
            while not await self._try_to_hold(_GIVE_UP_SECONDS):
                await asyncio.sleep(_PERIOD_SECONDS / 2)
            self._news.report("lease", f"Holding Lease {self._namespace}/{self._name}.")
            LEADER.labels(self._name).set(1)
            try:
                async with asyncio.TaskGroup() as tasks:
                    working = tasks.create_task(work())
                    await self._keep(working)
                    if working.done():
                        return
                    working.cancel()
                log.warning("Lost Lease %s/%s: standing by.", self._namespace, self._name)
                self._news.clear("lease")
            finally:
                LEADER.labels(self._name).set(0)
                await self._release()

    async def assured(self) -> None:
        """For `lead`'s work to await before it acts. After a freeze the Lease may be another's:
        this then waits until it is renewed, or the work is cancelled."""
        while self._overdue():
            await asyncio.sleep(0.1)

    async def live_holder(self) -> str | None:
        """Who holds the Lease, judged by waiting to see it renewed."""
        first = None
        while (lease := await self._read()) and (holder := lease["spec"].get("holderIdentity")):
            first = first or lease["metadata"]["resourceVersion"]
            if lease["metadata"]["resourceVersion"] != first:
                return str(holder)
            if self._expired(lease):
                break
            self._news.report("lease", f"Waiting to see whether {holder} is still running.")
            await asyncio.sleep(0.5)
        return None

    async def _keep(self, working: asyncio.Task[None]) -> None:
        while not (await asyncio.wait([working], timeout=_PERIOD_SECONDS))[0]:
            left = self._renewed + _GIVE_UP_SECONDS - time.monotonic()
            # Even when we are late, a renewal that succeeds proves that nobody took over.
            held = await self._try_to_hold(max(left, _PERIOD_SECONDS))
            if held is False or (held is None and self._overdue()):
                return

    def _overdue(self) -> bool:
        return time.monotonic() - self._renewed >= _GIVE_UP_SECONDS

    async def _try_to_hold(self, seconds: float) -> bool | None:
        """Whether the Lease is now ours. None if the server could not say."""
        began = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                lease = await self._read()
                if lease and not self._may_take(lease):
                    holder = lease["spec"]["holderIdentity"]
                    self._news.report("lease", f"Standing by: {holder} holds Lease {self._name}.")
                    self._has_worked = True
                    return False
                await self._write(lease, self._identity)
        except (TrimtabError, TimeoutError) as error:
            if isinstance(error, ApiError) and error.status in (403, 404):
                problem = (
                    f"Cannot hold Lease {self._name}: {error} It is kept in the namespace "
                    f"{self._namespace}, which the `namespace` setting chooses."
                )
                if not self._has_worked:
                    raise TrimtabError(problem) from error
                # A restarted API server answers so until it has loaded its roles.
                self._news.report("lease", problem)
            log.debug("Could not renew Lease %s: %s", self._name, error)
            return None
        self._has_held = self._has_worked = True
        self._renewed = began
        return True

    def _may_take(self, lease: Json) -> bool:
        holder = lease["spec"].get("holderIdentity")
        # A restarted process takes over from itself at once, but only once: otherwise two
        # processes with one identity would keep taking the Lease from each other.
        restarted = holder == self._identity and not self._has_held
        return not holder or restarted or self._ours(lease) or self._expired(lease)

    def _ours(self, lease: Json) -> bool:
        return bool(lease["metadata"].get("annotations", {}).get(_PROCESS) == self._process)

    def _expired(self, lease: Json) -> bool:
        if (version := lease["metadata"]["resourceVersion"]) != self._seen[0]:
            self._seen = version, time.monotonic()
        duration: int = lease["spec"].get("leaseDurationSeconds", DURATION_SECONDS)
        return time.monotonic() - self._seen[1] > duration

    async def _read(self) -> Json | None:
        try:
            lease: Json = await self._api.json("GET", self._path)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        return lease

    async def _write(self, lease: Json | None, holder: str | None) -> None:
        meta: Json = {"name": self._name, "annotations": {_PROCESS: self._process}}
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": clock.microstamp(clock.now()),
        }
        body = {"metadata": meta, "spec": spec}
        if lease:
            meta["resourceVersion"] = lease["metadata"]["resourceVersion"]
            await self._api.request("PATCH", self._path, body)
        else:
            await self._api.request("POST", LEASES.path(self._namespace), body)

    async def _release(self) -> None:
        with suppress(TrimtabError, TimeoutError):  # it will expire
            async with asyncio.timeout(_PERIOD_SECONDS):
                if (lease := await self._read()) and self._ours(lease):
                    await self._write(lease, None)
