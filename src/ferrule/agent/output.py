"""Typed output: how the model is asked for it, and how an answer becomes a value."""

from __future__ import annotations

import re
from typing import Any

import jiter

from ferrule.errors import ToolDefinitionError, ToolError, UsageError
from ferrule.models import Model, Offer, ToolSpec
from ferrule.models.model import OutputMode, output_mode_of
from ferrule.runtime import Limits
from ferrule.runtime.catalog import Builtin
from ferrule.runtime.survey import Survey
from ferrule.tools.arguments import parse_arguments

ANSWER_TOOL = "final_answer"
NO_FALLBACK: Any = object()


class InvalidAnswer(Exception):
    """Its text is for the model."""


class OutputType:
    def __init__(self, kind: Any, mode: OutputMode | None, retries: int, fallback: Any) -> None:
        from ferrule.tools.conversion import describe_type
        from ferrule.tools.reviving import Reviver

        if mode not in (None, "native", "tool", "prompt"):
            raise UsageError(f'output_mode must be "native", "tool" or "prompt", not {mode!r}.')
        if not isinstance(retries, int) or retries < 0:
            raise UsageError(f"output_retries must be zero or more, not {retries!r}.")
        try:
            self._checker, self._is_wrapped = describe_type(kind)
        except ToolDefinitionError as error:
            raise UsageError(f"output: {error}") from None
        self.kind, self._mode, self.retries, self.fallback = kind, mode, retries, fallback
        self._reviver = Reviver(kind)
        description = "Give the final answer. Call this once, by itself, when you have all that you need."
        self.spec = ToolSpec(ANSWER_TOOL, "The final answer.", self._checker.schema)
        self.tool = _AnswerTool(
            _accept, name=ANSWER_TOOL, description=description, effect="read", approval="never", trusted=True
        )
        self.tool.checker = self._checker

    def mode(self, model: Model, tools: Offer, *, may_call: bool) -> OutputMode:
        mode = self._mode or output_mode_of(model, self.spec, tools)
        return "prompt" if mode == "tool" and not may_call else mode

    def instructions(self, mode: OutputMode) -> str:
        if mode == "prompt":
            from ferrule.models.schemas import for_prompt

            schema = jiter.to_json(for_prompt(self.spec.parameters)).decode()
            return f"Give your final answer as one JSON object, and nothing else. Its schema is: {schema}"
        # The call is asked for in words, since some models refuse a request that forces one.
        return f"Give your final answer by calling {ANSWER_TOOL}." if mode == "tool" else ""

    def parse(self, text: str, limits: Limits) -> Any:
        text = text.strip()
        if not text.startswith(("{", "[")) and text.count("```") == 2:
            text = text.split("```")[1].removeprefix("json").removeprefix("JSON").strip()
        if not text:
            raise InvalidAnswer("It is empty.")
        try:
            data = parse_arguments(text, max_bytes=limits.result_bytes, max_depth=limits.argument_depth)
        except ToolError:
            raise InvalidAnswer("It is not one whole JSON value, within the limits of size and depth.") from None
        if self._is_wrapped and not (isinstance(data, dict) and data.keys() == {"value"}):
            data, text = {"value": data}, f'{{"value":{text}}}'
        try:
            values = self._checker.validate(data, text).values
        except ToolError as error:
            raise InvalidAnswer(error.message.partition(". ")[2]) from None  # Past the sentence about a call.
        return values["value"] if self._is_wrapped else values

    def holds(self, value: Any) -> bool:
        """Whether a tool has made a value of this type. Validating that again might change it."""
        if type(value) is self.kind and hasattr(value, "__pydantic_validator__"):
            return True
        return bool(Survey(value).records) and self._reviver.accepts(value)

    def correction(self, problem: str, mode: OutputMode) -> str:
        how = f"by calling {ANSWER_TOOL}" if mode == "tool" else "as one JSON object that fits the schema"
        return f"That answer cannot be used. {problem} Answer again, {how}."

    def partial(self, text: str) -> Any:
        """As much of an answer as has arrived, as JSON and unchecked. None if nothing can be read yet."""
        if not (opening := re.search(r"[{\[]", text)):
            return None
        try:
            data = jiter.from_json(text[opening.start() :].encode(), partial_mode="trailing-strings")
        except ValueError:
            return None
        return data.get("value") if self._is_wrapped and isinstance(data, dict) else data


class _AnswerTool(Builtin):
    """The pipeline checks the answer and tells the model what is wrong with it. The loop reads it from the call."""

    def invoke(self, values: Any, context: Any) -> Any:
        return self.function()


async def _accept() -> str:
    return "Received. If a call beside it failed or was changed, answer again."
