"""Saying how to get an optional dependency, without importing it."""

from __future__ import annotations

import importlib.util
import json

from ferrule.errors import FerruleError, UsageError


def require_extra(who_needs: str, extra: str, *modules: str, error: type[FerruleError] = UsageError) -> None:
    """`who_needs` starts the message, as in "Workers need"."""
    if not all(map(importlib.util.find_spec, modules)):
        raise error(f"{who_needs} the {extra} extra. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    """From wherever this copy came. On an index, the bare name may be someone else's package."""
    from importlib.metadata import distributions

    installed = next(iter(distributions(name="ferrule")), None)
    if not installed or not (origin := json.loads(installed.read_text("direct_url.json") or "{}")):
        return f'In a Ferrule checkout, run: pip install ".[{extra}]"'
    pip = "uv pip" if installed.read_text("INSTALLER") == "uv" else "pip"
    url = origin["url"]
    if origin.get("dir_info", {}).get("editable"):
        return f'Run: {pip} install --editable "{url}[{extra}]"'
    if vcs := origin.get("vcs_info"):  # Older versions of pip insist on a host.
        url = f"{vcs['vcs']}+{url.replace('file:///', 'file://localhost/')}@{vcs['commit_id']}"
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f'Run: {pip} install "ferrule[{extra}] @ {url}{folder}"'
