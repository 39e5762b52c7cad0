"""`ferrule tools search`, and the files that it reads."""

import json
from pathlib import Path

import pytest

from ferrule.errors import UsageError
from ferrule.tools.definitions import load_definitions
from tests.cli.commands import ESCAPES, TOOLS, as_json, ferrule
from tests.cli.conftest import project  # noqa: F401

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ABOUT = {"name": "weather", "description": "The forecast."}
PLAIN = ABOUT | {"parameters": SCHEMA}


def written(text, name="tools.json"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


@pytest.mark.parametrize(
    "value",
    [
        PLAIN,
        [PLAIN | {"type": "function"}],
        {"model": "m", "tools": [{"type": "function", "function": PLAIN}]},
        [ABOUT | {"input_schema": SCHEMA}],
        {"jsonrpc": "2.0", "result": {"tools": [ABOUT | {"inputSchema": SCHEMA}]}},
        [{"functionDeclarations": [ABOUT | {"parametersJsonSchema": SCHEMA}]}],
        [{"toolSpec": ABOUT | {"inputSchema": {"json": SCHEMA}}}],
    ],
)
def test_each_shape_is_read(value):
    [found] = load_definitions(written("\ufeff" + json.dumps(value, indent=2).replace("\n", "\r\n")))
    assert (found.name, found.description, found.tool().parameters) == ("weather", "The forecast.", SCHEMA)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "a"}\n\n{"name": "b",}\n', "tools.json:3: this is not one JSON value .*column"),
        ('{"tools": [\n{"name": "a"},\n{"title": "b"}]}', ':3: a tool must be an object with a "name"'),
        ('[\n{"name": "a", "parameters": []}]', ":2: the parameters of 'a'"),
        ('{"name": "a", "description": 1}', ":1: the description of 'a'"),
        ('{"name": "a", "examples": [{}]}', ":1: the examples of 'a'"),
        ('{"name": "a", "x": ' + "9" * 5000 + "}", "tools.json"),
        ("[" * 100_000, "recursion limit"),
        ("[]".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(UsageError, match=message):
        load_definitions(written(text))


def test_a_python_file_is_searched():
    done = ferrule("tools", "search", "tools.py", "an", "amount")
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["Tool", "pay"]
    assert "3 tools by keywords alone" in done.stderr
    assert "No tool matches." in ferrule("tools", "search", "tools.py", "zebra").stderr


def test_definitions_are_searched_in_spite_of_a_bad_one():
    bad = {"name": "rain", "description": f"Rain forecast. {ESCAPES}", "parameters": {"type": "dict"}}
    lines = [PLAIN | {"summary": "Sun or not.", "examples": ["umbrella"]}, bad, PLAIN]
    file = written("\n".join(map(json.dumps, lines)), "tools.jsonl")
    done = ferrule("tools", "search", file, "forecast")
    assert "rain" in done.stdout and ":2: Tool 'rain'" in done.stderr and ":3: a second" in done.stderr
    [best] = as_json("tools", "search", file, "umbrella forecast", "-k", "1")
    assert (best["name"], best["summary"]) == ("weather", "Sun or not.") and 0 < best["score"] <= 1
    assert "needs a Python file" in ferrule("tools", "call", file, "rain", code=1).stderr


def test_an_agents_own_index_is_used():
    written(
        f"""{TOOLS}
from ferrule import Agent
from ferrule.select import ToolIndex
from ferrule.testing import ScriptedModel

def select(tools):
    return ToolIndex(tools, embedder=None, ranker=lambda query, tools: [7 * (it.name == "look") for it in tools])

agent = Agent(ScriptedModel(), [look, pay], select=select)
""",
        "tools.py",
    )
    assert [(it["name"], it["score"]) for it in as_json("tools", "search", "tools.py", "amount")] == [("look", 7)]
