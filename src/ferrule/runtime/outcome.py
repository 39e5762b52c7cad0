"""How a call ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import jiter

from ferrule.errors import ToolError
from ferrule.frames import unframed
from ferrule.media import File
from ferrule.models import ToolResult
from ferrule.policy import Request
from ferrule.text import Json, encodable
from ferrule.tools import Tool

Status: TypeAlias = Literal["ok", "error", "pending", "unknown"]
Source: TypeAlias = Literal["trusted", "untrusted"]

_RECORDED_IF_SET = ("code", "source", "is_secret", "is_json", "looks_failed", "ends_run", "repeats")


@dataclass(slots=True)
class Outcome:
    """How one call ended, or that it is waiting."""

    status: Status
    """"unknown" means that a write may have happened."""
    content: str
    """The text that the model sees."""
    code: str | None = None
    """What kind of error, or what it waits for."""
    value: Any = None
    """What the function returned, in full. For a generator that did not finish, what it had yielded."""
    tool: str = ""
    call_id: str = ""
    """The provider's id for the call."""
    run_id: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    """Its place in the run: "3.0" is the first call of step 3."""
    requests: Sequence[Request] = ()
    """The approvals that it waits for. Only a sub-agent or a program can have more than one."""
    files: tuple[File, ...] = field(default=(), repr=False)
    text: str = field(default="", repr=False)
    """`content` before it was cut or annotated."""
    source: Source | None = field(default=None, repr=False)
    """Whose words it holds. None if they are all Ferrule's."""
    is_secret: bool = field(default=False, repr=False)
    """It holds something labelled `Secret`."""
    is_json: bool = field(default=False, repr=False)
    looks_failed: bool = field(default=False, repr=False)
    """The function returned, but what it returned has the usual form of an error."""
    ends_run: bool = field(default=False, repr=False)
    repeats: str | None = field(default=None, repr=False)
    """For a duplicate, the identity of the write that it repeats."""
    details: Json = field(default_factory=dict, repr=False)
    """The rest of its record, such as timing, attempts, repairs and a traceback."""

    def __post_init__(self) -> None:
        self.text = self.text or self.content

    @classmethod
    def failure(cls, error: ToolError, status: Status = "error", **more: Any) -> Outcome:
        report = {"error": str(error.code), "message": encodable(str(error.message)) or "The tool gave no reason."}
        if error.suggestion:
            report["suggestion"] = encodable(str(error.suggestion))
        return cls(status, jiter.to_json(report | more).decode(), report["error"])

    @property
    def request(self) -> Request | None:
        return self.requests[0] if self.requests else None

    @property
    def has_failed(self) -> bool:
        """What comes after it cannot rely on its effect."""
        return self.looks_failed or "overtaken_by" in self.details or not (self.status == "ok" or self.repeats)

    @property
    def message(self) -> str:
        """An error's message, or else the whole text."""
        try:
            return self.text if self.status == "ok" else str(jiter.from_json(self.text.encode())["message"])
        except (ValueError, LookupError, TypeError):
            return self.text

    def to_result(self, max_file_bytes: int) -> ToolResult:
        files = self.files and tuple(file for file in self.files if 0 < len(file.data) <= max_file_bytes)
        return ToolResult(self.call_id, self.tool, self.content, self.status != "ok", files)

    def dump(self) -> Json:
        record = {"tool": self.tool, "status": self.status, "content": self.content, **self.details}
        for name in _RECORDED_IF_SET:
            if value := getattr(self, name):
                record[name] = value
        if self.text != self.content:
            if self.source == "untrusted" and unframed(self.content, is_json=self.is_json) == self.text:
                record["is_framed"] = True  # So that it is not stored twice.
            else:
                record["text"] = self.text
        if self.files:
            record["files"] = [file.dump() for file in self.files]
        return record

    @classmethod
    def load(cls, record: Json, tool: Tool[..., Any] | None = None) -> Outcome:
        details = dict(record)
        names = ("status", "content", "tool", "text", *_RECORDED_IF_SET)
        outcome = cls(**{name: details.pop(name) for name in names if name in details})
        if details.pop("is_framed", False):
            outcome.text = text_of(record)
        outcome.files, outcome.details = tuple(map(File.load, details.pop("files", ()))), details
        outcome.read_value(tool)
        return outcome

    def rewrite(self, text: str) -> None:
        self.text = self.content = text
        self.read_value(None)

    def read_value(self, tool: Tool[..., Any] | None) -> None:
        """Set `value` from `text`, as nearly as text can give it back."""
        self.value = self.text if self.status == "ok" else None
        if len(self.files) == 1 and self.text == self.files[0].placeholder:
            self.value = self.files[0]
        elif self.is_json:
            try:
                self.value = jiter.from_json(self.text.encode())
            except ValueError:
                return
            if tool:
                self.value = tool.revive(self.value)


def text_of(record: Json) -> str:
    """The whole text of a recorded outcome."""
    text: str = record.get("text") or record["content"]
    return unframed(text, is_json="is_json" in record) if "is_framed" in record else text
