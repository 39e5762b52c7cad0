import subprocess
import sys
from pathlib import Path

import pytest

HEAVY = {"torch", "transformers", "botocore", "aiohttp", "pydantic", "genai_prices", "jsonschema_rs", "mcp", "numpy"}
HELP = (
    "from ferrule.cli import main\nfor words in {}: click.Group.main(main, [*words, '--help'], standalone_mode=False)"
)
COMMANDS = "([name] for name in main.list_commands(None) if name not in ('data', 'train', 'toolformer'))"
OTHER_DIALECTS = {"ferrule.models.dialects.gemini", "ferrule.models.dialects.anthropic"}
LOCAL_MODEL = """
import contextlib, ferrule.errors, ferrule.models.local
with contextlib.suppress(ferrule.errors.UsageError):
    assert ferrule.models.local.LocalModel().window == 8192
"""


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("from ferrule import *", {"rich", "click", "ferrule.models.dialects", "ferrule.models.schemas"}),
        ("import click\n" + HELP.format("[[]]"), {"rich", "asyncio", "ferrule.runtime"}),
        ("import click\n" + HELP.format(COMMANDS), set()),
        ("import ferrule\nferrule.Runtime().schemas('bedrock')", OTHER_DIALECTS),
        ("import ferrule.select.keywords", set()),
        (LOCAL_MODEL, set()),
    ],
    ids=["importing", "help", "the commands' help", "one dialect", "keywords", "the local model"],
)
def test_starting_loads_nothing_heavy(program, unwanted):
    line = [sys.executable, "-c", f"import sys\n{program}\nprint(*sys.modules, file=sys.stderr)"]
    loaded = set(subprocess.run(line, capture_output=True, text=True, check=True).stderr.split())
    assert "ferrule" in loaded and loaded & (HEAVY | unwanted) == set()


def test_under_pytest_each_test_gets_its_own_store(tmp_path, monkeypatch):
    (tmp_path / "test_mine.py").write_text("""
import pytest
from ferrule import Agent
from ferrule.testing import ScriptedModel

agent = Agent(ScriptedModel("One.", "Two."))

@pytest.mark.parametrize("prompt", ["a", "b"])
def test_same_run_id(prompt):
    assert agent.run_sync(prompt, run_id="r").status == "done"
""")
    monkeypatch.delenv("FERRULE_STORE")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in done.stdout and not (tmp_path / ".ferrule").exists()


@pytest.mark.interop
def test_the_wheel_is_whole_runs_bare_and_says_how_to_add_an_extra(tmp_path, monkeypatch):
    def run(*words, status=0):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    root = Path(__file__).parents[1]
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(
        sys.executable, "-m", "pip", "--python", "venv", "install", "--no-compile", "-c", root / "constraints.txt", root
    )
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    sources = [path for path in (root / "src" / "ferrule").rglob("*.*") if "__pycache__" not in path.parts]
    assert sources and [path for path in sources if not (site / path.relative_to(root / "src")).exists()] == []

    (tmp_path / "tools.py").write_text("import ferrule\nhalf = ferrule.tool(lambda: 0.5, name='half', effect='read')")
    assert "0.5" in run("venv/bin/ferrule", "tools", "call", "tools.py", "half")
    assert f'pip install "ferrule[mcp] @ {root.as_uri()}"' in run("venv/bin/ferrule", "serve", "tools.py", status=1)
