import os
import signal
import socket

import pytest
from hypothesis import settings

from tests.helpers import Bank
from tests.loopback import Loopback

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "GEMINI_", "GOOGLE_", "AZURE_", "AWS_")


@pytest.fixture(autouse=True)
def _no_real_providers(request, monkeypatch):
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(autouse=True)
def _no_downloads(request, monkeypatch, tmp_path_factory):
    """Search is by keywords whether or not its extra is installed, and its cache is never the developer's own."""
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("FERRULE_EMBEDDER", "" if request.node.get_closest_marker("model") else "off")


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def server(monkeypatch):
    """A scripted server, which the providers' usual variables point to."""
    with Loopback() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test-openai-key")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-anthropic-key")
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def postgres():
    """For tests marked `cluster`. One that stops it starts it again."""
    from tests.cluster.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty store. More options can follow an &."""
    postgres.start()
    return f"{postgres.url()}?schema=store_{os.urandom(6).hex()}"


@pytest.fixture
def closed_port():
    """The address of a loopback port that is ours, and on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"
