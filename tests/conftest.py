import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    f"tests.support.{name}"
    for name in ("browser", "cli", "lab", "pipeline", "recordings", "servers")
]

KAFKA_FIXTURES = {"lab_kafka", "lab_redis", "on_servers"}
SERVER_FIXTURES = {"browser", "lab", "own_kafka", *KAFKA_FIXTURES}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("servers")
        if KAFKA_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("kafka"))
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test may find the developer's own cluster or settings."""
    for name in list(os.environ):
        if name.startswith(("TRIMTAB_", "KUBERNETES_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
