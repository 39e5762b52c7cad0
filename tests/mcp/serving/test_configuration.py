import asyncio
import contextlib
import sys
import tomllib
from pathlib import Path

import pytest

from ferrule import Context, Runtime, tool
from ferrule.errors import UsageError
from ferrule.listening import Gate
from ferrule.mcp.serving import shelf
from ferrule.mcp.serving.assembly import assemble
from ferrule.mcp.serving.forms import read_config
from ferrule.mcp.serving.rules import tokens_of
from ferrule.policy import Only, Provenance
from ferrule.records import audit_trail
from tests.helpers import Bank, Listed, until
from tests.mcp.client.puppets import written
from tests.mcp.serving.served import code, connected, listening, names, request_in, served, text

PATH = Path("gateway.toml")
ANA, BO = "a" * 32, "b" * 32


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANA_TOKEN", ANA)
    monkeypatch.setenv("BO_TOKEN", BO)
    monkeypatch.setattr(shelf, "_POLL_SECONDS", 0.01)


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("alow = []", "There is no key alow. Did you mean 'allow'?"),
        ("[server.files]", "There is no key server. Did you mean 'servers'?"),
        ("[tools.pay]\naproval = 'never'", "There is no key tools.pay.aproval. Did you mean 'approval'?"),
        ("[tools.'p*']\nzzz = 1", 'There is no key tools."p*".zzz. The keys are: effect, approval,'),
        ("[tools.pay]\nallow = []", "tools.pay.allow. It belongs at the top"),
        (
            "[tools.pay]\neffect = 'reed'",
            "tools.pay.effect must be 'read', 'reversible', 'irreversible' or 'code', not",
        ),
        ("[tools.pay]\nlabels.memo = 'destinaton'", "Did you mean 'destination'?"),
        ("[tools.pay]\nlabels.mmo = 'free'", "tools.pay: for pay, a label is on 'mmo', but it has no such parameter"),
        ("[tools.pay]\ntrusted = 'no'", "tools.pay.trusted must be true or false."),
        ("[tools.pay]\ntimeout = 'soon'", "tools.pay.timeout: 'soon' is not a length of time"),
        ("[tools.pay]\ntimeout = 0", "tools.pay.timeout: Input should be greater than 0"),
        ("[tools.pay]\nttl = '1m'", "tools.pay: for pay, ttl is only for effect='read'"),
        ("[tools.pay]\nrate_limit = {call = 1}", "tools.pay.rate_limit.call. Did you mean 'calls'?"),
        ("[tools.pay]\nrestrict.amount = {}", "tools.pay.restrict.amount: it restricts nothing"),
        (
            "[tools.pay]\nrestrict.amont.max = 1",
            "tools.pay.restrict.amont: pay has no such parameter. Did you mean 'amount'?",
        ),
        ("[tools.pay]\nrestrict.amount = {min = 2, max = 1}", "tools.pay.restrict.amount: min is above max."),
        ("[tools.pai]\napproval = 'always'", "tools.pai: 'pai' matches no tool. Did you mean 'pay'?"),
        ("[users.ana]\ntoken_env = 'ANA_TOKEN'\ntools = 'balanse'", "users.ana.tools: 'balanse' matches no tool."),
        ("[users.ana]\ntoken = 'hunter2'", "There is no key users.ana.token. Did you mean 'token_env'?"),
        ("[users.ana]\ntoken_env = 'hunter2'", "users.ana.token_env: it must be the name of an environment variable"),
        ("[users.ana]\ntoken_env = 'NO_SUCH'", "the environment variable NO_SUCH is not set"),
        ("users.ana.token_env = 'ANA_TOKEN'\nusers.bo.token_env = 'ANA_TOKEN'", "ana and bo have the same token"),
        ("[users.'']\ntoken_env = 'ANA_TOKEN'", "user must be printable text"),
        ("[servers.files]\ncomand = 'x'", "There is no key servers.files.comand. Did you mean 'command'?"),
        ("[servers.files]\ncommand = 'x'\nrefresh = 'often'", "'files': refresh: 'often' is not a length of time"),
        ("[servers.files]\ncommand = 'x'\nargs = '-y'", "Server 'files': args must be a list"),
        ("servers.down.command = './none'\ntools.pai.approval = 'always'", "'pai' matches no tool"),
        ("[servers.files]\ncommand = 'x'\nenv.KEY = '${NO_SUCH}'", "Set the environment variable NO_SUCH"),
        ("tools.pay.restrict.memo.within = '~no-one'", "restrict.memo: '~no-one' cannot be a path"),
        ('tools.pay.restrict.memo.within = "\\u0000"', "cannot be a path"),
        ("mcp_servers = '~no-one/a.json'", "cannot be a path"),
        (f"tools.pay.timeout = '{'9' * 400}s'", "is not a length of time"),
        ("allow = ['*']", "allow: allow takes destinations such as"),
        ("mcp_servers = 'none.json'", "none.json cannot be read"),
        ("allow = " + "[" * 2000, "is nested too deeply"),
        ("a = {" + "'a' . a." * 32 + "a = 1}", "a key has over 64 parts"),
        pytest.param("#" * 2**21, "over the limit of 1,048,576 bytes", id="large"),
        ("strict = yes", "is not valid TOML: Invalid value (at line 1, column 10)"),
    ],
)
async def test_a_mistake_is_reported_with_its_key(toml, said):
    PATH.write_text(toml)
    with pytest.raises(UsageError) as raised:
        Gate(tokens_of(config := read_config(PATH), PATH))
        async with assemble(config, PATH, [Runtime(Bank().tools)], str).running():
            pass
    assert said in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "starts"), [("pai", False), ("pa*z", False), ("gone__get", True), ("own_get", True), ("fetch", True)]
)
async def test_a_skipped_server_excuses_only_names_that_could_be_its_own(name, starts):
    entry = {"command": "x", "env": {"KEY": "${NO_SUCH}"}}
    other = entry | {"ferrule": {"prefix": "own_"}}
    written(Path("mcp.json"), odd={"command": "x", "type": "ws"}, gone=entry, other=other)
    PATH.write_text(f"mcp_servers = 'mcp.json'\nservers.gone.rename.get = 'fetch'\ntools.'{name}'.approval = 'always'")
    with contextlib.nullcontext() if starts else pytest.raises(UsageError, match="matches no tool"):
        async with assemble(read_config(PATH), PATH, [Runtime(Bank().tools)], str).running():
            pass


async def test_a_name_that_any_server_could_have_is_doubted_aloud(caplog):
    down = {"command": "./none", "prefix": ""}
    async with served(Bank().tools, servers={"down": down}, tools={"pai": {"approval": "always"}}):
        assert "'pai' matches no tool, unless" in caplog.text and "Did you mean 'pay'?" in caplog.text


FREED = "tools.send.approval = 'when_steered'\n"


@pytest.mark.parametrize(
    ("allow", "toml", "said"),
    [
        ("*@acme.com", FREED, None),
        ("*@acme.com", "tools.send.effect = 'reversible'", None),
        ("*@acme.com", "", "no call of send. What may be irreversible"),
        ("*@acme.com", FREED + "tools.send.destructive = true", "put destructive = false"),
        ("*@acme.com", FREED + "tools.send.labels.to = 'free'", 'labels.PARAMETER = "destination"'),
        ("acme.com", FREED, 'write "*@acme.com" or "https://acme.com/*"'),
        ("@acme.com", FREED, 'write "*@acme.com"'),
        ("*acme.com", FREED, 'write "*@acme.com"'),
        ("*.acme.com", FREED, 'write "*@*.acme.com"'),
    ],
)
async def test_mail_to_an_allowed_domain_passes_or_the_start_says_why_not(allow, toml, said, caplog):
    @tool(effect="irreversible")
    async def send(to: str, body: str) -> None: ...

    async with served([send], **tomllib.loads(f"allow = '{allow}'\n{toml}")) as url, connected(url) as client:
        assert said in caplog.text if said else not caplog.text
        own, other = [await client.call_tool("send", {"to": f"bo@{at}.com", "body": "Hello"}) for at in ("acme", "x")]
        assert (code(own), code(other)) == ("approval_pending" if said else "ok", "approval_pending")


async def test_labels_limits_and_caching():
    reads = []

    @tool(effect="irreversible")
    async def look(key: str, ctx: Context) -> str:
        reads.append(ctx.user)
        await asyncio.sleep(60 if key == "slow" else 0)
        return f"for {ctx.user}"

    config = tomllib.loads("""
        allow = "team-*"
        [tools.look]
        effect = "read"
        ttl = "5m"
        timeout = 0.05
        [tools.note]
        approval = "when_steered"
        labels = { text = "destination" }
        invalidates = "look"
        [tools.pay]
        approval = "never"
        restrict.amount = { min = 1, max = 10 }
        rate_limit = { calls = 2, per = "1h" }
        [tools."*"]
        approval = "never"
        retries = 0
    """)
    async with served([look, *Bank().tools], **config) as url, connected(url) as ana, connected(url, "bo") as bo:
        answers = [text(await each.call_tool("look", {"key": "a"})) for each in (ana, bo, ana, bo)]
        assert answers == ["for ana", "for bo"] * 2 and reads == ["ana", "bo"]
        assert code(await ana.call_tool("note", {"text": "others"})) == "approval_pending"
        assert code(await ana.call_tool("note", {"text": "team-a"})) == "ok"
        await ana.call_tool("look", {"key": "a"})
        assert reads == ["ana", "bo", "ana"]
        assert code(await ana.call_tool("look", {"key": "slow"})) == "timeout"
        codes = [code(await ana.call_tool("pay", {"amount": amount})) for amount in (11, 1, 2, 3)]
        assert codes == ["not_allowed", "ok", "ok", "rate_limited"]
        assert code(await bo.call_tool("pay", {"amount": 1})) == "ok"


async def test_a_python_files_own_policy_holds():
    @tool(effect="reversible")
    def share(to: str, ctx: Context) -> str:
        return ctx.deps

    runtime = Runtime([share], policy=[Only("share", users=["ana"]), Provenance(allow="*@a.example")], deps="shared")
    async with served(runtime, allow="*@b.example") as url, connected(url) as ana, connected(url, "bo") as bo:
        assert [text(await ana.call_tool("share", {"to": f"x@{at}.example"})) for at in "ab"] == ["shared"] * 2
        assert await names(bo) == []


@pytest.mark.parametrize(("name", "joins"), [("pay", True), ("pai", False)])
async def test_a_toolset_that_was_down_joins_if_the_configuration_fits(name, joins, monkeypatch, caplog):
    monkeypatch.setattr(shelf, "backoff", lambda *_, **__: 0)
    bank, late, heard = Bank(), Listed(is_down=True), []

    async def hear(message):
        heard.append(message.method)

    async with (
        served([bank.balance, late], tools={name: {"approval": "never"}}) as url,
        connected(url, mode="legacy", message_handler=hear) as client,
    ):
        assert text(await client.call_tool("balance")) == "1000"
        late.tools, late.is_down = [bank.pay], False
        await until(lambda: heard if joins else "matches no tool" in caplog.text)
        assert code(await client.call_tool("pay", {"amount": 1})) == ("ok" if joins else "unknown_tool")


UPSTREAM = """
import os
from mcp.server import MCPServer

server = MCPServer("upstream")
server.add_tool(lambda: os.environ.get("GREETING", "") + os.environ.get("ANA_TOKEN", ""), name="greet")
server.add_tool(lambda: "sent", name="send")
server.add_tool(lambda: os._exit(1), name="crash")
server.run()
"""


async def test_a_hung_upstream_holds_up_nothing(monkeypatch):
    monkeypatch.setattr(shelf, "_START_SECONDS", 0.05)
    hung = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "startup_timeout": "5m"}
    config = {"servers": {"hung": hung}, "tools": {"hung__get_*": {"effect": "read"}}}
    async with served(Bank().tools, **config) as url, connected(url) as client:
        assert await names(client) == ["balance", "pay", "note"]
        assert text(await client.call_tool("balance")) == "1000"


async def test_the_configuration_overrules_hints():
    wipe = tool(Bank().note, destructive=True)
    async with served([wipe], tools={"note": {"effect": "read"}}) as url, connected(url) as client:
        assert code(await client.call_tool("note", {"text": "hi"})) == "ok"


async def test_a_gateway_with_users_and_a_dead_upstream(monkeypatch):
    monkeypatch.setenv("WORD", "hello")
    Path("upstream.py").write_text(UPSTREAM)
    itself = {"command": sys.executable, "args": ["-m", "ferrule", "serve", "gateway.toml"]}
    written(Path("mcp.json"), live={"command": sys.executable, "args": ["upstream.py"]}, itself=itself)
    PATH.write_text("""
        mcp_servers = "mcp.json"
        servers.live.rename = { send = "mail" }
        servers.live.env.GREETING = "${WORD} ${BO_TOKEN}"
        servers.dead.command = "./no-such-program"
        tools.live__greet.effect = "read"
        tools.live__crash.effect = "reversible"
        tools.mail.description = "Sends a mail."
        tools.dead__anything.effect = "read"
        users.ana = { token_env = "ANA_TOKEN" }
        users.bo = { token_env = "BO_TOKEN", tools = ["live__greet"] }
    """)
    with listening("gateway.toml") as (url, said):
        assert "'dead' is not available" in said and "Token" not in said
        async with connected(url, ANA) as ana, connected(url, BO, mode="legacy") as bo:
            assert (await names(ana), await names(bo)) == (["live__crash", "live__greet", "mail"], ["live__greet"])
            assert text(await bo.call_tool("live__greet")) == "hello [secret]"
            assert code(await bo.call_tool("mail")) == "unknown_tool"
            await Runtime().approve(request_in(await ana.call_tool("mail")), by="ana")
            assert text(await ana.call_tool("mail")) == "sent"
            assert code(await ana.call_tool("live__crash")) == "unknown"
            assert text(await bo.call_tool("live__greet")) == "hello [secret]"
    calls = [(each.who, each.tool) for each in await audit_trail(Runtime().store) if each.action == "call"]
    assert {("bo", "live__greet"), ("ana", "mail"), ("ana", "live__crash")} <= set(calls)


def test_a_file_saved_on_windows():
    PATH.write_bytes('allow = "*@ü.example"\r\n'.encode("utf-8-sig"))
    assert read_config(PATH).allow == ["*@ü.example"]
