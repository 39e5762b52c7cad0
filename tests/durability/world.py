"""What really happened in a run, kept in a plain file outside the store. It is what the journal is judged by."""

import json
import os
from pathlib import Path


class World:
    def __init__(self, folder, run_id, moment=lambda name: None):
        """`moment` is called just before each effect, and just after it or anything else is logged."""
        self.run_id, self._path, self._moment = run_id, Path(folder) / f"{run_id}.log", moment

    def log(self, kind, *fields):
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            # The line break comes first, so that a line cut short by a kill cannot spoil the next.
            os.write(descriptor, f"\n{json.dumps([kind, *fields])}".encode())
        finally:
            os.close(descriptor)
        self._moment(f"after {fields[0] if kind == 'effect' else kind}")

    def lines(self):
        found = []
        for line in self._path.read_text().splitlines() if self._path.exists() else ():
            try:
                found.append(json.loads(line))
            except ValueError:
                continue
        return found

    def logged(self, kind):
        return [fields for first, *fields in self.lines() if first == kind]

    def act(self, effect, key=""):
        self._moment(f"before {effect}")
        self.log("effect", effect, key)
        return f"did {effect}"

    @property
    def effects(self):
        return [effect for effect, _ in self.logged("effect")]

    def find(self, key):
        """What a service would say of an idempotency key."""
        return next((f"did {effect}" for effect, used in self.logged("effect") if used == key), False)
