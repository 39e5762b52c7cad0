"""A value that a type makes or changes is the same wherever it is seen."""

import uuid
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field

from ferrule import Agent, Runtime, tool
from ferrule.errors import OutputError
from ferrule.testing import ScriptedModel, call


class Charge(BaseModel):
    reference: uuid.UUID = Field(default_factory=uuid.uuid4)
    key: str = Field(default_factory=lambda: "from the environment")


@dataclass
class Quote:
    total: float

    def __post_init__(self):
        self.total *= 1.5


def test_every_stage_of_a_write_sees_the_same_made_up_defaults():
    seen = []

    def look(charges: list[Charge]):
        seen.append(charges)
        return "Seen."

    def pay(charges: list[Charge]):
        seen.append(charges)
        raise ConnectionResetError

    options = {"approval": "always", "idempotent": True, "retries": 1, "preview": look, "reconcile": look, "undo": look}
    tools, calls = [tool(pay, effect="reversible", **options)], [call("pay", charges=[{}, {}])]
    Runtime().approve_sync(Runtime(tools).execute_sync(calls, run_id="run")[0].request.id, by="ana")
    Runtime(tools).execute_sync(calls, run_id="run")
    assert Runtime(tools).execute_sync([call("pay", charges=[{}, {}])], run_id="run")[0].code == "duplicate"
    Runtime(tools).undo_sync("run", by="ana")
    assert seen == [seen[0]] * 5 and seen[0][0] != seen[0][1]
    assert "from the environment" not in repr(Runtime().events_sync("run"))


def test_a_result_is_not_changed_by_being_validated_again():
    @tool(effect="read", ttl=60, ends_run=True)
    def quote() -> Quote:
        return Quote(100)

    agent = Agent(ScriptedModel(call("quote")), [quote], output=Quote)
    assert agent.run_sync("Go.", run_id="run").output.total == 150
    assert agent.runtime.execute_sync([call("quote")])[0].value == {"total": 150}
    with pytest.raises(OutputError, match="validators change it"):
        agent.resume_sync("run")
