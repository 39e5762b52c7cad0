"""Descriptions from Google, NumPy and Sphinx docstrings."""

from __future__ import annotations

import inspect


def read_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The description of the tool, and that of each parameter."""
    text = inspect.cleandoc(docstring or "")
    if "\n" not in text and not text.startswith(":"):
        return text, {}
    import docstring_parser  # Many tools have one line, and are spared the import.

    if (first := text.partition("\n"))[0].rstrip() in ("Args:", "Arguments:", "Parameters:"):
        # A heading on the opening line has lost the indentation that marks its items.
        text = f"{first[0]}\n{first[2]}" if first[2].startswith(" ") else text.replace("\n", "\n    ")
    try:
        parsed = docstring_parser.parse("\n" + text)
    except docstring_parser.ParseError:
        return text, {}
    if not parsed.params:
        return text, {}
    paragraphs = [parsed.description or ""]
    for section in parsed.meta:
        is_for_programmers = isinstance(section, docstring_parser.DocstringParam | docstring_parser.DocstringRaises)
        if section.description and not is_for_programmers:
            paragraphs.append(f"{section.args[0].capitalize()}: {section.description}")
    parameters = {
        name.strip(): " ".join((parameter.description or "").split())
        for parameter in parsed.params
        for name in parameter.arg_name.split(",")
    }
    return "\n\n".join(filter(None, map(str.strip, paragraphs))), parameters
