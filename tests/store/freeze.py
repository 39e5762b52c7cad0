"""Writes the stores that every later version must open: `python -m tests.store.freeze NAME`. None is ever rewritten."""

import asyncio
import getpass
import gzip
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import get_args

from ferrule import Agent, Limits, Runtime, Tool
from ferrule.records.tally import catch_up
from ferrule.sandbox import python_tool
from ferrule.store.events import Kind
from ferrule.testing import ScriptedModel, call

FROZEN = Path(__file__).parent / "frozen"
LARGE = "".join(f"Line {number} of the ledger.\n" for number in range(1500))
CENTURY = 100 * 365 * 86400
PLAN = "import time\nnote(what=f'plan at {time.time()}')\npay(what='plan')"


class Shop:
    """Its schemas are written out, since those made from types may change with pydantic."""

    def __init__(self, store):
        self.store, self.writes = store, []
        self.tools = [
            self._tool("look", lambda what: LARGE if what == "ledger" else what * 300, effect="read", ttl=CENTURY),
            self._tool("note", self._write, effect="reversible", approval="never"),
            self._tool("pay", self._write, effect="irreversible", expires=CENTURY, price=0.25),
            self._tool("hang", self._hang, effect="irreversible", approval="never", timeout=0.01),
        ]

    def _tool(self, name, function, **options):
        async def handler(arguments):
            value = function(**arguments)
            return await value if name == "hang" else value

        parameters = {"properties": {"what": {"type": "string"}}, "required": ["what"]}
        return Tool.from_schema(name=name, parameters=parameters, handler=handler, trusted=True, **options)

    def _write(self, what):
        self.writes.append(what)

    def _hang(self, what):
        self._write(what)
        return asyncio.sleep(60)

    def agent(self, *turns, clerk=("Done.",), **options):
        helpers = [Agent(ScriptedModel(*clerk), self.tools, name="clerk"), python_tool(self.tools[1:3])]
        return Agent(ScriptedModel(*turns), self.tools + helpers, store=self.store, **options)


def work(run):
    """A write that is done at once, and one that waits."""
    return [call("note", what=f"before {run}"), call("pay", what=run)]


async def fill(path):
    shop, reads = Shop(path), [call("look", what=what) for what in ("ledger", *"abcdefghijklmn")]
    agents = {
        "done": shop.agent(reads[1], work("done"), "x", "5", output=int, output_mode="prompt", approver=bool),
        "paused": shop.agent(reads[1], work("paused"), notify=bool),
        "unknown": shop.agent(call("hang", what="hung"), work("unknown")),
        "compacted": shop.agent(*reads, work("compacted"), select=True, limits=Limits(window=2000)),
        "sub-agent": shop.agent(call("clerk", task="Pay."), clerk=[work("sub-agent")]),
        "plan": shop.agent(call("run_python", code=PLAN)),
    }
    for run, agent in agents.items():
        await agent.run("Look at the ledger, note it and pay.", run_id=run, user="ana", tags=["shop"])
    shop.tools[0].is_foreign, shop.tools[0].trusted = True, False
    await (runtime := Runtime(shop.tools, store=path)).execute(work("own"), run_id="own", user="ana", user_words="Pay.")
    await catch_up(runtime.store)
    return runtime.store


def dump(store):
    from ferrule.store import open_store
    from ferrule.store.postgres.copy import copy_store
    from tests.cluster.postgres import Postgres, programs

    with Postgres() as server:
        copy_store(store, open_store(f"{server.url()}?schema=frozen"))
        command = [programs() / "pg_dump", "--inserts", "--no-owner", "--schema=frozen", server.url()]
        # Without what only psql, or only the newest servers, understand.
        return re.sub(rb"(?m)^(\\(un)?restrict|SET transaction_timeout).*", b"", subprocess.check_output(command))


def freeze(name):
    os.environ["FERRULE_EMBEDDER"] = "off"
    with tempfile.TemporaryDirectory() as folder:
        sql = dump(asyncio.run(fill(f"{folder}/store.db")))
        database = sqlite3.connect(f"{folder}/store.db")
        assert {kind for (kind,) in database.execute("SELECT kind FROM events")} == set(get_args(Kind))
        database.execute("VACUUM INTO ?", [str(copy := Path(folder, "copy.db"))])
        for private in (folder, Path.home(), Path.cwd(), sys.prefix, socket.gethostname(), getpass.getuser()):
            assert not re.search(rb"(?<!\w)%b\b" % re.escape(os.fsencode(private)), sql + copy.read_bytes()), private
        for suffix, content in ((".db", copy.read_bytes()), (".sql.gz", gzip.compress(sql))):
            with (FROZEN / (name + suffix)).open("xb") as file:
                file.write(content)


if __name__ == "__main__":
    freeze(sys.argv[1])
