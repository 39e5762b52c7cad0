"""A PostgreSQL server of our own, in a temporary folder and on a free loopback port."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg

from tests.cluster.server import OwnServer, free_port

MISSING = (
    "PostgreSQL's server programs were not found. On Debian or Ubuntu: `apt-get install postgresql`. "
    "Elsewhere, install PostgreSQL 14 or newer and put the folder that has `initdb` on PATH."
)


def programs():
    """The folder with `initdb` and `postgres`."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    if debian := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(debian, key=lambda path: float(path.parts[-3])).parent
    raise RuntimeError(MISSING)


class Postgres(OwnServer):
    """`settings` are the server's own."""

    name, crash = "postgres", signal.SIGQUIT

    def __init__(self, password=None, **settings):
        self._programs = programs()
        self.port, self.password = free_port(), password or secrets.token_hex(8)
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        self._settings |= {"dynamic_shared_memory_type": "mmap"} | settings
        self._databases = itertools.count(1)
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def url(self, database="postgres"):
        return f"postgresql://ferrule:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"store{next(self._databases)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def stop(self):
        """A clean shutdown, which ends every connection."""
        self.kill(signal.SIGINT)

    def restart(self):
        self.stop()
        self.start()

    def _create(self):
        (self.folder / "password").write_text(self.password)
        if self._account:
            for path in (self.folder, self.folder / "password"):
                os.chown(path, self._account["user"], self._account["group"])
        options = "-D data -U ferrule --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C --no-sync"
        command = [self._programs / "initdb", *options.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._account)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stderr}")

    def _command(self):
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        return {"args": [self._programs / "postgres", "-D", "data", *options], **self._account}

    def _serves(self):
        return psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK
