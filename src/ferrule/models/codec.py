"""What a provider's wire format has to supply. A codec does no I/O."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jiter

from ferrule.errors import ModelError
from ferrule.models.messages import Message, Reply, ToolCall
from ferrule.models.model import Emit, ModelRequest, ToolSpec
from ferrule.text import Json, shorten

VIEWABLE_IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})

_TRANSIENT_STATUSES = frozenset({408, 409, 429})
_OUT_OF_CREDIT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
)


@dataclass(frozen=True, slots=True, eq=False)
class Target:
    """The model that a request is for."""

    model: str
    host: str
    provider: str
    """Opaque parts are sent only if their reply names this provider."""
    options: Mapping[str, Any]


class Reader(Protocol):
    """Builds one reply from a response body."""

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes of a stream, split anywhere."""

    def feed_whole(self, body: Json) -> None:
        """Take a response that was not streamed."""

    def close(self) -> Reply:
        """The reply, or a transient `ModelError` if the body ended before it did."""


class Codec(Protocol):
    @property
    def dialect(self) -> str: ...

    def tools(self, specs: Sequence[ToolSpec]) -> list[Json]:
        """Tool definitions, as the provider's SDK takes them."""

    def read_call(self, item: Json) -> ToolCall | None:
        """The call in one item of a provider's reply, if the item is a call of this dialect."""

    def message(self, message: Message, target: Target | None) -> list[Json]:
        """One message as history items. With no target, the caller owns the history: ids stay as they are."""

    def body(self, request: ModelRequest, target: Target) -> bytes: ...

    def reader(self, emit: Emit) -> Reader: ...


def encode_tools(codec: Codec, request: ModelRequest) -> bytes:
    offer = request.tools
    if (encoded := offer.encoded.get(codec.dialect)) is None:
        encoded = offer.encoded[codec.dialect] = jiter.to_json(codec.tools(offer.specs))
    return encoded


def encode_history(codec: Codec, request: ModelRequest, target: Target, lead: Sequence[Json] = ()) -> bytes:
    """The history as a JSON array. Only messages that this target has not been sent yet are encoded."""
    items = [jiter.to_json(item) for item in lead]
    for message in request.messages:
        if (encoded := message.encoded.get(target)) is None:
            encoded = message.encoded[target] = jiter.to_json(codec.message(message, target))[1:-1]
        if encoded:
            items.append(encoded)
    return b"[%b]" % b",".join(items)


def encode_body(encoded: Iterable[tuple[bytes, bytes]], fields: Json, options: Mapping[str, Any]) -> bytes:
    """An object with members that are already JSON, then the fields. An option of None removes a field."""
    if options:
        fields = {key: value for key, value in {**fields, **options}.items() if value is not None}
    return b"{%b%b" % (b"".join([b'"%b":%b,' % member for member in encoded]), jiter.to_json(fields)[1:])


def arguments_text(arguments: Any) -> str:
    """Arguments as JSON text, whether the provider sent text or a value."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else jiter.to_json(arguments).decode()


def arguments_object(call: ToolCall) -> Json:
    """Arguments fit to replay: providers refuse a history whose calls do not hold an object."""
    try:
        value = jiter.from_json(call.arguments.encode() or b"{}", allow_inf_nan=False)
        jiter.to_json([[[[[[[[value]]]]]]]], allow_inf_nan=False)  # It must still encode inside a message.
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"invalid_json": shorten(call.arguments, 2000)}


def provider_error(body: Any, status: int | None) -> ModelError:
    """The error in a response. `status` is None for one inside a stream that names no status."""
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    described = str(error)
    transient = status is None or status >= 500 or status in _TRANSIENT_STATUSES
    return ModelError(
        shorten(" ".join(str(message).split()), 500),
        status=status,
        transient=transient and not any(code in described for code in _OUT_OF_CREDIT),
    )


def ended_early() -> ModelError:
    return ModelError("the stream ended before the reply did", transient=True)
