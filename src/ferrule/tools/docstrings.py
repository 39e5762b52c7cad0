"""Descriptions from Google, NumPy and Sphinx docstrings."""

from __future__ import annotations

import inspect
import re

_HEADINGS = r"(?:Args|Arguments|Params|Parameters|Keyword Args|Other Parameters|Raises)"
_INDENTED_LINES = r"(?:\n+[ \t]+.*)*"
_FOR_PROGRAMMERS = re.compile(
    rf"^{_HEADINGS}:[ \t]*${_INDENTED_LINES}"
    rf"|^{_HEADINGS}\n-{{3,}}(?:\n+(?!.*\n-{{3,}}).+)*"
    rf"|^:(?:param|arg|type|raises?|rtype)\b.*{_INDENTED_LINES}",
    re.MULTILINE,
)


def read_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The description of the tool, which is all but its parameters and exceptions, and that of each parameter."""
    text = inspect.cleandoc(docstring or "")
    if not _FOR_PROGRAMMERS.search(text):
        return text, {}
    import docstring_parser

    # A heading on the opening line has lost the indentation that marks its items.
    if re.match(rf"{_HEADINGS}:[ \t]*\n\S", text):
        text = text.replace("\n", "\n    ")
    try:
        documented = docstring_parser.parse("\n" + text).params
    except docstring_parser.ParseError:
        documented = []
    parameters = {
        name.strip(): " ".join((parameter.description or "").split())
        for parameter in documented
        for name in parameter.arg_name.split(",")
    }
    if parameters:
        text = re.sub(r"\n{3,}", "\n\n", _FOR_PROGRAMMERS.sub("", text)).strip()
    return text, parameters
