"""Input far past a limit is refused in words that name it, by one process that has 1.5 GiB."""

import functools
import gzip
import itertools
import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from ferrule import Agent, File, Limits, Runtime, tool, visible_text
from ferrule.errors import FerruleError, ToolError
from ferrule.evals import Report, evaluate_sync
from ferrule.models import HostedModel
from ferrule.sandbox import calculator, python_tool
from ferrule.testing import ScriptedModel, call
from tests.loopback import Loopback, Response, chat_delta

MIB = 2**20


@tool(effect="read")
def echo(x: Any = None): ...


def last(*calls):
    return Runtime([echo, calculator, python_tool([echo])]).execute_sync(calls)[-1].content


def given(arguments):
    return last({"name": "echo", "arguments": arguments})


def returning(value):
    runtime = Runtime([tool(lambda: value, name="get", effect="read")], limits=Limits(result_bytes=MIB))
    [outcome] = runtime.execute_sync([call("get")])
    return f"{len(outcome.files)} files: {outcome.content}"


def refusing(message):
    def get():
        raise ToolError(message)

    return Runtime([tool(get, effect="read")]).execute_sync([call("get")])[0].message


def running(*replies, prompt="Go."):
    return Agent(ScriptedModel(*replies, window=8000), [echo]).run_sync(prompt).explanation


def streaming(chunk, times=sys.maxsize, **headers):
    with Loopback() as server:
        server.script(Response(itertools.repeat(chunk, times), headers=headers))
        Agent(HostedModel("openai-chat:m", base_url=server.url, retries=0)).run_sync("Go.")


def cases(text, size=None):
    Path("cases.yaml").write_text(text)
    os.truncate("cases.yaml", size or len(text))
    evaluate_sync(Agent(ScriptedModel()), "cases.yaml")


DEEP = functools.reduce(lambda inner, _: [inner], range(6400), [])
ALIASES = "- &a0 [a]\n" + "".join(f"- &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))
CASES = [
    ("limit of 1,048,576 bytes", lambda: given(json.dumps({"x": "a" * 20 * MIB}))),
    ("deeper than the limit of 64", lambda: given('{"x":' + "[" * 6400 + "]" * 6400 + "}")),
    ("deeper than the limit of 64", lambda: given({"x": DEEP})),
    ("may make 256 calls", lambda: last(*(call("echo", x=at) for at in range(2560)))),
    ("of 400,000 items are not shown", lambda: returning([0] * 400_000)),
    ("limit of 1,048,576 bytes", lambda: returning(itertools.repeat("a" * 1000))),
    ("far over the limit", lambda: returning(yaml.safe_load(ALIASES))),
    ("far over the limit", lambda: returning({"rows": ["a" * MIB] * 7000})),
    ("limit of 1,048,576 bytes", lambda: returning({"rows": itertools.count()})),
    ("of 629,145,600 characters are not shown", lambda: refusing("a" * 600 * MIB)),
    ("0 files", lambda: returning(File(bytes(400 * MIB)))),
    ("limit of 50 steps", lambda: running(*(call("echo", x=at) for at in range(5000)))),
    ("4 steps brought no new", lambda: running(*[call("echo")] * 400)),
    ("window is 8,000 tokens", lambda: running(prompt="word " * 800_000)),
    ("limit of 500,000,000", lambda: running(prompt="a" * 480 * MIB)),
    ("passed 67,108,864 bytes", lambda: streaming(chat_delta(content="a" * MIB))),
    ("passed 67,108,864 bytes", lambda: streaming(b"a" * MIB)),
    ("passed 67,108,864 bytes", lambda: streaming(gzip.compress(b"a" * 200 * MIB), **{"Content-Encoding": "gzip"})),
    ("4,194,304 values", lambda: streaming(b'{"a":[' + b"{}," * 20 * MIB + b"{}]}", times=1)),
    ("1,048,576 bytes came with no content", lambda: streaming(b"a", X="a" * 20 * MIB)),
    ("longer than 2,000 characters", lambda: last(call("calculator", expression="1+" * 100_000))),
    ("more than 3,000 digits", lambda: last(call("calculator", expression="9**9**9"))),
    ("longer than 65,536 bytes", lambda: last(call("run_python", code="#" * 1_000_000))),
    ("may make 1,000 tool calls", lambda: last(call("run_python", code="[echo(at) for at in range(100_000)]"))),
    ("2,000 elements", lambda: visible_text("<div>" * 200_000)),
    ("nesting depth", lambda: cases("[" * 6400)),
    ("limit of 1,000,000 values", lambda: cases(ALIASES)),
    ("limit of 536,870,912 bytes", lambda: cases("", size=50_000 * MIB)),
    ("limit of 536,870,912 bytes", lambda: Report.load("/dev/zero")),
]


def test_every_limit_holds_in_little_memory(tmp_path):
    settings = {"MALLOC_ARENA_MAX": "1", "FERRULE_STORE": "memory", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_limits"], capture_output=True, cwd=tmp_path, env=os.environ | settings
    )
    assert done.returncode == 0, done.stderr.decode()
    for (expected, _), said in zip(CASES, done.stdout.decode().splitlines(), strict=True):
        assert expected in said


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (1536 * MIB, 1536 * MIB))
    for _, attempt in CASES:
        try:
            print(ascii(attempt()))
        except (FerruleError, ToolError) as error:
            print(ascii(str(error)))
