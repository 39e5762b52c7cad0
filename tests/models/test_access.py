"""Addresses, keys and credentials. No test here sends a request anywhere but to loopback."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from ferrule.errors import ModelError, UsageError
from ferrule.models import HostedModel, resolve_model
from ferrule.models.access import Access

AZURE = "https://mine.openai.azure.com"


@pytest.fixture
def bare(providers, monkeypatch):
    """No address, key or region is set."""
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
        monkeypatch.delenv(f"{name}_BASE_URL")
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.delenv(f"{name}_API_KEY")
    for name in ("ENDPOINT_URL_BEDROCK_RUNTIME", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setattr("ferrule.models.transport.Endpoint.post", None)
    return providers["openai"]


@pytest.mark.parametrize(
    ("name", "base_url", "expected"),
    [
        ("openai:m", None, "https://api.openai.com/v1/responses"),
        ("openai-chat:m", "http://box:8000/v1/", "http://box:8000/v1/chat/completions"),
        ("anthropic:m", None, "https://api.anthropic.com/v1/messages"),
        ("gemini:m", None, "https://generativelanguage.googleapis.com/v1/interactions"),
        ("gemini:gemini-pro-latest", None, "https://generativelanguage.googleapis.com/v1beta/interactions"),
        ("ollama:m", None, "http://127.0.0.1:11434/v1/chat/completions"),
        ("ollama:m", "box", "http://box:11434/v1/chat/completions"),
        ("azure:m", AZURE, f"{AZURE}/openai/v1/responses"),
        ("openai:m", f"{AZURE}/openai/v1/", f"{AZURE}/openai/v1/responses"),
        (
            "azure-chat:m",
            f"{AZURE}/openai/deployments/m?api-version=1",
            f"{AZURE}/openai/deployments/m/chat/completions?api-version=1",
        ),
        (
            "bedrock:arn:aws:bedrock:us-east-2:1:x/y",
            None,
            "https://bedrock-runtime.us-east-2.amazonaws.com/model/arn%3Aaws%3Abedrock%3Aus-east-2%3A1%3Ax%2Fy/converse-stream",
        ),
    ],
)
def test_addresses(bare, name, base_url, expected):
    assert Access(*name.split(":", 1), base_url, "key").url == expected


def test_azure_takes_a_key_or_an_entra_token(bare):
    assert Access("openai", "m", AZURE, "key").headers == {"api-key": "key"}
    assert Access("azure", "m", AZURE, "eyJ0").headers == {"Authorization": "Bearer eyJ0"}


@pytest.mark.parametrize(
    ("prefix", "variable"),
    [
        ("openai", "OPENAI_API_KEY"),
        ("openai-chat", "OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("azure", "AZURE_OPENAI_ENDPOINT"),
        ("bedrock", "AWS_REGION"),
    ],
)
async def test_what_is_missing_is_named(bare, prefix, variable):
    with pytest.raises(ModelError, match=rf"^{prefix}:m needs .*{variable}"):
        await bare.ask(model=HostedModel(f"{prefix}:m"))


def test_the_region_comes_from_the_aws_profile(bare, tmp_path):
    (tmp_path / "aws-config").write_text("[default]\nregion = ap-south-1\n")
    assert Access("bedrock", "m", None, None).host == "bedrock-runtime.ap-south-1.amazonaws.com"


async def test_a_header_replaces_ours_however_it_is_spelled(provider):
    await provider.sent(model=provider.model(headers={"user-agent": "mine", "X-Team": "a"}))
    assert provider.server.requests[0].headers.items() >= {"user-agent": "mine", "x-team": "a"}.items()


async def test_aws_credentials_are_found_and_renewed_off_the_loop(bedrock, monkeypatch):
    from botocore.credentials import DeferredRefreshableCredentials

    threads = []

    def renew():
        threads.append(threading.current_thread())
        expiry = datetime.now(UTC) + timedelta(minutes=5 if len(threads) == 1 else 600)
        return {"access_key": f"id{len(threads)}", "secret_key": "s", "token": "t", "expiry_time": expiry.isoformat()}

    monkeypatch.setattr(
        "botocore.session.Session.get_credentials", lambda _: DeferredRefreshableCredentials(renew, "test")
    )
    model = bedrock.model()
    for _ in range(3):
        await bedrock.sent(model=model)
    keys = [request.headers["authorization"].split("Credential=")[1][:3] for request in bedrock.server.requests]
    assert keys == ["id1", "id2", "id2"]
    assert threading.current_thread() not in threads


async def test_a_bedrock_token_needs_no_credentials(bedrock, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-token")
    monkeypatch.setattr("botocore.session.Session.get_credentials", None)
    await bedrock.sent()
    assert bedrock.server.requests[0].headers["authorization"] == "Bearer a-token"


async def test_no_aws_credentials(bedrock, monkeypatch):
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda _: None)
    with pytest.raises(ModelError, match=r"no AWS credentials\. Set AWS_BEARER_TOKEN_BEDROCK"):
        await bedrock.ask()


@pytest.mark.parametrize(
    ("model", "advice"), [("antropic:m", "Did you mean 'anthropic'"), ("gpt-5", "PROVIDER:MODEL"), (5, "not a model")]
)
def test_unknown_models(model, advice):
    with pytest.raises(UsageError, match=advice):
        resolve_model(model)
