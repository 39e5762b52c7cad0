"""The streamable HTTP transport. An answer is plain JSON, unless something has to be said before it."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import secrets
import socket

from aiohttp import web
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS, find_duplicated_routing_header
from mcp_types import HEADER_MISMATCH
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from ferrule.listening import Gate
from ferrule.mcp.serving.peers import MESSAGE_BYTES, Peer, Refusal, cancel_once, decoded, encoded, notification
from ferrule.mcp.serving.protocol import TOOLS_CHANGED, Exchange, is_stateless
from ferrule.mcp.serving.service import Service
from ferrule.text import Json

PATH = "/mcp"
_SESSION, _VERSION = "Mcp-Session-Id", "MCP-Protocol-Version"
_SESSIONS_PER_USER = 1000
_PING_SECONDS = 15
_BACKLOG = 1000
_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}


async def serve_http(service: Service, gate: Gate, listener: socket.socket, anybody: str | None = None) -> None:
    """Until it is cancelled. `anybody` is the user for whoever brings no valid token."""
    endpoint = _Endpoint(service, gate, anybody)
    app = web.Application(client_max_size=MESSAGE_BYTES)
    app.router.add_route("*", PATH, endpoint.handle)
    app.on_response_prepare.append(endpoint.allow_origin)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await service.closing.wait()
    finally:
        service.closing.set()
        await endpoint.close()
        await runner.cleanup()


class _Outbox:
    """What is to be written to one response. A client that does not read loses the oldest reports."""

    def __init__(self) -> None:
        self.messages: collections.deque[Json] = collections.deque(maxlen=_BACKLOG)
        self.is_closed = False
        self._changed = asyncio.Event()

    def put(self, message: Json) -> None:
        if not self.is_closed:
            self.messages.append(message)
            self._changed.set()

    def close(self) -> None:
        self.is_closed = True
        self._changed.set()

    async def wait(self) -> None:
        """For a message or the end, but no longer than a proxy would."""
        timer = asyncio.get_running_loop().call_later(_PING_SECONDS, self._changed.set)
        try:
            await self._changed.wait()
        finally:
            timer.cancel()
        self._changed.clear()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_STREAM)
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            while self.messages or not self.is_closed:
                if self.messages:
                    await response.write(b"event: message\ndata: %s\n\n" % encoded(self.messages.popleft()))
                else:
                    await response.write(b": waiting\n\n")
                    await self.wait()
        return response


class _Endpoint:
    def __init__(self, service: Service, gate: Gate, anybody: str | None) -> None:
        self._service, self._gate, self._anybody = service, gate, anybody
        self._sessions: dict[str, dict[str, Peer]] = collections.defaultdict(dict)
        """Each user's, by id, with the latest used last."""
        self._streams: dict[Peer, _Outbox] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        for outbox in self._streams.values():
            outbox.close()
        for task in self._tasks:
            cancel_once(task)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def allow_origin(self, request: web.Request, response: web.StreamResponse) -> None:
        if "Origin" in request.headers and response.status not in (403, 421):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
            response.headers["Access-Control-Expose-Headers"] = _SESSION

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if not self._gate.knows_host(host := request.headers.get("Host", "")):
            raise web.HTTPMisdirectedRequest(text="This Host is not allowed. The server's --allow-host adds one.")
        if not self._gate.knows_origin(request.headers.get("Origin"), host):
            raise web.HTTPForbidden(text="This Origin is not allowed. The server's --allow-origin adds one.")
        if request.method == "OPTIONS":  # A browser asks before it sends a token.
            wanted = request.headers.get("Access-Control-Request-Headers", "")
            allowed = {"Access-Control-Allow-Headers": wanted, "Access-Control-Allow-Methods": "GET, POST, DELETE"}
            return web.Response(status=204, headers=allowed)
        user = self._user(request)
        if request.method == "POST":
            return await self._post(request, user)
        if request.method not in ("GET", "DELETE") or _SESSION not in request.headers:
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        peer = self._session(request, user)
        if request.method == "GET":
            return await self._watch(request, peer)
        self._end(user, request.headers[_SESSION])
        return web.Response()

    def _user(self, request: web.Request) -> str:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if not (user := (scheme.lower() == "bearer" and self._gate.name_of(token)) or self._anybody):
            advice = "Send a valid token, as in Authorization: Bearer TOKEN."
            raise web.HTTPUnauthorized(text=advice, headers={"WWW-Authenticate": "Bearer"})
        return user

    async def _post(self, request: web.Request, user: str) -> web.StreamResponse:
        headers = request.headers
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="The Content-Type must be application/json.")
        try:
            message = decoded(await request.read())
        except Refusal as refusal:
            return _json(refusal.answer(None), 400)
        if twice := find_duplicated_routing_header(headers.items()):
            return _json(Refusal(HEADER_MISMATCH, f"{twice} appears more than once.").answer(message.get("id")), 400)
        version = headers.get(_VERSION)
        stands_alone = is_stateless(message) or (version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS)
        is_first = not stands_alone and message.get("method") == "initialize"
        peer = Peer(user) if stands_alone or is_first else self._session(request, user)
        if not ("method" in message and "id" in message):
            peer.take(message)
            return web.Response(status=202)
        if is_first:
            answer = await Exchange(self._service, peer, message, lambda _: None, headers).answer()
            return _json(answer, 200, {_SESSION: self._start(peer)} if peer.version else None)
        return await self._exchange(request, peer, message)

    async def _exchange(self, request: web.Request, peer: Peer, message: Json) -> web.StreamResponse:
        outbox = _Outbox()

        async def work() -> None:
            outbox.put(await Exchange(self._service, peer, message, outbox.put, request.headers).answer())
            outbox.close()

        def finish(task: asyncio.Task[None]) -> None:
            """Also if it was cancelled, perhaps before it began."""
            self._tasks.remove(task)
            outbox.close()

        self._tasks.add(task := asyncio.create_task(work()))
        task.add_done_callback(finish)
        peer.track(message["id"], task)
        try:
            await outbox.wait()
            if not (outbox.is_closed and len(outbox.messages) == 1 and "method" not in outbox.messages[0]):
                return await outbox.stream(request)
            answer = outbox.messages[0]
            is_refused = "error" in answer and peer.version is None
            return _json(answer, ERROR_CODE_HTTP_STATUS.get(answer["error"]["code"], 200) if is_refused else 200)
        finally:
            outbox.close()
            if peer.version is None:  # Without a session, to hang up is to cancel.
                peer.cancel()

    async def _watch(self, request: web.Request, peer: Peer) -> web.StreamResponse:
        if earlier := self._streams.get(peer):
            earlier.close()
        self._streams[peer] = outbox = _Outbox()
        try:
            with self._service.watching(peer.user, lambda: outbox.put(notification(TOOLS_CHANGED, {}))):
                return await outbox.stream(request)
        finally:
            if self._streams.get(peer) is outbox:
                del self._streams[peer]

    def _start(self, peer: Peer) -> str:
        sessions = self._sessions[peer.user]
        if len(sessions) >= _SESSIONS_PER_USER:
            self._end(peer.user, next(iter(sessions)))
        sessions[session_id := secrets.token_hex(16)] = peer
        return session_id

    def _session(self, request: web.Request, user: str) -> Peer:
        if (session_id := request.headers.get(_SESSION)) is None:
            raise web.HTTPBadRequest(text=f"Send initialize first, and then the {_SESSION} that it gave.")
        sessions = self._sessions[user]
        if (peer := sessions.pop(session_id, None)) is None:
            raise web.HTTPNotFound(text="There is no such session. Send initialize for a new one.")
        sessions[session_id] = peer
        return peer

    def _end(self, user: str, session_id: str) -> None:
        peer = self._sessions[user].pop(session_id)
        peer.leave()
        peer.cancel()
        if outbox := self._streams.get(peer):
            outbox.close()


def _json(message: Json, status: int, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=encoded(message), status=status, headers=headers, content_type="application/json")
