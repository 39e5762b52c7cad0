import importlib.util
import json
import re

import pytest

from ferrule.errors import UsageError
from ferrule.train import export, train
from ferrule.train.exports import FORMATS
from tests.cli.commands import ESCAPES, as_json, ferrule
from tests.loopback import chat_reply
from tests.train import shop
from tests.train.shop import EVERY_SHAPE, draft, lines_of, use

TOOLS = "from tests.train.shop import TOOLS as tools"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, request):
    (tmp_path / "tools.py").write_text(f"import sys; sys.path.append({str(request.config.rootpath)!r})\n{TOOLS}")
    monkeypatch.chdir(tmp_path)


def test_from_drafts_to_an_export(tmp_path):
    drafts = [*EVERY_SHAPE, draft("Tea?", use("price", item="tea"), "It costs 250.", id=ESCAPES)]
    (tmp_path / "drafts.jsonl").write_text("\n".join(each.dump() for each in drafts))
    shown = ferrule("data", "verify", "tools.py", "drafts.jsonl", "-o", "data.jsonl").stdout
    assert "unfaithful" in shown and "Added 6 to data.jsonl, and dropped 1." in shown
    parts = as_json("data", "split", "data.jsonl", "data.jsonl", "-o", "set", "--held-out", "0.34")
    assert (parts["train"]["trajectories"], len(parts["dropped"])) == (4, 6)
    assert len(lines_of(tmp_path / "set/cases.jsonl")) == len(lines_of(tmp_path / "set/held-out.jsonl")) == 2
    assert "model:m" in parts["train"]["written_by"]
    assert as_json("data", "export", "data.jsonl", "-f", "trl-pairs", "-o", "pairs.jsonl") == {"lines": 2}
    refused = ferrule("data", "export", "data.jsonl", "-f", "trl", "-o", "./data.jsonl", code=1)
    assert "being read" in refused.stderr and len(lines_of(tmp_path / "data.jsonl")) == 6
    assert (
        "earlier export" in ferrule("data", "export", "set/train.jsonl", "-f", "trl", "-o", "data.jsonl", code=1).stderr
    )
    for form in FORMATS:
        assert export(tmp_path / "data.jsonl", "pairs.jsonl", form) == len(lines_of(tmp_path / "pairs.jsonl"))
    ferrule("data", "split", "data.jsonl", "-o", "set", "--held-out", "0")
    ferrule("data", "split", "data.jsonl", "-o", "set")
    with (tmp_path / "set/cases.jsonl").open("a") as cases:
        cases.write('{"prompt": "Mine."}\n')
    assert "earlier split" in ferrule("data", "split", "data.jsonl", "-o", "set", code=1).stderr


def test_a_tool_that_the_data_do_not_teach_is_named(tmp_path):
    (tmp_path / "data.jsonl").write_text(shop.verified(shop.LOOKUP)[0].dump())
    assert "is taught for contact, send." in ferrule("data", "split", "-o", "set", "data.jsonl").stderr


def test_a_split_does_not_replace_the_users_own_cases(tmp_path):
    (tmp_path / "data.jsonl").write_text(shop.verified(shop.LOOKUP)[0].dump())
    (tmp_path / "cases.jsonl").write_text('{"prompt": "Mine."}')
    refused = ferrule("data", "split", "data.jsonl", "-o", ".", "--against", "cases.jsonl", code=1)
    assert "being read" in refused.stderr
    assert "earlier split" in ferrule("data", "split", "data.jsonl", "-o", ".", code=1).stderr
    assert lines_of(tmp_path / "cases.jsonl") == [{"prompt": "Mine."}]


def test_from_the_journal(tmp_path):
    shop.agent_with("Hello.").run_sync("Hi.", run_id="r")
    assert as_json("data", "journal", "tools.py", "r", "-o", "data.jsonl")["kept"]["kinds"] == {"demonstration": 1}


def test_from_a_hosted_teacher(tmp_path, server):
    idea = {"with_tool": "Tea today?", "without_tool": "Tea in 1800?", "is_possible": True}
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "price", "parameters": shop.price.parameters}]))
    replies = (json.dumps(idea), ("price", {"item": "tea"}), '{"result": 3}', "It costs 3.", "It was dear.")
    server.script(*map(chat_reply, replies))
    command = ("data", "synthesize", "tools.json", "--teacher", "openai-chat:m", "-n", "2", "--kind", "historical")
    kept = as_json(*command, "-o", "data.jsonl")["kept"]
    assert (kept["trajectories"], kept["pairs"], kept["written_by"]) == (2, 2, {"model:openai-chat:m": 5})
    server.script(*[chat_reply(json.dumps(idea)), chat_reply("No idea.")] * 5)
    warnings = ferrule(*command, "-n", "10", "-j", "1", "-o", "weak.jsonl", code=1).stderr
    assert re.findall(r"(\d+) of the first \d+ were dropped", warnings) == ["8"]


def test_bad_data_is_reported_by_line_before_anything_is_loaded(tmp_path):
    (tmp_path / "data.jsonl").write_text('{"turns": 1}\n\nnonsense\n')
    errors = ferrule("train", "data.jsonl", "-o", "model", code=1).stderr.splitlines()
    assert [line.split(": ")[1] for line in errors] == ["data.jsonl:1", "data.jsonl:3"]
    assert not (tmp_path / "model").exists()


def test_a_missing_extra_is_named(monkeypatch, data):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "trl")
    with pytest.raises(UsageError, match=r"pip install .*\[train\]"):
        train(data, "model")
