"""What a server remembers about one user from call to call. All of it is bounded."""

from __future__ import annotations

import time

from ferrule.mcp.serving.stretches import Stretches
from ferrule.policy.origins import Origins
from ferrule.runtime import Outcome
from ferrule.store import Store
from ferrule.store.events import Cached, Quota
from ferrule.text import digest

_RUNS_WITH_HANDLES = 64
_SECRET_SECONDS = 24 * 3600
"""A server cannot tell when its client's conversation ends, so a secret counts as held for this long."""


class Visitor:
    def __init__(self, user: str, store: Store) -> None:
        self.user, self._store = user, store
        self.origins, self.stretches = Origins(), Stretches(store, user)
        self.cut_runs: dict[str, str] = {}
        """The latest runs that hold a result which was cut, by what their handles start with."""
        self._secret = Quota(digest(f"secret read by {user}".encode()), 1, _SECRET_SECONDS)
        """Spent while a secret is held. Every process sees that, and unlike the cache it cannot be crowded out."""

    async def take_note(self, outcome: Outcome) -> None:
        self.origins.forget_old()
        if outcome.is_secret:
            self._store.cache(self._secret.name, "", Cached(time.time(), {"tool": outcome.tool}))
            await self._store.spend([self._secret], ticket=1, again=True)
            await self._store.commit()
        if handle := outcome.details.get("handle"):
            tag = handle.partition("-")[0]
            self.cut_runs.pop(tag, None)
            self.cut_runs[tag] = outcome.run_id
            if len(self.cut_runs) > _RUNS_WITH_HANDLES:
                del self.cut_runs[next(iter(self.cut_runs))]

    async def secret_tool(self) -> str:
        """A tool whose secret result the client may still hold, if there is one."""
        if await self._store.spend([self._secret], dry=True) is None:
            return ""
        return str(known.data["tool"]) if (known := await self._store.cached(self._secret.name)) else "an earlier call"
