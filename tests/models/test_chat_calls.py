"""Which call a Chat Completions fragment belongs to. Arguments of "{" are refused as cut off."""

import pytest

from ferrule.models import ToolCall
from tests.models.provider import entry, fragment, read
from tests.models.wires import CHAT

TOOLS = {"f", "g", "get", "get_time", "purge"}
TMP = '{"table":"tmp"}'
HEADER, PURGE = fragment("", "purge", id="a", index=0), [("a", "purge", TMP)]
STREAMS = {
    "no index": (
        [fragment('{"a"', "f", id="1"), fragment(":1}"), fragment("{", "g", id="2"), fragment("}")],
        [("1", "f", '{"a":1}'), ("2", "g", "{}")],
    ),
    "name and id in every chunk": (
        [fragment(piece, "f", id="1", index=0) for piece in ("", '{"a":', "{}", "}", "")],
        [("1", "f", '{"a":{}}')],
    ),
    "a new id in every chunk": (
        [fragment('{"a"', "f", id="1", index=0), fragment(":1}", id="2", index=0)],
        [("1", "f", '{"a":1}')],
    ),
    "the name in pieces": (
        [fragment("", "get_", id="1", index=0), fragment("", "time", index=0), fragment("{}", index=0)],
        [("1", "get_time", "{}")],
    ),
    "one index for all": (
        [fragment("{}", "f", id="1", index=0), fragment("{}", "f", id="2", index=0)],
        [("1", "f", "{}"), ("2", "f", "{}")],
    ),
    "one id and no index": (
        [fragment('{"a":1}', "f", id="t:1"), fragment('{"a":2}', "f", id="t:1")],
        [("t:1", "f", '{"a":1}'), ("t:1", "f", '{"a":2}')],
    ),
    "one id, no index, and arguments after the name": (
        [
            fragment("", "f", id="t:1"),
            fragment('{"a":1}'),
            fragment("", "f", id="t:1"),
            fragment('{"a"'),
            fragment(":2}"),
        ],
        [("t:1", "f", '{"a":1}'), ("t:1", "f", '{"a":2}')],
    ),
    "no ids and no parameters": (
        [fragment("", "f", id="", index=0), fragment("", "g", id="", index=0)],
        [("", "f", ""), ("", "g", "")],
    ),
    "interleaved": (
        [
            fragment("{", "f", id="1", index=0),
            fragment("{", "g", id="2", index=1),
            *[fragment("}", index=n) for n in (1, 0)],
        ],
        [("1", "f", "{}"), ("2", "g", "{}")],
    ),
    "two objects in one call are left for the pipeline to refuse": (
        [fragment('{"port":"X"}', "f", id="1", index=0), fragment('{"port":"Y"}', index=0)],
        [("1", "f", '{"port":"X"}{"port":"Y"}')],
    ),
    "arguments as an object": ([fragment({"a": 1}, "f", id=7)], [("7", "f", '{"a":1}')]),
    "a header without an index": ([fragment("", "purge", id="a"), fragment(TMP, index=0)], PURGE),
    "a new index in every chunk": ([HEADER, fragment(TMP[:5], index=1), fragment(TMP[5:], index=2)], PURGE),
    "a new index, with the name and id": ([HEADER, fragment(TMP, "purge", id="a", index=1)], PURGE),
    "a new id and the name in every chunk": (
        [HEADER, *[fragment(piece, "purge", id=piece or "z", index=0) for piece in (TMP[:5], TMP[5:], "")]],
        PURGE,
    ),
    "a placeholder": ([fragment("{}", "purge", id="a", index=0), fragment(TMP, index=0)], PURGE),
    "a placeholder, and the name again": ([fragment(it, "purge", id="a", index=0) for it in ("{}", TMP)], PURGE),
    "the name after the arguments": ([fragment(TMP, id="a", index=0), fragment(None, "purge", index=0)], PURGE),
    **{
        f"repeated at the end with {fields}": (
            [HEADER, fragment(TMP[:5], index=0), fragment(TMP[5:], index=0), fragment(TMP, **fields)],
            PURGE,
        )
        for fields in (
            {"name": "purge", "id": "a", "index": 0},
            {"name": "purge", "id": "b", "index": 0},
            {"name": "purge", "id": "a", "index": 1},
            {"name": "purge", "index": 0},
            {"name": "purge"},
            {"index": 0},
        )
    },
    "repeated with other spacing": ([HEADER, fragment(TMP), fragment(TMP.replace(":", ": "), "purge", id="a")], PURGE),
    "every call so far in each chunk": (
        [fragment(TMP, "f"), CHAT.chunk(tool_calls=[entry(TMP, "f"), entry('{"a":1}', "f")])],
        [("", "f", TMP), ("", "f", '{"a":1}')],
    ),
    "one tool twice, with no ids or parameters": ([fragment("", "f")] * 2, [("", "f", "")] * 2),
    "an id ahead of its name": (
        [fragment(None, "f", id="a"), fragment(id="b"), fragment(TMP, "g")],
        [("a", "f", ""), ("b", "g", TMP)],
    ),
    "an id for only the first": (
        [fragment(None, "get", id="a", index=0), fragment("", "purge", index=0), fragment(TMP, index=0)],
        [("a", "get", ""), ("", "purge", TMP)],
    ),
    "neighbours in one array": (
        [CHAT.chunk(tool_calls=[entry(it, "f", id="t") for it in ("", TMP, TMP)])],
        [("t", "f", ""), ("t", "f", TMP), ("t", "f", TMP)],
    ),
    "continued by id alone": (
        [
            fragment('{"x"', "f", id="a", index=0),
            fragment('{"y"', "g", id="b", index=1),
            fragment(":1}", id="a"),
            fragment(":2}", id="b"),
        ],
        [("a", "f", '{"x":1}'), ("b", "g", '{"y":2}')],
    ),
    "arguments that may be either call's": (
        [fragment("", "get", id="a"), fragment("", "purge", id="b"), fragment(TMP, index=0)],
        [("a", "get", TMP), ("b", "purge", "{")],
    ),
    "a new id after whole arguments, and then nothing": (
        [fragment(TMP, "purge", id="a", index=0), fragment("", "purge", id="b", index=0)],
        [*PURGE, ("b", "purge", "{")],
    ),
}


@pytest.mark.parametrize("case", STREAMS)
@pytest.mark.parametrize("reason", ["stop", "tool_calls"])
def test_calls(case, reason):
    chunks, expected = STREAMS[case]
    reply, _ = read(CHAT, [*chunks, CHAT.chunk(reason)], tools=TOOLS)
    assert (reply.calls, reply.finish) == ([ToolCall(*call) for call in expected], "stop")


@pytest.mark.parametrize("case", STREAMS)
def test_without_a_finish_reason_only_written_arguments_count(case):
    chunks, expected = STREAMS[case]
    reply, _ = read(CHAT, [*chunks, b"data: [DONE]"], tools=TOOLS)
    assert reply.calls == [ToolCall(id, name, arguments or "{") for id, name, arguments in expected]


def test_arguments_that_went_to_the_call_before_their_own_fail_the_reply():
    with pytest.raises(ValueError, match="before its name"):
        read(CHAT, [HEADER, fragment(TMP, id="b", index=1), fragment(None, "get", index=1)])
