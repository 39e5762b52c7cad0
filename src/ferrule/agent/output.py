"""Typed output: how the model is asked for it, and how an answer becomes a value."""

from __future__ import annotations

import re
from typing import Any

import jiter

from ferrule.errors import ToolDefinitionError, ToolError, UsageError
from ferrule.models import Model, Offer, ToolSpec
from ferrule.models.model import ChoosesOutputMode, OutputMode
from ferrule.runtime import Limits
from ferrule.tools import Tool
from ferrule.tools.arguments import parse_arguments

ANSWER_TOOL = "final_answer"
NO_FALLBACK: Any = object()

_FENCED = re.compile(r"```(?:json)?[ \t]*\r?\n(.*?)\s*```", re.DOTALL | re.IGNORECASE)
_OUTCOME = re.compile(r"^The arguments (?:are|is) |, so nothing ran")


class OutputType:
    def __init__(self, kind: Any, mode: OutputMode | None, retries: int, fallback: Any) -> None:
        from ferrule.tools.conversion import describe_type

        if mode not in (None, "native", "tool", "prompt"):
            raise UsageError(f'output_mode must be "native", "tool" or "prompt", not {mode!r}.')
        try:
            self._checker, self._is_wrapped = describe_type(kind)
        except ToolDefinitionError as error:
            raise UsageError(f"output: {error}") from None
        self._mode, self.retries, self.fallback = mode, retries, fallback
        description = "Give the final answer. Call this once, by itself, when you have all that you need."
        self.spec = ToolSpec(ANSWER_TOOL, description, self._checker.schema)
        self.tool = _AnswerTool(
            _accept, name=ANSWER_TOOL, description=description, effect="read", approval="never", trusted=True
        )
        self.tool.checker = self._checker

    def mode(self, model: Model, tools: Offer, *, may_call: bool) -> OutputMode:
        mode = self._mode or (model.output_mode(self.spec, tools) if isinstance(model, ChoosesOutputMode) else "tool")
        return "prompt" if mode == "tool" and not may_call else mode

    def instructions(self, mode: OutputMode) -> str:
        if mode == "prompt":
            schema = jiter.to_json(self.spec.parameters).decode()
            return f"Give your final answer as one JSON object, and nothing else. Its schema is: {schema}"
        # The call is asked for in words, since some models refuse a request that forces one.
        return f"Give your final answer by calling {ANSWER_TOOL}." if mode == "tool" else ""

    def parse(self, text: str, limits: Limits) -> Any:
        """It raises `ToolError`, with words for the model."""
        text = text.strip()
        if not text.startswith(("{", "[")) and text.count("```") == 2 and (fenced := _FENCED.search(text)):
            text = fenced[1]
        if not text:
            raise ToolError("It is empty.")
        try:
            data = parse_arguments(text, max_bytes=limits.result_bytes, max_depth=limits.argument_depth)
            if self._is_wrapped and not (isinstance(data, dict) and data.keys() == {"value"}):
                data, text = {"value": data}, f'{{"value":{text}}}'
            values = self._checker.validate(data, text).values
        except ToolError as error:
            problem = "It is not whole JSON." if error.code == "cut_off" else _OUTCOME.sub("", error.message)
            raise ToolError(problem if problem.startswith("It") else f"It is {problem}") from None
        return values["value"] if self._is_wrapped else values

    def correction(self, problem: str, mode: OutputMode) -> str:
        how = f"by calling {ANSWER_TOOL}" if mode == "tool" else "as one JSON object that fits the schema"
        return f"That answer cannot be used. {problem} Answer again, {how}."

    def partial(self, text: str) -> Any:
        """As much of an answer as has arrived, as JSON and unchecked. None if nothing can be read yet."""
        try:
            data = jiter.from_json(text[max(text.find("{"), 0) :].encode(), partial_mode="trailing-strings")
        except ValueError:
            return None
        return data.get("value") if self._is_wrapped and isinstance(data, dict) else data


class _AnswerTool(Tool[[], Any]):
    """The pipeline checks the answer and tells the model what is wrong with it. The loop reads it from the call."""

    def invoke(self, values: Any, context: Any) -> Any:
        return self.function()


async def _accept() -> str:
    return "Received."
