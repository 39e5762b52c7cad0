"""`python -m benchmarks.invention BFCL_FOLDER`: true calls through an `Agent`, then with an id replaced."""

import json
import random
import re
import string
from collections import Counter

from benchmarks.bfcl_agreement import choose
from benchmarks.common import command, row, share
from ferrule import Agent, Tool
from ferrule.evals import bfcl
from ferrule.testing import ScriptedModel, call

# Wider than the library's own guess, and written apart from it.
ID_NAME = re.compile(
    r"(?i:^(uu)?ids?$|_ids?$|e_?mails?(_address)?$|^account$|(account|case|docket|order|phone|ticket)_?numbers?$)|[a-z]I[dD]s?$"
)
REPLACEMENTS = 20


def replaced(value, dice):
    """Another value of the same shape, as a model would make up."""
    if isinstance(value, list):
        return [replaced(each, dice) for each in value]
    if isinstance(value, int):
        return dice.randrange(10 ** (len(str(value)) - 1), 10 ** len(str(value)))
    head, at, domain = str(value).partition("@")
    kinds = (string.digits,) if re.search(r"\d", head) else (string.ascii_lowercase, string.ascii_uppercase)
    return "".join(next((dice.choice(kind) for kind in kinds if each in kind), each) for each in head) + at + domain


def variants(arguments, dice):
    """The arguments with one id replaced, and that replacement."""
    for name, value in arguments.items():
        if isinstance(value, dict):
            yield from ((arguments | {name: each}, other) for each, other in variants(value, dice))
        elif ID_NAME.search(name) and value not in (None, []):
            others = (replaced(value, dice) for _ in range(REPLACEMENTS))
            yield from ((arguments | {name: other}, other) for other in others if other != value)


async def code_of(case, name, arguments):
    tools = [
        Tool.from_schema(name=it.name, description=it.description, parameters=it.parameters, handler=len, effect="read")
        for it in case.tools
    ]
    said = {role: "\n".join(it["content"] for it in case.question if it["role"] == role) for role in ("user", "system")}
    agent = Agent(
        ScriptedModel(call(name, **arguments), "Done."),
        tools,
        instructions=said["system"],
        select=False,
        store="memory",
    )
    return (await agent.run(said["user"])).outcomes[0].code


@command
async def main(folder: str):
    dice, counts = random.Random(0), Counter()
    for case in bfcl.load(folder):
        shown = json.dumps([case.question, case.functions])
        for name, options in (pair for answer in case.answers for pair in answer.items()):
            arguments = choose(options, lambda values: values[0])
            if (code := await code_of(case, name, arguments)) == "invalid_arguments":
                continue  # It never reaches the check.
            counts.update(true=1, with_id=any(variants(arguments, dice)), alarms=bool(code))
            for changed, fake in variants(arguments, dice):
                if (code := await code_of(case, name, changed)) != "invalid_arguments":
                    # By chance a replacement may be another code that the question or the tool names.
                    is_new = not re.search(rf"\b{re.escape(str(fake))}\b", shown)
                    counts.update(replaced=1, caught=bool(code), new=is_new, new_caught=is_new and bool(code))
    for what, part, whole in (
        ("False alarms on true calls", "alarms", "true"),
        ("True calls that hold an id", "with_id", "true"),
        ("Caught, of replacements that appear nowhere in the case", "new_caught", "new"),
        ("Caught, of all replacements", "caught", "replaced"),
    ):
        row(what, share(counts[part], counts[whole]))
