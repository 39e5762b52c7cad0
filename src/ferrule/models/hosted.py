"""A model behind an HTTP API: a codec, an address, and retries."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

import jiter
from yarl import URL

from ferrule.backoff import backoff
from ferrule.errors import ModelError, UsageError
from ferrule.models.access import Access
from ferrule.models.codec import Codec, Target
from ferrule.models.messages import Reply
from ferrule.models.model import Emit, ModelRequest, Offer, OutputMode, Retrying, ToolSpec
from ferrule.models.profiles import Profile, profile_for, vendor_of
from ferrule.models.providers import PROVIDERS, codec_for
from ferrule.models.transport import Endpoint
from ferrule.models.turns import encode_request, toolkit_for
from ferrule.models.windows import window_of
from ferrule.text import Json, did_you_mean, require_known

_LONGEST_WAIT = 120


class HostedModel:
    """What `"PROVIDER:MODEL"` stands for. Build one yourself to change its settings.

    Args:
        name: `"PROVIDER:MODEL"`, such as `"anthropic:claude-sonnet-5"`.
        base_url: The API's address. By default, the provider's usual variable or public address.
        api_key: By default, the provider's usual variable.
        options: Fields for every request body, such as `{"temperature": 0}`. Objects are merged with Ferrule's
            own, lists extend them, and None removes a field.
        headers: Headers added to every request.
        profile: Corrections to what the model is thought to take, such as `{"strict_tools": False}`.
        window: The context window in tokens. By default it is told from the model's name, where that is well known.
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
        profile: Mapping[str, Any] | None = None,
        window: int | None = None,
        price: tuple[float, float] | None = None,
        retries: int = 3,
        timeout: float = 600,
        max_reply_bytes: int = 64 * 2**20,
    ) -> None:
        prefix, _, model = name.partition(":")
        if prefix not in PROVIDERS or not model:
            hint = "" if prefix in PROVIDERS else did_you_mean(prefix, [*PROVIDERS, "local"])
            raise UsageError(
                f'Unknown model {name!r}.{hint} Use "local", or "PROVIDER:MODEL" with one of {", ".join(PROVIDERS)}.'
            )
        self.name, self._price, self._retries = name, price, retries
        self.window = window or window_of(prefix, model)
        codec = codec_for(PROVIDERS[prefix])
        own_options = _own_options(options or {}, codec)
        self._access = access = Access(prefix, model, base_url, api_key, streams=own_options.get("stream") is not False)
        # Bedrock's signature covers the path exactly as it is escaped.
        url = URL(access.url, encoded=prefix == "bedrock")
        self._endpoint = Endpoint(url, timeout=timeout, max_bytes=max_reply_bytes)
        self._headers = _headers(access.headers, headers or {})
        self._signer = None
        if access.region:
            from ferrule.models.aws import Signer

            self._signer = Signer(access.url, access.region)

        guess = profile_for(codec.dialect, prefix, access.host, model)
        provider = f"{codec.dialect}@{access.site}/{vendor_of(codec.dialect, model)}".rstrip("/")
        self._target = Target(codec, model, provider, _corrected(guess, profile or {}), own_options)

    def __repr__(self) -> str:
        return f"HostedModel({self.name!r})"

    @property
    def most_tools(self) -> int | None:
        return self._target.profile.most_tools

    def output_mode(self, output: ToolSpec, tools: Offer) -> OutputMode:
        return "native" if toolkit_for(tools, output, self._target).output else "tool"

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        if self._access.lack:
            raise ModelError(f"{self.name} needs {self._access.lack}.")
        failures = 0
        while True:
            body, reminder = encode_request(request, self._target)
            try:
                reply = await self._exchange(body, emit, request)
                break
            except ModelError as error:
                from ferrule.models.concessions import concede

                # A 500 is more often a passing fault than a refusal, so the same request is tried first.
                may_pass = error.status == 500 and error.transient and not failures and self._retries > 0
                conceded = None if may_pass else concede(error, request, self._target)
                error.args = (self._explain(error),)
                if conceded:
                    emit(Retrying(f"{error} Trying again without {conceded}.", 0))
                    continue
                delay = backoff(failures, first=0.5, longest=8) if error.retry_after is None else error.retry_after
                if not error.transient or failures >= self._retries or delay > _LONGEST_WAIT:
                    raise
                failures += 1
                emit(Retrying(str(error), delay))
            await asyncio.sleep(delay)
        reply.provider, reply.model, reply.reminder = self._target.provider, self.name, reminder
        if self._price and reply.usage.total_tokens:
            reply.cost = (reply.usage.input_tokens * self._price[0] + reply.usage.output_tokens * self._price[1]) / 1e6
        return reply

    async def _exchange(self, body: bytes, emit: Emit, request: ModelRequest) -> Reply:
        reader, sent = self._target.codec.reader(emit), body
        reader.streams_arguments = request.streams_arguments
        reader.tools = request.tools.sizes.keys()
        while True:
            headers = await self._signer.sign(sent, self._headers) if self._signer else self._headers
            reply = await self._endpoint.post(sent, headers, reader)
            if not (fields := reader.continuation()):
                return reply
            sent = b"%b,%b" % (body[:-1], jiter.to_json(fields)[1:])

    def _explain(self, error: ModelError) -> str:
        message, access = str(error).rstrip("."), self._access
        if len(access.key) >= 8:
            message = message.replace(access.key, "[API key]")  # Some servers echo a key that they refuse.
        if error.status:
            message = f"HTTP {error.status}: {message}"
        if error.status in (401, 403) and access.key_variable:
            message += f". Check {access.key_variable}"
        elif "v1/responses" in message and self._target.codec.dialect == "openai-chat":
            message += f'. Use "{self.name.replace("-chat:", ":", 1)}"'
        elif "in streaming mode" in message:
            message += '. Use HostedModel(..., options={"stream": False})'
        elif error.status == 404:
            message += f". Check the model's name and {access.url_variable}"
        elif error.retry_after and error.retry_after > _LONGEST_WAIT:
            message += f". Try again in {error.retry_after:.0f} s"
        return f"{self.name} at {self._endpoint.url.origin()}: {message}."


def _headers(own: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    usual = {"Content-Type": "application/json", "User-Agent": "ferrule", **own}
    spelling = {name.lower(): name for name in usual}
    return usual | {spelling.get(name.lower(), name): value for name, value in given.items()}


def _own_options(options: Mapping[str, Any], codec: Codec) -> Json:
    for name in codec.reserved:
        if name in options:
            raise UsageError(f"options cannot set {name!r}, which holds the conversation.")
    try:
        own: Json = jiter.from_json(jiter.to_json(dict(options), allow_inf_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"options must be JSON ({error}).") from None
    return own


def _corrected(profile: Profile, corrections: Mapping[str, Any]) -> Profile:
    require_known("profile field", corrections, Profile._fields)
    hashable: Json = {name: tuple(value) if isinstance(value, list) else value for name, value in corrections.items()}
    if not isinstance(hashable.get("cache_points", ()), tuple):
        raise UsageError('cache_points is a list of "tools", "system" and "messages". An empty one turns caching off.')
    return profile._replace(**hashable)
