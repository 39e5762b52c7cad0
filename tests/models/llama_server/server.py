"""Runs llama.cpp's server on loopback."""

import http.client
import os
import signal
from contextlib import closing
from pathlib import Path

from tests.cluster.server import OwnServer, free_port

TEMPLATE = Path(__file__).with_name("template.jinja")


class LlamaServer(OwnServer):
    name, crash = "llama-server", signal.SIGKILL

    def __init__(self, repo):
        self._repo, self.port = repo, free_port()

    def _create(self):
        from tests.models.llama_server.weights import convert  # Its imports may be missing where this is skipped.

        convert(self._repo, self.folder / "model.gguf")

    def _command(self):
        options = f"--host 127.0.0.1 --port {self.port} --offline --parallel 1 --ctx-size 2048 --temp 0 --n-predict 200"
        model = ["--model", "model.gguf", "--jinja", "--chat-template-file", TEMPLATE]
        # These variables could give it a key, another model or another address.
        env = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        return {"args": [self.name, *model, *options.split()], "env": env}

    def _serves(self):
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
        except OSError:
            return False
