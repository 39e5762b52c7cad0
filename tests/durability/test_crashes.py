"""A run is killed at every journal write and on both sides of every effect, and then taken up again."""

import asyncio
import itertools

import pytest

from ferrule.records import verify
from ferrule.store import open_store
from tests.durability.judge import violations
from tests.durability.processes import KILLED, Child, die
from tests.durability.scenario import EFFECTS, Scenario
from tests.durability.world import World


class Watched:
    """A store that puts each event on the disk at once and reports it, so that every prefix of a journal occurs."""

    def __init__(self, store, moment):
        self._store, self._moment = store, moment

    def __getattr__(self, name):
        return getattr(self._store, name)

    def append(self, event):
        self._store.append(event)
        self._store.flush()
        self._moment(f"after {event.kind} {event.key}")

    async def claim(self, event):
        is_first = await self._store.claim(event)
        self._moment(f"after {event.kind} {event.key}")
        return is_first


async def play_until(folder, way, where, last):
    """The moments that it passed, if it lived."""
    moments, numbers = [], itertools.count()

    def moment(name):
        moments.append(name)
        if next(numbers) == last:
            die()

    store = open_store(folder / "store.db")
    if where == "journal":
        await Scenario(Watched(store, moment), World(folder, "order")).play(way)
    else:  # At each effect, and as each call returns. The store holds back whatever it may.
        await Scenario(store, World(folder, "order", moment)).play(way)
    return moments


async def take_up(folder, way, *, settles_first):
    """Whether a write had been left in doubt."""
    store, world = open_store(folder / "store.db"), World(folder, "order")
    release = await store.lease("order")
    assert release, "A dead process still holds the run."
    await release()
    scenario = Scenario(store, world)
    in_doubt = await scenario.runtime.unsettled()
    if settles_first:
        await scenario.settle()
    await scenario.play(way)
    assert violations(world, await store.events("order")) == []
    assert (
        await scenario.runtime.pending() == await scenario.runtime.unsettled() == (await verify(store)).problems == []
    )
    if settles_first or not in_doubt:
        assert sorted(world.effects) == sorted(EFFECTS), "With nothing unknown, all the work gets done."
    return bool(in_doubt)


@pytest.mark.parametrize("way", ["agent", "execute"])
@pytest.mark.parametrize("where", ["journal", "world"])
def test_a_crash_anywhere_repeats_nothing_and_loses_nothing(tmp_path, way, where):
    moments = asyncio.run(play_until(tmp_path, way, where, None))
    assert World(tmp_path, "order").effects == EFFECTS
    if where == "journal":
        assert len(moments) == len(asyncio.run(open_store(tmp_path / "store.db").events("order")))
    else:
        assert {f"{side} {effect}" for side in ("before", "after") for effect in EFFECTS} <= set(moments)

    for number, name in enumerate(moments):
        for settles_first in (False, True):
            (folder := tmp_path / f"{number}-{settles_first}").mkdir()
            assert Child(play_until, folder, way, where, number).result() == KILLED
            try:
                if not asyncio.run(take_up(folder, way, settles_first=settles_first)):
                    break  # Nothing was left for a person to settle.
            except BaseException as error:
                error.add_note(f"Killed at moment {number}, {name}. A person settled first: {settles_first}.")
                raise


def test_a_crash_during_recovery_is_survived_too(tmp_path):
    for way in ("agent", "execute"):
        (folder := tmp_path / way).mkdir()
        for _, last in zip(range(200), itertools.cycle([0, 1, 2, 3, 5, 8])):
            if Child(play_until, folder, way, "journal", last).result() != KILLED:
                break
        else:
            pytest.fail("The run never ends.")
        events = asyncio.run(open_store(folder / "store.db").events("order"))
        assert violations(World(folder, "order"), events) == []
