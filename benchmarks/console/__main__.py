"""How long the console's pages take, from the request to the last byte, with many runs stored.

    python -m benchmarks.console [--runs 100000] [--store FILE_OR_URL]

`ferrule console` is started twice on the store: while it has yet to count the runs, and when it has counted them all.
"First" is a page's first request after a start, with the store's file in the system's cache. A store that is given is
kept, and filled only if it is empty. It exits with 1 if any request took 200 ms or more.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import requests

from benchmarks.common import command, row, table
from benchmarks.console.filling import LONG_AGENT, LONG_RUN, add_long_runs, fill
from ferrule.bridge import run_sync
from ferrule.console.guard import SESSION_HEADER
from ferrule.records.tally import catch_up
from ferrule.store import Store, open_store

TARGET_MS = 200
REPEATS = 5
PAUSE_SECONDS = 0.05
"""The counting stops for requests. With none between them, they would never find it at work."""


def pages(store: Store) -> dict[str, str]:
    [request] = run_sync(store.waiting("request", until=time.time(), limit=1)).events
    return {
        "Inbox": "/",
        "Inbox, last page": "/?page=999999",
        "One request": f"/requests/{request.key}",
        "Unknown outcomes": "/unknown",
        "Runs": "/runs",
        "Runs, oldest": "/runs?before=60",
        "Search, many match": "/runs?q=order",
        "Search, an old run": "/runs?q=run-17+A-17",
        "Search, none match": "/runs?q=order+zebra",
        "Search, a sentence": "/runs?q=where+is+the+order+a+customer+is+to+get",
        "Search, not ASCII": "/runs?q=zèbre",
        "Filter, none match": "/runs?tool=refund&errors=1",
        "One run": f"/run?id={request.run_id}",
        "A run of 10,000 calls": f"/run?id={LONG_RUN}",
        "Its last page": f"/run?id={LONG_RUN}&page=999999",
        "A run of 1,000 priced replies": f"/run?id={LONG_AGENT}",
        "Tools, 24 hours": "/tools",
        "Tools, 90 days": "/tools?period=90d",
        "One tool, 30 days": "/tools?tool=get_order&period=30d",
        "Check for news": "/version",
    }


@contextlib.contextmanager
def started(location: str) -> Iterator[tuple[requests.Session, str, str]]:
    """A client, and the address and token of a console that has just printed its link."""
    words = [sys.executable, "-m", "ferrule", "console", "--port", "0", "--store", location]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process, requests.Session() as http:
        try:
            url, _, token = process.stdout.readline().split()[-1].partition("/login#")
            http.trust_env = False
            yield http, url, token
        finally:
            process.terminate()


def measure(title: str, location: str, paths: dict[str, str]) -> float:
    """Print a table, and return the longest time."""
    with started(location) as (http, url, token):
        rows = {"Signing in": [_milliseconds(http, f"{url}/login", {"token": token}) for _ in range(REPEATS)]}
        http.headers[SESSION_HEADER] = http.post(f"{url}/login", {"token": token}).text
        for name, path in paths.items():
            rows[name] = [_milliseconds(http, url + path) for _ in range(REPEATS)]
    table(title, "First, ms", "Median", "Longest")
    for name, times in rows.items():
        row(name, *(round(ms) for ms in (times[0], statistics.median(times), max(times))))
    return max(map(max, rows.values()))


def _milliseconds(http: requests.Session, url: str, form: dict[str, str] | None = None) -> float:
    time.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    http.request("POST" if form else "GET", url, data=form, allow_redirects=False).raise_for_status()
    return (time.perf_counter() - began) * 1000


def report(location: str, runs: int) -> float:
    store, longest = open_store(location), 0.0
    if not run_sync(store.runs(limit=1)):
        run_sync(fill(store, runs))
        run_sync(add_long_runs(store))
    waiting = [run_sync(store.waiting(kind, until=time.time(), limit=0)).total for kind in ("request", "intent")]
    stored = run_sync(store.runs(limit=1))[0].number
    print(f"{stored:,} runs, {waiting[0]:,} open requests, {waiting[1]:,} unknown outcomes")
    if run_sync(store.untallied(limit=1)):
        longest = measure("While counting", location, pages(store))
        if not run_sync(store.untallied(limit=1)):
            print("\nThe counting ended before the last of those requests.")
        began = time.perf_counter()
        run_sync(catch_up(store))
        print(f"\nCounting the rest took {time.perf_counter() - began:.0f} s.")
    return max(longest, measure("All counted", location, pages(store)))


@command
def main(runs: int = 100_000, store: str = "") -> bool:
    with tempfile.TemporaryDirectory() as folder:
        longest = report(store or f"{folder}/journal.db", runs)
    print(f"\nThe longest took {longest:.0f} ms. The target is under {TARGET_MS}.")
    return longest >= TARGET_MS
