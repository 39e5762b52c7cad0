"""OpenTelemetry spans, by the GenAI conventions. They cost nothing until the application sets a tracer provider."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Coroutine, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import jiter

from ferrule.models import Message, Model, ModelRequest, Reply, ToolResults, UserMessage
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.pipeline import OPEN, Gate, process
from ferrule.runtime.run import Call, Run
from ferrule.text import Json

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

T = TypeVar("T")

_PROVIDER_NAMES = {"openai-chat": "openai", "gemini": "gcp.gemini", "bedrock": "aws.bedrock"}


def find_tracer() -> Tracer | None:
    # Whoever has set a provider has imported the API, so Ferrule never has to.
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    provider = trace.get_tracer_provider()
    is_idle = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if is_idle else provider.get_tracer("ferrule")


def captures_content() -> bool:
    setting = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return setting.lower() in ("true", "span_only", "span_and_event")


@contextlib.contextmanager
def span(tracer: Tracer, operation: str, subject: str, attributes: Json, parent: Any = None) -> Iterator[Span]:
    from opentelemetry.trace import SpanKind

    with tracer.start_as_current_span(
        f"{operation} {subject}".strip(),
        parent,
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation}
        | {f"gen_ai.{name}": value for name, value in attributes.items()},
        record_exception=False,  # An exception's text is content.
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            _fail(current, type(error).__name__)
            raise


def traced_call(call: Call, gate: Gate = OPEN) -> Coroutine[Any, Any, Outcome]:
    return process(call, gate) if call.run.tracer is None else _traced_call(call.run.tracer, call, gate)


async def _traced_call(tracer: Tracer, call: Call, gate: Gate) -> Outcome:
    entry = call.run.catalog.find(call.name)
    name = entry.tool.name if entry else "unknown"  # A made-up name is content too.
    attributes = {
        "tool.name": name,
        "tool.type": "function",
        "tool.description": entry.tool.description if entry else "",
    }
    with span(tracer, "execute_tool", name, attributes, call.run.trace_context) as current:
        outcome = await process(call, gate)
        current.set_attributes({"gen_ai.tool.call.id": outcome.call_id, "ferrule.outcome": outcome.status})
        if outcome.status in ("error", "unknown"):
            _fail(current, outcome.code or "error")
        if captures_content():
            arguments = call.source.arguments if call.refusal else jiter.to_json(call.arguments.data).decode()
            current.set_attributes(
                {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": outcome.content}
            )
        return outcome


def _fail(current: Span, kind: str) -> None:
    from opentelemetry.trace import StatusCode

    current.set_attribute("error.type", kind)
    current.set_status(StatusCode.ERROR)


def traced_reply(
    run: Run, model: Model, request: ModelRequest, work: Coroutine[Any, Any, Reply]
) -> Coroutine[Any, Any, Reply]:
    return work if run.tracer is None else _traced_reply(run.tracer, model, request, work)


async def _traced_reply(tracer: Tracer, model: Model, request: ModelRequest, work: Coroutine[Any, Any, Reply]) -> Reply:
    prefix, _, name = model.name.partition(":")
    attributes = {"provider.name": _PROVIDER_NAMES.get(prefix, prefix), "request.model": name or prefix}
    with span(tracer, "chat", name or prefix, attributes) as current:
        reply = await work
        finish = "tool_call" if reply.calls and reply.finish == "stop" else reply.finish
        current.set_attributes(
            {
                "gen_ai.response.finish_reasons": [finish],
                "gen_ai.usage.input_tokens": reply.usage.input_tokens,
                "gen_ai.usage.output_tokens": reply.usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": reply.usage.cache_read_tokens,
                "gen_ai.usage.cache_write.input_tokens": reply.usage.cache_write_tokens,
            }
        )
        if captures_content():
            content = {
                "input.messages": list(map(_as_convention, request.messages)),
                "output.messages": [_as_convention(reply) | {"finish_reason": finish}],
                "system_instructions": [{"type": "text", "content": request.instructions or ""}],
            }
            current.set_attributes({f"gen_ai.{key}": jiter.to_json(value).decode() for key, value in content.items()})
        return reply


def _as_convention(message: Message) -> Json:
    if isinstance(message, ToolResults):
        parts = [
            {"type": "tool_call_response", "id": each.call_id, "response": each.content} for each in message.results
        ]
        return {"role": "tool", "parts": parts}
    parts = [{"type": "text", "content": message.text}] if message.text else []
    if isinstance(message, UserMessage):
        return {"role": "user", "parts": parts}
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments} for call in message.calls
    ]
    return {"role": "assistant", "parts": parts}


def traced_run(run: Run, name: str, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    return work if run.tracer is None else _traced_run(run.tracer, run, name, work)


async def _traced_run(tracer: Tracer, run: Run, name: str, work: Coroutine[Any, Any, T]) -> T:
    with span(tracer, "invoke_agent", name, {"agent.name": name, "conversation.id": run.journal.run_id}):
        from opentelemetry import context

        run.trace_context = context.get_current()  # A call that starts early is still the agent's child.
        return await work
