"""The fault suite's check of the scheduler's bindings must be able to fail."""

import pytest

from benchmarks.faults.overbooking_check import OverbookingCheck
from tests.support.world import NOW, asking
from trimtab_lab import manifests


def pod(name, cores, phase="Pending", **spec):
    spec = asking(cpu=cores) | {"schedulerName": "trimtab", **spec}
    meta = {"name": name, "uid": name}
    return {"kind": "Pod", "metadata": meta, "spec": spec, "status": {"phase": phase}}


VICTIM = pod("victim", "6", "Running", nodeName="n1")
STOPPING = VICTIM | {"metadata": VICTIM["metadata"] | {"deletionTimestamp": "2027-01-01T00:00:00Z"}}


@pytest.mark.parametrize(
    ("victim", "cores", "violations"),
    [
        (VICTIM, "4", 0),
        (VICTIM, "4100m", 1),
        (STOPPING, "7", 1),
        (pod("victim", "6", "Failed", nodeName="n1"), "7", 0),
        (None, "7", 0),
    ],
)
def test_a_pod_holds_its_room_until_it_has_finished_or_gone(victim, cores, violations):
    check = OverbookingCheck()
    check.see(None, manifests.node("n1"), NOW)
    check.see(None, VICTIM, NOW)
    check.see(VICTIM, victim, NOW)
    check.see(pod("urgent", cores), pod("urgent", cores, nodeName="n1"), NOW)
    assert len(check.violations) == violations
