"""A PgBouncer of our own, in front of our own PostgreSQL."""

import contextlib
import os
import shutil
import subprocess

import psycopg

from tests.cluster.server import free_port
from tests.helpers import eventually

PROGRAM = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
_SETTINGS = """
[databases]
* = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
"""


@contextlib.contextmanager
def pooler(server, url, **settings):
    """`url`, by way of a pooler with these settings."""
    port = free_port()
    more = "".join(f"{name} = {value}\n" for name, value in settings.items())
    (server.folder / "pooler.ini").write_text(_SETTINGS.format(server=server, port=port) + more)
    (server.folder / "users").write_text(f'"ferrule" "{server.password}"\n')
    command = [PROGRAM, "--quiet", *["--user=nobody"] * (os.geteuid() == 0), "pooler.ini"]
    with subprocess.Popen(command, cwd=server.folder) as process:
        try:
            address = f"host=127.0.0.1 port={port}".encode()
            eventually(lambda: psycopg.pq.PGconn.ping(address) != psycopg.pq.Ping.NO_RESPONSE)
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()
