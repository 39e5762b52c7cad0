"""Descriptions from Google, NumPy and Sphinx docstrings. Text that is not understood stays where it is."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Collection

_HEADING = r"(?:(?:Keyword |Other )?(?:Args|Arguments|Params|Parameters))"
_INDENTED = r"(?:\n+ +.*)*"
_NAMES = r"[*`]*(?P<names>\w+(?:, *\w+)*)[*`]*"

_GOOGLE = rf"^{_HEADING}:$(?P<body>(?:\n+ +.*|\n(?![A-Z][\w ]*:$).+)*)"
_GOOGLE_ENTRY = rf"^(?:[-*] )?{_NAMES} *(?:\(.*?\))? *(?::| - )(?P<text>.*(?:\n+ +.*|\n(?![^:\n]*(?::| - ))[a-z].*)*)"
_NUMPY = rf"^{_HEADING}\n-{{3,}}(?P<body>(?:\n+(?!.*\n-{{3,}}).+)*)"
_NUMPY_ENTRY = rf"^{_NAMES}(?: *:(?:.*(?=\n ))?|$)(?P<text>.*{_INDENTED})"
_SPHINX_ENTRY = rf"^:(?:param|parameter|arg|argument|key|keyword) (?:[^:\n]* )?{_NAMES}:(?P<text>.*{_INDENTED})"
_FOR_PROGRAMMERS = (
    rf"^Raises:${_INDENTED}|^Raises\n-{{3,}}(?:\n+(?!.*\n-{{3,}})\w+(?:\.\w+)*${_INDENTED})*"
    rf"|^:(?:type|rtype|raises?)\b.*{_INDENTED}"
)


def read_docstring(docstring: str | None, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """The description of the tool, which is all but its parameters and exceptions, and that of each of `names`."""
    explained: dict[str, str] = {}

    def take_entry(entry: re.Match[str]) -> str:
        listed = [name.strip() for name in entry["names"].split(",")]
        if not all(name in names for name in listed):
            return entry[0]
        for name in listed:
            explained[name] = " ".join(f"{explained.get(name, '')} {entry['text']}".split())
        return ""

    def take_section(section: re.Match[str]) -> str:
        entries = _GOOGLE_ENTRY if section.re.pattern == _GOOGLE else _NUMPY_ENTRY
        body = textwrap.dedent(section["body"])
        rest = re.sub(entries, take_entry, body, flags=re.MULTILINE)
        return section[0] if rest == body else rest

    text = "\n".join(line.rstrip() for line in inspect.cleandoc(docstring or "").splitlines())
    if ":" in text or "---" in text:
        text = re.sub(_FOR_PROGRAMMERS, "", text, flags=re.MULTILINE)
        for pattern, take in ((_GOOGLE, take_section), (_NUMPY, take_section), (_SPHINX_ENTRY, take_entry)):
            text = re.sub(pattern, take, text, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip(), explained
