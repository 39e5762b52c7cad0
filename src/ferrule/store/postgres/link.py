"""Connections, and waiting out the times when there are none.

Each has a thread of its own, so any event loop can use it. psycopg's pool will not do: it reports a wrong password
only as a timeout, and its threads do not survive a fork.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import psycopg

from ferrule.backoff import backoff
from ferrule.errors import StoreError
from ferrule.store.postgres.address import Address
from ferrule.store.postgres.schema import migrate
from ferrule.store.worker import Worker
from ferrule.text import one_line

T = TypeVar("T")
Connection: TypeAlias = psycopg.Connection[Any]

OLDEST_SERVER = 14
_SILENCE_SECONDS = 10
"""Beyond the outage that is waited out: for a server that takes a statement and never answers."""
_UNNOTICED_SECONDS = 0.3
# A lost connection, a deadlock, a full disk, a shutdown, a standby after a failover, a frozen transaction that was
# ended, and a run that two processes start at once.
_PASSING = ("08", "40", "53", "57P", "58", "25006", "25P03", "23505")
_NOT_READY = ("the database system is", "too many", "slots are reserved")
_SETTINGS = """
SELECT set_config('search_path', %s, false), set_config('idle_in_transaction_session_timeout', %s, false),
    set_config('default_transaction_isolation', 'read committed', false), set_config('extra_float_digits', '1', false),
    set_config('synchronous_commit', regexp_replace(current_setting('synchronous_commit'), 'off|local', 'on'), false),
    set_config('idle_session_timeout', '0', false), set_config('jit', 'off', false),
    set_config('enable_seqscan', 'off', false) -- Plans are kept, and most are made while the tables are empty.
"""

_log = logging.getLogger("ferrule")


class Server:
    """What the connections of one process know together."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.process = int.from_bytes(os.urandom(8)) >> 1
        self.skew = -math.inf
        """Added to this machine's time, it gives the database's or a little less."""
        self._was_reached = self._has_warned = self._has_own_sessions = False
        self._probing = threading.Lock()
        self._down_since = self._last_failure = -math.inf

    def connect(self) -> Connection:
        address, connection = self.address, self._dial() if self._has_own_sessions else self._dial_first()
        try:
            self._check(connection)
            # Only migrations, tallies and pruning leave a transaction open between statements.
            connection.execute(_SETTINGS, [f'"{address.schema}"', f"{address.lease_seconds * 1000:.0f}"])
            migrate(connection, address)
            connection.execute("SELECT arrive(%s)", [self.process])
            self.compare_clocks(connection)
        except BaseException:
            connection.close()
            raise
        self._was_reached = True
        return connection

    def compare_clocks(self, connection: Connection) -> None:
        before = time.time()
        [(now,)] = connection.execute("SELECT clock()")
        least, most = now - time.time(), now - before
        self.skew = max(least, self.skew) if self.skew <= most else least

    def _dial(self) -> Connection:
        try:
            return psycopg.connect(autocommit=True, prepare_threshold=0, **self.address.libpq)
        except psycopg.OperationalError as error:
            # A URL that has never worked is more likely wrong than down. A refused connection has no error code.
            if self._was_reached or any(words in str(error) for words in _NOT_READY):
                raise
            raise StoreError(
                f"Cannot connect to the store {self.address} ({reason_for(error)}). "
                "Check that PostgreSQL is running, and the URL in store= or FERRULE_STORE."
            ) from None

    def _dial_first(self) -> Connection:
        """One at a time, since it may need a second connection from a pooler that has few."""
        with self._probing, contextlib.ExitStack() as on_failure:
            on_failure.callback((connection := self._dial()).close)
            if not self._has_own_sessions and self._shares_sessions(connection):
                raise StoreError(
                    f"{self.address} is a pooler that shares sessions, as PgBouncer does in transaction mode. "
                    "Connect to PostgreSQL directly, or set pool_mode=session for this database."
                )
            self._has_own_sessions = True
            on_failure.pop_all()
            return connection

    def _shares_sessions(self, connection: Connection) -> bool:
        """Found before anything is set, or other programs would get our settings, and we another store's schema."""
        if _session(connection) == connection.info.backend_pid:
            return False  # A pooler makes up that number.
        with contextlib.closing(self._dial()) as other:
            seen = {(id(it), _session(it)) for it in (connection, connection, other, connection, other, other) * 2}
        return not len(seen) == len({session for _, session in seen}) == 2

    def _check(self, connection: Connection) -> None:
        if (version := connection.info.server_version // 10_000) < OLDEST_SERVER:
            raise StoreError(f"{self.address} is PostgreSQL {version}. Ferrule needs {OLDEST_SERVER} or newer.")
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{self.address} has the encoding {encoding}, which cannot hold all text. Use UTF8.")

    def answered(self) -> None:
        self._last_failure = -math.inf

    def failed(self, error: psycopg.Error, began: float, patience: float) -> None:
        """Raise, unless it is worth trying again. An outage is timed from its start, whoever met it first."""
        if not (error.sqlstate.startswith(_PASSING) if error.sqlstate else isinstance(error, psycopg.OperationalError)):
            raise StoreError(f"Cannot use the store {self.address} ({reason_for(error)}).") from None
        if began - self._last_failure > _SILENCE_SECONDS:
            self._down_since, self._has_warned = time.monotonic(), False
        self._last_failure = time.monotonic()
        if (waited := self._last_failure - self._down_since) > patience:
            raise self.unavailable(reason_for(error)) from None
        if waited > _UNNOTICED_SECONDS and not self._has_warned:
            self._has_warned = True
            _log.warning("Waiting for the store %s (%s).", self.address, reason_for(error))

    def unavailable(self, reason: str) -> StoreError:
        return StoreError(
            f"The store {self.address} has been unavailable for over {self.address.outage_seconds:g} s ({reason}). "
            "No write starts without it. Resume the run when it is back. outage_seconds= in its URL sets the wait."
        )


class Link:
    """One connection, made when it is needed."""

    def __init__(self, server: Server) -> None:
        self.server, self.worker = server, Worker()
        self._using = threading.Lock()
        self._open: list[Connection] = []
        weakref.finalize(self, _close, self._open).atexit = False

    async def run(self, job: Callable[[], T]) -> T:
        """Run a job on this link's thread. It goes ahead if the caller is cancelled."""
        try:
            async with asyncio.timeout(self.server.address.outage_seconds + _SILENCE_SECONDS):
                return await self.worker.submit(job)
        except TimeoutError:
            raise self.server.unavailable("it does not answer") from None

    def call(self, job: Callable[[Connection], T], patience: float | None = None) -> T:
        """Block until the job has worked. It may be run again after it has taken effect."""
        server = self.server
        for attempt in itertools.count():
            began = time.monotonic()
            if not self._using.acquire(timeout=-1 if patience is None else _SILENCE_SECONDS):
                break
            is_fresh = not self._open
            try:
                if is_fresh:
                    self._open.append(server.connect())
                result = job(self._open[0])
            except psycopg.Error as error:
                if self._open and (self._open[0].closed or error.sqlstate == "25006"):
                    _close(self._open)
                    if not is_fresh:
                        continue  # It may have broken long ago, while it was idle.
                server.failed(error, began, server.address.outage_seconds if patience is None else patience)
            else:
                server.answered()
                return result
            finally:
                self._using.release()
            time.sleep(backoff(attempt, first=0.02, longest=1))
        raise server.unavailable("it does not answer")

    def close(self) -> None:
        if self._using.acquire(timeout=1):
            _close(self._open)
            self._using.release()

    def leave_to_parent(self) -> None:
        """In a forked child. To close the connection as usual would end the parent's session."""
        for connection in self._open:
            with contextlib.suppress(psycopg.Error), open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
        _close(self._open)


def _session(connection: Connection) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(pid)


def _close(connections: list[Connection]) -> None:
    while connections:
        connections.pop().close()


def reason_for(error: psycopg.Error) -> str:
    """Without its details, which may quote a user's record."""
    first_line = (error.diag.message_primary or str(error)).partition("\n")[0]
    return one_line(first_line.rpartition("failed: ")[2].removeprefix("FATAL:"), 200)
