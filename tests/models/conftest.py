import pytest

from tests.models.provider import Provider
from tests.models.wires import WIRES


@pytest.fixture(params=WIRES, ids=repr)
def wire(request):
    return request.param


@pytest.fixture
def providers(server, monkeypatch, tmp_path):
    """Every provider by dialect, all on one loopback server, with dummy keys."""
    variables = {
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "GEMINI_API_KEY": "test-gemini-key",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": server.url,
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "test-id",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_CONFIG_FILE": str(tmp_path / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "aws-credentials"),
        "BOTO_CONFIG": str(tmp_path / "boto-config"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("ferrule.models.hosted.backoff", lambda *_, **__: 0.001)
    return {wire.dialect: Provider(wire, server) for wire in WIRES}


@pytest.fixture
def provider(wire, providers):
    return providers[wire.dialect]


def _fixture_for(dialect):
    return pytest.fixture(lambda providers: providers[dialect])


chat, responses = _fixture_for("openai-chat"), _fixture_for("openai")
anthropic, gemini, bedrock = _fixture_for("anthropic"), _fixture_for("gemini"), _fixture_for("bedrock")
