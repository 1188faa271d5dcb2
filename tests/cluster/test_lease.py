"""What a Lease's holder may do when it wakes from a freeze."""

import asyncio
import time

import pytest

from tests.cluster.scene import HOME
from trimtab.kube import lease
from trimtab.objects.kinds import LEASES


@pytest.mark.parametrize("usurped", [False, True])
async def test_work_that_wakes_goes_on_only_if_the_lease_is_still_its_own(
    scene, monkeypatch, usurped
):
    monkeypatch.setattr(lease, "_GIVE_UP_SECONDS", 2)
    ours, acted = lease.Lease(scene.api, HOME, "executor", "first"), asyncio.Future()

    async def work():
        if usurped:
            theirs = {"metadata": {"annotations": None}, "spec": {"holderIdentity": "second"}}
            await scene.api.request("PATCH", LEASES.path(HOME, "trimtab-executor"), theirs)
        time.sleep(2)  # the whole process stops, renewals and all
        try:
            await ours.assured()
        except asyncio.CancelledError:
            acted.set_result(False)
            raise
        acted.set_result(True)

    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        leading = tasks.create_task(ours.lead(work))
        assert await acted is not usurped
        leading.cancel()
