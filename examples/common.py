"""What the worked examples share: their options, their database, and showing a run in a terminal."""

import argparse
import contextlib
import hashlib
import logging
import shlex
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ferrule import Agent, FerruleError, Request, Result
from ferrule.events import CallFinished, CallStarted, Finished, Notice

PAUSED, STOPPED = 3, 4  # The exit codes of `ferrule run`.


def options(description: str | None, *, asks: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="local", help="such as openai:gpt-6.1-sol (default: local)")
    parser.add_argument("--folder", type=Path, help="an earlier run's folder, to go on with it (default: a new one)")
    if asks:
        answers = parser.add_mutually_exclusive_group()
        answers.add_argument("--approve", dest="answer", action="store_const", const=True, help="say yes when asked")
        answers.add_argument("--deny", dest="answer", action="store_const", const=False, help="say no when asked")
    return parser


def launch(main: Callable[[argparse.Namespace], int], parser: argparse.ArgumentParser) -> None:
    args = parser.parse_args()
    logging.getLogger("ferrule").addHandler(logging.NullHandler())  # A tool's traceback is in the journal too.
    try:
        args.folder = args.folder or Path(tempfile.mkdtemp(prefix="ferrule-example-"))
        args.folder.mkdir(parents=True, exist_ok=True)
        sys.exit(main(args))
    except (FerruleError, OSError) as error:
        sys.exit(f"Error: {error}")


class Database:
    """A SQLite file, filled by a script when it is new. Each query has its own connection, since tools use threads."""

    def __init__(self, path: Path, script: Path) -> None:
        self.path = path
        if not path.exists():
            with contextlib.closing(sqlite3.connect(path)) as connection:
                connection.executescript(script.read_text(encoding="utf-8"))

    def query(self, sql: str, *values: object) -> list[dict[str, Any]]:
        with contextlib.closing(sqlite3.connect(self.path)) as connection, connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql, values)]


def say(text: str) -> None:
    """Print what models and outsiders wrote, with anything that could steer a terminal written out."""
    print("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text), flush=True)


def run_id_of(request: str) -> str:
    """The same request has the same run, so a restart reads what is finished and goes on with what is not."""
    return hashlib.sha256(request.encode()).hexdigest()[:8]


def watch(agent: Agent[Any], prompt: str, run_id: str, deps: object = None) -> Result[Any]:
    """Start a run, or go on with it if its id is on record, and show its calls."""
    for event in agent.stream_sync(prompt, run_id=run_id, deps=deps):
        match event:
            case Notice(text):
                say(f"  ({text})")
            case CallStarted(key, tool, arguments):
                say(f"{_indent(key)}{tool}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})")
            case CallFinished(outcome) if outcome.status != "pending":
                shown = outcome.value if outcome.status == "ok" else outcome.content
                say(f"{_indent(outcome.key)}  {outcome.tool} {outcome.status}: {shown}")
            case Finished(result):
                pass
    return result


def converse(agent: Agent[Any], prompt: str, run_id: str, deps: object, args: argparse.Namespace) -> Result[Any]:
    """Watch a run to its end, and put its requests to the user. With nobody to ask, it stays paused."""
    while (result := watch(agent, prompt, run_id, deps)).status == "paused":
        request = result.pending[0]  # One at a time, so that the agent's own approver sees each before the user does.
        if (approved := _ask(request, args.answer)) is None:
            say(f"Paused. To go on, add: --folder {shlex.quote(str(args.folder))} --approve (or --deny)")
            return result
        decide = agent.runtime.approve_sync if approved else agent.runtime.deny_sync
        decide(request.id, by="you")
    say(f"\n{result.output}" if result.status == "done" else f"\nStopped: {result.explanation}")
    return result


def exit_code(result: Result[Any]) -> int:
    return {"done": 0, "paused": PAUSED, "stopped": STOPPED}[result.status]


def _ask(request: Request, answer: bool | None) -> bool | None:
    say(f"\nApproval needed: {request.preview}")
    if answer is not None:
        say("Approved by --approve." if answer else "Denied by --deny.")
    elif sys.stdin.isatty():
        with contextlib.suppress(EOFError):
            return input("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    return answer


def _indent(key: str) -> str:
    """A sub-agent's calls have keys such as 0.1/2.0."""
    return "  " + "    " * key.count("/")
