"""Reading the file of `trimtab apply`. No cluster is needed to refuse a bad one."""

import json

import pytest

from tests.services.planner.strategies.evacuate.worlds import drain, going_and_spare
from tests.support.paths import ROOT
from trimtab.files import plan_file
from trimtab.files.plan_file import SavedMove, read_plan

SAMPLE = ROOT / "examples" / "uneven.yaml"
RELEASED = {"pod": "shop/web-0", "from": "n1", "to": "n2", "method": "surge", "reason": "hot"}


def plan_with(**changes):
    """The second move has these changes, where `...` takes a field out."""
    edited = RELEASED | {"pod": "shop/web-1"} | changes
    return {"moves": [RELEASED, {key: value for key, value in edited.items() if value != ...}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_reads_back_however_it_was_saved(cli, encoding):
    plan = cli.plan(SAMPLE.read_text())
    saved = json.dumps(plan, indent=2).replace("\n", "\r\n").encode(encoding)
    read = [(move.pod, move.source, move.target) for move in read_plan(str(cli.file(saved)))]
    assert read == [(move["pod"], move["from"], move["to"]) for move in plan["moves"]] != []


def test_a_plan_of_the_last_release_has_no_uid_and_no_strategy(cli):
    assert read_plan(str(cli.file(plan_with(uid="u1", strategy="evacuate", to=None, note=1)))) == [
        SavedMove("shop/web-0", None, "n1", "n2", "surge", "balance"),
        SavedMove("shop/web-1", "u1", "n1", "", "surge", "evacuate"),
    ]


def test_a_plan_with_no_moves_needs_no_cluster(cli):
    result = cli("apply", "-", stdin='{"moves": []}')
    assert (result.exit_code, result.stdout) == (0, "The plan has no moves. Nothing was changed.\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("NODE STATE\n", "is not valid JSON: Expecting value at line 1, column 1"),
        ("[" * 100_000, "nests too deeply"),
        (
            '{"moves": [{"pod": "a/b", "to": "n1", "to": "n2"}]}',
            '"to" twice in the entry for "a/b"',
        ),
        ({"kind": "List", "items": []}, "as a snapshot does"),
        ([RELEASED], 'it has no list of "moves"'),
        ({"moves": [RELEASED | {"result": "moved"}]}, "a report of what a command did"),
        ({"moves": [RELEASED, "web"]}, 'move 2: it is "web", and must be an object'),
        (plan_with(to=...), 'move 2: "to" is missing'),
        (plan_with(to=None), 'move 2: "to" is null, and must be a node\'s name'),
        (plan_with(to=["n2"]), 'move 2: "to" is a list'),
        (plan_with(to="n1"), '"from" and "to" are both n1'),
        (plan_with(to="n2\x1b[2J"), r'"to" is "n2\u001b[2J"'),
        (plan_with(pod="web"), "such as shop/web"),
        (plan_with(uid=7), 'move 2: "uid" is 7'),
        (plan_with(UID="u1"), '"UID" is not a field. Write "uid"'),
        (plan_with(method="kill"), 'must be "surge" or "evict" or "delete"'),
        (plan_with(method="delete"), 'only "renew" deletes a pod'),
        (plan_with(method="delete", strategy="renew"), '"to" must then be null'),
        (plan_with(strategy="renew", to=None), 'a stand-in of "renew" needs a node'),
        (plan_with(strategy="drain"), '"strategy" is "drain"'),
        (plan_with(pod="shop/web-0"), "moves 1 and 2 both move shop/web-0"),
        (plan_with(strategy="evacuate", method="evict", to=None), "`trimtab drain`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(cli, content, message):
    assert message in cli.fails("apply", cli.file(content))


def test_a_file_that_is_too_large(cli):
    with (path := cli.file("")).open("wb") as file:
        file.truncate(plan_file.MAX_BYTES + 1)
    assert "larger than the limit of 64 MiB" in cli.fails("apply", path)


def test_a_drains_plan_is_pointed_to_drain(cli):
    world = going_and_spare()
    world.app("web", "going")
    message = cli.fails("apply", cli.file(drain(world)))
    assert "To cordon and empty its nodes, run the same `trimtab drain`" in message
