"""A short run of the fault suite. `make faults` is the long one."""

import pytest

from benchmarks.faults import suite
from benchmarks.faults.rig import Layout
from tests.support.servers import required

pytestmark = [pytest.mark.servers, pytest.mark.faults]

FAULTS = [
    "kill the active executor",
    "empty Redis",
    "duplicate messages",
    "restart Kafka",
    "send garbage",
    "rewrite stand-ins, but not in dry runs",
    "lose a node",
]


@pytest.mark.timeout(1800)  # each wait has a limit of its own, which names what did not happen
async def test_the_pipeline_recovers_from_each_fault_and_does_no_harm(tmp_path):
    async with required(
        suite.stage(seed=0, logs=tmp_path, layout=Layout(brokers=1, replicas=1))
    ) as rig:
        report = await suite.run(rig, FAULTS, seed=0)
    assert report.violations == []
    assert [name for name, _ in report.recoveries] == FAULTS
    assert report.seen["hand over"] >= len(FAULTS)
    assert report.seen["rollouts"]
    assert report.seen["preemptions"]
