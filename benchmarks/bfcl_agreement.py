"""How often `ferrule eval bfcl` gives the verdict that BFCL's own checker gives.

    pip install --no-deps --target CHECKER bfcl-eval
    python -m benchmarks.bfcl_agreement DATA CHECKER

Every case is answered truly, in several of the ways that its answer allows, and then with each corruption below.
Ferrule gets each answer as a model's reply, under the names that a model is offered. It exits with 1 below 99.5%.
"""

import collections
import copy
import json
import random
import sys
import types

from benchmarks.common import command, row, table
from ferrule.evals import bfcl
from ferrule.evals.bfcl.grading import grade
from ferrule.models import Reply, ToolCall
from ferrule.names import wire_name

TARGET = 0.995
ROUNDS = 3


def own_checker(folder):
    """BFCL's checker, without the table of models, which would import every provider's SDK."""
    sys.path.insert(0, folder)
    keeps_dots = collections.defaultdict(lambda: types.SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = types.SimpleNamespace(MODEL_CONFIG_MAPPING=keeps_dots)
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    def passes(case, calls):
        # BFCL's runner, which cannot be imported alone, decides these two before it calls the checker.
        is_readable = all(isinstance(arguments, dict) for _, arguments in calls)
        if "relevance" in case.category:
            return bool(calls and is_readable) != ("irrelevance" in case.category)
        if not is_readable:
            return False
        output = [{name: arguments} for name, arguments in calls]
        return ast_checker(case.functions, output, case.answers, Language.PYTHON, case.category, "model")["valid"]

    return passes


def choose(allowed, pick):
    """One of the objects that `{key: [values]}` stands for."""

    def concrete(value):
        if isinstance(value, dict) and all(isinstance(options, list) for options in value.values()):
            return choose(value, pick)
        return [concrete(item) for item in value] if isinstance(value, list) else copy.deepcopy(value)

    picked = {key: pick(options) for key, options in allowed.items() if options}
    return {key: concrete(value) for key, value in picked.items() if value != ""}


def true_answer(case, rng):
    return [[name, choose(allowed, rng.choice)] for answer in case.answers for name, allowed in answer.items()]


def places(value):
    """Every container in a value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def of_value(kinds, change):
    """A corruption of one value of these types, at any depth."""

    def corrupt(case, calls, rng):
        found = [(owner, key) for _, given in calls for owner, key in places(given) if type(owner[key]) in kinds]
        if found:
            owner, key = rng.choice(found)
            owner[key] = change(owner[key])

    return corrupt


def of_call(change):
    def corrupt(case, calls, rng):
        if calls:
            change(case, calls, rng.randrange(len(calls)), rng)

    return corrupt


def drop_argument(case, calls, at, rng):
    if found := list(places(calls[at][1])):
        owner, key = rng.choice(found)
        del owner[key]


def add_declared(value):
    def change(case, calls, at, rng):
        name, given = calls[at]
        members = next(function for function in case.functions if function["name"] == name)["parameters"]["properties"]
        if unused := [key for key in members if key not in given]:
            key = rng.choice(unused)
            given[key] = value(members[key])

    return change


def set_part(index, value):
    return of_call(lambda case, calls, at, rng: calls[at].__setitem__(index, value(case, calls[at][index], rng)))


def add_call(arguments):
    def corrupt(case, calls, rng):
        if case.functions:
            calls.append([rng.choice(case.functions)["name"], copy.copy(arguments)])

    return corrupt


ANY = (str, int, float, bool, list, dict)
CORRUPTIONS = {
    "no call": lambda case, calls, rng: calls.clear(),
    "calls shuffled": lambda case, calls, rng: rng.shuffle(calls),
    "a call added": add_call({}),
    "an unreadable call added": add_call('{"cut'),
    "a call dropped": of_call(lambda case, calls, at, rng: calls.pop(at)),
    "a call repeated": of_call(lambda case, calls, at, rng: calls.append(calls[at])),
    "a call in another's place": of_call(lambda case, calls, at, rng: calls.__setitem__(at, calls[0])),
    "unknown function": set_part(0, lambda case, name, rng: name + "_v2"),
    "another function": set_part(0, lambda case, name, rng: rng.choice(case.functions)["name"]),
    "arguments in a list": set_part(1, lambda case, given, rng: [given]),
    "unknown argument": set_part(1, lambda case, given, rng: given | {"verbose_mode": True}),
    "argument or item dropped": of_call(drop_argument),
    "default spelt out": of_call(add_declared(lambda member: member.get("default", "none"))),
    "null for an unused argument": of_call(add_declared(lambda member: None)),
    "empty text for an unused argument": of_call(add_declared(lambda member: "")),
    "empty list for an unused argument": of_call(add_declared(lambda member: [])),
    "null": of_value(ANY, lambda value: None),
    "value in a list": of_value(ANY, lambda value: [value]),
    "value as JSON text": of_value(ANY[1:], json.dumps),
    "other text": of_value([str], lambda text: text + "x"),
    "upper case": of_value([str], str.upper),
    "punctuation": of_value([str], lambda text: text.replace(" ", "_") + "."),
    "other marks": of_value([str], lambda text: f"'{text}'\n"),
    "number for text": of_value([str], lambda text: int(text) if text.isdigit() else 7),
    "other number": of_value([int, float], lambda number: number + 1),
    "nearly the number": of_value([float], lambda number: number * (1 + 1e-9)),
    "float for integer": of_value([int], float),
    "integer for float": of_value([float], int),
    "boolean for number": of_value([int, float], bool),
    "number for boolean": of_value([bool], int),
    "other boolean": of_value([bool], lambda truth: not truth),
    "list reversed": of_value([list], lambda items: items[::-1]),
    "list lengthened": of_value([list], lambda items: items + items[:1]),
    "list or object emptied": of_value([list, dict], lambda value: type(value)()),
    "unknown key in an object": of_value([dict], lambda value: value | {"other": 1}),
}


def answers(case, rng):
    for _ in range(ROUNDS):
        yield "true", true_answer(case, rng)
        for kind, corrupt in CORRUPTIONS.items():
            calls = true_answer(case, rng)
            before = json.dumps(calls)
            corrupt(case, calls, rng)
            if json.dumps(calls) != before:
                yield kind, calls


def ferrule_passes(case, calls):
    parts = [
        ToolCall("call", wire_name(name), given if isinstance(given, str) else json.dumps(given))
        for name, given in calls
    ]
    return grade(case, case.request(), Reply(parts)).verdict.passed


@command
def main(data: str, checker: str):
    bfcl_passes, rng = own_checker(checker), random.Random(0)
    tallies = {title: collections.defaultdict(collections.Counter) for title in ("Answer", "Category", "Total")}
    for case in bfcl.load(data):
        for kind, calls in answers(case, rng):
            try:
                theirs, raised = bfcl_passes(case, copy.deepcopy(calls)), False
            except (TypeError, AttributeError, LookupError):
                theirs, raised = False, True
            agrees = ferrule_passes(case, calls) == theirs
            if not agrees:
                print(f"{case.id}, {kind}: BFCL says {theirs} of {json.dumps(calls)}", file=sys.stderr)
            for title, name in (("Answer", kind), ("Category", case.category), ("Total", "all")):
                tallies[title][name].update(answers=1, accepted=theirs, raised=raised, agreed=agrees)
    for title, rows in tallies.items():
        table(title, "Answers", "BFCL accepts", "BFCL raises", "Same verdict")
        for name, tally in rows.items():
            row(name, tally["answers"], tally["accepted"], tally["raised"], f"{tally['agreed'] / tally['answers']:.2%}")
    return any(tally["agreed"] < TARGET * tally["answers"] for tally in tallies["Category"].values())
