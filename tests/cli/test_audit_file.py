"""`trimtab audit` on a `state_dir`."""

import json
from datetime import timedelta

import pytest

from tests.support.command import Shell
from tests.support.messages import note
from tests.support.state_dir import noise, opened, write_records
from trimtab.base import clock


@pytest.fixture
async def shell(tmp_path):
    shell = Shell(tmp_path)
    shell.configure(state_dir=str(tmp_path / "state"))
    async with shell.stack:
        yield shell


async def test_records_are_filtered_and_put_in_order_of_time(shell, tmp_path):
    # No record is near the limit of `--until`, which moves while the command starts.
    now, ages = clock.now(), [*range(1091), *range(3000, 3109)]
    records = [
        note(str(age), at=now - timedelta(minutes=age), node=f"n{number % 2}")
        for number, age in enumerate(ages)
    ]
    await write_records(tmp_path / "state", *records)
    flags = ("--node", "n1", "--since", clock.format_time(records[1100].at), "--until", "2000m")
    found = (await shell.trimtab("audit", "-o", "json", *flags)).json()
    assert [record["id"] for record in found] == [each.id for each in records[1099:1090:-2]]
    assert [path.name for path in (tmp_path / "state").glob("audit*")] == ["audit.sqlite"]


async def test_following_goes_on_into_a_new_file(shell, tmp_path):
    folder = tmp_path / "state"
    await write_records(folder, note("past", node="n3"))
    follower = await shell.start("audit", "--follow", "--node", "n3", "-o", "json")

    async def next_reason():
        return json.loads(await follower.process.stdout.readline())["reason"]

    assert await next_reason() == "past"
    async with opened(folder) as state:
        state.audit.add(note("elsewhere", node="n1"), note("news", node="n3"))
        assert await next_reason() == "news"
    (folder / "audit.sqlite").write_bytes(noise(5000))
    await follower.says("is damaged")
    await write_records(folder, note("afresh", node="n3"))
    assert await next_reason() == "afresh"
    assert await follower.stop() == 0


async def test_a_folder_that_is_missing_empty_or_damaged(shell, tmp_path):
    missing = await shell.trimtab("audit")
    assert (missing.code, "There is no folder" in missing.err) == (1, True)
    (tmp_path / "state").mkdir()
    assert await shell.trimtab("audit") == (0, "", "No record matches.\n")
    (tmp_path / "state" / "audit.sqlite").write_bytes(noise(5000))
    damaged = await shell.trimtab("audit")
    assert (damaged.code, "audit.sqlite is damaged" in damaged.err) == (1, True)
