"""With nothing set, a user gets no wrong result, loses no data and leaks nothing."""

import pytest
from pydantic import BaseModel

from ferrule import Agent, Context, Runtime, tool
from ferrule.errors import ModelError, UsageError
from ferrule.evals import evaluate_sync
from ferrule.events import TextDelta
from ferrule.models import HostedModel
from ferrule.models.access import Access
from ferrule.policy import Guardrail
from ferrule.testing import ScriptedModel, call
from tests.loopback import chat_reply, whole


@pytest.mark.parametrize("policy", [(), Guardrail(output=lambda text: text.replace("Hey", "Hi"))])
def test_an_outsiders_words_cannot_drive_a_terminal(caplog, policy):
    def fetch(page: str):
        if page != "ok":
            raise ValueError(f"No page {page}")

    words = f"{'Hey' if policy else 'Hi'}\x1b[2J\x9b\n"
    model = ScriptedModel(call("fetch", page="ok"), call("fetch", page="\x1b[2J"), words)
    events = list(Agent(model, [tool(fetch, effect="read")], policy=policy).stream_sync("Read the page."))
    streamed, result = "".join(each.text for each in events if isinstance(each, TextDelta)), events[-1].result
    assert streamed == result.output == result.text == "Hi\\x1b[2J\\x9b\n"
    assert "No page \\x1b[2J" in caplog.text


def test_an_update_is_not_made_to_send_null_for_what_it_leaves_alone():
    class Changes(BaseModel):
        name: str | None = None
        email: str | None = None

    def update(changes: Changes): ...

    tools = [tool(update, name=effect, effect=effect) for effect in ("read", "reversible")]
    assert [schema["strict"] for schema in Runtime(tools).schemas("openai")] == [True, False]


def test_a_run_with_its_own_deps_does_not_go_on_with_others():
    def pay(ctx: Context):
        return ctx.deps

    agent = Agent(ScriptedModel(call("pay"), "Paid."), [tool(pay, effect="irreversible")], deps="the house's")
    paused = agent.run_sync("Pay.", deps="Ana's")
    agent.runtime.approve_sync(paused.pending[0].id, by="ana")
    with pytest.raises(UsageError, match="deps="):
        agent.resume_sync(paused.run_id)
    assert agent.resume_sync(paused.run_id, deps="Ana's").outcomes[0].value == "Ana's"
    assert agent.resume_sync(paused.run_id).output == "Paid."


def test_a_run_with_its_own_deps_is_not_executed_or_undone_with_others():
    def release(ctx: Context):
        ctx.deps.clear()

    ours, anas = ["seat"], ["seat"]
    runtime = Runtime([tool(lambda: "Held.", name="hold", effect="reversible", undo=release)], deps=ours)
    runtime.execute_sync([call("hold")], run_id="r", deps=anas)
    with pytest.raises(UsageError, match="deps="):
        runtime.execute_sync([call("hold")], run_id="r")
    assert [runtime.undo_sync("r", by="bo", deps=deps)[0].status for deps in (None, anas)] == ["failed", "undone"]
    assert (ours, anas) == (["seat"], [])


def test_the_key_in_the_environment_goes_to_no_other_host(server, monkeypatch):
    server.script(chat_reply("One."), chat_reply("Two."))
    Agent(HostedModel("openai-chat:m", base_url=server.url)).run_sync("Hi")
    monkeypatch.delenv("OPENAI_BASE_URL")
    Agent(HostedModel("openai-chat:m", base_url=server.url)).run_sync("Hi")
    assert [each.headers.get("authorization") for each in server.requests] == ["Bearer test-openai-key", None]
    keys = [Access("openai", "m", f"https://{region}api.openai.com/v1", None).key for region in ("eu.", "not")]
    assert keys == ["test-openai-key", ""]


def test_a_chain_does_not_take_a_blocked_prompt_to_the_next_model(server):
    server.script(whole({"error": {"code": "content_filter", "message": "Filtered"}}, 400))
    with pytest.raises(ModelError, match="Filtered"):
        Agent(["openai-chat:m", ScriptedModel("Gladly.")]).run_sync("Hi")


def test_results_are_private_and_replace_only_results(tmp_path):
    agent, cases, out = Agent(ScriptedModel.by_prompt({"Hi": ["Hello."]})), tmp_path / "cases.yaml", tmp_path / "out"
    cases.write_text("- {prompt: Hi, calls: []}")
    with pytest.raises(UsageError, match="is not a saved evaluation"):
        evaluate_sync(agent, cases, out=cases)
    evaluate_sync(agent, cases, out=out)
    assert out.stat().st_mode & 0o777 == 0o600
