import pytest

from tests.cli.commands import TOOLS


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tools.py").write_text(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FERRULE_STORE")
    monkeypatch.delenv("FERRULE_MODEL", raising=False)
    return tmp_path
