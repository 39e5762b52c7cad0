"""Keeping credentials out of data. The pipeline masks them in results, but a person may have typed one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from ferrule.models.local.drafts import shared_length
from ferrule.policy.secrets import MASK, Scrubber
from ferrule.runtime import Runtime
from ferrule.runtime.attempt import call_hook

_VARIABLE = re.compile(r"(?:(?:^|_|API)KEY|TOKEN|SECRET|PASSWORD|PASSWD|(?:^|_)PASS)(?:_ID)?$", re.IGNORECASE)
_SHORTEST = 12
"""For a value that only its variable's name marks. A shorter one, such as "postgres", may be an ordinary word."""
_SHAPES = re.compile(
    r"""-----BEGIN[ A-Z]{0,20}PRIVATE\ KEY[^"]*
    | (?:(?<![\w-])|(?<=\\[nrt])) (?:
        (?:sk|rk)[-_](?=[\w-]{0,60}\d)[\w-]{20,} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35}
        | (?:gh[pousr]_|github_pat_|glpat-|hf_|xox[abeprs]-)(?=[\w-]{0,60}[A-Z\d])[\w-]{20,}
        | eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+ | Bearer\ [\w.~+/-]{20,}
    )
    | ://[^\s/:@"]{0,100}+:[^\s/@"]{1,200}+@""",
    re.VERBOSE | re.ASCII,
)


class Secrets:
    """The given ones, those in the environment under a telling name, and whatever has a well-known key's shape."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        named = (value for name, value in os.environ.items() if _VARIABLE.search(name) and len(value) >= _SHORTEST)
        self._scrubber = Scrubber([*known, *named])

    @classmethod
    async def of(cls, runtime: Runtime, user: str | None) -> Secrets:
        """With those that its tools declare. If a lookup raises, so does this, since nothing could be cleared."""
        catalog, source = await runtime.listing.catalog(), runtime.setup.secrets
        values = [
            source.get(name) if isinstance(source, Mapping) else await call_hook(source, name, user)
            for name in catalog.secret_names
        ]
        return cls([*catalog.credentials, *(value for value in values if isinstance(value, str))])

    def masked(self, text: str) -> str:
        return _SHAPES.sub(MASK, self._scrubber(text))

    def fault(self, text: str) -> str:
        """Where it holds one, in words that do not."""
        if (masked := self.masked(text)) == text:
            return ""
        before = masked[: shared_length(text, masked)][-40:]
        return f"holds a credential, or text that looks like one, after {before!r}."
