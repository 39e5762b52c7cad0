"""The percent of queries with every needed tool in the top five. Every set gets the default configuration."""

from pathlib import Path
from statistics import mean

from benchmarks.common import command, row, table
from benchmarks.selection.sets import Query, read_queries, read_tools, with_examples
from ferrule.files import json_records
from ferrule.select import ToolIndex
from ferrule.text import digest

_SETS = (
    ("BFCL", "bfcl", "queries.jsonl", False, 88),
    ("ToolE", "toole", "queries.jsonl", False, 80),
    ("ToolE, with examples", "toole", "queries.jsonl", True, 90),
    ("ToolE, two tools", "toole", "queries-two-tool.jsonl", False, 62),
    ("Seal-Tools", "seal-tools", "queries.jsonl", False, 88),
)
_STEPS = Path(__file__).with_name("steps.jsonl")
"""A search for each step of a LiveMCPBench task. A model wrote them from the task alone, not from the list of tools."""


def _hits(index: ToolIndex, queries: list[Query]) -> list[bool]:
    return [query.needed <= _found(index, [query.text], 5) for query in queries]


def _found(index: ToolIndex, searches: list[str], k: int) -> set[str]:
    return {tool.name for search in searches for tool in index.search(search, k)}


def _report_tasks(folder: Path) -> None:
    tools, tasks = read_tools(folder), read_queries(folder)
    written = {line["task"]: line["steps"] for _, line in json_records(_STEPS)}
    steps = {task: written[key] for task in tasks if (key := digest(task.text.encode())[:8]) in written}
    ways = (
        ("One search, top 5", {task: [task.text] for task in tasks}, 5),
        ("One search, top 20", {task: [task.text] for task in tasks}, 20),
        ("That top 5, and 5 for each step", {task: [task.text, *steps[task]] for task in steps}, 5),
    )
    indexes = {"keywords": ToolIndex(tools, embedder=None), "embeddings": ToolIndex(tools)}
    table(f"LiveMCPBench, {len(tools)} tools", "By", "Tasks", "Tools shown", "Tasks with all", "Needed tools found")
    for title, searches, k in ways:
        for name, index in indexes.items() if searches else ():
            found = {task: _found(index, texts, k) for task, texts in searches.items()}
            whole = mean(task.needed <= names for task, names in found.items())
            part = mean(len(task.needed & names) / len(task.needed) for task, names in found.items())
            shown = mean(map(len, found.values()))
            row(title, name, len(found), f"{shown:.0f}", f"{100 * whole:.1f}", f"{100 * part:.1f}")


@command
def main(data: Path) -> None:
    table("", "Tools", "Queries", "Keywords alone", "With embeddings", "Tuning half", "Held-out half", "Target")
    for title, folder, file, has_examples, target in _SETS:
        tools, queries = read_tools(data / folder), read_queries(data / folder, file)
        tools = with_examples(tools, data / folder) if has_examples else tools
        plain, hits = (_hits(index, queries) for index in (ToolIndex(tools, embedder=None), ToolIndex(tools)))
        figures = (f"{100 * mean(each):.1f}" for each in (plain, hits, hits[::2], hits[1::2]))
        row(title, len(tools), len(queries), *figures, target)
    _report_tasks(data / "livemcpbench")
