"""How long the console's pages take, from the request to the last byte, with many runs stored.

`ferrule console` is started twice on the store: while it has yet to count the runs, and when it has counted them all.
It exits with 1 if any request took 200 ms or more.
"""

import subprocess
import sys
import tempfile
import time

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


def longest_times(store: Store) -> dict[str, float]:
    """For each page, from a console that has just printed its link."""
    words, paths = [sys.executable, "-m", "ferrule", "console", "--port", "0", "--store", str(store)], pages(store)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process, requests.Session() as http:
        try:
            url, _, token = process.stdout.readline().split()[-1].partition("/login#")
            http.trust_env = False
            times = {"Signing in": max(_milliseconds(http, f"{url}/login", {"token": token}) for _ in range(REPEATS))}
            http.headers[SESSION_HEADER] = http.post(f"{url}/login", {"token": token}).text
            return times | {name: max(_milliseconds(http, url + paths[name]) for _ in range(REPEATS)) for name in paths}
        finally:
            process.terminate()


def _milliseconds(http: requests.Session, url: str, form: dict[str, str] | None = None) -> float:
    time.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    http.request("POST" if form else "GET", url, data=form, allow_redirects=False).raise_for_status()
    return (time.perf_counter() - began) * 1000


@command
def main(runs: int = 100_000) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        run_sync(fill(store := open_store(folder), runs))
        run_sync(add_long_runs(store))
        waiting = [run_sync(store.waiting(kind, until=time.time(), limit=0)).total for kind in ("request", "intent")]
        print(f"{waiting[0]:,} open requests, {waiting[1]:,} unknown outcomes")
        counting = longest_times(store)
        if not run_sync(store.untallied(limit=1)):
            print("The counting ended before the last of the first requests.")
        began = time.perf_counter()
        run_sync(catch_up(store))
        print(f"Counting the rest took {time.perf_counter() - began:.0f} s.")
        counted = longest_times(store)
    table("Longest, ms", "While counting", "Afterwards")
    for name in counted:
        row(name, round(counting[name]), round(counted[name]))
    return max(*counting.values(), *counted.values()) >= TARGET_MS
