"""The methods of MCP that a server of tools has, in the revisions with a handshake and in the stateless one."""

from __future__ import annotations

import asyncio
import importlib.metadata
import itertools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request, validate_mcp_param_headers
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, PROTOCOL_VERSION_META_KEY, SERVER_INFO_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from ferrule.errors import FerruleError
from ferrule.invisible import exposed
from ferrule.mcp.serving.peers import Peer, Refusal, Send, member, notification
from ferrule.mcp.serving.service import Service
from ferrule.policy import Request
from ferrule.runtime.progress import CallProgress
from ferrule.text import Json, call_text, shorten

logger = logging.getLogger("ferrule.serve")

LISTEN = "subscriptions/listen"
TOOLS_CHANGED = "notifications/tools/list_changed"
_PAGE = 100
_ANSWER_SECONDS = 600
_INFO = {"name": "ferrule", "version": importlib.metadata.version("ferrule")}
_CAPABILITIES: Json = {"tools": {"listChanged": True}}
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def is_stateless(message: Json) -> bool:
    return PROTOCOL_VERSION_META_KEY in member(member(message, "params"), "_meta")


class Exchange:
    """One request. `send` takes what is to be said before its answer."""

    def __init__(
        self, service: Service, peer: Peer, message: Json, send: Send, headers: Mapping[str, str] | None = None
    ) -> None:
        self._service, self._peer, self._message, self._send, self._headers = service, peer, message, send, headers
        self._params = member(message, "params")
        self._can_elicit = peer.can_elicit
        opens = message["method"] in ("initialize", "ping")
        self._is_stateless = is_stateless(message) or (peer.version is None and not opens)

    async def answer(self) -> Json:
        request_id = self._message["id"]
        try:
            return {"jsonrpc": "2.0", "id": request_id, "result": await self._result()}
        except Refusal as refusal:
            return refusal.answer(request_id)
        except Exception as error:
            # What it says, such as the store's path, is for whoever runs the server.
            logger.error("A request failed: %s", error, exc_info=not isinstance(error, FerruleError))
            message = f"The server failed with {type(error).__name__}. A write may or may not have taken effect."
            return Refusal(INTERNAL_ERROR, f"{message} The server's log says more.").answer(request_id)

    async def _result(self) -> Json:
        if not self._is_stateless:
            return await self._dispatch(_WITH_HANDSHAKE)
        route = classify_inbound_request(self._message, headers=self._headers)
        if isinstance(route, InboundLadderRejection):
            raise Refusal(route.code, route.message, route.data)
        if not isinstance(route.client_capabilities, dict):
            raise Refusal(INVALID_PARAMS, "The client's capabilities must be an object.")
        self._can_elicit = self._has_forms(route.client_capabilities)
        result = await self._dispatch(_STATELESS)
        return {"resultType": "complete", **result, "_meta": {**result.get("_meta", {}), SERVER_INFO_META_KEY: _INFO}}

    async def _dispatch(self, methods: Mapping[str, Callable[[Exchange], Any]]) -> Json:
        if (method := methods.get(self._message["method"])) is None:
            raise Refusal(METHOD_NOT_FOUND, "Method not found", shorten(self._message["method"], 100))
        result: Json = await method(self)
        return result

    async def initialize(self) -> Json:
        if not isinstance(wanted := self._params.get("protocolVersion"), str):
            raise Refusal(INVALID_PARAMS, "protocolVersion must be text.")
        self._peer.version = wanted if wanted in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
        self._peer.can_elicit = self._has_forms(member(self._params, "capabilities"))
        capabilities: Json = _CAPABILITIES | {"logging": {}}
        return {"protocolVersion": self._peer.version, "capabilities": capabilities, "serverInfo": _INFO}

    async def discover(self) -> Json:
        return {"supportedVersions": MODERN_PROTOCOL_VERSIONS, "capabilities": _CAPABILITIES, **_NOT_CACHED}

    async def ping(self) -> Json:
        return {}

    async def set_level(self) -> Json:
        if (level := self._params.get("level")) not in _LEVELS:
            raise Refusal(INVALID_PARAMS, f"level must be one of {', '.join(_LEVELS)}.")
        self._peer.wants_logs = level in _LEVELS[:2]
        return {}

    async def listen(self) -> Json:
        meta = {"_meta": {SUBSCRIPTION_ID_META_KEY: self._message["id"]}}
        is_wanted = member(self._params, "notifications").get("toolsListChanged") is True
        honoured = {"toolsListChanged": True} if is_wanted else {}
        self._send(notification("notifications/subscriptions/acknowledged", {"notifications": honoured, **meta}))

        def announce() -> None:
            if is_wanted:
                self._send(notification(TOOLS_CHANGED, meta))

        with self._service.watching(self._peer.user, announce):
            await self._service.closing.wait()
        return meta

    async def list_tools(self) -> Json:
        """A cursor names the last tool of its page, so it keeps its place when the list changes."""
        tools = self._service.definitions(self._peer.user)
        start = 0
        if (cursor := self._params.get("cursor")) is not None:
            start = next((at for at, each in enumerate(tools, 1) if each["name"] == cursor), 0)
            if not start:
                raise Refusal(INVALID_PARAMS, "The cursor is not valid, or no longer. List from the start.")
        page = tools[start : start + _PAGE]
        more = {"nextCursor": page[-1]["name"]} if start + _PAGE < len(tools) else {}
        return {"tools": page, **more, **(_NOT_CACHED if self._is_stateless else {})}

    async def call_tool(self) -> Json:
        service, user = self._service, self._peer.user
        name, arguments = self._params.get("name"), self._params.get("arguments")
        if not isinstance(name, str):
            raise Refusal(INVALID_PARAMS, "name must be the name of a tool.")
        if self._is_stateless and self._headers is not None:
            self._check_mirrored(name, member(self._params, "arguments"), self._headers)
        emit = self._reporter()
        while True:
            outcome = await service.call(user, name, arguments, emit)
            if emit:
                await asyncio.sleep(0)  # Its last report may still be queued.
            # The person at the client is the one who made the call, so they are no second person.
            request = next((each for each in outcome.requests if not each.out_of_band), None)
            if request is None or not self._can_elicit:
                break
            if not self._is_stateless:
                answer = await self._peer.ask(self._send, _question(request), _ANSWER_SECONDS)
            # It is found by the request's id, so it holds for this user's very call, once, and needs no other state.
            elif not (answer := member(member(self._params, "inputResponses"), request.id)):
                return {"resultType": "input_required", "inputRequests": {request.id: _question(request)}}
            if answer.get("action") not in ("accept", "decline"):
                break
            if not await service.decide(request, approved=answer["action"] == "accept"):
                self._can_elicit = False  # The answer came too late. One more look says what became of the call.
        return service.result_of(outcome)

    def _check_mirrored(self, name: str, arguments: Json, headers: Mapping[str, str]) -> None:
        schema = self._service.mirrored_schema(self._peer.user, name)
        if schema and (rejection := validate_mcp_param_headers(schema, arguments, headers)):
            raise Refusal(rejection.code, rejection.message)

    def _has_forms(self, capabilities: Json) -> bool:
        modes = capabilities.get("elicitation")
        return self._service.config.elicitation and isinstance(modes, dict) and ("form" in modes or not modes)

    def _reporter(self) -> Callable[[Any], None] | None:
        token = member(self._params, "_meta").get("progressToken")
        if token is None and not self._peer.wants_logs:
            return None
        count = itertools.count(1)

        def report(event: Any) -> None:
            if not isinstance(event, CallProgress):
                return
            if token is None:
                params: Json = {"level": "info", "logger": event.tool, "data": event.text}
                self._send(notification("notifications/message", params))
            else:
                params = {"progressToken": token, "progress": next(count), "message": event.text}
                self._send(notification("notifications/progress", params))

        return report


def _question(request: Request) -> Json:
    """A form with no fields: to accept it is to approve."""
    called = exposed(call_text(request.tool, request.arguments))
    parts = dict.fromkeys(["Approve this call?", request.preview, called, request.reason])
    schema = {"type": "object", "properties": {}}
    return {"method": "elicitation/create", "params": {"message": "\n\n".join(parts), "requestedSchema": schema}}


_TOOLS = {"tools/list": Exchange.list_tools, "tools/call": Exchange.call_tool}
_STATELESS = _TOOLS | {"server/discover": Exchange.discover, LISTEN: Exchange.listen}
_WITH_HANDSHAKE = _TOOLS | {
    "initialize": Exchange.initialize,
    "ping": Exchange.ping,
    "logging/setLevel": Exchange.set_level,
}
