"""A chore for the scheduler: a pod that must preempt, and then wait for its volume."""

from benchmarks.faults.side_pool import HOSTNAME, SidePool, pool_app
from trimtab.objects.kinds import Json
from trimtab_lab import manifests
from trimtab_lab.provisioner import storage_class

_URGENT, _LATE = "urgent", "late"
CLASSES = (
    storage_class(_LATE),
    {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": _URGENT},
        "value": 100,
    },
)


async def preempt_with_a_late_claim(pool: SidePool) -> None:
    """One victim is enough. If the bystander goes too, the witness sees its workload dip."""
    for app, requests in (("bystander", 2), ("victim", 6)):
        await pool.create(_pinned_to_the_source(app, requests, pool))
    await pool.serves_on(pool.source, "bystander")
    victim = await pool.serves_on(pool.source, "victim")
    pool.witness.hear_us_take_down(victim.key)

    preemptor = _pinned_to_the_source("preemptor", 7, pool)
    size = {"requests": {"storage": "1Gi"}}
    claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": _LATE, "resources": size}
    preemptor["spec"]["template"]["spec"] |= {
        "priorityClassName": _URGENT,
        "volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}],
    }
    await pool.create(preemptor)
    await pool.serves_on(pool.source, "preemptor")
    pool.witness.seen["preemptions"] += 1
    await pool.delete_volumes()


def _pinned_to_the_source(app: str, requests: float, pool: SidePool) -> Json:
    """So `make-room` has no move to offer."""
    deployment = manifests.scheduled_by("trimtab", pool_app(app, pool.name, "", requests))
    deployment["spec"]["template"]["spec"]["nodeSelector"][HOSTNAME] = pool.source
    return deployment
