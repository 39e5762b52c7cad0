"""`ferrule lint`."""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from ferrule.bridge import run_sync
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.loading import holds_definitions, lists_servers, load_runtime
from ferrule.cli.options import json_option, tools_file
from ferrule.cli.terminal import counted, line, print_json, say
from ferrule.errors import UsageError
from ferrule.invisible import exposed
from ferrule.lint import lint as find_faults
from ferrule.lint.findings import RULES, Report
from ferrule.lint.subject import Lintable
from ferrule.mcp import load_servers
from ferrule.tools.definitions import Definition, load_definitions

_COLOURS = {"error": "bold red", "warning": "yellow", "note": "cyan"}
_COSTLIEST = 10


@click.command(epilog=f"\b\nThe rules:\n  {(chr(10) + '  ').join(RULES)}")
@tools_file
@click.option("--ignore", multiple=True, metavar="RULE[:TOOL]", help="Leave out a rule. TOOL may hold wildcards.")
@click.option("--dialect", "dialects", multiple=True, help="Check this provider's format alone, and in full.")
@click.option("--tokens", "lists_all", is_flag=True, help="List every tool's cost, and not only the ten highest.")
@json_option
@prints_set_aside()
def lint(file: Path, ignore: tuple[str, ...], dialects: tuple[str, ...], lists_all: bool, as_json: bool) -> None:
    """Find what would make a model misuse the tools in FILE: Python, JSON, JSON Lines or a list of MCP servers.

    It exits with 1 if it finds an error or a warning. Notes alone do not fail.
    """
    tools = _tools_of(file)
    report = find_faults(tools, ignore=ignore, dialects=dialects)
    lines = {each.name: int(each.place.rpartition(":")[2]) for each in tools if isinstance(each, Definition)}
    if as_json:
        findings = [
            dataclasses.asdict(each) | {"level": each.level, "line": lines.get(each.tool)} for each in report.findings
        ]
        print_json({"passed": report.passed, "findings": findings, "tokens": report.tokens})
    else:
        _print_findings(report, lines)
        _print_summary(report, None if lists_all else _COSTLIEST)
    sys.exit(0 if report.passed else 1)


def _tools_of(file: Path) -> Sequence[Lintable]:
    if not (holds_definitions(file) or lists_servers(file)):
        return load_runtime(file).tools
    if not (definitions := _definitions_of_servers(file) if lists_servers(file) else load_definitions(file)):
        raise UsageError(f"{file} lists no tools.")
    return definitions


def _definitions_of_servers(file: Path) -> Sequence[Lintable]:
    """A server that is down is an error, since its tools would pass unseen."""
    with load_servers(file, {"*": {"optional": False}}) as servers:
        definitions = [each for server in servers for each in run_sync(server.definitions())]
    # So that one which is not even of the right shape is a finding like any other.
    return [
        each
        | {"description": str(each.get("description") or "")}
        | ({} if isinstance(each.get("inputSchema") or {}, dict) else {"inputSchema": {"type": "not a schema"}})
        for each in definitions
    ]


def _shown(text: str, length: int = 100) -> str:
    """On one line, so that a name cannot pass for a finding, and with nothing hidden."""
    return exposed(line(text, length))


def _print_findings(report: Report, lines: dict[str, int]) -> None:
    for tool, findings in itertools.groupby(report.findings, lambda finding: finding.tool):
        pieces = [(_shown(tool) or "All tools", "bold"), (f" (line {lines[tool]})\n" if tool in lines else "\n", "dim")]
        for finding in findings:
            pieces.append((f"  {finding.level} {finding.rule}: ", _COLOURS[finding.level]))
            pieces += [(f"{_shown(finding.message, 800)}\n", ""), (f"    {_shown(finding.fix, 800)}\n", "dim")]
        say(*pieces)


def _print_summary(report: Report, most: int | None) -> None:
    say(("Tokens in each request, estimated", "bold"))
    costs = Counter(report.tokens).most_common(most)
    for name, cost in costs:
        say(f"{cost:>9,}  {_shown(name)}")
    hint = " (--tokens lists them all)" if len(costs) < len(report.tokens) else ""
    say(f"{sum(report.tokens.values()):>9,}  in all, for {counted(len(report.tokens), 'tool')}{hint}\n")
    levels = Counter[str](finding.level for finding in report.findings)
    say(", ".join(counted(levels[level], level) for level in _COLOURS if level in levels) or "No findings", ".")
