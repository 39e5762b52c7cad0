"""The run of one call and its repeats, of which there may be any number."""

from __future__ import annotations

import time

from ferrule.errors import NotFoundError
from ferrule.runtime.journal import Journal
from ferrule.store.events import Cached
from ferrule.text import digest

_STEPS_PER_BOOKMARK = 8


class Repeats(Journal):
    """It is read from its latest bookmark: a place where nothing was waiting or unknown. With none, from its start."""

    async def refreshed(self) -> Journal:
        mark = await self.store.cached(self._bookmark_key) if not self.start else None
        if mark:
            self.start, self.tag = mark.data["start"], mark.data["tag"]
            self._position, self._seal = mark.data["position"], bytes.fromhex(mark.data["seal"])
        try:
            await self.refresh()
            if self.batches or not mark:  # The next step's number follows from the last batch.
                return self
        except NotFoundError:
            pass
        await (whole := Repeats(self.store, self.run_id)).refresh()
        return whole

    def bookmark_before(self, step: int) -> None:
        is_quiet = not (self.writes.by_key or self._own) and all(f"{each}.0" in self.results for each in self.batches)
        if step and step % _STEPS_PER_BOOKMARK == 0 and is_quiet:
            place = {"start": self.start, "tag": self.tag, "position": self._position, "seal": self._seal.hex()}
            self.store.cache(self._bookmark_key, "", Cached(time.time(), place))

    @property
    def _bookmark_key(self) -> str:
        return digest(f"bookmark in {self.run_id}".encode())
