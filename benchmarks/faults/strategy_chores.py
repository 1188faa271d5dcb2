"""A chore for each strategy but `balance`, which has the busy cluster's hot spot."""

import json

from benchmarks.faults.busy_cluster import POOL, REMOVAL_TAINT
from benchmarks.faults.chores import Chores, Rota
from benchmarks.faults.scheduler_chore import preempt_with_a_late_claim
from benchmarks.faults.side_pool import HOSTNAME, SidePool, pool_app
from benchmarks.faults.witness import AGED, MOST_RESTARTS, Witness
from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.objects import marks
from trimtab_lab import manifests
from trimtab_lab.kubelet import EXIT_CODE, READY, RESTARTS
from trimtab_lab.lab import Lab

_PACKED_POOL, _RENEWED_APP = "packed", "renewed"
_RENEW_SCOPES = [
    {"pod_selector": AGED, "max_age": "1s"},
    {"max_restarts": MOST_RESTARTS},
    # Kubernetes itself clears what fails with a lost node, and the witness could not tell who did.
    {"pod_selector": f"app={_RENEWED_APP}", "failed_after": "0s"},
]
# The other strategies are on for every pod. `pack` would leave the hot spot nothing to heat.
SETTINGS = {
    "PLANNING__STRATEGIES": ",".join(STRATEGY_NAMES),
    "RENEW__SCOPES": json.dumps(_RENEW_SCOPES),
    "PACK__SCOPES": json.dumps([{"node_selector": f"{POOL}={_PACKED_POOL}"}]),
    "PACK__HOLD": "6s",
}


def chores_on(lab: Lab, witness: Witness) -> Chores:
    upkeep = (
        *(evacuate, repair, clear_a_failed_pod, renew_an_old_pod),
        *(evacuate, repair, evict_a_crashing_pod, renew_a_restarting_pod),
    )
    rotas = {
        "upkeep": Rota(upkeep, rest_seconds=1, at_least=3),
        "crowded": Rota([make_room, make_room_under_our_scheduler], rest_seconds=10),
        _PACKED_POOL: Rota([pack], rest_seconds=10),
        "contested": Rota([preempt_with_a_late_claim], rest_seconds=10),
    }
    return Chores({SidePool(name, lab, witness): rota for name, rota in rotas.items()})


async def evacuate(pool: SidePool) -> None:
    await pool.deploy("evacuee", pool.source)
    await pool.taint(pool.source, REMOVAL_TAINT)
    await pool.serves_on(pool.target, "evacuee")
    await pool.taint(pool.source)


async def repair(pool: SidePool) -> None:
    misplaced = pool_app("misplaced", pool.name, pool.source)
    misplaced["spec"]["template"]["spec"]["nodeSelector"][HOSTNAME] = pool.target
    await pool.create(misplaced)
    await pool.serves_on(pool.target, "misplaced")


async def renew_an_old_pod(pool: SidePool) -> None:
    pod = await pool.deploy(_RENEWED_APP, pool.source)
    await pool.patch_pod(pod, labels={AGED: "true"})
    await pool.is_replaced(pod)


async def renew_a_restarting_pod(pool: SidePool) -> None:
    pod = await pool.deploy(_RENEWED_APP, pool.source)
    await pool.patch_pod(pod, annotations={RESTARTS: str(MOST_RESTARTS)})
    await pool.is_replaced(pod)


async def evict_a_crashing_pod(pool: SidePool) -> None:
    await _break_a_pod(pool, {RESTARTS: str(MOST_RESTARTS), READY: "false"})


async def clear_a_failed_pod(pool: SidePool) -> None:
    await _break_a_pod(pool, {EXIT_CODE: "1"})


async def _break_a_pod(pool: SidePool, how: dict[str, str]) -> None:
    pod = await pool.deploy(_RENEWED_APP, pool.source)
    pool.witness.hear_us_take_down(pod.key)
    await pool.patch_pod(pod, annotations=how)
    await pool.is_replaced(pod)


async def make_room(pool: SidePool, scheduler: str = "default-scheduler") -> None:
    """It takes two moves, so a placeholder holds the room between them."""
    for app in ("small-1", "small-2"):
        await pool.deploy(app, pool.source, requests=4)
    big = manifests.scheduled_by(scheduler, pool_app("big", pool.name, "", requests=7))
    big["spec"]["template"]["spec"]["nodeSelector"][HOSTNAME] = pool.source
    await pool.create(big)
    await pool.serves_on(pool.source, "big")


async def make_room_under_our_scheduler(pool: SidePool) -> None:
    await make_room(pool, "trimtab")


async def pack(pool: SidePool) -> None:
    anchor = pool_app("anchor", pool.name, pool.target)
    anchor["spec"]["template"]["metadata"]["annotations"][marks.MOVE] = "false"
    await pool.create(anchor)
    loose = ("loose-1", "loose-2")
    for app in loose:
        await pool.create(pool_app(app, pool.name, pool.source))
    for app in loose:
        await pool.serves_on(pool.target, app)
