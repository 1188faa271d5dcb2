"""What holds for the command line as a whole."""

import json
import subprocess
import sys
from typing import get_args

import pytest

from tests.support.command import TRIMTAB
from tests.support.paths import ROOT
from tests.support.world import World
from trimtab.messages import audit
from trimtab_cli.commands.audit import AuditKind
from trimtab_cli.demo import driver
from trimtab_lab import programs

SAMPLE = ROOT / "examples" / "uneven.yaml"


def test_debug_logs_in_json_leave_stdout_to_the_plan(cli):
    result = cli(
        "plan", "--from", SAMPLE, "-o", "json", "--log-level", "debug", "--log-format", "json"
    )
    assert json.loads(result.stdout)["moves"]
    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert next(line for line in lines if line.get("node") == "worker-1")["state"] == "hot"
    assert any(line["message"].startswith("Candidate shop/search") for line in lines)


def test_the_demo_on_another_platform_names_what_works_instead(cli, monkeypatch):
    monkeypatch.setattr(programs, "sys", type("sys", (), {"platform": "darwin"}))
    result = cli("demo")
    assert (result.exit_code, "Linux only" in result.stderr) == (1, True)
    assert "trimtab plan --from" in result.stderr


@pytest.mark.parametrize(
    ("flags", "scenarios"),
    [
        ([], ["large", "small", "drain", "quota", "cronhpa", "scheduler"]),
        (["--scenario", "quota"], ["quota"]),
        (["--pipeline"], ["network"]),
        (["--pipeline", "--scenario", "small"], ["small"]),
    ],
)
def test_the_demos_flags_choose_its_scenarios(cli, monkeypatch, flags, scenarios):
    chosen = []

    async def run_demo(names, *_, **__):
        chosen.extend(names)

    monkeypatch.setattr(driver, "run_demo", run_demo)
    assert (cli("demo", *flags).exit_code, chosen) == (0, scenarios)


def test_an_ascii_terminal_gets_other_letters_escaped(cli, monkeypatch):
    world = World()
    world.node("wörker-1")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    screen = subprocess.check_output([*TRIMTAB, "plan", "--from", cli.file(world.snapshot())])
    assert rb"w\xf6rker-1" in screen


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "trimtab_cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    imported = imports_of("--help")
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "aiohttp", "kubernetes_asyncio", "rich"}


@pytest.mark.parametrize("command", ["plan", "explain", "simulate", "cron", "import", "crds"])
def test_a_command_that_reads_only_files_imports_no_client(cli, recording_folder, command):
    pod = cli.plan(SAMPLE.read_text())["moves"][0]["pod"]
    balance = {"plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}
    policy = {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [
            {"name": "default", "pluginConfig": [{"name": "RemoveDuplicates"}], **balance}
        ],
    }
    arguments = {
        "plan": ["--from", SAMPLE],
        "explain": [pod, "--from", SAMPLE],
        "simulate": [recording_folder, "--policy", "none"],
        "cron": ["next", "--from", SAMPLE.with_name("cronhpa.yaml")],
        "import": ["descheduler", cli.file(policy, "policy")],
        "crds": [],
    }
    imported = imports_of(command, *arguments[command])
    assert "typer" in imported
    assert not imported & {"kubernetes_asyncio", "aiohttp", "aiokafka", "redis", "rattler"}


def test_the_sample_needs_nothing_of_the_lab_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)  # which makes its import fail
    assert cli("simulate", "--sample", "--policy", "none").exit_code == 0


def test_audit_offers_every_kind_of_record():
    assert list(AuditKind) == list(get_args(audit.AuditKind))
