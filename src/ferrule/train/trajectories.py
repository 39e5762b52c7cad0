"""The one format of training data, whatever its source: a conversation with its tools, one to a line."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

import pydantic
from pydantic import Field, StrictBool

from ferrule.errors import UsageError
from ferrule.evals.cases import Keyed, Name, Several, Words, WrittenCall
from ferrule.evals.files import parse
from ferrule.files import json_records
from ferrule.models import Message, ModelRequest, Offer, Reply, Text, ToolCall, ToolResult, ToolResults, ToolSpec
from ferrule.models.local.inventions import words_of
from ferrule.models.messages import UserMessage
from ferrule.text import Json, digest, shorten, written
from ferrule.train.ordering import in_schema_order
from ferrule.train.secrecy import Secrets

_MOST_FAULTS = 20


class Definition(Keyed):
    name: Words
    description: str = ""
    parameters: Json
    real_name: Words | None = None
    """Where providers would not take it, so that `name` is an alias."""
    inner: list[str] = Field(default_factory=list)
    """The tools that it may call, if it is a sub-agent or a program."""


class Use(WrittenCall):
    """A call, and what came of it."""

    tool: Words
    returns: Any = None
    """The value, or the error's message."""
    code: Words | None = None
    """The error's code."""
    shown: str | None = None
    """The result as the model read it."""
    emulated: StrictBool = False


class Move(Keyed):
    """A reply."""

    says: str = ""
    calls: Several[Use] = Field(default_factory=list)
    by: str = ""
    """Who wrote it: "model:NAME", "user", "approver" or "ferrule"."""

    @property
    def content(self) -> tuple[str, list[tuple[str, Json | str]]]:
        return self.says, [(use.tool, use.arguments) for use in self.calls]


class Turn(Move):
    """The user's message, or a reply."""

    user: Words | None = None
    learn: StrictBool = True
    """False for a reply that is there only for what follows it, such as a mistake."""
    worse: Several[Move] = Field(default_factory=list)
    """Replies that this one is preferred to."""
    better: Move | None = None
    """A reply that is preferred to this one."""
    offered: list[str] | None = None
    """The names of the tools that were on offer for it, if not all were."""

    @pydantic.model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.user) == bool(self.says.strip() or self.calls):
            raise ValueError("give either `user`, or a reply's `says` and `calls`.")
        return self

    @property
    def is_learnt(self) -> bool:
        return not self.user and self.learn and not self.better

    @property
    def pairs(self) -> list[tuple[Move, Move]]:
        """The chosen reply, then the rejected one."""
        pairs = [*([(self.better, self)] if self.better else []), *((self, other) for other in self.worse)]
        return [(chosen, rejected) for chosen, rejected in pairs if chosen.content != rejected.content]


class Trajectory(Keyed):
    """A conversation to learn from, with its tools."""

    id: Name = ""
    source: Literal["demonstration", "synthetic", "written"] = "written"
    kind: str = ""
    group: Name | None = None
    """Those with the same group stay on one side of a split."""
    user: Name | None = None
    turns: Annotated[list[Turn], Field(min_length=2)]
    instructions: str | None = None
    output: Json | None = None
    """The schema of a typed answer."""
    tools: list[Definition] = Field(default_factory=list)
    _place: str = ""

    @pydantic.model_validator(mode="after")
    def _takes_turns(self) -> Self:
        is_users = True
        for number, turn in enumerate(self.turns):
            if bool(turn.user) != is_users:
                raise ValueError(f"turns[{number}] must be {'a message from the user' if is_users else 'a reply'}.")
            is_users = not (turn.user or turn.calls)
        if self.turns[-1].user:
            raise ValueError("its last message has no reply.")
        return self

    @property
    def place(self) -> str:
        """Where it was read from, for messages."""
        return self._place or f"Trajectory {shorten(self.id, 80)!r}"

    @property
    def prompts(self) -> list[str]:
        return [turn.user for turn in self.turns if turn.user]

    @property
    def uses(self) -> list[Use]:
        return [use for turn in self.turns for use in turn.calls]

    @property
    def lessons(self) -> list[tuple[int, Move]]:
        """The replies to learn, each with its turn's index."""
        return [(at, turn.better or turn) for at, turn in enumerate(self.turns) if turn.is_learnt or turn.better]

    @property
    def pairs(self) -> list[tuple[int, Move, Move]]:
        """Each with its turn's index, the chosen reply and the rejected one."""
        return [(at, chosen, rejected) for at, turn in enumerate(self.turns) for chosen, rejected in turn.pairs]

    @property
    def identity(self) -> str:
        """The same for those that teach the same calls for the same words."""
        taught = [
            (words_of(turn.user or ""), turn.content[1], turn.learn, [other.content[1] for _, other in turn.pairs])
            for turn in self.turns
        ]
        return digest(json.dumps([taught, self.instructions], sort_keys=True).encode())

    def real_name(self, use: Use) -> str:
        return next((each.real_name for each in self.tools if each.name == use.tool), None) or use.tool

    def offer(self, at: int) -> Offer:
        """For this turn, and with the tools that it calls, since a local model can call only what it is offered."""
        specs = {each.name: ToolSpec(each.name, each.description, each.parameters) for each in self.tools}
        turn = self.turns[at]
        names = [*(specs if turn.offered is None else turn.offered), *(use.tool for use in (turn.better or turn).calls)]
        return Offer([specs[name] for name in dict.fromkeys(names) if name in specs])

    def reply(self, move: Move, at: int = 0) -> Reply:
        """With arguments in the one spelling that the local model can write."""
        schemas = {each.name: each.parameters for each in self.tools}
        calls = [
            ToolCall(f"call_{at}_{index}", use.tool, _spelt(use.arguments, schemas.get(use.tool, {})))
            for index, use in enumerate(move.calls)
        ]
        return Reply([*[Text(move.says.strip())] * bool(move.says.strip()), *calls])

    def request(self, at: int) -> ModelRequest:
        """What a model is asked for the turn with this index."""
        messages: list[Message] = []
        for number, turn in enumerate(self.turns[:at]):
            messages.append(UserMessage(turn.user) if turn.user else (reply := self.reply(turn, number)))
            if turn.calls:
                made = zip(reply.calls, turn.calls, strict=True)
                results = [ToolResult(call.id, use.tool, use.shown or "", bool(use.code)) for call, use in made]
                messages.append(ToolResults(results))
        output = ToolSpec("answer", "", self.output) if self.output else None
        return ModelRequest(messages, self.offer(at), self.instructions, output=output)

    def require_verified(self) -> None:
        known = {each.name for each in self.tools}
        if not self.tools or any(use.shown is None for use in self.uses):
            raise UsageError(f"{self.place}: it lacks its tools or a call's result. Run `ferrule data verify` first.")
        for use in (use for _, move in self.lessons for use in move.calls):
            if use.tool not in known or not isinstance(use.arguments, dict):
                fault = "has arguments that are no object" if use.tool in known else "is not among its tools"
                raise UsageError(f"{self.place}: {shorten(use.tool, 80)} {fault}.")

    def dump(self) -> str:
        return json.dumps(self.model_dump(mode="json", exclude_defaults=True), ensure_ascii=False)


class Dropped(NamedTuple):
    id: str
    reason: str
    """One of a few words, for counting."""
    detail: str

    @classmethod
    def as_duplicate(cls, name: str, first: str) -> Dropped:
        return cls(name, "duplicate", f"It has the request and the calls of {first!r}.")


class Unfit(Exception):
    """A trajectory is not to be kept."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


def _spelt(arguments: Json | str, schema: Json) -> str:
    return arguments if isinstance(arguments, str) else written(in_schema_order(arguments, schema))


Data: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Trajectory]


def load_trajectories(path: str | os.PathLike[str], *, verified: bool = True) -> list[Trajectory]:
    """Those in a JSON Lines file. Every faulty line is reported. Unless `verified`, they may be drafts."""
    found, faults = list[Trajectory](), list[str]()
    for place, record in json_records(Path(path), faults=faults):
        try:
            found.append(_parsed(record, place, verified))
        except UsageError as error:
            faults.append(str(error))
    refuse(faults if faults or found else [f"{path} holds no trajectories."])
    return found


def read_data(data: Data, *, verified: bool = True) -> list[Trajectory]:
    """A file may have been edited since it was verified, so what goes on from here is searched for secrets again."""
    found = []
    for each in [data] if isinstance(data, str | os.PathLike) else data:
        found += [each] if isinstance(each, Trajectory) else load_trajectories(each, verified=verified)
    refuse([] if found else ["There are no trajectories."])
    if verified:
        secrets = Secrets()
        for trajectory in found:
            trajectory.require_verified()
        refuse([secrets.masked(f"{it.place}: it {fault}") for it in found if (fault := secrets.fault(it.dump()))])
    return found


def _parsed(record: Any, place: str, verified: bool) -> Trajectory:
    if isinstance(record, dict) and "turns" not in record and record.keys() & {"messages", "prompt", "input"}:
        raise UsageError(f"{place}: this is an export or a case, not a trajectory. Give a file from `ferrule data`.")
    trajectory = parse(Trajectory, record, place)
    trajectory = trajectory if trajectory.id else trajectory.model_copy(update={"id": Path(place).name})
    trajectory._place = place
    if verified:
        trajectory.require_verified()
    return trajectory


class _Faults(UsageError):
    def __init__(self, faults: list[str]) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults  # The command line gives each a line.


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] * (len(faults) > _MOST_FAULTS)
        raise _Faults([*faults[:_MOST_FAULTS], *more])
