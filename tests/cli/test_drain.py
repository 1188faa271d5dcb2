"""`trimtab drain --dry-run`, and what is refused before a cluster is reached."""

import json

import pytest

from tests.services.planner.strategies.evacuate.worlds import going_and_spare
from tests.support.world import asking


def dry_run(cli, world, *arguments):
    return cli("drain", "--dry-run", "--from", cli.file(world.snapshot()), *arguments)


@pytest.mark.parametrize(
    "nodes", [["going"], ["node/going"], ["-l", "kubernetes.io/hostname!=spare"]]
)
def test_a_dry_run_that_fits_succeeds(cli, nodes):
    world = going_and_spare()
    web = world.app("web", "going")
    result = dry_run(cli, world, *nodes)
    assert result.exit_code == 0
    assert f"{web.key}: going -> spare" in result.stdout


def test_a_dry_run_fails_if_a_pod_would_stay_or_would_need_a_new_node(cli):
    world = going_and_spare()
    world.stateful("db", "going")
    result = dry_run(cli, world, "going")
    assert (result.exit_code, "drain with --evict" in " ".join(result.stdout.split())) == (1, True)
    assert dry_run(cli, world, "going", "--evict").exit_code == 0

    world.app("huge", "going", spec=asking(cpu="11"))
    result = dry_run(cli, world, "going", "--evict", "-o", "json")
    assert (result.exit_code, json.loads(result.stdout)["moves"][0]["to"]) == (1, None)
    assert "1 pod would wait for a new node" in result.stderr


def test_a_dry_run_fails_if_an_evicted_pod_could_run_nowhere_else(cli):
    world = going_and_spare()
    world.stateful("db", "going", spec=world.claim("ReadWriteOnce", spec={"local": {"path": "/d"}}))
    assert dry_run(cli, world, "going", "--evict").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Name the nodes"),
        (["going", "-l", "a=b"], "not both"),
        (["-l", " "], "every node"),
        (["-l", "a=b=c"], "'a=b=c' is not a term"),
        (["-l", "a=b"], "selects no node"),
        (["going", "gone"], "no node 'gone'"),
        (["going", "--timeout", "soon"], "--timeout"),
    ],
)
def test_bad_input_is_named(cli, arguments, complaint):
    snapshot = cli.file(going_and_spare().snapshot())
    assert complaint in cli.fails("drain", "--dry-run", "--from", snapshot, *arguments)


def test_a_snapshot_is_never_taken_for_the_cluster_to_drain(cli):
    assert "--from needs --dry-run" in cli.fails("drain", "going", "--from", "cluster.json")


def test_an_unknown_strategy_is_named(cli):
    assert "'drain' is not one of evacuate, repair," in cli.fails("plan", "--strategy", "drain")
