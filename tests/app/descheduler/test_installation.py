"""Where the policy is found, and what its caps and schedule become."""

import pytest
import yaml

from tests.app.descheduler.policies import imported, policy, profile
from trimtab.base.errors import BadInputError
from trimtab.files.settings_file import settings_from

PROFILE = profile(RemoveDuplicates={"namespaces": {"exclude": ["1e3", "no"]}})
POLICY = policy(PROFILE)
PRINTED = """\
exclude_namespaces: ['1e3', 'no']
metrics:
  source: requests
scoring:
  floor: 1
  ceiling: 1
planning:
  strategies: [repair]
repair:
  rules: [replicas]
  scopes:
    - protect: [with-local-storage]
"""


def config_map(policy=POLICY):
    data = {"policy.yaml": yaml.safe_dump(policy), "README": "See the DeschedulerPolicy: {"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "policy"}, "data": data}


def cron_job(mounts="policy", args=(), **spec):
    pod = {"containers": [{"args": [*args]}], "volumes": [{"configMap": {"name": mounts}}]}
    spec["jobTemplate"] = {"spec": {"template": {"spec": pod}}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "spec": spec}


def values(caps=(), **more):
    return {"deschedulerPolicy": {"profiles": [PROFILE], **dict(caps)}, **more}


@pytest.mark.parametrize(
    "documents",
    [
        [POLICY],
        [{"kind": "Role"}, None, config_map(), cron_job("another", schedule="@monthly")],
        [{"kind": "List", "items": [config_map()]}],
        [{"USER-SUPPLIED VALUES": None, **values(nodeSelector={"own": "pod"})}],
        [{"descheduler": values(kind="Deployment")}],
    ],
)
def test_a_policy_is_found_wherever_it_is_kept(cli, documents):
    text = "\ufeff" + yaml.safe_dump_all(documents).replace("\n", "\r\n")
    result = cli("import", "descheduler", "-", stdin=text.encode())
    assert (result.exit_code, result.stdout) == (0, PRINTED)
    assert "until you set planning.evict" in result.stderr
    assert "until you set apply" in result.stderr
    assert settings_from({}, str(cli.file(result.stdout))).exclude_namespaces == ("1e3", "no")


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ([], "holds no DeschedulerPolicy"),
        (["text", {"replicaCount": 2}], "holds no DeschedulerPolicy"),
        ([POLICY, config_map()], "holds 2 policies"),
        ([{**POLICY, "apiVersion": "descheduler/v1alpha1"}], "Rewrite it as v1alpha2"),
        ([{"deschedulerPolicy": {"strategies": {}}}], "Rewrite it as v1alpha2"),
        ([{**POLICY, "apiVersion": "descheduler/v1"}], "'descheduler/v1'"),
        ([{**POLICY, "maxNoOfPodsToEvict": 1}], "Did you mean maxNoOfPodsToEvictTotal?"),
        ([{**POLICY, "profiles": {"name": "a"}}], "should be a valid list"),
        ([{"deschedulerPolicy": None}], "the chart makes no policy"),
        ([values({"nodeSelector": "{{ .Values.pool }}"})], "what `helm template` prints"),
        ([{"schedule": "@daily", "profiles": [PROFILE]}], "A policy goes under deschedulerPolicy"),
        ([values(schedule="0 3 1 * *")], "names days of the month"),
        ([values(schedule="daily")], "is not five fields"),
        (
            [values({"maxNoOfPodsToEvictTotal": 1}, kind="Deployment", deschedulingInterval="2h")],
            "less than one eviction an hour",
        ),
    ],
)
def test_an_error_is_one_line_and_nothing_is_printed(cli, documents, cause):
    assert cause in cli.fails("import", "descheduler", cli.file(yaml.safe_dump_all(documents)))


def test_a_users_text_stays_text(cli):
    kind = "Job]\napply: true #\x1b[2J"
    odd = profile("\x1b[2J", RemoveFailedPods={"excludeOwnerKinds": [kind]})
    result = cli("import", "descheduler", cli.file(policy(odd, profile())))
    settings = settings_from({}, str(cli.file(result.stdout)))
    assert (settings.apply, settings.renew.scopes[0].exclude_owner_kinds) == (False, (kind,))
    assert "\x1b" not in result.stdout + result.stderr


def test_partial_values_lie_over_the_charts_defaults():
    settings, notes = imported({"deschedulerPolicy": {"nodeSelector": "pool=a"}})
    assert settings["planning"] == {
        "strategies": ["repair", "balance", "renew"],
        "allow": ["empty-dir", "host-path"],
        "node_selector": "pool=a",
    }
    assert settings["renew"] == {"max_restarts": 100, "scopes": [{"protect": ["with-pvc"]}]}
    assert "the defaults of chart" in notes


TOTAL = {"maxNoOfPodsToEvictTotal": 4}


@pytest.mark.parametrize(
    ("documents", "planning"),
    [
        ([{**POLICY, **TOTAL}], {"max_moves_per_hour": 4, "max_in_flight": 4}),
        ([values(TOTAL)], {"max_moves_per_hour": 120, "max_in_flight": 4}),
        ([values(TOTAL, kind="Deployment")], {"max_moves_per_hour": 48, "max_in_flight": 4}),
        ([values({"maxNoOfPodsToEvictPerNode": 1})], {"max_in_flight": 1}),
        ([values({"maxNoOfPodsToEvictPerNode": 2})], {}),
        ([values({"maxNoOfPodsToEvictPerNamespace": 3})], {"max_in_flight_per_namespace": 3}),
        ([values({"maxNoOfPodsToEvictPerNamespace": 0})], {"max_moves_per_hour": 0}),
        ([values(schedule="@daily")], {"windows": ["00:00-01:00"]}),
        (
            [config_map(), cron_job(schedule="*/30 1-3,23 * * 1-5,7", timeZone="Asia/Tokyo")],
            {"windows": ["Sun-Fri 01:00-04:00", "Sun-Fri 23:00-24:00"], "time_zone": "Asia/Tokyo"},
        ),
    ],
)
def test_caps_and_schedules(documents, planning):
    assert imported(*documents)[0]["planning"] == {"strategies": ["repair"], **planning}


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([values(suspend=True)], "is suspended"),
        ([values(cmdOptions={"dry-run": None})], "only makes a dry run"),
        ([values(cmdOptions={"dry-run": False})], "Stop descheduler first"),
        ([config_map(), cron_job(args=["--dry-run=true"], schedule="@hourly")], "a dry run"),
    ],
)
def test_a_descheduler_that_evicts_nothing_is_pointed_out(documents, words):
    assert words in imported(*documents)[1]


def test_two_schedules_for_one_policy_are_not_guessed_between():
    with pytest.raises(BadInputError, match="Several workloads"):
        imported(config_map(), cron_job(schedule="@daily"), cron_job(schedule="@hourly"))


def test_the_jobs_of_a_cronjob_are_not_other_workloads():
    nightly = cron_job(schedule="@daily")
    job = {"kind": "Job", "metadata": {"ownerReferences": [{"kind": "CronJob"}]}}
    job |= nightly["spec"]["jobTemplate"]
    assert imported(config_map(), nightly, job)[0]["planning"]["windows"] == ["00:00-01:00"]
