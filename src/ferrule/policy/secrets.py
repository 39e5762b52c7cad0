"""Credentials: found at call time, and kept out of everything that a tool gives back."""

from __future__ import annotations

import base64
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeAlias
from urllib.parse import quote, quote_plus

SecretSource: TypeAlias = Mapping[str, str] | Callable[[str, str | None], str | Awaitable[str | None] | None]
"""A mapping, or a function of the secret's name and the user."""

MASK = "[secret]"


class Scrubber:
    """Masks secrets, also as JSON, a URL, HTML, `repr` or base64 would write them."""

    has_masked_result = False

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = tuple(dict.fromkeys(filter(str.strip, secrets)))
        self._forms = sorted({form for secret in self.secrets for form in _forms(secret)}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def data(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(), MASK.encode())
        return data

    def split(self, text: str) -> tuple[str, str]:
        """Streamed text as what can be shown now, and a tail that may be the start of a secret."""
        text = self(text)
        for start in range(max(0, len(text) - len(self._forms[0])) if self._forms else len(text), len(text)):
            if any(form.startswith(text[start:]) for form in self._forms):
                return text[:start], text[start:]
        return text, ""


def _forms(secret: str) -> set[str]:
    import html

    secret = secret.strip()
    forms = {
        secret,
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        html.escape(secret),
        repr(secret)[1:-1],
    }
    forms |= {json.dumps(form, ensure_ascii=is_ascii)[1:-1] for form in forms for is_ascii in (True, False)}
    forms |= {json.dumps(json.dumps(secret)[1:-1])[1:-1]}
    raw = secret.encode()
    for encode in (base64.b64encode, base64.urlsafe_b64encode) if len(raw) >= 8 else ():
        # Inside a longer value, such as a Basic header, it may start at any of three offsets.
        forms |= {encode(raw[skip : len(raw) - (len(raw) - skip) % 3]).decode() for skip in range(3)}
        forms.add(encode(raw).decode())
    return forms
