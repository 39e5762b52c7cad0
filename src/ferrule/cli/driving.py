"""Taking one run to its end, and telling how it ended."""

from __future__ import annotations

import contextlib
from typing import Any

from ferrule import Agent, Result
from ferrule.cli.advice import why_stopped
from ferrule.cli.asking import ask
from ferrule.cli.terminal import console, counted, print_json, say
from ferrule.cli.watch import watching
from ferrule.events import Finished, StepStarted
from ferrule.runtime.results import render


class Driver:
    def __init__(self, agent: Agent[Any], run_id: str | None = None, *, as_json: bool = False) -> None:
        self.agent, self.as_json = agent, as_json
        self.run_id = run_id
        """Known from the first step on, so also after an interruption or an error."""
        self._has_shown_answer = False

    def drive(self, prompt: str | None, **options: Any) -> Result[Any]:
        """Run, asking for approvals on the way, and print the answer."""
        result = self._watch(prompt, options)
        while result.pending and ask(self.agent.runtime, result.pending, interactive=not self.as_json):
            result = self._watch(None, options)
        self._report(result)
        return result

    def _watch(self, prompt: str | None, options: dict[str, Any]) -> Result[Any]:
        shows_words = not self.as_json and console().is_terminal and console(stderr=True).is_terminal
        with (
            watching(self.agent.model.name, shows_words=shows_words) as watcher,
            contextlib.closing(self.agent.stream_sync(prompt, run_id=self.run_id, **options)) as events,
        ):
            for event in events:
                if isinstance(event, StepStarted):
                    self.run_id = event.run_id
                elif isinstance(event, Finished):
                    result, self.run_id = event.result, event.result.run_id
                watcher(event)
        self._has_shown_answer = watcher.has_shown_answer
        return result

    def _report(self, result: Result[Any]) -> None:
        if self.as_json:
            print_json(_as_json(result))
        elif not self._has_shown_answer and result.status == "done":
            say(render(result.output, self.agent.limits.result_bytes).text)
        elif not self._has_shown_answer and result.reason == "length":
            say(result.text)
        summary = f"{counted(len(result.outcomes), 'call')}, {counted(result.usage.total_tokens, 'token')}"
        say((f"Run {result.run_id}: {summary}", "dim"), stderr=True)
        if result.status == "stopped":
            say(("Stopped. ", "yellow"), why_stopped(result.reason, result.explanation), stderr=True)


def _as_json(result: Result[Any]) -> dict[str, Any]:
    names = ("status", "run_id", "reason", "explanation", "text", "pending", "usage", "warnings")
    return {name: getattr(result, name) for name in names} | {
        "output": result.output if result.status == "done" else None,
        "calls": [
            {name: getattr(outcome, name) for name in ("key", "tool", "status", "code", "content")}
            for outcome in result.outcomes
        ],
    }
