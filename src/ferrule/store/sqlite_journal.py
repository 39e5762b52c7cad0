"""The SQL that reads and writes events."""

from __future__ import annotations

import re
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from ferrule.store.chain import Entry, Head, checked_event, checked_events, tampered, title_of
from ferrule.store.events import ANSWERS, ONCE, Event, Kind, RunFilter, RunSummary, Waiting

_POSITION_BITS = 28
LAST_POSITION = 2**_POSITION_BITS - 1
_CLAIMED = (
    f"SELECT runs.id, events.id & {LAST_POSITION}, events.kind, events.key, events.at, events.data, events.seal, "
    "earlier.seal FROM claims JOIN events ON events.id = event LEFT JOIN events AS earlier ON earlier.id = event - 1 "
    "JOIN runs ON number = run"
)
_SEARCHED = ("title", "terms", "tools", "id", "user")


def insert(connection: Connection, entries: list[Entry]) -> None:
    heads: dict[str, Head] = {}
    rows = []
    for event, data in entries:
        if (head := heads.get(event.run_id)) is None:
            if (head := _head(connection, event)) is None:
                continue  # A late word about a run that has been pruned.
            heads[event.run_id] = head
        if event.kind in ONCE and not _take_claim(connection, head, event):
            event.position = 0
            continue
        head.add(event, data)
        rows.append((head, event, data))
    for head in heads.values():
        _store_head(connection, head)
    connection.executemany(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
        [  # sqlite3 binds a bytearray at once, but looks for an adapter for bytes.
            (
                head.number << _POSITION_BITS | event.position,
                event.kind,
                event.key,
                event.at,
                data,
                bytearray(event.seal),
            )
            for head, event, data in rows
        ],
    )


def _head(connection: Connection, event: Event) -> Head | None:
    if event.kind == "start":
        return Head.before(event)
    query = "SELECT number, events, seal, status, answered FROM runs WHERE id = ?"
    row = connection.execute(query, (event.run_id,)).fetchone()
    return Head(*row) if row else None


def _store_head(connection: Connection, head: Head) -> int:
    state = (head.status, head.updated, head.events, bytearray(head.seal), head.answered)
    if start := head.start:
        fixed = (start.run_id, start.data["user"], start.at, title_of(start))
        added = connection.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '', '', '')", fixed + state
        )
        head.number, head.start = added.lastrowid or 0, None
    else:
        update = "UPDATE runs SET status = ?, updated = ?, events = ?, seal = ?, answered = ? WHERE number = ?"
        connection.execute(update, (*state, head.number))
    return head.number


def _take_claim(connection: Connection, head: Head, event: Event) -> bool:
    run = head.number or _store_head(connection, head)
    if question := ANSWERS.get(event.kind):
        close = "UPDATE claims SET open = 0 WHERE run = ? AND kind = ? AND key = ? AND open"
        return connection.execute(close, (run, question, event.key)).rowcount > 0
    claim = (run, event.kind, event.key, run << _POSITION_BITS | head.events + 1, event.at, event.data.get("expires"))
    return connection.execute("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?, 1, ?, ?)", claim).rowcount > 0


def end_of(connection: Connection, run_id: str) -> tuple[int, bytes]:
    """The position and the seal of a run's last event."""
    return connection.execute("SELECT events, seal FROM runs WHERE id = ?", (run_id,)).fetchone() or (0, b"")


def events(connection: Connection, run_id: str, after: int, previous: bytes) -> list[Event]:
    connection.execute("BEGIN")  # One view for both, or a run pruned between them would look damaged.
    try:
        head = connection.execute("SELECT number, events, seal FROM runs WHERE id = ?", (run_id,)).fetchone()
        number, count, last_seal = head or (0, 0, b"")
        if type(number) is not int:  # Damage can change a value's type.
            raise tampered(run_id, 1)
        rows = connection.execute(
            f"SELECT id & {LAST_POSITION}, kind, key, at, data, seal FROM events "
            "WHERE id BETWEEN ?1 + ?2 AND ?1 + ?3 ORDER BY id",
            (number << _POSITION_BITS, after, count),
        ).fetchall()
    finally:
        connection.rollback()
    return checked_events(run_id, rows, (after, previous), (count, last_seal))


def every_event(connection: Connection) -> Iterator[tuple[Any, ...]]:
    """As stored, each after its run's number, and checked as they go by. Only one is in memory at a time."""
    query = f"SELECT id & {LAST_POSITION}, kind, key, at, data, seal FROM events WHERE id BETWEEN ? AND ? ORDER BY id"
    for number, run_id, count, last_seal in connection.execute("SELECT number, id, events, seal FROM runs"):
        first, position, previous = number << _POSITION_BITS, 0, b""
        for position, kind, key, at, data, seal in connection.execute(query, (first, first + LAST_POSITION)):
            previous = checked_event(run_id, position, kind, key, at, data, seal, previous).seal
            yield number, position, kind, key, at, data, seal
        if (position, previous) != (count, last_seal):
            raise tampered(run_id, position + 1)


def request(connection: Connection, request_id: str) -> Event | None:
    row = connection.execute(f"{_CLAIMED} WHERE claims.kind = 'request' AND claims.key = ?", (request_id,)).fetchone()
    return checked_event(*row) if row else None


def unanswered(connection: Connection, kind: Kind, user: str | None) -> list[Event]:
    where = "open AND claims.kind = ?1 AND (?2 IS NULL OR ?2 = (SELECT user FROM runs WHERE number = run))"
    rows = connection.execute(f"{_CLAIMED} WHERE {where} ORDER BY events.at", (kind, user)).fetchall()
    return [checked_event(*row) for row in rows]


def waiting(connection: Connection, kind: Kind, until: float, skip: int, limit: int) -> Waiting:
    where = "WHERE open AND claims.kind = ?1 AND claims.at <= ?2 AND (expires IS NULL OR expires > ?2)"
    (total,) = connection.execute(f"SELECT count(*) FROM claims {where}", (kind, until)).fetchone()
    page = f"SELECT run, kind, key FROM claims {where} ORDER BY at LIMIT ?3 OFFSET ?4"
    query = f"{_CLAIMED} WHERE (run, claims.kind, claims.key) IN ({page}) ORDER BY claims.at"
    return Waiting(
        total, [checked_event(*row) for row in connection.execute(query, (kind, until, limit, skip)).fetchall()]
    )


def answered(connection: Connection) -> list[tuple[str, int]]:
    query = "SELECT id, answered FROM runs INDEXED BY answered_runs WHERE answered > 0 AND status = 'paused'"
    return connection.execute(f"{query} ORDER BY number").fetchall()


def open_intents(connection: Connection, run_id: str) -> list[str]:
    query = "SELECT key FROM claims JOIN runs ON number = run WHERE id = ? AND kind = 'intent' AND open"
    return [key for (key,) in connection.execute(query, (run_id,))]


def runs(connection: Connection, user: str | None, before: int | None, limit: int, only: RunFilter) -> list[RunSummary]:
    tests = [("number < ?", before or 2**62), *_tests(user, only)]
    where = " AND ".join(f"({test.replace('?', f'?{place}')})" for place, (test, _) in enumerate(tests, 1))
    rows = connection.execute(
        "SELECT number, id, user, status, started, updated, title, tools, failed FROM runs "
        f"WHERE {where} ORDER BY number DESC LIMIT ?",
        (*(value for _, value in tests), limit),
    ).fetchall()
    return [RunSummary.from_row(row) for row in rows]


def _tests(user: str | None, only: RunFilter) -> Iterator[tuple[str, object]]:
    if user is not None:
        yield "user = ?", user
    if only.status:
        yield "status = ?", only.status
    if only.tool:
        yield f"instr(char(10) || {'failed' if only.failing else 'tools'} || char(10), ?)", f"\n{only.tool}\n"
    elif only.failing:
        yield "failed != ?", ""
    for word in only.words:
        if word.isascii():
            tests, pattern = ["LIKE ? ESCAPE '!'"], f"%{re.sub('[%_!]', lambda mark: f'!{mark[0]}', word)}%"
        else:  # LIKE is faster, but knows the cases of ASCII alone.
            # A pattern that starts with a set is slow, so each case of the first letter has a pattern of its own.
            firsts, rest = ({"*"}, word) if word[0] in "*?[" else (_cases(word[0]), word[1:])
            tests = [f"GLOB '*' || char({ord(first)}) || ?" for first in firsts]
            pattern = f"{''.join(map(_in_either_case, rest))}*"
        yield " OR ".join(f"{column} {test}" for column in _SEARCHED for test in tests), pattern


def _cases(letter: str) -> set[str]:
    return {form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1}


def _in_either_case(letter: str) -> str:
    forms = _cases(letter)
    return f"[{''.join(forms)}]" if len(forms) > 1 or letter in "*?[" else letter


def version(connection: Connection) -> str:
    """SQLite counts the commits of other connections, and the changes of this one."""
    return f"{connection.execute('PRAGMA data_version').fetchone()[0]}.{connection.total_changes}"


def delete(connection: Connection, run_id: str) -> None:
    for (number,) in connection.execute("SELECT number FROM runs WHERE id = ?", (run_id,)).fetchall():
        first = number << _POSITION_BITS
        connection.execute("DELETE FROM events WHERE id BETWEEN ? AND ?", (first, first + LAST_POSITION))
        connection.execute("DELETE FROM claims WHERE run = ?", (number,))
        connection.execute("DELETE FROM runs WHERE number = ?", (number,))
