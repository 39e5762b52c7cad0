import asyncio
import json
from pathlib import Path

import pytest

from tests.cli.commands import as_json, ferrule
from tests.helpers import until
from tests.mcp.client.puppets import READ, written
from tests.mcp.serving.served import code, connected, listening, names, over_stdio, request_in, rpc, text

NOISY = """
import ctypes, os, subprocess, sys
from pathlib import Path
from ferrule import tool

print("noise at import")
os.write(1, b"noise from the descriptor at import\\n")

@tool(effect="read")
def noisy() -> str:
    print("noise from print\\x1b[2J", end="")
    ctypes.CDLL(None).puts(b"noise from C")
    child = subprocess.run("echo noise from a child; cat >&2", shell=True)
    return f"read {sys.stdin.read()!r} and {os.read(0, 10)!r}"

@tool(effect="irreversible")
def pay(amount: int) -> str:
    with Path(__file__).with_name("paid").open("a") as ledger:
        print(amount, file=ledger)
    return "paid"
"""


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "project" / "src" / "tools.py").parent.mkdir(parents=True)
    (tmp_path / "project" / "pyproject.toml").touch()
    path.write_text(NOISY)
    return path


def test_nothing_that_a_tool_prints_or_reads_touches_the_protocol(tools):
    lines = [json.dumps(rpc("tools/call", number, name="noisy")) for number in range(3)]
    lines[1:1] = ["", "not JSON", "x" * 17 * 2**20]
    done = ferrule("serve", tools, input="\r\n".join(lines))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["error"]["code"] for each in answers if "error" in each] == [-32700, -32600]
    results = {each["id"]: each["result"]["content"][0]["text"] for each in answers if "result" in each}
    assert results == dict.fromkeys(range(3), "read '' and b''")
    noises = ("at import", "from print\\x1b[2J", "from C", "from a child")
    assert all(f"noise {each}" in done.stderr for each in noises)


def test_a_request_for_approval_is_said_wherever_the_file_sends_its_log(tools):
    tools.write_text(f"{NOISY}\nimport logging\nlogging.basicConfig(filename='app.log')")
    done = ferrule("serve", tools, input=json.dumps(rpc("tools/call", 1, name="pay", arguments={"amount": 5})))
    assert "pay is waiting for approval" in done.stderr


async def test_approval_at_the_command_line_outlives_the_server(tools, monkeypatch):
    monkeypatch.delenv("FERRULE_STORE")
    store = tools.parents[1] / ".ferrule" / "journal.db"
    async with over_stdio(tools, "--user", "ana") as client:
        waiting = await client.call_tool("pay", {"amount": 5})
    assert f"ferrule approvals approve {request_in(waiting)} --store {store}" in text(waiting)
    assert f"`ferrule console --store {store}`" in text(waiting)
    assert "make the same call again" in ferrule("approvals", "approve", request_in(waiting), "--store", store).stdout
    async with over_stdio(tools, "--user", "ana", mode="legacy") as client:
        assert [code(await client.call_tool("pay", {"amount": 5})) for _ in range(2)] == ["ok", "approval_pending"]
    assert tools.with_name("paid").read_text() == "5\n" and not Path(".ferrule").exists()


async def test_http_is_on_loopback_and_makes_up_a_token(tools):
    with listening(tools, "--user", "ana") as (url, said):
        assert url.startswith("http://127.0.0.1:")
        async with connected(url, said.split("Token: ")[1].split()[0]) as client:
            assert await names(client) == ["noisy", "pay"]
            await client.call_tool("pay", {"amount": 5})
        with pytest.raises(ExceptionGroup):
            async with connected(url, "guess"):
                pass
    assert [each["user"] for each in as_json("approvals", "list")] == ["ana"]


async def test_a_gateway_passes_on_a_cancel_and_ends_its_upstream(puppet, tmp_path):
    upstream = puppet("wait", does={"wait": "hang"})
    async with over_stdio(written(tmp_path / "mcp.json", up=upstream.reach | {"ferrule": {"tools": READ}})) as client:
        call = asyncio.create_task(client.call_tool("up__wait"))
        await until(lambda: upstream.calls)
        call.cancel()
        await until(lambda: set(upstream.noted("cancelled")) - {"nothing"}, seconds=10)  # Before the tool's timeout.
    await until(lambda: not upstream.running)


def test_a_port_needs_http(tools):
    assert "--port needs --http" in ferrule("serve", tools, "--port", "1", code=2).stderr


def test_a_configuration_can_be_checked_without_a_client(tools):
    (config := tools.with_name("gateway.toml")).write_text("""
        python = "tools.py"
        tools.pay.approval = "out_of_band"
        servers.down.command = "./no-such-program"
    """)
    done = ferrule("serve", config, "--check", code=1)
    assert [line.split() for line in done.stdout.splitlines()[-2:]] == [
        ["noisy", "read", "never"],
        ["pay", "irreversible", "out_of_band", "amount", "(amount)"],
    ]
    assert "'down' is not available" in done.stderr and "missing from this list" in done.stderr
    assert "--check" in ferrule("tools", "list", config, code=1).stderr
