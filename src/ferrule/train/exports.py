"""Trajectories in the formats of other trainers."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ferrule.errors import UsageError
from ferrule.files import require_replaceable, write_text
from ferrule.models import Message, UserMessage
from ferrule.models.dialects.chat import ChatCodec
from ferrule.models.local.template_format import chat_messages
from ferrule.models.local.typed import answer_instructions
from ferrule.models.local.writer import turn
from ferrule.models.profiles import Profile
from ferrule.text import Json, require_known, written
from ferrule.train.trajectories import Data, Move, Trajectory, read_data


def export(data: Data, out: str | os.PathLike[str], format: str) -> int:
    """Write a JSON Lines file in one of the `FORMATS`, and return the number of its lines."""
    require_known("format", [format], FORMATS)
    lines = [written(row) + "\n" for each in read_data(data) for row in FORMATS[format](each)]
    if not lines:
        lacking = "preference pairs, which come of edits, denials, corrections and boundaries"
        raise UsageError(f"The data hold no {lacking if format.endswith('pairs') else 'reply to learn'}.")
    require_replaceable(Path(out), "an earlier export", r'\{"(messages|input|prompt)": \[?\{')
    write_text(Path(out), "".join(lines))
    return len(lines)


def _openai(trajectory: Trajectory) -> Iterator[Json]:
    """The whole conversation, and one more line for each reply that should have been another."""
    turns = trajectory.turns
    last = [(at, each) for at, each in enumerate(turns) if each.is_learnt][-1:]
    for at, move in [*last, *((at, each.better) for at, each in enumerate(turns) if each.better)]:
        is_whole = move is turns[at]
        weights = [*(int(is_whole and each.is_learnt) for each in turns[:at] if not each.user), 1]
        row = _openai_input(trajectory, at)
        row["messages"] += _openai_messages([trajectory.reply(move, at)])
        for message, weight in zip((it for it in row["messages"] if it["role"] == "assistant"), weights, strict=True):
            message["weight"] = weight
        yield row


def _openai_pairs(trajectory: Trajectory) -> Iterator[Json]:
    for at, chosen, rejected in trajectory.pairs:
        good, bad = (_openai_messages([trajectory.reply(move, at)]) for move in (chosen, rejected))
        yield {"input": _openai_input(trajectory, at), "preferred_output": good, "non_preferred_output": bad}


def _openai_input(trajectory: Trajectory, at: int) -> Json:
    instructions = answer_instructions(request := trajectory.request(at))
    messages = [turn("system", instructions)] * bool(instructions) + _openai_messages(request.messages)
    return {"messages": messages, "tools": _tools(trajectory, at), "parallel_tool_calls": True}


def _openai_messages(messages: Sequence[Message]) -> list[Json]:
    codec, profile, items = ChatCodec(), Profile(), list[Json]()
    for message in messages:
        if isinstance(message, UserMessage):
            items.append(turn("user", message.text))
        else:
            items += codec.items(message, profile, is_own=False)
    return items


def _trl(trajectory: Trajectory) -> Iterator[Json]:
    """A line for each reply, since TRL has no way to leave one message of a conversation out of the loss."""
    for at, move in trajectory.lessons:
        yield _trl_row(trajectory, at, completion=move)


def _trl_pairs(trajectory: Trajectory) -> Iterator[Json]:
    for at, chosen, rejected in trajectory.pairs:
        yield _trl_row(trajectory, at, chosen=chosen, rejected=rejected)


def _trl_row(trajectory: Trajectory, at: int, **moves: Move) -> Json:
    request = trajectory.request(at)
    replies = {
        column: chat_messages(dataclasses.replace(request, messages=[*request.messages, trajectory.reply(move)]))[-1:]
        for column, move in moves.items()
    }
    by = next(iter(moves.values())).by
    # As text, the schemas keep their order and gain no null keys in an Arrow table.
    return {"prompt": chat_messages(request), **replies, "tools": written(_tools(trajectory, at)), "by": by}


def _tools(trajectory: Trajectory, at: int) -> list[Json]:
    return [
        {"type": "function", "function": {"name": it.name, "description": it.description, "parameters": it.parameters}}
        for it in trajectory.offer(at).specs
    ]


FORMATS: dict[str, Callable[[Trajectory], Iterator[Json]]] = {
    "openai": _openai,
    "trl": _trl,
    "openai-pairs": _openai_pairs,
    "trl-pairs": _trl_pairs,
}
