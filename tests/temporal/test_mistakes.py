"""What is refused before any server is needed. The address leads to a closed port."""

import os

import pytest

from ferrule import Agent, Runtime
from ferrule.errors import NotFoundError, QueueError, UsageError
from ferrule.temporal import Client, Worker
from ferrule.testing import ScriptedModel
from tests.cli.commands import ferrule

HEAD = "from ferrule import Agent\nfrom ferrule.testing import ScriptedModel\n"


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("", "defines no Agent"),
        ("a, b = Agent(ScriptedModel()), Agent(ScriptedModel())", "Two agents are named 'agent'"),
        ("agents = ['billing']", "must be a list of Agents"),
        ("agent = Agent(ScriptedModel(), store='memory')", "No client can see"),
        ("a, b = Agent(ScriptedModel()), Agent(ScriptedModel())\nagents = [a]", "temporal server start-dev"),
    ],
)
def test_a_worker_says_why_it_cannot_start(tmp_path, source, says):
    (tmp_path / "app.py").write_text(HEAD + source)
    assert says in ferrule("worker", tmp_path / "app.py", code=1).stderr


async def test_wrong_arguments_are_named():
    agent = Agent(ScriptedModel())
    for make, says in [
        (lambda: Client(Runtime()), "takes the Agent"),
        (lambda: Client(agent, failover=0), "failover must be from 1 second to a day"),
        (lambda: Client(agent, failover=1e300), "failover must be from 1 second to a day"),
        (lambda: Client(agent, queue=""), "queue"),
        (lambda: Worker([]), "needs an Agent"),
        (lambda: Worker(agent, concurrency=0), "concurrency"),
    ]:
        with pytest.raises(UsageError, match=says):
            make()
    client = Client(agent)
    for options, says in [({"deps": 1}, "cannot travel"), ({"usr": "ana"}, "Did you mean 'user'")]:
        with pytest.raises(UsageError, match=says):
            await client.start("Go.", **options)
    with pytest.raises(UsageError, match="timeout must be"):
        await client.result("any", timeout="5")
    with pytest.raises(UsageError, match="after must be"):
        await anext(client.watch("any", after="5"))
    with pytest.raises(NotFoundError):
        await client.start("Go.", after="nothing")
    with pytest.raises(NotFoundError):
        await client.result("nothing")
    assert not await agent.runtime.store.runs()


async def test_a_run_that_could_not_be_queued_is_on_record_and_named():
    client = Client(agent := Agent(ScriptedModel()))
    with pytest.raises(QueueError, match=os.environ["TEMPORAL_ADDRESS"]) as caught:
        await client.start("Go.")
    assert (await agent.runtime.events(caught.value.run_id))[0].data["prompt"] == "Go."


async def test_a_broken_configuration_is_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "temporal.toml").write_text('[profile.default]\napi_key = "hush')
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    with pytest.raises(UsageError, match="configuration cannot be read") as caught:
        await Client(Agent(ScriptedModel())).start("Go.")
    assert "hush" not in str(caught.value)
