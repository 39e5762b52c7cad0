"""Bad input is reported by line, before a model is looked for."""

import datetime
import json
import subprocess
import sys

import pytest

from ferrule.errors import UsageError
from ferrule.train.toolformer import Toolformer, calculator, calendar
from ferrule.train.toolformer.corpus import read_corpus
from tests.cli.commands import TOOLS, ferrule


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("One text.\n")


def test_both_forms_are_read_as_windows_saves_them(tmp_path):
    (plain := tmp_path / "a.TXT").write_bytes("\ufeffOne\u2028é.\r\n\r\n  Two. ".encode())
    assert [(each.text, each.place) for each in read_corpus(plain)] == [
        ("One\u2028é.", f"{plain}:1"),
        ("Two.", f"{plain}:3"),
    ]
    records = [{"text": "A\nb", "date": "2024-03-31T23:00:00Z", "id": 1}, {"text": "C", "date": None}]
    (lines := tmp_path / "a.jsonl").write_text("\r\n".join(map(json.dumps, records)), encoding="utf-8-sig")
    assert [(each.text, each.date) for each in read_corpus(lines)] == [
        ("A\nb", datetime.date(2024, 3, 31)),
        ("C", None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n\n", "a.txt holds no text"),
        ("a.txt", b"One.\n\xe9", "a.txt:2: this is not UTF-8"),
        ("a.txt", "One.".encode("utf-16-le"), "a.txt:1: the text holds a NUL"),
        ("a.txt", b'{"text": "a"}', "a.txt:1: this looks like JSON"),
        ("a.csv", b"text\nOne.", "a.csv must be .txt"),
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "a.jsonl:2: this is not one JSON value"),
        ("a.jsonl", b'{\n{"text": "a"}\n5', "a.jsonl:1: .* not one JSON value.*\na.jsonl:3: .* no text"),
        ("a.jsonl", b'{"body": "a"}\n[]\n{"text": " "}', "a.jsonl:1: .* no text.*\na.jsonl:2: .*\na.jsonl:3: .* empty"),
        ("a.jsonl", b'{"text": "a", "date": "01/02/2024"}', "a.jsonl:1: '01/02/2024' is not a date"),
        ("a.jsonl", b"5\n" * 25, r"a.jsonl:20: .*\nAnd 5 more\.$"),
    ],
)
def test_a_faulty_corpus(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        Toolformer("no/model", [calculator()], name, "out")
    assert not (tmp_path / "out").exists()


def test_the_calendar_needs_dates():
    with pytest.raises(UsageError, match="calendar needs texts with dates"):
        Toolformer("no/model", [calendar()], "corpus.txt", "out")


def test_a_folder_of_other_files_is_left_alone():
    with pytest.raises(UsageError, match="holds other files"):
        Toolformer("no/model", [calculator()], "corpus.txt", ".")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t calculater", "Did you mean 'calculator'?"),
        ("-t search", "search needs --documents"),
        ("-f tools.py -t pay", 'pay is not a tool that is declared effect="read"'),
        ("-f tools.py -t look", "look needs --examples"),
        ("-f tools.py -t look --examples corpus.txt", "corpus.txt:1: An example must call exactly one of"),
    ],
)
def test_the_command_says_what_is_missing(options, message, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    assert (
        message
        in ferrule("toolformer", "teach", "corpus.txt", "-m", "no/model", "-o", "out", *options.split(), code=1).stderr
    )


def test_it_imports_without_torch():
    code = "import sys, ferrule.train.toolformer, ferrule.cli.toolformer; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
