"""Gives each test its own store, unless one is set, so that tests never meet each other's runs or the project's."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session")
def _ferrule_stores() -> Iterator[str | None]:
    if os.environ.get("FERRULE_STORE"):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="ferrule-", ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture(autouse=True)
def _ferrule_store(_ferrule_stores: str | None, monkeypatch: pytest.MonkeyPatch) -> None:
    if _ferrule_stores and not os.environ.get("FERRULE_STORE"):
        monkeypatch.setenv("FERRULE_STORE", os.path.join(_ferrule_stores, f"{os.urandom(8).hex()}.db"))  # noqa: PTH118
