import subprocess
import sys

import pytest

from ferrule.errors import UsageError
from ferrule.models.local import LocalModel


def test_a_missing_extra_is_reported_at_once(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match=r"pip install .*\[local\]"):
        LocalModel()


def test_constructing_imports_no_extra() -> None:
    program = """
import contextlib, sys
from ferrule.errors import UsageError
from ferrule.models.local import LocalModel
with contextlib.suppress(UsageError):
    assert LocalModel().window == 8192
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
