"""The strings of `puppet_server`."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ferrule import Runtime
from ferrule.mcp import Server
from ferrule.testing import call
from tests.mcp.client import puppet_server

READ = {"*": {"effect": "read"}}
UNASKED = {"*": {"effect": "irreversible", "approval": "never"}}


def defined(name, *parameters, description="Does a thing.", **more):
    schema = {"type": "object", "properties": {each: {"type": "string"} for each in parameters}}
    return {"name": name, "description": description, "inputSchema": schema | {"required": list(parameters)}, **more}


def text(words):
    return {"type": "text", "text": words}


def written(path, **servers):
    """An editor's file."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"mcpServers": servers}))
    return path


def names(toolset):
    return [tool.name for tool in Runtime([toolset], store="memory").tools]


def outcome_of(tools, tool, /, **arguments):
    [outcome] = Runtime([tools], store="memory").execute_sync([call(tool, **arguments)], user="ana")
    return outcome


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Puppet:
    def __init__(self, folder, stack, *tools, **plan):
        self.folder, self._stack, self._plan = folder, stack, {}
        self.reach = {"command": sys.executable, "args": ["-IS", puppet_server.__file__, str(folder)]}
        folder.mkdir()
        (folder / "log.jsonl").touch()
        self.plan(tools=[defined(each) if isinstance(each, str) else each for each in tools], **plan)

    def plan(self, **changes):
        self._plan = {key: value for key, value in (self._plan | changes).items() if value is not None}
        (self.folder / "next.json").write_text(json.dumps(self._plan))
        (self.folder / "next.json").replace(self.folder / "plan.json")

    def over_http(self):
        self.http = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        self.http.folder, self.http.session, self.http.status, self.http.headers = self.folder, "first", None, []
        threading.Thread(target=self.http.serve_forever, args=(0.005,), daemon=True).start()
        self._stack.callback(self.http.shutdown)
        self.reach = {"url": f"http://127.0.0.1:{self.http.server_port}/mcp"}
        return self

    def server(self, name="s", **options):
        server = Server(name, **self.reach | options)
        self._stack.callback(server.close)
        return server

    def noted(self, kind):
        lines = (self.folder / "log.jsonl").read_text().splitlines()
        return [what for noted, what in map(json.loads, lines) if noted == kind]

    @property
    def calls(self):
        return self.noted("call")

    @property
    def running(self):
        return list(filter(is_running, self.noted("process")))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.headers.append(self.headers)
        if server.status or self.headers.get("Mcp-Session-Id", server.session) != server.session:
            return self.reply(server.status or 404)
        try:
            reply = puppet_server.answer(server.folder, request, lambda message: None)
        except SystemExit:
            return None
        is_first = request["method"] == "initialize"
        return self.reply(200 if reply else 202, reply, {"Mcp-Session-Id": server.session} if is_first else {})

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET

    def reply(self, status, message=None, headers=None):
        body = json.dumps(message).encode() if message else b""
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Encoding", getattr(self.server, "encoding", "identity"))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
