"""The manual's code and the console, against a worker."""

import asyncio
import re

import pytest

from ferrule.testing import call
from tests.console import support as console
from tests.temporal.support import serving
from tests.test_docs import REFUND, ROOT, replies

pytestmark = pytest.mark.cluster


async def test_the_manuals_client(queue, server):
    server.script(*replies(REFUND, "Done."))
    page = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "temporal.md").read_text(), re.DOTALL):
        exec(block, page)
    async with serving(page["agent"], "ferrule"):
        said = await asyncio.to_thread(page["handle"], "ticket-81", "bo", "Refund 40 for order A1.")
        assert await asyncio.to_thread(page["approve"], "ticket-81", said.split()[-1]) == "Done."


async def test_an_approval_in_the_console_wakes_the_run(queue, postgres_url, shop):
    agent = shop.agent(call("pay", amount=1), "Done.", store=postgres_url)
    async with serving(agent, queue) as client:
        paused = await client.run("Go.")
        with console.serving(agent.runtime.store) as site:
            assert site.visitor("ana").answer(f"/requests/{paused.pending[0].id}", "approve").status == 200
        assert (await client.result(paused.run_id)).output == "Done." and shop.log == [1]
