"""The default embedder: when it is there, and when it cannot be had."""

import os
import subprocess
import sys

import numpy as np
import pytest

from ferrule.errors import ModelError, UsageError
from ferrule.select import ToolIndex, embedding
from ferrule.select.embedding import default_embedder
from tests.select.toolbox import TOOLS, described, names

needs_extra = pytest.mark.skipif(not embedding.has_extra(), reason="needs the search extra")


def python(program, **environment):
    command = [sys.executable, "-c", f"from ferrule.select.index import *\n{program}"]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_without_the_extra_it_is_keywords_unless_a_model_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delenv("FERRULE_EMBEDDER")
    assert ToolIndex(TOOLS).embedder is None
    monkeypatch.setenv("FERRULE_EMBEDDER", "some/model")
    with pytest.raises(UsageError, match=r"pip install .*\[search\]"):
        ToolIndex(TOOLS)


@needs_extra
def test_a_named_model_must_load(monkeypatch, tmp_path):
    monkeypatch.setenv("FERRULE_EMBEDDER", str(tmp_path / "missing"))
    with pytest.raises(ModelError, match=r"No such file.*missing"):
        ToolIndex(TOOLS)


@needs_extra
def test_with_no_network_it_warns_once_and_uses_keywords(tmp_path, closed_port):
    program = "import warnings; warnings.simplefilter('always'); print(ToolIndex([]).embedder, default_embedder())"
    done = python(program, FERRULE_EMBEDDER="", HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=closed_port)
    assert done.stdout == "None None\n" and done.stderr.count("KeywordsOnlyWarning") == 1
    assert "FERRULE_EMBEDDER=off" in done.stderr and "Retry" not in done.stderr


@pytest.mark.model
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Will I need an umbrella?", {"get_weather"}),
        ("How is Nvidia doing on the Nasdaq?", {"stock_price"}),
        ("Find an airline to Oslo and see if it snows there", {"book_flight", "get_weather"}),
        ("明天北京天气怎么样", {"tq"}),
        ("Is the dog hungry? \ud800", {"zk"}),
    ],
)
def test_it_finds_by_meaning(query, expected):
    tools = [*TOOLS, described("tq", "查询城市的天气预报"), described("zk", examples=["Feed my puppy"])]
    assert set(names(ToolIndex(tools).search(query, len(expected)))) == expected


@pytest.mark.model
def test_a_vector_depends_on_its_text_alone():
    embedder, texts = default_embedder(), ["", "word " * 10_000, *map(str, range(130))]
    vectors = embedder(texts)
    assert np.array_equal(vectors, np.vstack([embedder([text]) for text in texts]))
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1) and embedder([]).shape == (0, 384)


@pytest.mark.model
def test_once_downloaded_it_needs_no_network_and_has_telemetry_off(closed_port, monkeypatch):
    key = default_embedder().cache_key
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    program = "import os; print(default_embedder().cache_key, os.environ['ORT_DISABLE_TELEMETRY'])"
    assert python(program, HF_ENDPOINT=closed_port).stdout == f"{key} 1\n"
