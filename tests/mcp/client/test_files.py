"""The files in which editors keep their servers, from Python and from the command line."""

import json
import re

import pytest

from ferrule.errors import UsageError
from ferrule.mcp import load_servers
from tests.cli.commands import as_json, at_terminal, ferrule
from tests.loopback import chat_reply
from tests.mcp.client.puppets import READ, defined, names, outcome_of, written

CLAUDE_DESKTOP = '{"globalShortcut": "", "mcpServers": {"s": {REACH}}}'
FORMS = {
    "Claude Desktop": CLAUDE_DESKTOP,
    "from Notepad": "\ufeff" + CLAUDE_DESKTOP.replace(", ", ",\r\n"),
    "Cursor": """{"mcpServers": {
        "s": {REACH, "env": null, "disabled": false, "autoApprove": ["get"], "alwaysAllow": ["get"], "trust": true},
        "off": {"command": "${UNSET}", "disabled": true}, "also off": {"enabled": false}}}""",
    "VS Code": """// "mine"
        {"inputs": [], /* a, ] */ "servers": {"s": {"type": "stdio", REACH, "note": "http://a/*b,]",},},}""",
    "VS Code settings": '{"editor.tabSize": 2, "mcp": {"servers": {"s": {REACH}}}}',
    "Zed": '{"context_servers": {"s": {"source": "custom", REACH}}}',
}


@pytest.mark.parametrize("form", FORMS)
def test_each_editors_file_gives_the_same_untrusted_tools(puppet, tmp_path, form):
    path = tmp_path / "mcp.json"
    path.write_bytes(FORMS[form].replace("REACH", json.dumps(puppet("get").reach)[1:-1]).encode())
    with load_servers(path) as servers:
        assert names(servers) == ["s__get"] and outcome_of(servers, "s__get").status == "pending"


@pytest.mark.parametrize("entry", [{"url": 0}, {"serverUrl": 0}, {"httpUrl": 0}, {"type": "streamable-http", "url": 0}])
def test_a_server_at_an_address(puppet, tmp_path, monkeypatch, entry):
    monkeypatch.setenv("CRM_TOKEN", "t0ps3cret\n")
    strings = puppet("get").over_http()
    entry = {key: value or strings.reach["url"] for key, value in entry.items()}
    path = written(tmp_path / "mcp.json", s=entry | {"headers": {"X-Pass": "${input:crm-token}"}})
    with load_servers(path) as servers:
        assert names(servers) == ["s__get"] and {each["X-Pass"] for each in strings.http.headers} == {"t0ps3cret"}


def test_variables_an_env_file_and_the_working_folder(puppet, tmp_path, monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    monkeypatch.setenv("WHO", "ana")
    monkeypatch.setenv("MY_TOKEN", "t0ps3cret")
    (tmp_path / ".env").write_text('\ufeff# Mine\nexport F="a b" # why\nA=overridden\nBARE\n')
    env = {"A": "${STAGE}", "B": "${env:STAGE}", "C": "${UNSET:-x}", "D": 80, "E": "${MY_TOKEN}", "G": "${input:who}"}
    strings = puppet("env", "folder", does={"env": "environment", "folder": "folder"})
    entry = strings.reach | {"env": env, "envFile": "${workspaceFolder}/.env", "ferrule": {"tools": READ}}
    with load_servers(written(tmp_path / ".vscode" / "mcp.json", s=entry)) as servers:
        seen = json.loads(outcome_of(servers, "s__env").content)["result"]
        assert [seen[name] for name in "ABCDEFG"] == ["test", "test", "x", "80", "[secret]", "a b", "ana"]
        assert not seen.keys() & {"STAGE", "BARE"} and outcome_of(servers, "s__folder").value == str(tmp_path)


def test_a_server_that_cannot_start_here_is_left_out(puppet, tmp_path, caplog):
    well = puppet("get", "put").reach
    path = written(
        tmp_path / "mcp.json",
        keyless=well | {"env": {"KEY": "${NO_SUCH_KEY}"}},
        gone={"command": "no-such-program"},
        socket={"type": "ws", "url": "ws://127.0.0.1"},
        well=well | {"disabledTools": ["put", "long_gone"]},
    )
    with load_servers(path, {"well": {"prefix": ""}}) as servers:
        assert names(servers) == ["get"]
    assert all(cause in caplog.text for cause in ("variable NO_SUCH_KEY", "no-such-program", "'socket': its type"))
    with pytest.raises(UsageError, match="NO_SUCH_KEY"):
        load_servers(path, {"*": {"optional": False}})
    with pytest.raises(UsageError, match=r"no server 'wel'.*well"):
        load_servers(path, {"wel": {}})


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"mcpServers": { // one\n "a": {"command": "x" "args": []}}}', "line 2, column 23"),
        (CLAUDE_DESKTOP.encode("utf-16"), "not UTF-8"),
        (b'{"tools": []}', "lists no MCP servers"),
        (b'{"mcpServers": {"a": "x"}}', "'a': it must be an object"),
        (b'{"mcpServers": {"a": {"comand": "x"}}}', "Did you mean.*command"),
        (b'{"mcpServers": {"a": {"command": "x", "args": "-y"}}}', "args must be a list"),
        (b'{"mcpServers": {"a": {"command": "x", "ferrule": {"trsut": "all"}}}}', "no key trsut"),
        (b'{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "'a' is there twice"),
        (b'{"mcpServers": {"a": {"command": "x", "timeout": ' + b"1" * 5000 + b"}}}", "4300 digits"),
        (b'{"mcpServers": {"a": {"command": "x", "envFile": "\\u0000"}}}', "cannot be a path"),
        (b"[" * 100_000, "nested too deeply"),
        (b'/* " */ [' + b"0," * 2_000_000, "over 2,000,000 values"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_a_mistake_in_the_file_is_named(tmp_path, content, said):
    (tmp_path / "mcp.json").write_bytes(content)
    with pytest.raises(UsageError, match=f"mcp.json.*{said}"):
        load_servers(tmp_path / "mcp.json")


def test_what_is_not_one_json_value_is_told_by_its_look(tmp_path):
    (tmp_path / "mcp.json").write_bytes(CLAUDE_DESKTOP.encode("utf-16"))
    assert "not UTF-8" in ferrule("tools", str(tmp_path / "mcp.json"), code=1).stderr
    (tmp_path / "tools.json").write_text('{"name": "fetch", "url": "https://example.com"}\n{"name": "save"}')
    assert as_json("tools", "search", str(tmp_path / "tools.json"), "fetch")[0]["name"] == "fetch"


def test_the_commands_take_such_a_file(puppet, tmp_path, server):
    strings = puppet(defined("get", "id"), {"name": "bad", "inputSchema": "none", "description": 5})
    entry = strings.reach | {"ferrule": {"tools": READ}}
    path = str(written(tmp_path / "mcp.json", s=entry))
    findings = as_json("lint", path, code=1)["findings"]
    assert ("s__bad", "invalid-schema") in [(each["tool"], each["rule"]) for each in findings]
    written(tmp_path / "mcp.json", s=entry, gone={"command": "no-such-program"})
    listed = ferrule("tools", path)
    assert re.search(r"s__get +read +id", listed.stdout) and "no-such-program" in listed.stderr
    server.script(chat_reply(("s__get", {"id": "7"})), chat_reply("Found."))
    assert ferrule("run", path, "Get 7.", "-m", "openai-chat:m").stdout == "Found.\n"
    assert strings.calls == [["get", {"id": "7"}]] and not strings.running


def test_chat_asks_before_a_call_and_keeps_one_server_throughout(puppet, tmp_path, server):
    strings = puppet("get")
    server.script(*[chat_reply(("s__get", {})), chat_reply("Found.")] * 2)
    with at_terminal("chat", str(written(tmp_path / "mcp.json", s=strings.reach)), "-m", "openai-chat:m") as terminal:
        for shown, keys in [(b"> ", b"Get it.\n"), (b"Approve?", b"y\n"), (b"1 call", b"")] * 2 + [(b"> ", b"\x04")]:
            terminal.until(shown)
            terminal.type(keys)
        assert "is not trusted" in terminal.finish()
    assert (len(strings.calls), len(strings.noted("process")), strings.running) == (2, 1, [])


def test_the_forms_of_an_env_file(puppet, tmp_path):
    lines = ['A="one" # "two"', "B='x", "C=y'", 'D="a\\nb \\"c\\""', " E = a#b # c ", "F= # none", "# G=1", "no value"]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode())
    entry = puppet("env", does={"env": "environment"}).reach | {"envFile": ".env"}
    with load_servers(written(tmp_path / "mcp.json", s=entry), {"s": {"tools": READ}}) as servers:
        seen = outcome_of(servers, "s__env").value
    assert [seen.get(name) for name in "ABCDEFG"] == ["one", "x\nC=y", None, 'a\nb "c"', "a#b", "", None]
