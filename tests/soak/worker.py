"""A worker takes any open run to its end, and then opens the next. Others may be on the same run."""

import asyncio
import contextlib
import fcntl
import logging
import random
import resource
import signal
import time
import traceback

from ferrule.errors import StoreError
from ferrule.store import open_store
from tests.durability.scenario import Scenario
from tests.durability.world import World

LIMIT_FLAG = "limited"
_LIMITED_BYTES = 256 * 1024  # More than a run's log in the world needs, and less than the store does.


class Site:
    """The files of one phase. Only `disk`, which holds the store, is ever full."""

    def __init__(self, folder):
        self.disk, self.tickets, self.worlds = folder / "disk", folder / "tickets", folder / "worlds"
        self.store = self.disk / "store.db"
        self.troubles = World(folder, "troubles")
        for each in (self.disk, self.tickets, self.worlds):
            each.mkdir(parents=True)

    def open_runs(self, lanes):
        for lane in range(lanes):
            (self.tickets / f"{('agent', 'execute')[lane % 2]}-{lane}-0").touch()


async def work(site, seed, *, opens_more=True):
    logging.disable()  # The scenario's tools raise on purpose.
    signal.signal(signal.SIGUSR1, lambda *_: _apply_limit(site))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])
    _apply_limit(site)
    chance, store = random.Random(seed), open_store(site.store)

    def dawdle(moment):
        if moment.startswith("before") or " " in moment.removeprefix("after "):
            time.sleep(chance.random() * 0.003)  # So that many kills fall on each side of an effect.

    # A folder that is listed while a ticket is renamed may seem empty.
    while (tickets := sorted(site.tickets.iterdir())) or opens_more:
        ticket = chance.choice(tickets or [site.tickets / "none"])
        try:
            await _take(ticket, Scenario(store, World(site.worlds, ticket.name, dawdle)), opens_more)
        except StoreError as error:
            site.troubles.log("store", str(error))
            await asyncio.sleep(0.02)
        except Exception:
            site.troubles.log("raised", ticket.name, traceback.format_exc())
            ticket.unlink(missing_ok=True)


async def _take(ticket, scenario, opens_more):
    with contextlib.ExitStack() as held:
        try:
            file = held.enter_context(ticket.open())
            way, lane, number = ticket.name.split("-")
            if way == "execute":  # The caller's own loop keeps its own place, so it is the caller who takes turns.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (FileNotFoundError, BlockingIOError):
            return
        await scenario.play(way)
        with contextlib.suppress(FileNotFoundError):
            if opens_more:
                ticket.rename(ticket.with_name(f"{way}-{lane}-{int(number) + 1}"))
            else:
                ticket.unlink()


def _apply_limit(site):
    most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (_LIMITED_BYTES if (site.disk / LIMIT_FLAG).exists() else most, most))
