"""Greedy decoding that pauses at a call's arrow, runs the tool, and goes on from its result."""

from __future__ import annotations

import datetime
import math
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ferrule.errors import UsageError
from ferrule.runtime.run import new_run_id
from ferrule.runtime.runtime import Runtime
from ferrule.tools import Tool
from ferrule.train.settings import require_extra
from ferrule.train.toolformer.calling import Caller
from ferrule.train.toolformer.notation import ARROW, CLOSE, Call, bracketed, with_calls
from ferrule.train.toolformer.skills import MAX_INPUT_TOKENS, Skill

if TYPE_CHECKING:
    from ferrule.train.toolformer.tree import Tree

T = TypeVar("T")
_Steps: TypeAlias = Generator[int, Any, T]
"""It yields a node, and is sent the log-probabilities of the tokens that may follow it."""

_NAME = re.compile(r"[^\s()\[\]]*")
_MAX_CALL_TOKENS = MAX_INPUT_TOKENS + 16


@dataclass(frozen=True, slots=True)
class Completion:
    """What a model wrote, and the calls that it made on the way."""

    text: str
    """What follows the prompt, without the calls."""
    calls: list[Call]
    """Those that failed too. They have an `error`, and the model wrote on as if it had not tried."""
    is_cut_off: bool

    def __str__(self) -> str:
        return with_calls(self.text, (call for call in self.calls if call.result is not None))


@dataclass(frozen=True, slots=True)
class Decoding:
    """How much a model may write, and how readily it calls."""

    max_tokens: int = 64
    """Apart from those of calls."""
    max_calls: int = 1
    """For each prompt. 0 disables calls."""
    top_k: int = 10
    """A call is opened whenever its token is among this many likeliest."""
    until: Callable[[str], object] | None = None
    """Given the text so far, it says whether that is enough."""
    date: datetime.date | None = None
    """For the calendar. By default, today."""

    def __post_init__(self) -> None:
        if self.max_tokens < 1 or self.top_k < 1 or self.max_calls < 0:
            raise UsageError("max_tokens and top_k must be 1 or more, and max_calls 0 or more.")


class InlineModel:
    """A model that `Toolformer` has tuned, with its tools."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        tools: Sequence[Skill | Tool[..., Any]],
        *,
        runtime: Runtime | None = None,
        cpu: bool = False,
    ) -> None:
        self._caller = Caller([each.tool if isinstance(each, Skill) else each for each in tools], runtime)
        require_extra()
        from ferrule.train.toolformer.network import Network

        self._network = Network(os.fspath(model), cpu=cpu)
        self._tokens = self._network.tokens

    def complete(self, prompt: str, decoding: Decoding | None = None) -> Completion:
        return next(self.complete_all([prompt], decoding))

    def complete_all(self, prompts: Sequence[str], decoding: Decoding | None = None) -> Iterator[Completion]:
        """In order. Many prompts are decoded at once."""
        decoding = decoding or Decoding()
        encoded = [self._encoded(prompt, number, decoding) for number, prompt in enumerate(prompts, 1)]
        tree, writers = self._network.tree(), list[_Steps[Completion]]()
        for number, ids in enumerate(encoded, 1):
            writers.append(self._write(tree, tree.add(ids)[-1], decoding))
            is_full = len(tree) + len(writers) * decoding.max_tokens > 4 * self._network.batch_tokens
            if is_full or number == len(encoded):
                yield from _in_step(tree, writers)
                tree, writers = self._network.tree(), []

    def _encoded(self, prompt: str, number: int, decoding: Decoding) -> list[int]:
        if not prompt.strip():
            raise UsageError(f"Prompt {number:,} is empty.")
        if fault := self._network.overflow(prompt):
            raise UsageError(f"Prompt {number:,} {fault} Shorten it.")
        ids = self._tokens.start + self._tokens.text(prompt.rstrip(" ")).ids  # A space belongs to the next token.
        if len(ids) + decoding.max_tokens > self._network.window:
            raise UsageError(
                f"Prompt {number:,} has {len(ids):,} tokens, and {decoding.max_tokens:,} may follow, but the model's "
                f"window holds {self._network.window:,}. Shorten it, or ask for fewer."
            )
        return ids

    def _write(self, tree: Tree, node: int, decoding: Decoding) -> _Steps[Completion]:
        ids, text, calls, run_id = list[int](), "", list[Call](), new_run_id()
        while len(ids) < decoding.max_tokens:
            scores = yield node
            is_free = len(calls) < decoding.max_calls and not (calls and calls[-1].offset == len(text))
            if is_free and (scores > scores[self._tokens.open]).sum() < decoding.top_k:
                head, arrow = yield from self._write_call(tree, node)
                calls.append(call := self._answer(head, len(text), decoding, run_id))
                result = self._tokens.result(call.result or "")
                if call.error is None and tree.depth(arrow) + len(result) + decoding.max_tokens > self._network.window:
                    calls[-1] = Call(call.tool, call.input, call.offset, error="too_long")
                elif call.error is None:
                    node = tree.add(result, arrow)[-1]
                    continue
            scores[self._tokens.brackets] = -math.inf  # Or it could make up a call, and its result.
            if (token := int(scores.argmax())) in self._tokens.controls:
                return Completion(text, calls, is_cut_off=False)
            ids.append(token)
            text = self._tokens.written(ids)
            if decoding.until and decoding.until(text):
                return Completion(text, calls, is_cut_off=False)
            node = tree.add([token], node)[0]
        return Completion(text, calls, is_cut_off=True)

    def _write_call(self, tree: Tree, node: int) -> _Steps[tuple[str, int]]:
        """What the model writes after the opening bracket, until the arrow or until that is no call."""
        ids, written, token = list[int](), "", self._tokens.open
        while True:
            node = tree.add([token], node)[0]
            is_full = len(ids) == _MAX_CALL_TOKENS or tree.depth(node) >= self._network.window
            if is_full or not _may_go_on(written):
                return written, node
            ids.append(token := int((yield node).argmax()))
            written = self._tokens.written(ids)

    def _answer(self, written: str, offset: int, decoding: Decoding, run_id: str) -> Call:
        name, inside, rest = _parts(written)
        if inside is None or rest != ARROW:
            return Call(name, written[len(name) + 1 :].removesuffix(CLOSE), offset, error="malformed")
        date = decoding.date or datetime.date.today()
        return self._caller.run([Call(name, inside.strip(), offset)], date, run_id)[0]


def _parts(written: str) -> tuple[str, str | None, str]:
    """The name, the input if that is complete, and what follows."""
    name = _NAME.match(written)[0]  # type: ignore[index]
    rest = written.removeprefix(name)
    inside = bracketed(rest) if rest.startswith("(") else None
    return name, inside, rest if inside is None else rest[len(inside) + 2 :]


def _may_go_on(written: str) -> bool:
    _, inside, rest = _parts(written)
    if inside is None:
        return written.isprintable() and rest[:1] in ("", "(")
    return rest != ARROW and ARROW.startswith(rest)


def _in_step(tree: Tree, writers: Sequence[_Steps[T]]) -> list[T]:
    """Each pass of the network serves all the writers that have not ended."""
    waiting, ended = {number: next(writer) for number, writer in enumerate(writers)}, dict[int, T]()
    while waiting:
        for number, scores in zip(list(waiting), tree.next_tokens(list(waiting.values())), strict=True):
            try:
                waiting[number] = writers[number].send(scores)
            except StopIteration as end:
                ended[number] = end.value
                del waiting[number]
    return [ended[number] for number in range(len(writers))]
