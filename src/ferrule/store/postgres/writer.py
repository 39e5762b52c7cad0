"""One process's leases, and its queue of changes, which one connection stores in batches.

Every batch renews the leases and is checked against the fence, in the transaction that stores it. The database
remembers its answer to the last one, so a commit whose answer was lost is neither repeated nor taken for a failure.
"""

from __future__ import annotations

import contextlib
import time
import uuid
from collections import deque
from typing import Any

from ferrule.errors import LeaseLostError, StoreError
from ferrule.store.events import Release
from ferrule.store.postgres.batch import Batch
from ferrule.store.postgres.link import Connection, Link, Server
from ferrule.store.postgres.pending import Append, Give, Keep, Lease, Pending, Take
from ferrule.store.postgres.pulse import Pulse, bury_the_dead
from ferrule.store.postgres.tallies import lock_tallies
from ferrule.store.postgres.texts import ref

_BATCH_BYTES = 4 * 2**20
_ITEM_BYTES = 1000
_RENEWALS = 3
"""In each term, so that two can fail."""
_SURE_SHARE = 0.9
"""Of a term, since no two clocks run at quite the same rate."""
_ROUTINE_SECONDS = 60
_EXIT_SECONDS = 2
_WRITE = "SELECT write(%s::bigint, %s::bigint, %s::integer, %s, %s::jsonb)"
_LEAVE = "SELECT leave(%s::bigint)"


def _now() -> float:
    """Where it can, it counts the time for which the machine was suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class Writer:
    def __init__(self, server: Server, store: object) -> None:
        self._store = store  # While there is work to do, it must stay among those that are closed at exit.
        self._server, self.link, self._pulse = server, Link(server), Pulse(server.process)
        self._term = float(server.address.lease_seconds)
        self._queue: deque[Pending] = deque()
        self._leases: dict[str, Lease] = {}
        """By name, from before it is asked for until the database has let go of it."""
        self._fence = self._sent = 0
        self._in_doubt: Batch | None = None
        self._renewed = self._next_routine = self._next_try = 0.0

    def add(self, item: Pending) -> None:
        """From any thread."""
        self._queue.append(item)
        self.link.worker.soon(self._tend)

    @property
    def last(self) -> Pending:
        try:
            return self._queue[-1]
        except IndexError:
            return Pending(is_done=True)

    async def wait_for(self, item: Pending) -> None:
        if not item.is_done:
            await self.link.run(lambda: self.flush(item))

    async def store(self, item: Pending) -> None:
        """It takes its place in the queue at once, and keeps it if the caller is cancelled."""

        def store_or_withdraw() -> None:
            try:
                self.flush(item)
            except StoreError:
                item.is_withdrawn = True
                raise

        self.add(item)
        try:
            await self.link.run(store_or_withdraw)
        except StoreError:
            item.is_withdrawn = True
            raise

    def lease_on(self, run_id: str) -> Lease | None:
        lease = self._leases.get(run_id)
        return lease if lease and lease.is_granted and not lease.is_released else None

    def holds(self, run_id: str) -> bool:
        is_sure = _now() < self._renewed + _SURE_SHARE * self._term  # First: a renewal marks what is lost before this.
        return (lease := self.lease_on(run_id)) is None or (is_sure and not lease.is_lost)

    async def lease(self, name: str, wait: bool) -> Release | None:
        if (earlier := self._leases.get(name)) and earlier.is_released:
            await self.wait_for(self.last)
        if self._leases.setdefault(name, lease := Lease(name)) is not lease:
            return None

        async def release() -> None:
            await self.wait_for(self._give_up(lease))
            self.require(lease)

        if not wait:
            self.add(Take(lease))
            return release
        try:
            await self.store(Take(lease))
        except BaseException:
            self._give_up(lease)
            raise
        return release if lease.is_granted else None

    def require(self, lease: Lease | None) -> None:
        if lease and lease.is_lost:
            raise LeaseLostError(
                f"This process lost its lease on run {lease.name!r}: it was stalled, or cut off from the store, for "
                f"more than {self._term:g} s. Another may be working on the run. Resume it to see where it stands."
            )

    def flush(self, item: Pending, patience: float | None = None) -> None:
        """Block until the queue is stored as far as `item`."""
        while not item.is_done:
            self.link.call(self._send, patience)

    def leave(self) -> None:
        """At exit. Others then need not wait for this process's leases to lapse."""
        if self._fence or self._queue:
            # Only the news that a write has happened is worth waiting out an outage for: nobody else has it.
            has_news = any(isinstance(it, Append) and it.event.data.get("happened") for it in self._queue.copy())
            with contextlib.suppress(StoreError):
                self.flush(self.last, None if has_news else _EXIT_SECONDS)
                self._renewed = 0
                self.link.call(self._leave, 0)

    def _leave(self, connection: Connection) -> None:
        connection.execute(_LEAVE, [self._server.process])
        self._pulse.stop()
        self._next_routine = 0

    def _give_up(self, lease: Lease) -> Pending:
        lease.is_released = True
        self.add(item := Give(lease))
        return item

    def _tend(self) -> None:
        """In the background, whatever the event loops are doing: store what nobody waits for, and renew."""
        try:
            self._drop_needless()
            is_due = self._leases and _now() >= self._renewed + self._term / _RENEWALS
            if (self._queue or is_due) and _now() >= self._next_try:
                self.link.call(self._send)
        except StoreError:
            self._next_try = _now() + min(1, self._term / _RENEWALS)
        finally:
            if self._queue or self._leases:
                self.link.worker.soon(self._tend)

    def _drop_needless(self) -> None:
        """So that a store which refuses the password is not tried for ever on behalf of callers who have left."""
        while self._queue and not self._sent:
            if isinstance(first := self._queue[0], Give):
                self._forget(first.lease)
            elif not first.is_withdrawn:
                return
            self._queue.popleft().is_done = True

    def _send(self, connection: Connection) -> None:
        if doubtful := self._in_doubt:
            self._take_in(doubtful, self._write(connection, None))
        if _now() >= self._next_routine:
            bury_the_dead(connection)  # First, since the next may clear away the proof.
            self._pulse.show()
            self._server.compare_clocks(connection)
            self._next_routine = _now() + _ROUTINE_SECONDS
        is_stored = is_retry = False
        while not is_stored:
            batch = Batch(self._front(), self._leases, self._server)
            work = batch.encode(connection, is_retry=is_retry)
            began, self._in_doubt, self._sent = _now(), batch, self._sent + 1
            answer = self._write_along(connection, work, batch) if batch.along_with else self._write(connection, work)
            is_stored, is_retry = self._take_in(batch, answer), True
            self._renewed = began

    def _front(self) -> list[Pending]:
        items: list[Pending] = []
        size = 0
        for item in self._queue.copy():
            size += _ITEM_BYTES + (len(item.data) if isinstance(item, Append | Keep) else 0)
            if items and size > _BATCH_BYTES:
                break
            items.append(item)
        return items

    def _write(self, connection: Connection, work: str | None) -> Any:
        [(answer,)] = connection.execute(_WRITE, (self._server.process, self._sent, self._fence, self._term, work))
        return answer

    def _write_along(self, connection: Connection, work: str, batch: Batch) -> Any:
        with connection.transaction():
            lock_tallies(connection)
            answer = self._write(connection, work)
            for job in batch.along_with if answer[0] else ():
                job(connection)
        return answer

    def _take_in(self, batch: Batch, answer: Any) -> bool:
        is_stored, fence, refused, last_number = answer
        self._in_doubt = None
        if fence != self._fence:
            self._fence = fence
            for lease in list(self._leases.values()):
                lease.is_lost = lease.is_granted
        if not is_stored:
            return False
        batch.stored(last_number)
        held_by_others = {uuid.UUID(name).hex for name in refused}
        for lease in batch.takes:
            if held_by_others and ref(lease.name) in held_by_others:
                self._forget(lease)
            else:
                lease.is_granted = True
        for lease in batch.gives:
            self._forget(lease)
        for item in batch.items:
            item.is_done = True
            self._queue.popleft()
        return True

    def _forget(self, lease: Lease) -> None:
        if self._leases.get(lease.name) is lease:
            del self._leases[lease.name]
