"""What every request passes before it reaches a page, and the ways in and out."""

from __future__ import annotations

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ferrule.console.access import Access
from ferrule.console.pages import render

LARGEST_FORM = 8 * 2**20
SESSION_HEADER = "Ferrule-Session"
"""Only the console's own script can send it. A cookie would also go to every other port of the host."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With no-referrer, some browsers would send "null" as the Origin.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Checks the Host, the Origin and the session. A new page is closed to strangers without asking to be."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_static = scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-cache" if is_static else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        is_signing_in = (scope["method"], scope["path"]) == ("POST", "/login")
        refusal = self._refusal(Request(scope), is_public=is_static or is_signing_in)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request, *, is_public: bool) -> Response | None:
        access, host = self._access, request.headers.get("host", "")
        if not access.knows_host(host):
            return PlainTextResponse("The console does not answer to this name. Start it with --url to set one.", 400)
        if not access.knows_origin(request.headers.get("origin"), host):
            return PlainTextResponse("The console takes requests only from its own pages.", 403)
        request.state.session = access.session(request.headers.get(SESSION_HEADER, ""))
        if request.state.session or is_public:
            return None
        # A browser first asks without the header. It gets an empty page, whose script asks again.
        return render(request, "login" if SESSION_HEADER in request.headers else "base", 401)


async def read_form(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_fields=10_000, max_part_size=LARGEST_FORM) as sent:
        return {name: str(value).replace("\r\n", "\n") for name, value in sent.items()}


async def login(request: Request) -> Response:
    """Answers a token with the id of a new session."""
    access: Access = request.app.state.access
    if (session_id := access.sign_in((await read_form(request)).get("token", ""))) is None:
        return PlainTextResponse("That token is not valid. Links last only until the console stops.", 401)
    access.sign_out(request.headers.get(SESSION_HEADER, ""))
    return PlainTextResponse(session_id)


async def logout(request: Request) -> Response:
    request.app.state.access.sign_out(request.headers[SESSION_HEADER])
    return Response(status_code=204)
