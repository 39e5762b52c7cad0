"""Where a provider is and what it takes for a key, from arguments or from its usual variables."""

from __future__ import annotations

import os
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

from ferrule.errors import UsageError
from ferrule.extras import require_extra
from ferrule.models.profiles import is_azure
from ferrule.models.providers import PROVIDERS

_ANTHROPIC_VERSION = "2026-10-21"


class _Variables(NamedTuple):
    url: tuple[str, ...]
    default_url: str = ""
    key: tuple[str, ...] = ()
    headers: tuple[tuple[str, str], ...] = ()


_OPENAI = _Variables(
    ("OPENAI_BASE_URL",),
    "https://api.openai.com/v1",
    ("OPENAI_API_KEY",),
    (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")),
)
_VARIABLES = {
    "openai": _OPENAI,
    "azure": _Variables(("AZURE_OPENAI_ENDPOINT",), key=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")),
    "ollama": _Variables(("OLLAMA_HOST",), "http://127.0.0.1:11434"),
    "anthropic": _Variables(
        ("ANTHROPIC_BASE_URL",), "https://api.anthropic.com", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    ),
    "gemini": _Variables(
        ("GOOGLE_GEMINI_BASE_URL",), "https://generativelanguage.googleapis.com", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "bedrock": _Variables(("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"), key=("AWS_BEARER_TOKEN_BEDROCK",)),
}


class Access:
    """The address and headers for one model."""

    def __init__(
        self, prefix: str, model: str, base_url: str | None, api_key: str | None, *, streams: bool = True
    ) -> None:
        family = prefix.removesuffix("-chat")
        variables = _VARIABLES[family]
        self.url_variable = variables.url[0]
        usual = os.environ.get(_first_set(variables.url) or "") or variables.default_url
        # A key in the environment is for the provider, or for the address beside it, and no other host gets it.
        # Azure and Bedrock have no one address to compare with, so theirs go to any.
        host = _host(base_url or usual)
        is_elsewhere = host != _host(usual) and not host.endswith(_host(variables.default_url))
        self.key_variable = "api_key=" if is_elsewhere else _first_set(variables.key) or next(iter(variables.key), None)
        self.key = (api_key or os.environ.get(self.key_variable or "", "")).strip()
        if not self.key.isprintable():
            raise UsageError(f"The API key for {prefix} holds a line break or a control character. Copy it again.")
        self.lack: str | None = None
        """What is missing. It is reported with the first request, so that a chain can fall back."""
        self.region: str | None = None
        """Set if requests are to be signed for AWS."""
        base = (base_url or usual).strip()
        if family == "bedrock":
            base = self._bedrock_base(model, base)
        elif not base:
            base, self.lack = "https://azure.invalid", f"an address. Set {self.url_variable}"
        elif variables.key and not self.key and (base.rstrip("/") == variables.default_url or family == "azure"):
            self.lack = f"an API key. Set {' or '.join(variables.key)}"  # A server of one's own often has none.

        if family == "ollama" and "://" not in base:
            base = f"http://{base}" if ":" in base else f"http://{base}:11434"
        if not (address := _split(base)):
            raise UsageError(
                f"The address of {prefix}:{model} is not an http(s) URL. Check {self.url_variable} or base_url=."
            )
        self.host = address.hostname or ""
        self.site = self.host + (f":{address.port}" if address.port else "")
        on_azure = family == "azure" or (family == "openai" and is_azure(self.host))
        path = _path(prefix, model, address.path.rstrip("/"), on_azure)
        self.url = address._replace(path=path if streams else path.removesuffix("-stream")).geturl()

        self.headers = {name: os.environ[variable] for name, variable in variables.headers if os.environ.get(variable)}
        if family == "anthropic":
            self.headers["anthropic-version"] = _ANTHROPIC_VERSION
        is_entra = self.key.startswith("eyJ") or (not api_key and self.key_variable == "AZURE_OPENAI_AD_TOKEN")
        if self.key and family == "gemini":
            self.headers["x-goog-api-key"] = self.key
        elif self.key and on_azure and not is_entra:
            self.headers["api-key"] = self.key
        elif self.key:
            self.headers["Authorization"] = f"Bearer {self.key}"

    def _bedrock_base(self, model: str, base: str) -> str:
        from ferrule.models.aws import find_region

        require_extra("Bedrock needs", "bedrock", "botocore")
        if base and self.key:
            return base
        if not (region := find_region(model, base)):
            self.lack = "a region. Set AWS_REGION"
        elif not self.key:
            self.region, self.key_variable = region, "the AWS credentials and their permissions"
        suffix = "amazonaws.com.cn" if region and region.startswith("cn-") else "amazonaws.com"
        return base or f"https://bedrock-runtime.{region or 'unknown'}.{suffix}"


def _first_set(variables: tuple[str, ...]) -> str | None:
    return next(filter(os.environ.get, variables), None)


def _host(url: str) -> str:
    """After a dot, so that a region's, such as eu.api.openai.com, ends in its provider's."""
    return f".{address.hostname}" if (address := _split(url.strip())) else ""


def _split(url: str) -> SplitResult | None:
    try:
        address = urlsplit(url)
        return address if address.scheme in ("http", "https") and address.hostname and address.port != 0 else None
    except ValueError:
        return None


def _path(prefix: str, model: str, base: str, on_azure: bool) -> str:
    base = quote(base, safe="/%:@")
    if prefix == "anthropic":
        return f"{base}/v1/messages"
    if prefix == "bedrock":
        return f"{base}/model/{quote(model, safe='')}/converse-stream"
    if prefix == "gemini":
        version = os.environ.get("GOOGLE_GENAI_API_VERSION") or ("beta" if model.endswith("-latest") else "v1")
        return f"{base}/{'v1beta' if version == 'beta' else version}/interactions"
    if prefix == "ollama":
        base = base.removesuffix("/v1") + "/v1"
    elif on_azure and base in ("", "/openai"):
        base = "/openai/v1"
    return f"{base}/responses" if PROVIDERS[prefix] == "openai" else f"{base}/chat/completions"
