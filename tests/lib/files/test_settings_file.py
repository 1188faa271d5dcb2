import re
from datetime import timedelta

import pytest

from tests.support.paths import ROOT
from trimtab.files.settings_file import load_settings, settings_from
from trimtab.settings import Settings
from trimtab.settings.keys import setting_names

SAMPLE = ROOT / "examples" / "uneven.yaml"


def test_the_documented_defaults_are_the_defaults_and_all_of_them(cli):
    (documented, *_) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.S
    )
    assert load_settings(str(cli.file(documented))) == Settings()
    for name in setting_names():
        assert f"{name.rpartition('.')[2]}:" in documented


def test_variables_override_the_file_key_by_key(cli, monkeypatch):
    file = cli.file(
        "interval: 1h30m\nscoring: {high: 1.5, low: 0.5}\nplanning: {max_moves_per_hour: 9}"
    )
    monkeypatch.setenv("TRIMTAB_SCORING__HIGH", "2")
    monkeypatch.setenv("TRIMTAB_EXCLUDE_NAMESPACES", "a, b")
    monkeypatch.setenv("TRIMTAB_INCLUDE_NAMESPACES", '["c"]')
    monkeypatch.setenv("TRIMTAB_PLANNING__MAX_MOVES_PER_HOUR", "null")
    monkeypatch.setenv("TRIMTAB_PLANNING__AUTOSCALED", "false")
    monkeypatch.setenv("TRIMTAB_SERVICE_HOST", "set for a Service named trimtab")
    settings = load_settings(str(file))
    assert (settings.scoring.high, settings.scoring.low) == (2, 0.5)
    assert settings.interval == timedelta(minutes=90)
    assert (settings.exclude_namespaces, settings.include_namespaces) == (("a", "b"), ("c",))
    assert (settings.planning.max_moves_per_hour, settings.planning.autoscaled) == (None, False)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "# nothing\n",
        "scoring:\nplanning:\n",
        "scoring: {judgments: {cpu/memory: }}",
        "\ufeffapply: no\r\n",
    ],
)
def test_files_that_change_nothing(cli, content):
    assert load_settings(str(cli.file(content))) == Settings()


def test_scopes_come_from_a_file_or_a_variable(cli):
    file = cli.file(
        "make-room: {scopes: [{min_replicas: 2}]}\npack.max_requested.nvidia.com/gpu: 0"
    )
    settings = settings_from({"TRIMTAB_BALANCE__SCOPES": '[{"pod_selector": "a"}]'}, str(file))
    assert settings.scopes_of("make-room")[0].min_replicas == 2
    assert settings.scopes_of("balance")[0].pod_selector == "a"
    assert settings.pack.max_requested == {"nvidia.com/gpu": 0}


def test_judgments_may_be_fractions_partial_or_reversed(cli):
    file = cli.file("scoring: {judgments: {memory/cpu: 3, cpu/network: 2/3}}")
    expected = {"cpu/memory": 1 / 3, "cpu/network": 2 / 3, "memory/network": 2}
    assert load_settings(str(file)).scoring.judgments == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("scoring: {hihg: 2}", "is not a setting. Did you mean scoring.high?"),
        ("repair: {scopes: [{pod_selectr: a}]}", "is not a setting. Did you mean pod_selector?"),
        ("balance: {scopes: [{max_age: 1h}]}", "A scope takes include_namespaces, exclude_"),
        ("make-room: {scopes: [{pod_selector: a in}]}", "'a in' is not a term of a label"),
        ("renew: {scopes: {pod_selector: a}}", "scopes must be a list of mappings"),
        ("renew: {scopes: [a]}", "scopes must be a list of mappings"),
        ("pack: {node_selector: a}", "Put it in a scope, as in pack.scopes: [{node_selector"),
        ("repair.scopes.0.pod_selector: a", "Write scopes as a whole list"),
        ("evict: true", "Did you mean planning.evict?"),
        ("interval: 60", "not a duration such as 90s"),
        ("interval: 0s", "longer than 0s"),
        ("scoring: {ceiling: 80}", "scoring.ceiling"),
        ("scoring: {high: .nan}", "scoring.high"),
        ("scoring: {floor: 0.9}", "must not be above ceiling"),
        ("scoring: {judgments: {cpu/disk: 2}}", "cpu/memory, cpu/network, memory/network"),
        ("scoring: {judgments: {cpu/memory: 0}}", "from 1/9 to 9"),
        ("scoring: {judgments: {cpu/memory: 3, cpu/network: 1/3, memory/network: 3}}", "Revisit"),
        ("planning: {policy: best}", "'trimtab' or 'ktahp'"),
        ("planning: fast", "`key: value` pairs"),
        ("metrics: {default_bandwidth: 10Gbps}", "such as 500M or 10G"),
        ("exclude_namespaces: [team-.*]", "nor a glob such as team-*"),
        ("kafka: {bootstrap_servers: 'kafka:99999'}", "must be host:port"),
        ("kafka: {username: me}", "SASL needs all of"),
        ("redis: {url: 'redis://redis?ssl=true'}", "with no ?query"),
        ("planning: {max_moves_per_hour: off}", "must be a number, not on, off"),
        ("scoring: {high: yes}", "must be a number, not on, off"),
        ("dashboard: {port: on}", "must be a number, not on, off"),
        ("planning: {max_moves_per_hour: 1:30}", "is '1:30'"),
        ("planning:\n  windows: [Sat,Sun 01:00-05:00]", "(line 2): YAML splits at each comma"),
        ("planning: {windows: [Fri, Sat, 22:00-02:00]}", "would open all of Sat"),
        ("planning: {windows: [Mon-Fri 09:00-12:00,13:00-17:00]}", "13:00-17:00 on every day"),
        ("planning.rest: off", "must be a duration such as 0s or 5m, not on, off"),
        ("pool_label: off", "is a boolean, as a bare on, off"),
        ("scoring.hihg: 2", "is not a setting. Did you mean scoring.high?"),
        ("scoring: {hihg: }", "is not a setting"),
        ("scoring: {high: 2}\nscoring.high: 3", "is given twice"),
        ("scoring: 2\nscoring.high: 3", "is given twice"),
        ("1: 2", "is not a setting"),
        ("apply: false\napply: true", "appears twice"),
        ("- apply", "one YAML mapping"),
        ("scoring:\n\thigh: 2", "line 2"),
        ("scoring:\n\tlow: 0", "spaces, not tabs"),
        ("#" * 2**21, "limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_settings_get_one_message(cli, content, cause):
    assert cause in cli.fails("plan", "--from", SAMPLE, "--config", cli.file(content))


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("TRIMTAB_SCORING__HIGH", "lots", "in TRIMTAB_SCORING__HIGH"),
        ("TRIMTAB_REPAIR__SCOPES", "tier=web", "TRIMTAB_REPAIR__SCOPES must hold JSON"),
        ("TRIMTAB_PACK__SCOPES", '[{"protcet": []}]', "(in TRIMTAB_PACK__SCOPES) is not a setting"),
        ("TRIMTAB_PACK__SCOPES__0__POD_SELECTOR", "a", "scopes must be a list of mappings"),
        ("TRIMTAB_SCORING__HIHG", "2", "Did you mean scoring.high?"),
        ("TRIMTAB_SCORING_HIGH", "2", "Did you mean TRIMTAB_SCORING__HIGH?"),
        ("TRIMTAB_PLANNING", '{"max_moves_per_hour": false}', "must be a number"),
        ("TRIMTAB_PLANNING__WINDOWS", "[Sat,Sun 01:00-05:00]", "must be a JSON list"),
        ("TRIMTAB_APLY", "true", "Did you mean TRIMTAB_APPLY?"),
    ],
)
def test_bad_variables_are_named(cli, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    assert cause in cli.fails("plan", "--from", SAMPLE)


@pytest.mark.parametrize(
    "line", ["password: *hunter2", "password: !hunter2", "url: x://:hunter2@h"]
)
def test_a_mistyped_secret_is_not_repeated(cli, line):
    assert "hunter2" not in cli.fails("plan", "--config", cli.file(f"redis:\n  {line}\n"))


def nest(name, text):
    return "".join(f"{'  ' * n}{part}:\n" for n, part in enumerate(name.split(".")))[:-1] + text


@pytest.mark.parametrize("empty", ["", " null", ' ""'])
def test_any_setting_left_empty_has_its_default(cli, empty):
    for name in setting_names():
        assert load_settings(str(cli.file(nest(name, empty)))) == Settings(), name


def test_null_in_any_variable_restores_the_default():
    for name in setting_names():
        variable = f"TRIMTAB_{name.replace('.', '__').upper()}"
        assert settings_from({variable: "null"}) == Settings(), name


def test_null_in_a_variable_undoes_the_file(cli):
    file = cli.file("interval: 5m\nexclude_namespaces: [a]\nscoring: {high: 2}")
    nulls = {f"TRIMTAB_{name}": "null" for name in ("INTERVAL", "EXCLUDE_NAMESPACES", "SCORING")}
    settings = settings_from(nulls, str(file))
    assert settings == Settings()
    assert not settings.covers("kube-system")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("kafka: {retention: 1d}", {"kafka": {"retention": "24h"}}),
        ("planning: {max_in_flight: 010}", {"planning": {"max_in_flight": 10}}),
        ("planning: {evict: on, autoscaled: no}", {"planning": {"evict": 1, "autoscaled": 0}}),
        ("redis: {password: 0123}", {"redis": {"password": "0123"}}),
        ("exclude_namespaces: [2024, 2024-01-01]", {"exclude_namespaces": ["2024", "2024-01-01"]}),
        ("scoring.judgments.cpu/memory: 3", {"scoring": {"judgments": {"cpu/memory": 3}}}),
        (
            "metrics.prometheus.headers.X-Org: a",
            {"metrics": {"prometheus": {"headers": {"X-Org": "a"}}}},
        ),
        ("metrics.prometheus.headers: {X-Org: , X-Key: ''}", {}),
        ("scoring.high: 2\nscoring: {low: 0.5}", {"scoring": {"high": 2, "low": 0.5}}),
        (
            "metrics:\n  prometheus.headers: {X.Org: 42}",
            {"metrics": {"prometheus": {"headers": {"X.Org": "42"}}}},
        ),
    ],
)
def test_settings_as_people_write_them(cli, written, meant):
    assert load_settings(str(cli.file(written))) == Settings(**meant)


@pytest.mark.parametrize(
    ("written", "windows"),
    [
        ('["Sat,Sun 01:00-05:00"]', ["Sat,Sun 01:00-05:00"]),
        ("Sat,Sun 01:00-05:00", ["Sat,Sun 01:00-05:00"]),
        ('["Sat", "Sun 01:00-05:00"]', ["Sat", "Sun 01:00-05:00"]),
        ("\n  - Sat\n  - Sun 01:00-05:00", ["Sat", "Sun 01:00-05:00"]),
        ("[09:00-12:00,13:00-17:00]", ["09:00-12:00", "13:00-17:00"]),
        ("[Fri 20:00-24:00, Sat,Sun]", ["Fri 20:00-24:00", "Sat", "Sun"]),
    ],
)
def test_windows_that_read_only_one_way(cli, written, windows):
    file = cli.file(f"planning:\n  windows: {written}")
    assert list(load_settings(str(file)).planning.windows) == windows


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("url: 'http://me:hunter2@p', token: hunter2", "password in url and token each"),
        ("url: 'http://me:hunter2@p', token_file: t", "password in url and token_file each"),
        ("url: 'http://me:hunter2@p', headers: {authorization: a}", "url and Authorization"),
        ("token: hunter2, headers: {Authorization: hunter2}", "token and Authorization"),
        ("headers: {Authorization Bearer hunter2}", "name is not valid"),
        ('headers: {X-Key: "hunter2\\nX: y"}', "one line of ASCII"),
        ('token: "hunter2\\nX: y"', "one line of ASCII"),
        ("headers: {X-Key: [hunter2]}", "must be text"),
        ("headers: {content_length: 3}", "Trimtab sets it"),
        ("headers: 'X-Key: hunter2'", "`key: value` pairs"),
        ("headers: {Content-Length: 3}", "Trimtab sets it"),
    ],
)
def test_what_cannot_be_sent_to_prometheus_is_refused_and_not_repeated(cli, given, cause):
    file = cli.file(f"metrics: {{prometheus: {{{given}}}}}")
    message = cli.fails("plan", "--from", SAMPLE, "--config", file)
    assert cause in message
    assert "hunter2" not in message


def test_a_null_variable_takes_away_the_files_header(cli):
    file = cli.file("metrics.prometheus.headers: {X-Scope-OrgID: a}")
    variables = {"TRIMTAB_METRICS__PROMETHEUS__HEADERS__X_SCOPE_ORGID": "null"}
    assert settings_from(variables, str(file)).metrics.prometheus.headers == {}


def test_a_variable_overrides_a_header_in_any_case(cli):
    file = cli.file("metrics.prometheus.headers: {X-Scope-OrgID: a, X-Key: b}")
    variables = {"TRIMTAB_METRICS__PROMETHEUS__HEADERS": '{"x-scope-orgid": "c\\n"}'}
    headers = settings_from(variables, str(file)).metrics.prometheus.headers
    assert {name: value.get_secret_value() for name, value in headers.items()} == {
        "x-scope-orgid": "c",
        "X-Key": "b",
    }
