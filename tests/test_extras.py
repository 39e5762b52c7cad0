import importlib
import sys

import pytest

from ferrule import console, temporal
from ferrule.errors import FerruleError
from ferrule.mcp import Server
from ferrule.models import HostedModel
from ferrule.models.local import LocalModel
from ferrule.sandbox import python_tool
from ferrule.store import open_store


@pytest.mark.parametrize(
    ("extra", "module", "use"),
    [
        ("console", "jinja2", lambda: importlib.reload(console)),
        ("mcp", "mcp", lambda: Server("s", command="x")),
        ("postgres", "psycopg", lambda: open_store("postgresql://127.0.0.1:1/app")),
        ("sandbox", "pydantic_monty", python_tool),
        ("bedrock", "botocore", lambda: HostedModel("bedrock:m")),
        ("local", "torch", LocalModel),
        ("temporal", "temporalio", lambda: importlib.reload(temporal)),
    ],
)
def test_without_its_extra_a_feature_gives_the_install_command(monkeypatch, extra, module, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FerruleError, match=rf"pip install .*\[{extra}\]"):
        use()
