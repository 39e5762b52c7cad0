"""A large store, made of copies of real runs."""

import logging
import random
import time
from collections.abc import Sequence

import jiter

from benchmarks.console.shop import STORIES, PricedModel, Shop
from ferrule import Agent, Limits, Runtime
from ferrule.store import Event, Store, open_store
from ferrule.testing import call

LONG_RUN, LONG_AGENT = "long", "long-agent"
_SAMPLE = "A-123456"
_DAYS = 90
_WEIGHTS = {"where": 45, "policy": 30, "address": 15, "refund": 4, "forward": 3, "close": 2, "charge": 1}
"""The last stops at an unknown outcome, and the three before it at a request for approval."""


async def fill(store: Store, runs: int, *, ended: int = 0) -> None:
    """Runs over 90 days. After the first `ended`, a tenth wait for a person."""
    logging.disable(logging.ERROR)
    samples = {story: await _sample(story) for story in STORIES}
    stories, now = random.Random(0).choices([*_WEIGHTS], [*_WEIGHTS.values()], k=runs - ended), time.time()
    for number, story in enumerate([*random.Random(0).choices(STORIES[:3], k=ended), *stories]):
        _copy(store, samples[story], number, now - 60 - _DAYS * 86_400 * (1 - number / runs))
        if number % 500 == 0:
            await store.commit()
    await store.commit()


async def add_long_runs(store: Store) -> None:
    shop = Shop(store)
    runtime = Runtime(shop.tools, store=store)
    for first in range(0, 10_000, 10):
        await runtime.execute([call("get_order", order=f"B-{first + each}") for each in range(10)], run_id=LONG_RUN)
    turns = [call("search_policy", query=f"rule {number}") for number in range(999)]
    agent = Agent(PricedModel("openai:gpt-5", *turns, "Done."), shop.tools, store=store, limits=Limits(steps=1000))
    await agent.run("Read every rule", run_id=LONG_AGENT)


async def _sample(story: str) -> list[tuple[Event, bytes]]:
    store = open_store("memory")
    result = await Shop(store).play(story, int(_SAMPLE[2:]), "web-chat")
    return [(event, jiter.to_json(event.data)) for event in await store.events(result.run_id)]


def _copy(store: Store, sample: Sequence[tuple[Event, bytes]], number: int, start: float) -> None:
    """With an order, a time and ids of its own."""
    for event, text in sample:
        data = jiter.from_json(text.replace(_SAMPLE.encode(), f"A-{number}".encode()))
        key = f"request-{number}" if event.kind == "request" else event.key
        store.append(Event(f"run-{number}", event.kind, key, start + event.at - sample[0][0].at, data))
