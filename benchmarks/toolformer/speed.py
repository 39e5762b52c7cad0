"""The filter against the same filter done one call at a time, on the model's own samples.

`data` and --no-working are as for `filter`. --marked adds GSM8K's own calls, so that some are kept.
"""

import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.common import command
from benchmarks.toolformer import MODEL, gsm8k
from ferrule.train.toolformer import Call, calculator
from ferrule.train.toolformer.calling import Caller
from ferrule.train.toolformer.network import Network
from ferrule.train.toolformer.sampling import Sampler
from ferrule.train.toolformer.scoring import gains_of, score


def one_at_a_time(network: Network, text: str, call: Call) -> float:
    """The gain from the paper's three losses, each from a pass of its own."""
    nothing, answered, unanswered = (_loss(network, text, prefix, call.offset) for prefix in _prefixes(network, call))
    return min(nothing, unanswered) - answered


def with_shortcuts(network: Network, text: str, calls: list[Call], min_gain: float) -> list[float]:
    """It works out no loss twice, and gives up on a call as early as Ferrule does."""
    loss = functools.cache(functools.partial(_loss, network, text))

    def gain(call: Call) -> float:
        nothing, answered, unanswered = (
            functools.partial(loss, each, call.offset) for each in _prefixes(network, call)
        )
        if nothing() < min_gain or nothing() - answered() < min_gain:
            return 0
        return min(nothing(), unanswered()) - answered()

    return list(map(gain, calls))


def _prefixes(network: Network, call: Call) -> list[tuple[int, ...]]:
    return [(), *(tuple(network.tokens.call(each)) for each in (call, dataclasses.replace(call, result=None)))]


def _loss(network: Network, text: str, prefix: tuple[int, ...], offset: int) -> float:
    """In float32, with no token read and no logit made in vain."""
    encoded, weights = network.tokens.text(text), network.exact_weights
    index = encoded.places[offset]
    targets = encoded.ids[index : index + 5]
    ids = torch.tensor([[*network.tokens.start, *prefix, *encoded.ids[:index], *targets[:-1]]], device=weights.device)
    with torch.no_grad():
        logits = weights(input_ids=ids, use_cache=False, logits_to_keep=len(targets)).logits[0]
    losses = -logits.log_softmax(-1)[range(len(targets)), targets]
    return float(sum((1 - 0.2 * step) / 3 * each for step, each in enumerate(losses.tolist())))


@command
def main(
    data: Path,
    model: str = MODEL,
    count: int = 3,
    positions: int = 5,
    samples: int = 5,
    no_working: bool = False,
    grounded: bool = False,
    marked: bool = False,
) -> None:
    network = Network(model)
    skill = dataclasses.replace(calculator(grounded=grounded), positions=positions, samples=samples)
    sampler, caller, least = Sampler(network, skill), Caller([skill.tool], None), skill.min_gain
    texts, calls = dict(gsm8k.drawn(data, count, working=not no_working)), dict[str, list[Call]]()
    for text, true in texts.items():
        added = [call for call in true if marked and call.offset in network.tokens.text(text).places]
        proposed = list(dict.fromkeys(sampler.sample(text, 0) + added))
        calls[text] = [call for call in caller.run(proposed, None) if not call.error]
    print(f"{model}: {sum(map(len, calls.values()))} calls in {count} texts")
    network.tree(exact=True)  # Loading is not timed.
    ways: dict[str, Callable[[str], list[float | None]]] = {
        "Ferrule": lambda text: [call.gain for call in score(network, text, calls[text], least)],
        "batched, all in float32": lambda text: [*gains_of(network, text, calls[text], least, exact=True).values()],
        "one at a time, with shortcuts": lambda text: [*with_shortcuts(network, text, calls[text], least)],
        "one at a time": lambda text: [one_at_a_time(network, text, call) for call in calls[text]],
    }
    seconds, kept = {}, {}
    for name, gains in ways.items():
        start = time.process_time()
        kept[name] = [gain is not None and gain >= least for text in texts for gain in gains(text)]
        seconds[name] = taken = time.process_time() - start
        print(f"{name}: {taken:.1f} s of CPU, {taken / seconds['Ferrule']:.1f}x, {sum(kept[name])} kept", flush=True)
    if others := [name for name in ways if kept[name] != kept["one at a time"]]:
        raise SystemExit(f"Other calls are kept by: {'; '.join(others)}.")
    print("All keep the same calls.")
