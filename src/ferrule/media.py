"""Results that are not text."""

from __future__ import annotations

import base64
import mimetypes
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ferrule.text import Json


@dataclass(frozen=True, slots=True)
class File:
    """A file that a tool returns. Providers that cannot take it get a one-line placeholder."""

    data: bytes = field(repr=False)
    media_type: str = "application/octet-stream"
    name: str | None = None

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        path = Path(path)
        return cls(path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream", path.name)

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"

    @property
    def placeholder(self) -> str:
        return f"[{self.name or 'file'}: {self.media_type}, {len(self.data):,} bytes]"

    def dump(self) -> Json:
        return {"data": self.base64, "media_type": self.media_type, "name": self.name}

    @staticmethod
    def load(record: Json) -> File:
        kind = Image if record["media_type"].startswith("image/") else File
        return kind(base64.b64decode(record["data"]), record["media_type"], record["name"])


@dataclass(frozen=True, slots=True)
class Image(File):
    """A picture that a tool returns for the model to look at."""

    media_type: str = "image/png"
