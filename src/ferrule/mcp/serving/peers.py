"""JSON-RPC with one client, over any transport.

The SDK's transports and dispatcher take twice as long for a call as the whole pipeline does, so these few methods are
served here. The rules of the stateless revision, and the constants, are still the SDK's.
"""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import jiter
from mcp_types import INVALID_REQUEST, PARSE_ERROR

from ferrule.mcp.sizes import excess_of
from ferrule.text import Json

Send: TypeAlias = Callable[[Json], None]
MESSAGE_BYTES = 16 * 2**20


class Refusal(Exception):
    """A JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        self.code, self.message, self.data = code, message, data

    def answer(self, request_id: object) -> Json:
        error = {"code": self.code, "message": self.message} | ({} if self.data is None else {"data": self.data})
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def decoded(data: bytes) -> Json:
    """A request, a notification or a response. Numbers keep all their digits."""
    if excess := excess_of(data, MESSAGE_BYTES):
        raise Refusal(INVALID_REQUEST, f"The message has {excess}.")
    try:
        message = jiter.from_json(data, float_mode="lossless-float")
    except ValueError:
        try:  # With a lone surrogate or deep nesting it still has an id, and the pipeline says what is wrong.
            message = json.loads(data)
        except RecursionError:
            raise Refusal(PARSE_ERROR, "The message is nested too deeply.") from None
        except ValueError:
            raise Refusal(PARSE_ERROR, "The message is not JSON.") from None
    if not (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and type(message.get("id", 0)) in (int, str)
        and (isinstance(message["method"], str) if "method" in message else "id" in message)
    ):
        raise Refusal(INVALID_REQUEST, "The message must be one JSON-RPC 2.0 request, notification or response.")
    return message


def encoded(message: Json) -> bytes:
    try:
        return jiter.to_json(message)
    except ValueError:  # A lone surrogate of the client's own.
        return json.dumps(message, default=float).encode()


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def member(holder: Json, name: str) -> Json:
    """An object that may have been left out."""
    return value if isinstance(value := holder.get(name), dict) else {}


@dataclass(slots=True, eq=False)
class Peer:
    """A client: a stdio connection, an HTTP session, or one stateless HTTP request."""

    user: str
    version: str | None = None
    """What the handshake agreed on. None if there was none."""
    can_elicit: bool = False
    wants_logs: bool = False
    tasks: dict[object, asyncio.Task[Any]] = field(default_factory=dict)
    """Its requests under way, by id."""
    _questions: dict[object, asyncio.Future[Json]] = field(default_factory=dict)
    _ids: itertools.count[int] = field(default_factory=itertools.count)
    _has_left: bool = False

    def track(self, request_id: object, task: asyncio.Task[Any]) -> None:
        self.tasks[request_id] = task
        task.add_done_callback(lambda _: self.tasks.get(request_id) is task and self.tasks.pop(request_id))

    def take(self, message: Json) -> None:
        """A notification, or the response to a question."""
        if "method" not in message:
            if (question := self._questions.get(message["id"])) and not question.done():
                question.set_result(member(message, "result"))
        elif message["method"] == "notifications/cancelled":
            request_id = member(message, "params").get("requestId")
            if isinstance(request_id, int | str) and (task := self.tasks.get(request_id)):
                cancel_once(task)

    async def ask(self, send: Send, question: Json, seconds: float) -> Json:
        """The result, which is empty if the client failed, left or took too long."""
        if self._has_left:
            return {}
        question_id = f"ferrule-{next(self._ids)}"
        self._questions[question_id] = answer = asyncio.get_running_loop().create_future()
        send({"jsonrpc": "2.0", "id": question_id, **question})
        try:
            await asyncio.wait([answer], timeout=seconds)
        finally:
            del self._questions[question_id]
            if not answer.done():
                send(notification("notifications/cancelled", {"requestId": question_id}))
        return answer.result() if answer.done() else {}

    def leave(self) -> None:
        """No more answers will come."""
        self._has_left = True
        for question in self._questions.values():
            if not question.done():
                question.set_result({})

    def cancel(self) -> None:
        for task in self.tasks.values():
            cancel_once(task)


def cancel_once(task: asyncio.Task[Any]) -> None:
    """A second cancel would interrupt the recording of the first."""
    if not task.cancelling():
        task.cancel()
