"""Each provider's side of the wire: what it sends for a reply, and how its requests are read back."""

import json
from dataclasses import dataclass

from benchmarks.overhead.wires.bedrock import aws_frame
from tests.loopback import Response, sse

SIGNATURE = "c2lnbmVkIGJ5IHRoZSBwcm92aWRlcg=="


@dataclass
class Think:
    text: str


@dataclass
class Call:
    name: str
    arguments: str = "{}"
    id: str = "call_1"
    piece: int = 3


def pieces(item):
    text = item if isinstance(item, str) else item.arguments if isinstance(item, Call) else item.text
    size = getattr(item, "piece", 3)
    return [text[start : start + size] for start in range(0, len(text), size)]


def named(data, key="type"):
    return f"event: {data[key]}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def frame(kind, payload, header=":event-type"):
    return aws_frame(kind, json.dumps(payload, ensure_ascii=False).encode(), header)


class Wire:
    """Every reply used 100 input tokens, 60 of them cached, and 20 output tokens."""

    content_type = "text/event-stream"
    history_key = "messages"

    def events(self, *items, stop=None):
        middle = [event for index, item in enumerate(items) for event in self.item(index, item)]
        return [*self.opening(), *middle, *self.closing(items, stop)]

    def stream(self, events, **settings):
        return Response(events, content_type=self.content_type, **settings)

    def reply(self, *items, stop=None):
        return self.stream(self.events(*items, stop=stop))

    def tools(self, body):
        return body.get("tools", [])

    def __repr__(self):
        return self.dialect


def has_calls(items):
    return any(isinstance(item, Call) for item in items)


class Chat(Wire):
    dialect, model = "openai-chat", "gpt-5"
    stops = (("stop", "stop"), ("tool_calls", "stop"), ("length", "length"), ("content_filter", "refusal"))
    length = "length"
    envelope = (("id", "chatcmpl-1"), ("created", 1), ("model", "gpt-5"))
    usage = (
        ("prompt_tokens", 100),
        ("completion_tokens", 20),
        ("total_tokens", 120),
        ("prompt_tokens_details", {"cached_tokens": 60}),
    )
    quota = (429, {"error": {"message": "You exceeded your quota", "code": "insufficient_quota"}})

    def chunk(self, finish=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return sse(dict(self.envelope, object="chat.completion.chunk", choices=[choice]))

    def opening(self):
        return [self.chunk(role="assistant")]

    def item(self, index, item):
        if not isinstance(item, Call):
            field = "content" if isinstance(item, str) else "reasoning_content"
            return [self.chunk(**{field: piece}) for piece in pieces(item)]
        start = {"index": index, "id": item.id, "type": "function", "function": {"name": item.name, "arguments": ""}}
        rest = [{"index": index, "function": {"arguments": piece}} for piece in pieces(item)]
        return [self.chunk(tool_calls=[fragment]) for fragment in [start, *rest]]

    def events(self, *items, stop=None):
        middle, calls = [], 0
        for item in items:
            middle += self.item(calls, item)
            calls += isinstance(item, Call)
        return [*self.opening(), *middle, *self.closing(items, stop)]

    def closing(self, items, stop):
        usage = sse(dict(self.envelope, object="chat.completion.chunk", choices=[], usage=dict(self.usage)))
        return [self.chunk(stop or ("tool_calls" if has_calls(items) else "stop")) + usage + b"data: [DONE]\n\n"]

    def whole(self, *items, stop=None):
        message = {"role": "assistant", "content": "".join(item for item in items if isinstance(item, str)) or None}
        for item in items:
            if isinstance(item, Think):
                message["reasoning_content"] = item.text
            elif isinstance(item, Call):
                call = {"id": item.id, "type": "function", "function": {"name": item.name, "arguments": item.arguments}}
                message.setdefault("tool_calls", []).append(call)
        choice = {"index": 0, "message": message, "finish_reason": stop or "stop"}
        return dict(self.envelope, object="chat.completion", choices=[choice], usage=dict(self.usage))

    def error(self, *, permanent):
        return sse({"error": {"message": "it broke", "type": "invalid_request_error" if permanent else "server_error"}})

    def exchanges(self, body):
        """The calls and results in a request, in order, as (kind, id, arguments or content)."""
        for message in body["messages"]:
            for call in message.get("tool_calls", ()):
                yield "call", call["id"], json.loads(call["function"]["arguments"])
            if message["role"] == "tool":
                yield "result", message["tool_call_id"], message["content"]


class Responses(Wire):
    dialect, model, history_key = "openai", "gpt-5", "input"
    stops = (
        (None, "stop"),
        ("max_output_tokens", "length"),
        ("max_messages", "length"),
        ("reasoning_deadline_exceeded", "length"),
        ("content_filter", "refusal"),
        ("steered", "pause"),
    )
    length = "max_output_tokens"
    quota = (429, {"error": {"message": "No credit", "code": "credit_balance_exhausted"}})

    def opening(self):
        return [named({"type": "response.created", "response": self.whole() | {"status": "in_progress"}})]

    def output(self, index, item):
        if isinstance(item, Think):
            summary = [{"type": "summary_text", "text": item.text}]
            return {"type": "reasoning", "id": f"rs_{index}", "summary": summary, "encrypted_content": SIGNATURE}
        if isinstance(item, Call):
            call = {"call_id": item.id, "name": item.name, "arguments": item.arguments}
            return {"type": "function_call", "id": f"fc_{index}", "status": "completed", **call}
        content = [{"type": "output_text", "text": item, "annotations": []}]
        fields = {"role": "assistant", "status": "completed", "phase": "final_answer"}
        return {"type": "message", "id": f"msg_{index}", "content": content, **fields}

    def item(self, index, item):
        done = self.output(index, item)
        if isinstance(item, Think):
            added = done | {"summary": [], "encrypted_content": SIGNATURE[:4]}
            middle = [("reasoning_summary_text.delta", {"delta": piece, "summary_index": 0}) for piece in pieces(item)]
        elif isinstance(item, Call):
            added = done | {"arguments": "", "status": "in_progress"}
            middle = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(item)]
            middle.append(("function_call_arguments.done", {"arguments": item.arguments}))
        else:
            added = done | {"content": [], "status": "in_progress"}
            middle = [("content_part.added", {"content_index": 0, "part": done["content"][0] | {"text": ""}})]
            middle += [("output_text.delta", {"delta": it, "content_index": 0, "logprobs": []}) for it in pieces(item)]
        events = [("output_item.added", {"item": added}), *middle, ("output_item.done", {"item": done})]
        place = {"output_index": index, "item_id": done["id"], "sequence_number": 0}
        return [named({"type": f"response.{kind}", **place, **fields}) for kind, fields in events]

    def closing(self, items, stop):
        response = self.whole(*items, stop=stop)
        return [named({"type": f"response.{response['status']}", "response": response})]

    def whole(self, *items, stop=None):
        return {
            "id": "resp_1",
            "object": "response",
            "status": "incomplete" if stop else "completed",
            "error": None,
            "incomplete_details": stop and {"reason": stop},
            "output": [self.output(index, item) for index, item in enumerate(items)],
            "usage": {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}},
        }

    def error(self, *, permanent):
        error = {"code": "invalid_prompt" if permanent else "server_error", "message": "it broke"}
        return named({"type": "response.failed", "response": self.whole() | {"status": "failed", "error": error}})

    def exchanges(self, body):
        for item in body["input"]:
            if item.get("type") == "function_call":
                yield "call", item["call_id"], json.loads(item["arguments"])
            elif item.get("type") == "function_call_output":
                yield "result", item["call_id"], item["output"]


class Anthropic(Wire):
    dialect, model = "anthropic", "claude-sonnet-5"
    stops = (
        *[(reason, "stop") for reason in ("end_turn", "tool_use", "stop_sequence")],
        ("max_tokens", "length"),
        ("model_context_window_exceeded", "length"),
        ("refusal", "refusal"),
        ("pause_turn", "pause"),
        ("schema_enforcement_failed", "invalid"),
    )
    length = "max_tokens"
    quota = (429, {"error": {"message": "Spent", "details": {"error_code": "enforced_spend_limit_reached"}}})

    def opening(self):
        message = self.whole() | {"stop_reason": None}
        message["usage"]["output_tokens"] = 1
        return [named({"type": "message_start", "message": message}), named({"type": "ping"})]

    def item(self, index, item):
        if isinstance(item, Think):
            start = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(item)]
            deltas.append({"type": "signature_delta", "signature": SIGNATURE})
        elif isinstance(item, Call):
            start = {"type": "tool_use", "id": item.id, "name": item.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces(item)]]
        else:
            start, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": it} for it in pieces(item)]
        return [
            named({"type": "content_block_start", "index": index, "content_block": start}),
            *[named({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas],
            named({"type": "content_block_stop", "index": index}),
        ]

    def closing(self, items, stop):
        delta = {"stop_reason": stop or ("tool_use" if has_calls(items) else "end_turn"), "stop_sequence": None}
        verdict = named({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20}})
        return [verdict + named({"type": "message_stop"})]

    def block(self, item):
        if isinstance(item, Think):
            return {"type": "thinking", "thinking": item.text, "signature": SIGNATURE}
        if isinstance(item, Call):
            return {"type": "tool_use", "id": item.id, "name": item.name, "input": json.loads(item.arguments)}
        return {"type": "text", "text": item}

    def whole(self, *items, stop=None):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [self.block(item) for item in items],
            "stop_reason": stop or "end_turn",
            "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 20},
        }

    def error(self, *, permanent):
        kind = "invalid_request_error" if permanent else "overloaded_error"
        return named({"type": "error", "error": {"type": kind, "message": "it broke"}})

    def exchanges(self, body):
        for message in body["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] == "tool_use":
                    yield "call", block["id"], block["input"]
                elif block["type"] == "tool_result":
                    yield "result", block["tool_use_id"], block["content"]


class Gemini(Wire):
    dialect, model, history_key = "gemini", "gemini-3.5-flash", "input"
    stops = (
        ("completed", "stop"),
        ("requires_action", "stop"),
        ("incomplete", "length"),
        ("budget_exceeded", "length"),
        ("requires_continuation", "length"),
    )
    length = "incomplete"
    quota = (429, {"error": {"code": "quota_exceeded", "message": "You have exceeded your daily quota"}})

    def event(self, kind, **fields):
        return named({"event_type": kind, **fields}, "event_type")

    def opening(self):
        return [self.event("interaction.created", interaction={"id": "int_1", "status": "in_progress"})]

    def item(self, index, item):
        if isinstance(item, Think):
            step = {"type": "thought"}
            deltas = [{"type": "thought_summary", "content": {"type": "text", "text": it}} for it in pieces(item)]
            deltas.append({"type": "thought_signature", "signature": SIGNATURE})
        elif isinstance(item, Call):
            step = {"type": "function_call", "id": item.id, "name": item.name, "arguments": {}}
            deltas = [{"type": "arguments_delta", "arguments": piece} for piece in pieces(item)]
        else:
            step, deltas = {"type": "model_output"}, [{"type": "text", "text": piece} for piece in pieces(item)]
        return [
            self.event("step.start", index=index, step=step),
            *[self.event("step.delta", index=index, delta=delta) for delta in deltas],
            self.event("step.stop", index=index),
        ]

    def closing(self, items, stop, **more):
        interaction = self.whole(stop=stop or ("requires_action" if has_calls(items) else None)) | more
        del interaction["steps"]
        return [self.event("interaction.completed", interaction=interaction) + b"event: done\ndata: [DONE]\n\n"]

    def step(self, item):
        if isinstance(item, Think):
            return {"type": "thought", "signature": SIGNATURE, "summary": [{"type": "text", "text": item.text}]}
        if isinstance(item, Call):
            return {"type": "function_call", "id": item.id, "name": item.name, "arguments": json.loads(item.arguments)}
        return {"type": "model_output", "content": [{"type": "text", "text": item}]}

    def whole(self, *items, stop=None):
        counts = {"input": 100, "cached": 60, "output": 15, "thought": 5}
        usage = {f"total_{kind}_tokens": count for kind, count in counts.items()}
        return {"id": "int_1", "status": stop or "completed", "steps": list(map(self.step, items)), "usage": usage}

    def error(self, *, permanent):
        return self.event(
            "error", error={"code": "invalid_request" if permanent else "api_error", "message": "it broke"}
        )

    def exchanges(self, body):
        for step in body["input"]:
            if step["type"] == "function_call":
                yield "call", step["id"], step["arguments"]
            elif step["type"] == "function_result":
                yield "result", step["call_id"], step["result"]


class Bedrock(Wire):
    dialect, model = "bedrock", "us.anthropic.claude-sonnet-5-v1:0"
    content_type = "application/vnd.amazon.eventstream"
    stops = (
        *[(reason, "stop") for reason in ("end_turn", "tool_use", "stop_sequence")],
        ("max_tokens", "length"),
        ("model_context_window_exceeded", "length"),
        ("guardrail_intervened", "refusal"),
        ("content_filtered", "refusal"),
        ("malformed_model_output", "invalid"),
        ("malformed_tool_use", "invalid"),
    )
    length = "max_tokens"
    quota = (429, {"message": "Too many tokens per day, please wait before trying again."})

    def opening(self):
        return [frame("messageStart", {"role": "assistant"})]

    def item(self, index, item):
        place, start = {"contentBlockIndex": index, "p": "padding"}, []
        if isinstance(item, Think):
            deltas = [{"reasoningContent": {"text": piece}} for piece in pieces(item)]
            deltas.append({"reasoningContent": {"signature": SIGNATURE}})
        elif isinstance(item, Call):
            start = [
                frame("contentBlockStart", place | {"start": {"toolUse": {"toolUseId": item.id, "name": item.name}}})
            ]
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(item)]
        else:
            deltas = [{"text": piece} for piece in pieces(item)]
        middle = [frame("contentBlockDelta", place | {"delta": delta}) for delta in deltas]
        return [*start, *middle, frame("contentBlockStop", place)]

    def closing(self, items, stop):
        verdict = frame("messageStop", {"stopReason": stop or ("tool_use" if has_calls(items) else "end_turn")})
        return [verdict + frame("metadata", {key: self.whole()[key] for key in ("usage", "metrics")})]

    def block(self, item):
        if isinstance(item, Think):
            return {"reasoningContent": {"reasoningText": {"text": item.text, "signature": SIGNATURE}}}
        if isinstance(item, Call):
            return {"toolUse": {"toolUseId": item.id, "name": item.name, "input": json.loads(item.arguments)}}
        return {"text": item}

    def whole(self, *items, stop=None):
        return {
            "output": {"message": {"role": "assistant", "content": list(map(self.block, items))}},
            "stopReason": stop or "end_turn",
            "usage": {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 20, "totalTokens": 120},
            "metrics": {"latencyMs": 1},
        }

    def error(self, *, permanent):
        kind = "validationException" if permanent else "throttlingException"
        return frame(kind, {"message": "it broke"}, ":exception-type")

    def tools(self, body):
        return [tool for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool]

    def exchanges(self, body):
        for message in body["messages"]:
            for block in message["content"]:
                if call := block.get("toolUse"):
                    yield "call", call["toolUseId"], call["input"]
                elif result := block.get("toolResult"):
                    content = result["content"]
                    yield "result", result["toolUseId"], content[0]["text"] if len(content) == 1 else content


CHAT, RESPONSES, ANTHROPIC, GEMINI, BEDROCK = WIRES = (Chat(), Responses(), Anthropic(), Gemini(), Bedrock())
