"""A swap against the real controllers, by each command that can make one."""

import json

import pytest

from tests.support.world import asking
from trimtab.objects import marks
from trimtab.objects.kinds import NODES, PODS
from trimtab_lab.kubelet import STOP_AFTER
from trimtab_lab.lab import until

PINNED = {marks.MOVE: "false"}
AS_IT_WAS = {"stays": ["n1"], "busy": ["n1"], "rests": ["n2"], "idle": ["n2"]}
SWAPPED = AS_IT_WAS | {"busy": ["n2"], "idle": ["n1"]}


@pytest.fixture
async def pair(scene):
    await scene.api.request("DELETE", NODES.path("", "n3"))
    scene.configure(scoring={"confirm": 1})
    return scene


@pytest.fixture
async def full_pair(pair):
    """`busy` fits on n2 only once `idle`, which is slow to stop, has gone from there."""
    await pair.app("stays", ["n1"], "5500m", pod=asking(cpu="4"), marks=PINNED)
    await pair.app("rests", ["n2"], "1", pod=asking(cpu="6"), marks=PINNED)
    await pair.app("busy", ["n1"], "3500m", pod=asking(cpu="3"))
    await pair.app("idle", ["n2"], "10m", pod=asking(cpu="2"), marks={STOP_AFTER: "2"})
    return pair


async def by_run(scene):
    """Returns each move's result and code, as the two below do."""
    trimtab = await scene.start("run", "--apply")

    def ends():
        return [(line["result"], line.get("code")) for line in trimtab.lines if "result" in line]

    await until(lambda: len(ends()) >= 2, "both moves to end")
    await trimtab.stop()
    return ends()[:2]


async def by_run_once(scene):
    return ends_of(await scene.trimtab("run", "--once", "--apply", "-o", "json"))


async def by_apply(scene):
    plan = (await scene.trimtab("plan", "-o", "json")).json()
    (file := scene.folder / "plan.json").write_text(json.dumps(plan))
    return ends_of(await scene.trimtab("apply", file, "-o", "json"))


def ends_of(finished):
    return [(move["result"], move["code"]) for move in finished.json()["moves"]]


@pytest.mark.parametrize("swap", [by_run, by_run_once, by_apply])
async def test_two_pods_change_places_where_no_single_move_fits(full_pair, swap):
    async with full_pair.witness(busy=1, idle=1) as endpoints:
        assert await swap(full_pair) == [("moved", None)] * 2
        await full_pair.ends_up(**SWAPPED)
    assert endpoints.dips == {}


@pytest.mark.parametrize(
    ("swap", "code"), [(by_run, "way-not-made"), (by_apply, "does-not-fit-target")]
)
async def test_if_the_first_move_fails_the_second_is_refused(full_pair, swap, code):
    full_pair.lab.kubelet.broken_nodes.add("n1")
    full_pair.configure(moving={"ready_timeout": "1s"})
    async with full_pair.witness(busy=1, idle=1) as endpoints:
        first, second = await swap(full_pair)
        # The same second bounds the wait to be scheduled, which a busy machine can outlast.
        assert first in [("undone", "ready-timeout"), ("undone", "schedule-timeout")]
        assert second == ("refused", code)
        await full_pair.ends_up(**AS_IT_WAS)
    assert endpoints.dips == {}


async def test_no_partner_takes_the_place_of_a_pod_that_was_only_replaced_where_it_ran(pair):
    """Both would fit on n1 by their requests, and would take it from 70% to 90%."""
    await pair.heat("n1", "3")
    await pair.heat("n2", "1")
    (heavy,) = await pair.app("heavy", ["n1"], "4")
    await pair.app("light", ["n2"], "2")
    pair.lab.kubelet.broken_nodes.add("n2")
    trimtab = await pair.start("run", "--apply")
    await pair.stand_in()
    await pair.api.request("PATCH", NODES.path("", "n2"), {"spec": {"unschedulable": True}})
    await pair.api.request("DELETE", PODS.path(pair.namespace, heavy.name))

    def end_of_light():
        return next((r for r in trimtab.lines if "result" in r and "light" in r["pod"]), None)

    assert (await until(end_of_light, "the second move to end")).get("code") == "way-not-made"
    await trimtab.stop()
    await pair.ends_up(heavy=["n1"], light=["n2"])
