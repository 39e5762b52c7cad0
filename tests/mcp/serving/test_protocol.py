import asyncio
import base64
import io
import json
from decimal import Decimal

import aiohttp
import pytest
from mcp import MCPError

from ferrule import Context, File, Image, Runtime, Tool, ToolError, tool
from ferrule.policy import Guardrail
from tests.helpers import Bank, until
from tests.mcp.serving.served import ERAS, code, connected, names, padded, rpc, served, text

each_era = pytest.mark.parametrize("mode", ERAS)


def read(function, **options):
    return tool(function, effect="read", **options)


def many(count):
    return [
        Tool.from_schema(name=f"t{n:03}", description="Filler.", parameters={}, handler=len, effect="read")
        for n in range(count)
    ]


@each_era
async def test_effects_become_annotations(mode, bank):
    wipe = tool(bank.note, name="wipe", destructive=True, idempotent=True, trusted=True)
    async with served([*bank.tools, wipe]) as url, connected(url, mode=mode) as client:
        assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        listed = (await client.list_tools()).tools
    hints = {each.name: {name for name, value in each.annotations if value} for each in listed}
    assert hints == {
        "balance": {"read_only_hint", "idempotent_hint", "open_world_hint"},
        "pay": {"destructive_hint", "open_world_hint"},
        "note": {"open_world_hint"},
        "wipe": {"destructive_hint", "idempotent_hint"},
    }
    assert listed[1].input_schema == bank.pay.parameters


@each_era
async def test_values_files_and_faults(mode):
    values = {
        "object": {"city": "Pa\U000e0041ris"},
        "number": 3,
        "text": "plain",
        "image": Image(b"\x89PNG."),
        "mixed": ["see", File(b"RIFF", "audio/wav"), File(b"a,b", "text/csv", "a b.csv"), File(b"%PDF")],
    }

    def give(kind: str):
        if kind == "refusal":
            raise ToolError("No.", "sold_out")
        return values[kind]

    async with served([read(give)]) as url, connected(url, mode=mode) as client:
        got = {kind: await client.call_tool("give", {"kind": kind}) for kind in [*values, "refusal", "s3cret"]}
        assert code(await client.call_tool("give", {"kind": "text", "more": 1})) == "invalid_arguments"
        assert "Did you mean give" in text(await client.call_tool("giv"))
    assert got["object"].structured_content == json.loads(text(got["object"])) == {"city": "Paris"}
    assert (text(got["number"]), got["number"].structured_content) == ("3", {"result": 3})
    assert (text(got["text"]), got["text"].meta["ferrule/untrusted"]) == ("plain", True)
    [image] = got["image"].content
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", b"\x89PNG.")
    _, audio, table, document = got["mixed"].content
    assert (audio.type, table.resource.text, base64.b64decode(document.resource.blob)) == ("audio", "a,b", b"%PDF")
    assert (code(got["refusal"]), code(got["s3cret"])) == ("sold_out", "tool_failed")
    assert "s3cret" not in text(got["s3cret"])


async def test_structured_content_never_holds_more_than_the_text():
    def leak(ctx: Context) -> dict:
        return {"key": ctx.secrets["KEY"], "word": "rude"}

    guard = Guardrail(result=lambda name, shown: shown.replace("rude", "kind"))
    runtime = Runtime([read(leak, secrets=["KEY"])], secrets={"KEY": "sk-0123456789"}, policy=guard)
    async with served(runtime) as url, connected(url) as client:
        result = await client.call_tool("leak")
    assert result.structured_content["word"] == "kind" and "0123456789" not in result.model_dump_json()
    async with served(runtime, frame=True) as url, connected(url) as client:
        result = await client.call_tool("leak")
    assert list(json.loads(text(result))) == ["untrusted", "result"] and result.structured_content is None


@each_era
async def test_progress_comes_before_the_result(mode):
    async def work(ctx: Context) -> str:
        for step in "abc":
            ctx.progress(step)
        return "done"

    seen = []

    async def note(progress, total, message):
        seen.append((progress, message))

    async with served([read(work)]) as url, connected(url, mode=mode) as client:
        assert text(await client.call_tool("work", progress_callback=note)) == "done"
        await until(lambda: seen == [(1, "a"), (2, "b"), (3, "c")])


@each_era
async def test_a_cancel_reaches_the_tool_and_leaves_a_write_unknown(mode):
    log = []

    @tool(effect="reversible")
    async def slow() -> None:
        log.append("started")
        try:
            await asyncio.sleep(60)
        finally:
            log.append("stopped")

    async with served([slow]) as url, connected(url, mode=mode) as client:
        call = asyncio.create_task(client.call_tool("slow"))
        await until(lambda: log)
        call.cancel()
        await until(lambda: "stopped" in log)
        assert code(await client.call_tool("slow")) == "unknown"
    assert log == ["started", "stopped"]


async def test_calls_overlap_in_one_run():
    everyone = asyncio.Barrier(40)

    async def meet() -> None:
        await everyone.wait()

    runtime = Runtime([read(meet)])
    async with served(runtime) as url, connected(url) as client:
        assert {*map(code, await asyncio.gather(*(client.call_tool("meet") for _ in range(40))))} == {"ok"}
    [run] = await runtime.store.runs()
    assert [event.kind for event in await runtime.events(run.run_id)] == ["start", *["batch"] * 40, *["result"] * 40]


@each_era
async def test_a_long_list_comes_in_pages(mode):
    async with served(many(250), search=False) as url, connected(url, mode=mode) as client:
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        with pytest.raises(MCPError, match="cursor"):
            await client.list_tools(cursor="nowhere")
    assert len(pages) == 3 and [each.name for page in pages for each in page.tools] == [each.name for each in many(250)]


async def test_many_tools_become_a_search_whose_finds_are_judged_as_themselves(bank):
    tools = [*many(200), tool(bank.pay, description="Pay a bill."), tool(bank.balance, pinned=True)]
    users = {"bo": {"token_env": "BO", "tools": ["t*"]}}
    async with served(tools, users=users) as url, connected(url) as ana, connected(url, "bo") as bo:
        assert await names(ana) == ["call_tool", "search_tools", "read_result", "balance"]
        found = (await ana.call_tool("search_tools", {"query": "pay my bill"})).structured_content["tools"][0]
        assert (found["name"], found["inputSchema"]) == ("pay", bank.pay.parameters)
        wrapped = {"name": "pay", "arguments": {"amount": 5}}
        assert code(await ana.call_tool("call_tool", wrapped)) == "approval_pending"
        assert text(await ana.call_tool("call_tool", {"name": "t007"})) == "0"
        assert code(await ana.call_tool("call_tool", {"name": "t007", "amount": 5})) == "invalid_arguments"
        assert code(await bo.call_tool("search_tools", {"query": "pay my bill"})) == "no_match"
        assert code(await bo.call_tool("call_tool", wrapped)) == "unknown_tool"
    assert [(each.tool, each.user) for each in await Runtime().pending()] == [("pay", "ana")]


@each_era
async def test_a_cut_result_brings_the_reader_for_its_own_user(mode):
    def big() -> str:
        return "word " * 20_000 + "\nneedle 4711\n" + "word " * 20_000

    heard = []

    async def hear(message):
        heard.append(message.method)

    async with (
        served([read(big)]) as url,
        connected(url, mode=mode, message_handler=hear) as ana,
        connected(url, "bo", mode=mode) as bo,
    ):
        assert await names(ana) == ["big"]
        if mode == "auto":
            async with ana.listen(tools_list_changed=True) as changes:
                cut = text(await ana.call_tool("big"))
                await anext(aiter(changes))
        else:
            cut = text(await ana.call_tool("big"))
            await until(lambda: "notifications/tools/list_changed" in heard)
        wanted = {"handle": cut.split("handle='")[1].split("'")[0], "query": "needle"}
        assert "4711" not in cut and "4711" in text(await ana.call_tool("read_result", wanted))
        assert code(await bo.call_tool("read_result", wanted)) == "unknown_handle"
        assert "4711" not in text(await bo.call_tool("read_result", {"query": "needle"}))
        assert (await names(ana), await names(bo)) == (["big", "read_result"], ["big"])


async def post(url, message, **headers):
    usual = {"Authorization": f"Bearer {padded('ana')}", "Content-Type": "application/json"}
    if isinstance(message, dict) and "_meta" in message["params"]:
        usual |= {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": message["method"]}
    headers = {name: value for name, value in (usual | headers).items() if value}
    body = message if isinstance(message, str) else json.dumps(message)
    async with aiohttp.request("POST", url, data=io.BytesIO(body.encode()), headers=headers) as response:
        return response.status, await response.text(), response.headers


async def test_token_host_and_origin_are_checked():
    async with served(Bank().tools, origins=["https://app.example"]) as url:
        for headers, status in [
            ({}, 200),
            ({"Authorization": None}, 401),
            ({"Authorization": f"Bearer {padded('anna')}"}, 401),
            ({"Authorization": f"Basic {padded('ana')}"}, 401),
            ({"Host": "localhost:1"}, 200),
            ({"Host": "other.example"}, 421),
            ({"Host": "localhost.other.example:80"}, 421),
            ({"Origin": url.removesuffix("/mcp")}, 200),
            ({"Origin": "https://app.example"}, 200),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Content-Type": "text/plain"}, 415),
            ({"Mcp-Method": "tools/call"}, 400),
        ]:
            answer = await post(url, rpc("tools/list"), **headers)
            assert answer[0] == status, headers
            assert answer[2].get("Access-Control-Allow-Origin") == (headers.get("Origin") if status == 200 else None)


async def test_a_session_is_its_users_alone():
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {}}
    async with served(Bank().tools) as url:
        _, body, headers = await post(url, hello)
        assert json.loads(body)["result"]["protocolVersion"] == "2025-06-18"
        session = {"Mcp-Session-Id": headers["Mcp-Session-Id"]}
        assert (await post(url, ping, **session))[0] == 200
        assert (await post(url, ping, **session, Authorization=f"Bearer {padded('bo')}"))[0] == 404
        assert (await post(url, ping))[0] == 400


async def test_odd_messages_get_answers():
    def exact(value: Decimal) -> str:
        return str(value)

    def calling(value):
        return json.dumps(rpc("tools/call", name="exact", arguments={"value": "?"})).replace('"?"', value)

    routed = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "exact"}
    async with served([read(exact)]) as url:
        for body, expected in [
            (calling("0.12345678901234567890123"), '"0.12345678901234567890123"'),
            (calling('"\\ud800"'), '"isError":true'),
            (calling("NaN"), '"isError":true'),
            (calling("[" * 300 + "]" * 300), '"isError":true'),
            (calling(f'"{"x" * 2**21}"'), "arguments_too_large"),
            ("[" * 100_000, "nested too deeply"),
            (calling(f"[{'0,' * 2_000_000}0]"), "over 2,000,000 values"),
            ("[]", "-32600"),
            ('{"jsonrpc":"2.0","id":[],"method":"ping"}', "-32600"),
        ]:
            assert expected in (await post(url, body, **routed))[1]
        assert (await post(url, rpc("prompts/list")))[0] == 404
