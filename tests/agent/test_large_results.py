import json
import re

import pytest

from ferrule import Agent, Limits, Runtime, policy, records, tool
from ferrule.agent import Summarizer
from ferrule.errors import ModelError, UsageError
from ferrule.frames import unframed
from ferrule.models import Reply, Text, Usage
from ferrule.runtime import result_reader
from ferrule.testing import ScriptedModel, call
from tests.agent.context import handle_in, last_result, offered, said_by_user
from tests.helpers import hang

ORDERS = [{"id": f"A{at}", "city": "Tromsø" if at == 333 else "Leeds", "total": at * 3} for at in range(500)]
QUESTION = "What was the total of the order to Tromsø?"


@tool(effect="read")
def orders() -> dict:
    return {"orders": ORDERS, "next": "page-2"}


def read(**arguments):
    return lambda request: call("read_result", handle=handle_in(str(request.messages)), **arguments)


async def test_the_reader_is_offered_once_a_result_is_cut_and_finds_what_is_missing():
    model = ScriptedModel(call("orders"), read(query="Tromsø"), read(query="A49"), "999", window=8192)
    cut, found, by_id = (await Agent(model, [orders]).run(QUESTION)).outcomes
    assert list(map(offered, model.requests[:2])) == [["orders"], ["orders", "read_result"]]
    assert json.loads(cut.content)["result"]["next"] == "page-2" and "Tromsø" not in cut.content
    assert '"total":999' in found.text and found.source == "untrusted"
    assert '"id":"A49"' in by_id.text.splitlines()[1]


async def test_pages_add_up_to_the_whole():
    def next_page(request):
        onward = re.search(r"Next: offset=(\d+)", last_result(request))
        return read(offset=int(onward[1]))(request) if onward else "Done."

    model = ScriptedModel(call("orders"), read(), *[next_page] * 20)
    whole, *pages = (await Agent(model, [orders], limits=Limits(result_tokens=1000)).run(QUESTION)).outcomes
    assert len(pages) > 3 and "".join(unframed(page.content).partition("\n")[2] for page in pages) == whole.text


async def test_a_handle_works_later_in_its_conversation_and_nowhere_else():
    first = await Agent(ScriptedModel(call("orders"), "Done.", window=8192), [orders]).run(QUESTION, user="ana")
    again = call("read_result", handle=handle_in(first.outcomes[0].content), query="Tromsø")

    async def outcome(**options):
        model = ScriptedModel(call("orders"), again, "Done.", window=8192)
        return (await Agent(model, [orders]).run("Again.", **options)).outcomes[-1]

    assert "999" in (await outcome(user="ana", after=first.run_id)).content
    assert [(await outcome(user=user)).code for user in ("ana", "bo")] == ["unknown_handle"] * 2


async def test_a_handle_shows_only_what_passed_scrubbing_and_guardrails():
    @tool(effect="read", secrets=["KEY"])
    def dump() -> str:
        return "line\n" * 9000 + "key hunter2hunter2, card 4111\n" + "line\n" * 9000

    model = ScriptedModel(
        call("dump"), read(query="card"), read(offset=44_990), call("read_result", query="card"), "OK"
    )
    guardrail = policy.Guardrail(result=lambda name, text: text.replace("4111", "####"))
    result = await Agent(model, [dump], policy=guardrail, secrets={"KEY": "hunter2hunter2"}).run("Go.")
    assert all("key [secret], card ####" in outcome.content for outcome in result.outcomes[1:])


def test_in_a_loop_of_your_own_the_reader_is_named_only_if_it_is_listed():
    limits = Limits(window=8192)
    [plain] = Runtime([orders], limits=limits).execute_sync([call("orders")])
    assert "read_result" not in plain.content and "Ask for less" in plain.content
    runtime = Runtime([orders, result_reader()], limits=limits)
    assert [each["name"] for each in runtime.schemas("anthropic")] == ["orders", "read_result"]
    [cut] = runtime.execute_sync([call("orders")], run_id="r")
    runtime.execute_sync([call("orders")], run_id="r")
    search = call("read_result", handle=handle_in(cut.content), query="Tromsø")
    assert "999" in runtime.execute_sync([search], run_id="r")[0].content
    assert runtime.execute_sync([search], run_id="other")[0].code == "unknown_handle"


async def test_an_extract_keeps_the_answer_in_about_200_tokens_and_stays_json():
    model = ScriptedModel(call("orders"), read(), "999")
    summary, page = (await Agent(model, [orders], summarize=True).run(QUESTION)).outcomes
    assert len(shown := unframed(summary.content).encode()) <= 800 and json.loads(shown)["orders[333]"] == ORDERS[333]
    assert (summary.source, summary.value["orders"], summary.text in page.text) == ("untrusted", ORDERS, True)


async def test_a_smaller_model_is_asked_once_and_is_paid_for():
    small = ScriptedModel(Reply([Text("Order A333 came to 999.")], usage=Usage(5000, 9), cost=0.25), window=4096)
    small.name = "small"
    model = ScriptedModel(call("orders"), ModelError("Down."), "999")
    agent = Agent(model, [orders], summarize=small)
    with pytest.raises(ModelError):
        await agent.run(QUESTION, run_id="r")
    result = await agent.resume("r")
    [asked] = said_by_user(small.requests[0])
    assert QUESTION in asked and '"total":999' in asked and len(asked) < 4096 * 2
    assert unframed(last_result(model.requests[-1])).endswith("]\nOrder A333 came to 999.")
    assert said_by_user(model.requests[-1]) == [QUESTION] and 5000 < result.usage.input_tokens < 6000
    row = (await records.costs(agent.runtime.store, "model"))[0]
    assert (row.group, row.input_tokens, row.model_cost) == ("small", 5000, 0.25)


class Hanging(ScriptedModel):
    async def reply(self, request, emit):
        await hang()


@pytest.mark.parametrize(
    "summarizer",
    [
        Summarizer(ScriptedModel(ModelError("Down."))),
        Summarizer(ScriptedModel(Reply([Text("No.")], "refusal"))),
        Summarizer(ScriptedModel(" ")),
        Summarizer(Hanging(), timeout=0.05),
        Summarizer(embedder=lambda texts: 1 / 0),
    ],
)
async def test_if_the_summariser_fails_the_cut_result_is_used(summarizer, caplog):
    model = ScriptedModel(call("orders"), "Done.", window=8192)
    [outcome] = (await Agent(model, [orders], summarize=summarizer).run(QUESTION)).outcomes
    assert outcome.status == "ok" and json.loads(outcome.content)["result"]["orders"][:9] == ORDERS[:9]
    assert "The summariser raised" in caplog.text


def test_a_summary_longer_than_what_it_stands_for_is_refused():
    with pytest.raises(UsageError, match="from 100 to over=1000"):
        Summarizer(tokens=2000)


@pytest.mark.parametrize("is_ascii", [False, True])
def test_an_offset_inside_a_json_string_allows_for_its_escapes(is_ascii):
    lines = [f'Line {at} says "blåbær" 😀' for at in range(3000)]
    text = json.dumps({"content": "\n".join(lines)}, ensure_ascii=is_ascii)
    runtime = Runtime([tool(lambda: text, name="file", effect="read"), result_reader()])

    def ask(name, **arguments):
        return runtime.execute_sync([call(name, **arguments)], run_id="r")[0].content

    def page_named_in(content):
        page = unframed(ask("read_result", handle=handle, offset=int(re.search(r"offset=(\d+)", content)[1])))
        return page.partition("\n")[2]

    handle = handle_in(shown := ask("file"))
    last = int(re.findall(r"Line (\d+)", shown.partition("Cut here")[0])[-1])
    assert page_named_in(shown).startswith(f"\\nLine {last + 1} ")
    assert page_named_in(ask("read_result", handle=handle, query="Line 2500 ")).startswith("Line 2500 ")


@pytest.mark.parametrize("stop", ["。", ""])
@pytest.mark.parametrize("shape", ["\n\n".join, lambda texts: [{"text": text} for text in texts]])
async def test_an_extract_of_text_in_a_wide_script_keeps_the_answer(shape, stop):
    filler = f"今天院子里一切正常没有发现任何异常情况{stop}" * 6
    texts = [filler + f"保险柜密码是4711{stop}" * (at == 40) + filler for at in range(60)]
    model = ScriptedModel(call("notes"), "4711")
    await Agent(model, [tool(lambda: shape(texts), name="notes", effect="read")], summarize=True).run("保险柜密码")
    assert "保险柜密码是" in (shown := model.results[0].content) and len(shown.encode()) < 1000
