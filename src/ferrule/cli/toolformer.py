"""`ferrule toolformer`."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import logging
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ferrule import Runtime, Tool
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.loading import load_runtime
from ferrule.cli.options import COUNT, FILE, json_option, store_option
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import line, print_json, say
from ferrule.cli.train import cpu_option, progress_shown, settings_options
from ferrule.errors import UsageError
from ferrule.text import did_you_mean
from ferrule.train.settings import Settings
from ferrule.train.toolformer import Decoding, InlineModel, Skill, Toolformer, calculator, calendar, search
from ferrule.train.toolformer.skills import read_examples, require_read
from ferrule.train.toolformer.stages import taught_tools

_tool_option = click.option(
    "--tool", "-t", "names", multiple=True, metavar="NAME", help="calculator, calendar, search, or one from --file."
)
_file_option = click.option("--file", "-f", type=FILE, help="A Python file with tools of your own.")
_documents_option = click.option("--documents", type=FILE, help="What search looks in, in the form of a corpus.")


@click.group()
def toolformer() -> None:
    """Have a model teach itself to call tools inside plain text, as [name(input) -> result]."""


@toolformer.command()
@click.argument("corpus", type=FILE)
@click.option("--model", "-m", required=True, help="A repository on Hugging Face, or a folder.")
@click.option("--out", "-o", required=True, type=click.Path(path_type=Path), help="The model will be OUT/model.")
@_tool_option
@_file_option
@_documents_option
@click.option("--examples", type=FILE, help="A few texts with calls in them, one a line. Your own tools need some.")
@click.option("--no-tuning", is_flag=True, help="Stop once the calls are filtered.")
@click.option("--limit", type=COUNT, help="Only this many texts, from the start.")
@click.option("--min-chance", type=float, help="Sample where a call is likelier than this: 0.05, calculator 0.")
@click.option("--positions", type=COUNT, help="The most positions in a text: 5, calculator 20.")
@click.option("--samples", type=COUNT, help="Calls sampled at each: 5, calculator 10.")
@click.option("--min-gain", type=float, help="Keep a call that lowers the loss by this: 1, calculator 0.5.")
@click.option("--grounded", is_flag=True, help="The calculator gets only numbers from earlier in the text.")
@settings_options
@store_option
@json_option
def teach(
    corpus: Path,
    model: str,
    out: Path,
    no_tuning: bool,
    limit: int | None,
    settings: Settings,
    as_json: bool,
    **choices: Any,
) -> None:
    """Sample calls in the texts of CORPUS, execute them, keep those that help, and fine-tune.

    CORPUS is a .txt file with one text a line, or a .jsonl file of {"text": ..., "date": ...}. After an interruption,
    the same command goes on where it was.
    """
    skills, runtime = _skills(**choices)
    with progress_shown() as show, _first_traceback_only():
        former = Toolformer(
            model, skills, corpus, out, settings=settings, runtime=runtime, limit=limit, on_progress=show
        )
        kept = former.annotate()
        if not as_json:  # Before tuning, since they explain why there may be nothing to tune on.
            _show_tallies(former)
        folder = None if no_tuning else former.tune(kept)
    if as_json:
        print_json({"status": "done", "tools": former.tallies(), "model": folder})
    elif folder:
        files = [word for name in ("file", "documents") if choices[name] for word in (f"--{name}", choices[name])]
        say("Try it: ", shlex.join(map(str, ["ferrule", "toolformer", "complete", folder, "PROMPT", *files])))
    else:
        say(f"The texts that kept a call are in {former.out / 'annotated.jsonl'}.")


@toolformer.command()
@click.argument("model")
@click.argument("prompts", nargs=-1, required=True)
@_tool_option
@_file_option
@_documents_option
@click.option("--max-tokens", type=COUNT, default=64, show_default=True, help="Apart from those of calls.")
@click.option("--max-calls", type=click.IntRange(0), default=1, show_default=True, help="0 disables calls.")
@click.option("--top-k", type=COUNT, default=10, show_default=True, help="Open a call if it is this likely a token.")
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), help="What the calendar says. By default, today.")
@cpu_option
@store_option
@json_option
def complete(
    model: str, prompts: Sequence[str], date: datetime.datetime | None, cpu: bool, as_json: bool, **choices: Any
) -> None:
    """Continue each prompt, with calls inline. MODEL has the tools that it was taught, unless you name others."""
    names = choices.pop("names") or taught_tools(Path(model.removeprefix("local:")).expanduser())
    tools, runtime = _tools(names, choices.pop("file"), choices.pop("documents"))
    with prints_set_aside():
        inline = InlineModel(model, tools, runtime=runtime, cpu=cpu)
        completions = list(inline.complete_all(prompts, Decoding(date=date and date.date(), **choices)))
    if as_json:
        print_json([dataclasses.asdict(each) | {"with_calls": str(each)} for each in completions])
        return
    for prompt, completion in zip(prompts, completions, strict=True):
        say((prompt.rstrip(" "), "dim"), str(completion))
        for call in (call for call in completion.calls if call.error):
            say((f"{line(call.head)} failed ({call.error}), so the model wrote on without it.", "yellow"), stderr=True)
        if completion.is_cut_off:
            say(("Stopped at --max-tokens.", "dim"), stderr=True)


def _tools(
    names: Sequence[str], file: Path | None, documents: Path | None, *, grounded: bool = False
) -> tuple[list[Skill | Tool[..., Any]], Runtime | None]:
    """A tool in the user's file takes the place of a built-in one of its name."""
    runtime = load_runtime(file) if file else None
    own = {tool.name: tool for tool in runtime.tools} if runtime else {}
    known = [*own, "calculator", "calendar", "search"]

    def find(name: str) -> Skill | Tool[..., Any]:
        if name in own:
            return own[name]
        if name not in known:
            raise UsageError(f"There is no tool {name!r}.{did_you_mean(name, known)} Give your own tools with --file.")
        if name != "search":
            return calculator(grounded=grounded) if name == "calculator" else calendar()
        if not documents:
            raise UsageError("search needs --documents, a file with one text a line.")
        return search(documents)

    if not names:
        raise click.UsageError(f"Name the tools with --tool: {', '.join(dict.fromkeys(known))}.")
    if documents and "search" not in names:
        raise click.UsageError("--documents is for --tool search.")
    if grounded and "calculator" not in names:
        raise click.UsageError("--grounded is for --tool calculator.")
    return [find(name) for name in dict.fromkeys(names)], runtime


def _skills(
    names: Sequence[str], file: Path | None, documents: Path | None, examples: Path | None, grounded: bool, **more: Any
) -> tuple[list[Skill], Runtime | None]:
    tools, runtime = _tools(names, file, documents, grounded=grounded)
    changes = {name: value for name, value in more.items() if value is not None}
    shown = read_examples(examples, names) if examples else {}

    def skill(tool: Skill | Tool[..., Any]) -> Skill:
        if isinstance(tool, Skill):
            return dataclasses.replace(tool, examples=shown.get(tool.name, tool.examples), **changes)
        if require_read(tool).name not in shown:
            raise UsageError(f"{tool.name} needs --examples, with lines such as: Some words [{tool.name}(input)] more.")
        return Skill(tool, shown[tool.name], **changes)

    return list(map(skill, tools)), runtime


@contextlib.contextmanager
def _first_traceback_only() -> Iterator[None]:
    """Made-up inputs may make a tool raise thousands of times. The table counts them."""
    seen: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        subject = record.getMessage().partition(" (reference ")[0]
        is_first = subject not in seen
        seen.add(subject)
        return is_first

    (logger := logging.getLogger("ferrule")).addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def _show_tallies(former: Toolformer) -> None:
    rows = [
        [
            tally.tool,
            *(f"{count:,}" for count in (tally.texts, tally.sampled, tally.answered, tally.kept)),
            f"{tally.shortened:,}" if tally.shortened else "",
            ", ".join(f"{count:,} {code}" for code, count in tally.errors.items()),
        ]
        for tally in former.tallies()
    ]
    print_table(("Tool", ">Texts", ">Sampled", ">Answered", ">Kept", ">Shortened", "~Failed"), rows, empty="")
