"""Results that are not text."""

from __future__ import annotations

import base64
import mimetypes
import os
from pathlib import Path
from typing import Self

from ferrule.text import Json

_IMAGE_MARKS = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}


class File:
    """A file that a tool returns, alone or inside a value. Providers that cannot take it get a placeholder."""

    # Not a dataclass, or JSON encoders would take it apart before Ferrule could find it.
    def __init__(self, data: bytes, media_type: str = "application/octet-stream", name: str | None = None) -> None:
        self.data, self.media_type, self.name = data, media_type, name

    def __repr__(self) -> str:
        return self.placeholder

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and vars(self) == vars(other)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """The file's bytes, with the media type that its name suggests."""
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


class Image(File):
    """A picture that a tool returns for the model to look at."""

    def __init__(self, data: bytes, media_type: str | None = None, name: str | None = None) -> None:
        # A provider refuses the whole request if the type is not that of the bytes.
        found = next((kind for mark, kind in _IMAGE_MARKS.items() if data.startswith(mark)), None)
        super().__init__(data, found or media_type or "image/png", name)
