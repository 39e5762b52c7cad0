"""A model behind an HTTP API: a codec, an address, and retries."""

from __future__ import annotations

import asyncio
import itertools
import os
from collections.abc import Mapping
from typing import Any

from ferrule.backoff import backoff
from ferrule.errors import ModelError, UsageError
from ferrule.models.codec import Target
from ferrule.models.messages import Reply
from ferrule.models.model import Emit, ModelRequest, Retrying
from ferrule.models.providers import CODECS, PROVIDERS
from ferrule.text import did_you_mean

_LONGEST_WAIT = 120


class HostedModel:
    """What `"PROVIDER:MODEL"` stands for. Build one yourself to change its settings.

    Args:
        name: `"PROVIDER:MODEL"`, such as `"anthropic:claude-sonnet-5"`.
        base_url: The API's address. By default, the provider's usual variable or public address.
        api_key: By default, the provider's usual variable.
        options: Fields added to every request body, such as `{"temperature": 0}`. None removes a field.
        headers: Headers added to every request.
        window: The context window in tokens, if it is small enough to matter.
        price: US dollars for a million input tokens and a million output tokens, where the list price is wrong.
        retries: How often a transient failure is tried again.
        timeout: The seconds that one reply may take.
        max_reply_bytes: The size at which a response is given up as endless.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        window: int | None = None,
        price: tuple[float, float] | None = None,
        retries: int = 3,
        timeout: float = 600,
        max_reply_bytes: int = 64 * 2**20,
    ) -> None:
        from ferrule.models.transport import Endpoint  # aiohttp takes a tenth of a second to import.

        prefix, _, model = name.partition(":")
        if prefix not in PROVIDERS or not model:
            hint = "" if prefix in PROVIDERS else did_you_mean(prefix, [*PROVIDERS, "local"])
            raise UsageError(
                f'Unknown model {name!r}.{hint} Use "local", or "PROVIDER:MODEL" with one of {", ".join(PROVIDERS)}.'
            )
        self.name, self.window, self._price, self._retries = name, window, price, retries
        self._provider = provider = PROVIDERS[prefix]
        self._codec = CODECS[provider.dialect]

        base_url = (base_url or os.environ.get(provider.url_variable) or provider.default_url).strip()
        base_url = provider.tidy_url(base_url.rstrip("/"))
        try:
            self._endpoint = Endpoint(base_url + provider.path, timeout=timeout, max_bytes=max_reply_bytes)
        except ValueError as error:
            raise UsageError(
                f"The address of {name} is not an http(s) URL. Check {provider.url_variable} or base_url=."
            ) from error
        host = self._endpoint.url.host or ""
        self._target = Target(model, host, f"{provider.dialect}@{host}", dict(options or {}))

        key = api_key or next(filter(None, map(os.environ.get, provider.key_variables)), "")
        self._key = key.strip()
        if not self._key.isprintable():
            raise UsageError(f"The API key for {name} holds a line break or a control character. Copy it again.")
        self._lacks_key = bool(provider.key_variables) and not self._key and base_url == provider.default_url
        self._headers = {"Content-Type": "application/json", "User-Agent": "ferrule", **provider.headers}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        self._headers |= headers or {}

    def __repr__(self) -> str:
        return f"HostedModel({self.name!r})"

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        if self._lacks_key:
            raise ModelError(f"{self.name} needs an API key. Set {self._provider.key_variables[0]}.")
        body = self._codec.body(request, self._target)
        for attempt in itertools.count():
            try:
                reply = await self._endpoint.post(body, self._headers, self._codec.reader(emit))
                break
            except ModelError as error:
                error.args = (self._explain(error),)
                delay = error.retry_after or backoff(attempt, first=0.5, longest=8)
                if not error.transient or attempt >= self._retries or delay > _LONGEST_WAIT:
                    raise
                emit(Retrying(str(error), delay))
            await asyncio.sleep(delay)
        reply.provider, reply.model = self._target.provider, self.name
        if self._price and reply.usage.total_tokens:
            reply.cost = (reply.usage.input_tokens * self._price[0] + reply.usage.output_tokens * self._price[1]) / 1e6
        return reply

    def _explain(self, error: ModelError) -> str:
        message = str(error).rstrip(".")
        if len(self._key) >= 8:
            message = message.replace(self._key, "[API key]")  # Some servers echo a key that they refuse.
        if error.status:
            message = f"HTTP {error.status}: {message}"
        if error.status in (401, 403) and self._provider.key_variables:
            message += f". Check {self._provider.key_variables[0]}"
        elif error.status == 404:
            message += f". Check the model's name and {self._provider.url_variable}"
        elif error.retry_after and error.retry_after > _LONGEST_WAIT:
            message += f". Try again in {error.retry_after:.0f} s"
        return f"{self.name} at {self._endpoint.url.origin()}: {message}."
