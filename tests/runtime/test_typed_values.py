"""A value that a type makes or changes is the same wherever it is seen."""

import collections
import datetime
import itertools
import os
import pathlib
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, PrivateAttr, SecretStr, computed_field, field_serializer, field_validator

from ferrule import Agent, Decision, Runtime, tool
from ferrule.errors import OutputError
from ferrule.testing import ScriptedModel, call

NUMBERS = itertools.count(1)


class Stamp(BaseModel):
    at: datetime.datetime = Field(default_factory=datetime.datetime.now)


class Charge(BaseModel):
    reference: uuid.UUID = Field(default_factory=uuid.uuid4)
    stamp: Stamp = Field(default_factory=Stamp)
    number: str = Field(default_factory=lambda: str(next(NUMBERS)))
    day: datetime.date = Field(default_factory=datetime.datetime.now)
    pin: SecretStr = Field(default_factory=lambda: SecretStr("a private pin"))


@dataclass
class Quote:
    total: float

    def __post_init__(self):
        self.total *= 1.5


class Route(BaseModel):
    stops: list[str]
    map: pathlib.Path = pathlib.Path("a.png")
    tags: set[str] = {"a", "b", "c"}
    km: int = Field(0, serialization_alias="kilometres")

    @field_validator("stops")
    @classmethod
    def back_to_front(cls, stops):
        return stops[::-1]


class Counted(BaseModel):
    tags: set[int]
    _count: int = PrivateAttr()

    def model_post_init(self, _):
        self._count = len(self.tags)

    @computed_field
    def seen(self) -> int:
        return next(NUMBERS)


class Share(BaseModel):
    part: float

    @field_serializer("part")
    def in_percent(self, part):
        return part * 100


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
    assert "a private pin" not in repr(Runtime().events_sync("run"))


def test_a_default_that_holds_a_credential_is_not_journaled(monkeypatch):
    def pay(header: Annotated[str, Field(default_factory=lambda: f"{os.environ['BANK_KEY']} {uuid.uuid4()}")]): ...

    monkeypatch.setenv("BANK_KEY", "from the environment")
    runtime = Runtime([tool(pay, effect="reversible", undo=lambda: None)])
    assert runtime.execute_sync([call("pay")], run_id="run")[0].status == "ok"
    assert "from the environment" not in repr(runtime.events_sync("run"))


def test_a_default_is_kept_for_a_retry_and_made_again_after_an_edit():
    numbers, seen = itertools.count(1), []

    @tool(effect="irreversible", idempotent=True, retries=1)
    def invoice(
        amount: int,
        number: Annotated[int, Field(default_factory=lambda: next(numbers))],
        log: Annotated[list, Field(default_factory=lambda: ["new"])],
    ):
        seen.append((amount, number, log[:]))
        log.append("tried")
        raise ConnectionResetError

    for decision in (True, Decision(True, arguments={"amount": 3})):
        Runtime([invoice], approver=lambda _, it=decision: it).execute_sync([call("invoice", amount=1)])
    assert seen == [(1, 1, ["new"])] * 2 + [(3, 3, ["new"])] * 2


@pytest.mark.parametrize(
    ("kind", "value", "revived"),
    [
        (Quote, Quote(100), None),
        (list[Route], [Route(stops=["a", "b"], km=3)], None),
        (Counted, Counted(tags={16, 8, 0}), None),
        (collections.deque[datetime.date], collections.deque([datetime.date(2027, 1, 2)]), None),
        (Iterable[datetime.date], [datetime.date(2027, 1, 2)], None),
        (Stamp | dict, {"id": 3}, None),
        (Stamp, {"id": 3}, None),
        (Share, Share(part=0.5), {"part": 50}),
    ],
)
def test_a_stored_result_comes_back_as_it_was_or_as_json(kind, value, revived):
    made = [value]

    @tool(effect="read", ttl=60)
    def fetch() -> kind:
        return made.pop()

    runtime = Runtime([fetch])
    assert [runtime.execute_sync([call("fetch")])[0].value for _ in "12"] == [value, revived or value]


@pytest.mark.parametrize(("kind", "value"), [(Quote, Quote(100)), (list[Route], [Route(stops=["a", "b"])])])
def test_an_output_from_a_tool_is_not_changed_by_being_validated_again(kind, value):
    @tool(effect="read", ends_run=True)
    def answer() -> kind:
        return value

    agent = Agent(ScriptedModel(call("answer")), [answer], output=kind)
    assert agent.run_sync("Go.", run_id="run").output == agent.resume_sync("run").output == value


def test_an_output_from_a_tool_is_still_checked():
    @dataclass
    class Total:
        cents: int

    agent = Agent(
        ScriptedModel(call("add")),
        [tool(lambda: Total("many"), name="add", effect="read", ends_run=True)],
        output=Total,
    )
    with pytest.raises(OutputError, match="cents"):
        agent.run_sync("Go.")
