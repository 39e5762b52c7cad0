"""Who may use the console, and under which name."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from ferrule.errors import UsageError
from ferrule.listening import Gate, hashed, new_token
from ferrule.runtime.journal import require_text

SESSION_SECONDS = 12 * 3600
_MOST_SESSIONS = 1000


@dataclass(frozen=True, slots=True)
class Session:
    name: str
    expires: float


class Access(Gate):
    """With the sessions that tokens are exchanged for."""

    def __init__(self, tokens: Mapping[str, str], url: str) -> None:
        """`url` is the address at which people reach the console."""
        for name in tokens:
            require_text(name=name)
        self._tokens, self.url = tokens, _origin(url)
        super().__init__(tokens, [urlsplit(self.url).netloc], [self.url])
        self._sessions: dict[bytes, Session] = {}

    def link(self, name: str) -> str:
        """A browser sends the part after "#" to no server, so it reaches no log and no Referer."""
        return f"{self.url}/login#{quote(self._tokens[name], safe='')}"

    def sign_in(self, token: str) -> str | None:
        """The id of a new session, if the token is someone's."""
        if (name := self.name_of(token)) is None:
            return None
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        session_id = new_token()
        self._sessions[hashed(session_id)] = Session(name, time.time() + SESSION_SECONDS)
        return session_id

    def session(self, session_id: str) -> Session | None:
        session = self._sessions.get(hashed(session_id))
        return session if session and time.time() < session.expires else None

    def sign_out(self, session_id: str) -> None:
        self._sessions.pop(hashed(session_id), None)


def _origin(url: str) -> str:
    """As a browser writes it."""
    try:
        parts = urlsplit(url.lower())
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and not (parts.path.strip("/") or parts.query or parts.fragment or parts.username):
            place = parts.netloc.rpartition(":")[0] if parts.port == usual_port else parts.netloc
            return f"{parts.scheme}://{place}"
    except (KeyError, ValueError):
        pass
    raise UsageError(f"The console's address must be like https://ferrule.example.com, with no path, not {url!r}.")
