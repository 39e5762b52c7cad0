"""Runs llama.cpp's server on loopback."""

import http.client
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

TEMPLATE = Path(__file__).with_name("template.jinja")
START_SECONDS = 60


@contextmanager
def llama_server(weights: Path, log: Path):
    """Gives the API's address."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [
        *("llama-server", "--model", weights, "--jinja", "--chat-template-file", TEMPLATE),
        *("--host", "127.0.0.1", "--port", str(port), "--offline", "--parallel", "1", "--ctx-size", "2048"),
        *("--temp", "0", "--n-predict", "200"),
    ]
    # These variables could give it a key, another model or another address.
    env = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text(errors='replace')[-4000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_ready(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
