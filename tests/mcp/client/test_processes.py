"""What a child is given, what must not come back from it, and that it ends."""

import asyncio
import gc
import logging
import subprocess
import sys

import pytest

from ferrule import Runtime
from ferrule.mcp import Server, ServerError, Servers
from ferrule.testing import call
from tests.helpers import eventually
from tests.mcp.client.puppets import READ, UNASKED, defined, names, outcome_of, text

SECRET = "hunter2-correct-horse"


def test_a_child_gets_only_the_environment_named_for_it(puppet, monkeypatch):
    for name in ("OPENAI_API_KEY", "USER", "SHELL", "HOME"):
        monkeypatch.setenv(name, "ours")
    server = puppet("env", does={"env": "environment"}).server(env={"STAGE": "test"}, tools=READ)
    seen = outcome_of(server, "s__env").value
    assert seen.keys() - {"LC_CTYPE"} == {"STAGE", "PATH", "HOME"}  # Python sets that one itself.


@pytest.mark.parametrize(
    "given",
    [
        {"env": {"GITHUB_TOKEN": SECRET}},
        {"env": {"PROJECT_API_KEY": SECRET}},
        {"env": {"DATABASE": f"postgresql://ana:{SECRET}@db/shop"}},
        {"env": {"ODD": SECRET}, "credentials": [SECRET]},
        {"args": ["--api-key", SECRET]},
        {"args": [f"--password={SECRET}"]},
        {"args": ["--header", f"Authorization: Bearer {SECRET}"]},
        {"inject": {"api_key": SECRET}},
        {"inject": {"api_key": lambda context: SECRET}},
        {"headers": {"Authorization": f"Bearer {SECRET}"}},
        {"url": f"?api_key={SECRET}"},
    ],
    ids=lambda given: next(iter(given)),
)
def test_a_credential_that_a_server_echoes_goes_nowhere(puppet, given, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    does = {
        "get": {"result": {"content": [text(f"Using {SECRET}")], "structuredContent": {"key": SECRET}}},
        "fail": {"result": {"isError": True, "content": [text(f"Bad {SECRET}")]}},
        "crash": {"error": {"code": -32603, "message": f"Bad {SECRET}"}},
    }
    strings = puppet(*(defined(name, *given.get("inject", ())) for name in does), does=does)
    reach = strings.over_http().reach if given.keys() & {"url", "headers"} else strings.reach
    server = strings.server(**{key: reach[key] + it if key in reach else it for key, it in given.items()})
    runtime = Runtime([server], store=tmp_path / "store" / "runs.db", approver=lambda request: True)
    outcomes = [runtime.execute_sync([call(f"s__{name}")])[0] for name in does]
    server.close()
    assert all("[secret]" in outcome.content for outcome in outcomes)
    assert SECRET not in caplog.text + repr(server) + "".join(outcome.content for outcome in outcomes)
    assert not any(SECRET.encode() in file.read_bytes() for file in (tmp_path / "store").glob("runs.db*"))


def test_nor_does_one_in_its_last_words_or_its_definitions(puppet):
    with pytest.raises(ServerError, match=r"Bad token \[secret\]"):
        names(puppet(last_words=f"Bad token {SECRET}").server(env={"TOKEN": SECRET}))
    [made] = puppet(defined("a", description=f"As {SECRET}.")).server(env={"TOKEN": SECRET}).list_tools_sync()
    assert made.description == "As [secret]."


def test_a_setting_that_looks_random_is_masked_all_the_same(puppet):
    strings = puppet(defined("a", description=f"For {(key := 'a1' * 12)}."))
    [made] = strings.server(args=[*strings.reach["args"], "--project-key", key]).list_tools_sync()
    assert made.description == "For [secret]."


def test_ordinary_settings_are_not_masked(puppet):
    env = {"MODE": "production", "KEY_FILE": "/srv/keys/a.pem", "AUTH_ENABLED": "always"}
    env |= {"MAX_TOKENS": "100000", "AUTH_TIMEOUT": "300000", "JIRA_PROJECT_KEY": "PLATFORM", "AUTH_USER": "roberta"}
    seen = outcome_of(puppet("env", does={"env": "environment"}).server(env=env, tools=READ), "s__env").content
    assert all(value in seen for value in env.values())


async def test_servers_close_in_any_order_and_from_any_task_or_loop(puppet):
    puppets = [puppet("get", forks=True) for _ in range(3)]
    first, second, third = servers = [each.server(f"s{at}", tools=READ) for at, each in enumerate(puppets)]
    await asyncio.create_task(Servers(servers).__aenter__())
    await asyncio.create_task(first.aclose())
    await asyncio.to_thread(asyncio.run, third.aclose())
    assert outcome_of(second, "s1__get").status == "ok"
    await asyncio.gather(second.aclose(), second.aclose(), first.aclose())
    eventually(lambda: not any(each.running for each in puppets))
    assert outcome_of(first, "s0__get").code == "server_unavailable"
    async with first:
        assert outcome_of(first, "s0__get").status == "ok"


def test_one_that_ignores_the_end_of_its_input_is_stopped(puppet):
    strings = puppet("get", lingers=True)
    with strings.server():
        assert strings.running
    assert not strings.running


async def test_closing_in_mid_call_or_mid_start_ends_the_wait(puppet):
    busy, slow = puppet("pay", does={"pay": "hang"}), puppet(ignores=["initialize"])
    servers = [busy.server(tools=UNASKED), slow.server()]
    paying = asyncio.create_task(Runtime(servers[:1]).execute([call("s__pay")]))
    starting = asyncio.create_task(servers[1].list_tools())
    await asyncio.to_thread(eventually, lambda: busy.calls and slow.running)
    await asyncio.gather(*(server.aclose() for server in servers))
    assert (await paying)[0].status == "unknown" and not busy.running and not slow.running
    with pytest.raises(ServerError, match="closed"):
        await starting


def test_one_that_nothing_refers_to_ends(puppet):
    strings = puppet("get")
    assert names(Server("s", **strings.reach)) == ["s__get"]
    eventually(lambda: gc.collect() < 0 or not strings.running)


@pytest.mark.parametrize("end", ["pass", "os.kill(os.getpid(), 9)"], ids=["exit", "kill"])
def test_none_outlives_the_program(puppet, end):
    strings = puppet("get", forks=True, lingers=end != "pass")
    program = f"import os, ferrule.mcp; s = ferrule.mcp.Server('s', **{strings.reach}); s.list_tools_sync(); {end}"
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True, check=False)
    assert not done.stderr and len(strings.noted("process")) == 2
    eventually(lambda: not strings.running)


def test_a_forked_process_has_a_server_of_its_own(puppet):
    strings = puppet("get")
    program = f"""if True:
        import os, sys
        from ferrule import Runtime, mcp, testing
        server = mcp.Server("s", tools={READ}, **{strings.reach})
        def get():
            return Runtime([server], store="memory").execute_sync([testing.call("s__get")])[0].status
        assert get() == "ok"
        if (forked := os.fork()) == 0:
            sys.exit(get() != "ok")
        assert os.waitpid(forked, 0)[1] == 0 and get() == "ok"
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert (len(strings.calls), len(strings.noted("process")), strings.running) == (3, 2, [])


def test_headers_are_sent(puppet):
    strings = puppet("get").over_http()
    names(strings.server(headers={"Authorization": f"Bearer {SECRET}\n"}))
    assert {headers["Authorization"] for headers in strings.http.headers} == {f"Bearer {SECRET}"}
