import subprocess
import sys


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
