import os
import uuid

import pytest

from tests.cluster.temporal import Temporal
from tests.temporal.support import Shop


@pytest.fixture(scope="session")
def temporal_server():
    with Temporal() as server:
        yield server


@pytest.fixture(autouse=True)
def _no_real_temporal(monkeypatch, closed_port):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("TEMPORAL_ADDRESS", closed_port.removeprefix("http://"))


@pytest.fixture
def queue(temporal_server, monkeypatch):
    """A task queue of this test's own, on the server that the environment then leads to."""
    for name, value in temporal_server.settings.items():
        monkeypatch.setenv(name, value)
    return uuid.uuid4().hex


@pytest.fixture
def shop():
    return Shop()
