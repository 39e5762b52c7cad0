"""What the model is told when code has ended."""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Collection, Mapping

from ferrule.errors import ToolError
from ferrule.media import File, Image
from ferrule.runtime import Outcome
from ferrule.sandbox.protocol import SCRATCH, Finished, SandboxLimits
from ferrule.sandbox.script import Script
from ferrule.text import did_you_mean, encodable, one_line, shorten

_MAX_FILES = 20
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_ADVICE = {
    r"\bcoroutine\b": "A tool was called without await. Write: result = await tool(...).",
    r"cannot suspend in this synchronous": "Call tools and read the clock first, not in sort(key=), map or filter.",
    r"'dict' object has no attribute": 'Results are plain dicts. Write result["name"], not result.name.',
    r"^(ModuleNotFound|Import)Error|^AttributeError: module|[Mm]onty": "This Python lacks that. Do it another way.",
    r"^(Permission|FileNotFound)Error|Read-only file": f"There is no network, and no files but your own in {SCRATCH}.",
    r"No space left": "The scratch folder takes {0.disk_bytes:,} bytes, in {0.files:,} files. Delete, or write less.",
    r"can't start new thread": "The code may have {0.threads} threads.",
}


def report(script: Script, output: str, finished: Finished, tools: Collection[str], limits: SandboxLimits) -> Outcome:
    files = _files(finished.files)
    more = len(files) - _MAX_FILES
    listed = [file.placeholder for file in files[:_MAX_FILES]] + [f"[and {more:,} more files]"] * (more > 0)
    text = "\n".join(filter(None, [output.rstrip("\n"), *listed]))
    if finished.error:
        place = script.locate(finished.line)
        where = f" (line {place[0]}: {shorten(place[1], 200)})" if place else ""
        said = shorten(finished.error, 4000)
        error = ToolError(said + where, "python_error", _advice(said, tools, limits))
        outcome = failure(error, text, **{"line": place[0]} if place else {})
    elif finished.unawaited:
        names = shorten(", ".join(dict.fromkeys(finished.unawaited)), 500)
        message = f"The code ended before it had awaited its calls to {names}, so those did not run."
        outcome = failure(ToolError(message, "not_awaited", "Await each call, or pass it to asyncio.gather."), text)
    else:
        outcome = Outcome("ok", text if text.strip() else "The code ran, and printed nothing.", value=output)
    outcome.files = tuple(files[:_MAX_FILES])
    return outcome


def failure(error: ToolError, output: str, **more: int) -> Outcome:
    """The output comes last, so that a long one never pushes the error out of sight."""
    return Outcome.failure(error, "error", **more, **{"output": output} if output else {})


def _advice(error: str, tools: Collection[str], limits: SandboxLimits) -> str | None:
    if missing := re.match(r"NameError: name '(\w+)'", error):
        return did_you_mean(missing[1], tools).strip() or None
    if error.startswith("ModuleNotFoundError") and tools:
        return "The tools are defined already, so do not import them. Use only the modules that this Python has."
    if error.startswith("RuntimeError") and ' failed: {"error":' in error:
        return None  # A tool's error has a suggestion of its own.
    return next((advice.format(limits) for pattern, advice in _ADVICE.items() if re.search(pattern, error)), None)


def _files(contents: Mapping[str, bytes]) -> list[File]:
    """Hidden ones are the caches and settings of libraries."""
    files: list[File] = []
    for path in sorted(path for path in contents if "/." not in f"/{path}"):
        kind = mimetypes.guess_type(f"/{path}")
        media_type, data = (None if kind[1] else kind[0]) or "application/octet-stream", contents[path]
        name = one_line(encodable(path), 200)
        if media_type not in _PICTURES:
            files.append(File(data, media_type, name))
        elif data.startswith((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")):
            files.append(Image(data, media_type, name))
        else:  # A provider would refuse the whole request for a picture that is none.
            files.append(File(data, name=name))
    return files
