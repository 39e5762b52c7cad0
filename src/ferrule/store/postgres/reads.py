"""The SQL that reads the journal."""

from __future__ import annotations

from collections.abc import Iterator

from ferrule.store.chain import checked_event, checked_events
from ferrule.store.events import Event, Kind, RunFilter, RunSummary, Waiting
from ferrule.store.postgres.link import Connection
from ferrule.store.postgres.pulse import bury_the_dead
from ferrule.store.postgres.texts import packed, ref, searchable, unpacked, unpacked_row

# One statement, so one view: a run that is pruned meanwhile must not look damaged.
_EVENTS = """
SELECT runs.events, runs.seal, position, kind, key, at, data, events.seal FROM runs
LEFT JOIN events ON run = number AND position BETWEEN %s AND runs.events WHERE ref = %s ORDER BY position
"""
_CLAIMED = """
SELECT (SELECT id FROM runs WHERE number = claim.run), event.position, event.kind, event.key, event.at, data, seal,
    (SELECT seal FROM events WHERE run = claim.run AND position = claim.position - 1)
FROM (SELECT run, position, at FROM claims WHERE {}) AS claim,
    LATERAL (SELECT * FROM events WHERE run = claim.run AND position = claim.position LIMIT 1) AS event
ORDER BY claim.at
"""
# A process that is known to have ended has no row.
_STRANDED = """
SELECT FROM runs JOIN claims ON run = number JOIN processes ON processes.id = process
WHERE ref = %s AND kind = 'intent' AND key = %s AND processes.fence > claims.fence
"""


def events(connection: Connection, run_id: str, after: int, previous: bytes) -> list[Event]:
    rows = connection.execute(_EVENTS, (after, ref(run_id)), binary=True).fetchall()
    found = [(at, kind, unpacked(key), *rest) for _, _, at, kind, key, *rest in rows if at is not None]
    return checked_events(run_id, found, (after, previous), rows[0][:2] if rows else (0, b""))


def request(connection: Connection, request_id: str) -> Event | None:
    return next(iter(_claimed(connection, "kind = 'request' AND key = %s LIMIT 1", packed(request_id))), None)


def unanswered(connection: Connection, kind: Kind, user: str | None) -> list[Event]:
    if user is None:
        return _claimed(connection, "open AND kind = %s", kind)
    where = 'open AND kind = %s AND (SELECT "user" FROM runs WHERE number = run) = %s'
    return _claimed(connection, where, kind, packed(user))


def waiting(connection: Connection, kind: Kind, until: float, skip: int, limit: int) -> Waiting:
    where, values = "open AND kind = %s AND at <= %s AND (expires IS NULL OR expires > %s)", (kind, until, until)
    [(total,)] = connection.execute(f"SELECT count(*) FROM claims WHERE {where}", values)
    return Waiting(total, _claimed(connection, f"{where} ORDER BY at LIMIT %s OFFSET %s", *values, limit, skip))


def _claimed(connection: Connection, where: str, *values: object) -> list[Event]:
    rows = connection.execute(_CLAIMED.format(where), values, binary=True)
    return [checked_event(unpacked(run or ""), at, kind, unpacked(key), *rest) for run, at, kind, key, *rest in rows]


def answered(connection: Connection) -> list[tuple[str, int]]:
    rows = connection.execute("SELECT id, answered FROM runs WHERE is_due ORDER BY number")
    return [(unpacked(run_id), position) for run_id, position in rows]


def is_stranded(connection: Connection, intent: Event) -> bool:
    bury_the_dead(connection)
    return connection.execute(_STRANDED, (ref(intent.run_id), packed(intent.key))).rowcount > 0


def runs(connection: Connection, user: str | None, before: int | None, limit: int, only: RunFilter) -> list[RunSummary]:
    tests = [("number < ?", before or 2**62), *_tests(user, only)]
    where = " AND ".join(f"({test.replace('?', f'%({place})s')})" for place, (test, _) in enumerate(tests))
    rows = connection.execute(
        'SELECT number, id, "user", status, started, updated, title, tools, failed FROM runs '
        f"WHERE {where} ORDER BY number DESC LIMIT %(limit)s",
        {str(place): value for place, (_, value) in enumerate(tests)} | {"limit": limit},
        prepare=False,
    )
    return [RunSummary.from_row(unpacked_row(row)) for row in rows]


def _tests(user: str | None, only: RunFilter) -> Iterator[tuple[str, object]]:
    if user is not None:
        yield 'left("user", 200) = left(?, 200) AND "user" = ?', packed(user)
    if only.status:
        yield "status = ?", packed(only.status)
    if only.tool:
        yield f"? = ANY (string_to_array({'failed' if only.failing else 'tools'}, chr(10)))", packed(only.tool)
    elif only.failing:
        yield "failed <> ?", ""
    for word in only.words:
        yield "strpos(words, ?) > 0 OR strpos(tally_words, ?) > 0", searchable(word)


def version(connection: Connection) -> str:
    [(snapshot,)] = connection.execute("SELECT pg_current_snapshot()::text")
    return str(snapshot)
