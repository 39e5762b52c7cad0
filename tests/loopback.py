"""An HTTP server on loopback that gives scripted responses and keeps what it was sent."""

import contextlib
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.helpers import eventually


@dataclass
class Response:
    """`chunks` are bytes to send, or functions to call between them. With `drop`, the body is never ended."""

    chunks: object = ()
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str = "text/event-stream"
    drop: bool = False


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes
    client_port: int = 0

    @property
    def body(self):
        return json.loads(self.raw)


def whole(body, status=200, headers=None):
    return Response([json.dumps(body).encode()], status, headers or {}, "application/json")


def sse(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def chat_delta(finish=None, **delta):
    return sse({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def chat_call(index, name, arguments, id=None):
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return chat_delta(
        tool_calls=[{"index": index, "id": id or f"call_{index}", "type": "function", "function": function}]
    )


def chat_end(finish="stop"):
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    return chat_delta(finish) + sse({"choices": [], "usage": usage}) + b"data: [DONE]\n\n"


def chat_reply(*items, finish="stop"):
    """A streamed Chat Completions reply of words and (name, arguments) calls."""
    words = [chat_delta(content=item) for item in items if isinstance(item, str)]
    calls = [chat_call(index, *item) for index, item in enumerate(item for item in items if not isinstance(item, str))]
    return Response([*words, *calls, chat_end(finish)])


class Loopback(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.responses = deque()
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def script(self, *responses):
        self.responses.extend(responses)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            Received(self.path, {k.lower(): v for k, v in self.headers.items()}, raw, self.client_address[1])
        )
        responses = self.server.responses
        response = responses.popleft() if responses else whole({"error": {"message": "the script is over"}}, 400)
        self.send_response(response.status)
        for name, value in {
            "Content-Type": response.content_type,
            "Transfer-Encoding": "chunked",
            **response.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks:
            if callable(chunk):
                chunk()
            else:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.close_connection = response.drop
        if not response.drop:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def in_a_thread(server, listener):
    """Runs a uvicorn server on that socket."""
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    with listener:
        try:
            eventually(lambda: server.started)
            yield
        finally:
            server.should_exit = True
            thread.join(30)
