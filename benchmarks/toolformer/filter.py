"""How often the filter keeps GSM8K's own calls, and how often it keeps the slips that a model would make instead.

`data` is the folder of train.jsonl. --no-working takes the sums out of the text, and leaves their results.
Calls that have no operator, no slip or no place are left out.
"""

import dataclasses
import random
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import command
from benchmarks.intervals import ratio, share
from benchmarks.toolformer import MODEL, gsm8k
from ferrule.train.toolformer import Call, calculator
from ferrule.train.toolformer.calling import Caller
from ferrule.train.toolformer.network import Network
from ferrule.train.toolformer.scoring import score

_NUMBER = re.compile(r"\d*\.?\d+")
_OPERATOR = re.compile(r"(?<=[\d)])[-+*/]")


def _with_slips(call: Call, text: str, caller: Caller, chance: random.Random) -> list[Call] | None:
    """The true call, one with another operator, and one with another of the text's earlier numbers.

    All three are really run, and a slip counts only if it gives another result.
    """
    [true] = row = caller.run([call], None)
    earlier = sorted(set(_NUMBER.findall(text[: call.offset].replace(",", ""))))
    for pattern, others in ((_OPERATOR, list("+-*/")), (_NUMBER, earlier)):
        slips = caller.run(
            [dataclasses.replace(call, input=each) for each in _swapped(call.input, pattern, others)], None
        )
        if true.error or not (wrong := [slip for slip in slips if slip.result not in (None, true.result)]):
            return None
        row.append(chance.choice(wrong))
    return row


def _swapped(expression: str, pattern: re.Pattern[str], others: list[str]) -> Iterator[str]:
    for match in pattern.finditer(expression):
        yield from (expression[: match.start()] + other + expression[match.end() :] for other in others)


@command
def main(data: Path, model: str = MODEL, count: int = 150, no_working: bool = False) -> None:
    network, skill, chance = Network(model), calculator(), random.Random(0)
    caller, true, wrong = Caller([skill.tool], None), [], []
    for text, marked in gsm8k.drawn(data, count, working=not no_working):
        places = network.tokens.text(text).places
        rows = [row for call in marked if call.offset in places and (row := _with_slips(call, text, caller, chance))]
        scored = score(network, text, [call for row in rows for call in row], skill.min_gain)
        kept = [call.passes(skill.min_gain) for call in scored]
        true.append((sum(kept[::3]), len(rows)))
        wrong.append((sum(kept[1::3] + kept[2::3]), 2 * len(rows)))
    print(f"true calls: kept {share(true)}\nwrong calls: kept {share(wrong)}\ntrue over wrong: {ratio(true, wrong)}")
