import contextlib
import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.mcp.client.puppets import Puppet

NPM_FOLDER = Path(__file__).parents[2] / "build" / "npm"
REFERENCE_SERVERS = (
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
)
CONFORMANCE_SUITE = ("@modelcontextprotocol/conformance@0.2.0-alpha.12", "node@22.20.0")


def npm_programs(name, packages):
    """The folder of these packages' programs. They are installed once, where git does not look."""
    folder = NPM_FOLDER / name
    stamp, wanted = folder / "installed.txt", "\n".join(packages)
    if not stamp.exists() or stamp.read_text() != wanted:
        if not (npm := shutil.which("npm")):
            pytest.fail("The interop tests need Node.js and npm.")
        folder.mkdir(parents=True, exist_ok=True)
        quiet = ("--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier", "--loglevel=error")
        subprocess.run([npm, "install", "--prefix", folder, *quiet, *packages], check=True, timeout=300)
        stamp.write_text(wanted)
    return folder / "node_modules" / ".bin"


@pytest.fixture(scope="session")
def reference_servers():
    """The folder that holds `mcp-server-everything` and `mcp-server-filesystem`."""
    return npm_programs("servers", REFERENCE_SERVERS)


@pytest.fixture(scope="session")
def conformance_suite():
    """The folder that holds `conformance`, and the `node` to run it with: it needs version 22."""
    return npm_programs("conformance", CONFORMANCE_SUITE)


@pytest.fixture
def puppet(tmp_path):
    """Makes servers over stdio that follow a plan. All are closed with the test."""
    count = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda *tools, **plan: Puppet(tmp_path / f"puppet{next(count)}", stack, *tools, **plan)


@pytest.fixture(params=["stdio", "http"])
def any_puppet(request, puppet):
    return puppet if request.param == "stdio" else lambda *tools, **plan: puppet(*tools, **plan).over_http()
