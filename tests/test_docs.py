"""Every block of the manual runs, against a scripted server, and so do the examples of an own loop."""

import contextlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ferrule import Agent, Runtime
from ferrule.evals import load_cases
from ferrule.testing import ScriptedModel, call
from tests import references
from tests.cluster.temporal import Temporal
from tests.evals import bfcl_files
from tests.examples.test_evidence_review import RIGHT, point
from tests.loopback import whole
from tests.mcp.client.puppets import Puppet, defined
from tests.models.wires import Anthropic, Call, Chat, Responses
from tests.reader import Reader

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES |= {page.parent.name: page for page in sorted(ROOT.glob("examples/*/README.md"))}
MARKS = {
    "postgres": "cluster",
    "temporal": "cluster",
    "frameworks": "interop",
    "local-model": "model",
    "toolformer": "train",
    "training": "train",
}


def replies(*turns):
    return [Responses().reply(turn) for turn in turns]


REFUND = Call("refund", '{"order": "A1", "amount": 40}')
TOTAL = Call("order_total", '{"order": "A1"}')
SWOLLEN = point("Of 2,545 vaccinees, 102 had swollen glands for some weeks.")
GREETINGS = [
    "Hi.",
    "Good morning to you all!",
    "Is anybody there?",
    "Thanks, that was quick.",
    "See you next week.",
    "Nice weather",
]
SCRIPTS = {
    "README": replies(Call("nth_prime", '{"n": 1000}'), "7919", REFUND, "Done."),
    "agent": replies(Call("stock", '{"item": "tea"}'), "Yes.", "No.", "Yes.", '{"item": "tea", "quantity": 3}'),
    "approval": replies(REFUND, "Done."),
    "evaluation": replies(*[TOTAL, REFUND, "I refunded $40.", "Bye."] * 2, "I cannot."),
    "evidence_review": replies(*RIGHT[:12], SWOLLEN, *RIGHT[12:]),
    "fastapi": replies(REFUND, "Done."),
    # Their shared clients would keep a socket open past the test.
    "frameworks": [whole(Responses().whole(turn), headers={"Connection": "close"}) for turn in [REFUND, "Done."] * 2],
    "own-loop": [whole(Chat().whole(Call("refund", '{"order": "A1"}')))],
    "support_desk": replies(*["Done."] * 4, Call("find_order", '{"order": "A1004"}'), "1,200 euros."),
    "training": replies(*["Hello."] * len(GREETINGS)),
    "trip_planner": replies(*["No trip.", "No trip.", "Try Lisbon."] * 2),
    "tutorial": replies(
        Call("get_order", '{"order": "A1"}'), Call("refund", '{"order": "A1", "dollars": 40}'), "I refunded $40."
    ),
}
SHOP = """
from ferrule import tool

@tool(effect="read")
def order_total(order: str) -> int:
    return 40

@tool(effect="irreversible")
def refund(order: str, amount: int) -> str:
    return "Refunded."
"""
TOWN = """
from ferrule import tool

@tool(effect="read")
def town(postcode: str) -> str:
    return "Bergen"
"""


def set_scene(name, fixture, stack):
    """Makes what a page takes for granted, and gives the words to swap in it."""
    setenv = fixture("monkeypatch").setenv
    setenv("FERRULE_MODEL", "openai:gpt-6.1-sol")
    for variable in ("ANA_TOKEN", "BO_TOKEN", "CRM_TOKEN", "GITHUB_TOKEN", "INTERN_TOKEN"):
        setenv(variable, f"the-long-value-of-{variable}")
    Path("tools.py").write_text(SHOP)
    Path("examples").symlink_to(ROOT / "examples")

    def install(program, *tools):
        reach = Puppet(Path(f"{program}-files").resolve(), stack, *tools).reach
        Path(program).write_text(f"#!/bin/sh\nexec {shlex.join([reach['command'], *reach['args']])}")
        Path(program).chmod(0o700)

    match name:
        case "README":  # The demo uses what is installed here, and `make test` would start the tests again.
            make = shlex.join(["make", f"--file={ROOT / 'Makefile'}", f"BIN={Path(sys.executable).parent}"])
            return {
                "make demo": f"{make} --assume-old=.venv/base demo MODEL=$FERRULE_MODEL",
                "make test": f"{make} --assume-old=.venv/dev --dry-run test",
            }
        case "evidence_review" | "support_desk" | "trip_planner":
            setenv("TMPDIR", str(Path.cwd()))
            return {f"examples.{name}": f"examples.{name} --model $FERRULE_MODEL"}
        case "tutorial":
            return {"approve ID": "approve $(ferrule approvals list | grep -oE '[0-9a-f]{16}')"}
        case "console":
            return {"ferrule console": "ferrule console --port 0"}
        case "evaluation":
            tools = runpy.run_path("tools.py")
            model = ScriptedModel(call("order_total", order="A1"), "$40.")
            run = Agent(model, [tools["order_total"], tools["refund"]]).run_sync("What did A1 cost?")
            bfcl = f"{bfcl_files.write(Path.cwd())} --category irrelevance"
            return {"RUN_ID": run.run_id, "FOLDER": bfcl, " --model ": " --concurrency 1 --model "}
        case "frameworks":
            setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
            setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
        case "mcp":
            install("github-mcp-server", "get_issue", "delete_repo")
        case "gateway":
            install("npx", defined("write_file", "path"), "read_file")
            crm = Puppet(Path("crm").resolve(), stack, "get_contact", defined("send_mail", "recipient")).over_http()
            swaps = {"https://crm.acme.com/mcp": crm.reach["url"], "~/.cursor/mcp.json": "mcp.json"}
            return swaps | {"/home/ana/work": Path.cwd()}
        case "toolformer":
            texts = ["We sold 412 pens and 236 pencils, so 648 in all.", "It goes to 5003 Bergen."]
            Path("corpus.txt").write_text("\n".join(texts))
            Path("tools.py").write_text(TOWN)
            smaller = "--min-chance 0 --positions 4 --samples 2 --min-gain 0 --steps 1"
            return {
                "teach corpus.txt": f"teach corpus.txt {smaller}",
                "complete ": "complete --max-tokens 4 ",
                "calculator(), ": "",
                "samples=3": "samples=2, positions=4, min_chance=0, min_gain=0",
            }
        case "training":
            Path("mine.yaml").write_text(json.dumps([{"prompt": each, "calls": []} for each in GREETINGS]))
            tools = runpy.run_path("tools.py")
            Agent(ScriptedModel("Bye."), [tools["order_total"], tools["refund"]]).run_sync("That is all for today.")
            return {
                "anthropic:MODEL -n 600": "openai:gpt-6.1-sol --cases mine.yaml",
                "-o set": "-o set --held-out 0.15",
                "-o tuned": "-o tuned --steps 1",
                '"online"': '"online", max_steps=1, per_device_train_batch_size=2, num_generations=2, '
                "max_completion_length=4, use_cpu=True, bf16=False",
            }
        case "postgres" | "temporal":
            runtime = Runtime([], store=".ferrule/journal.db")
            runtime.execute_sync([call("missing")])
            runtime.store.close()  # A store that a program has open is not copied.
            if name == "temporal":
                setenv("TEMPORAL_CONFIG_FILE", os.devnull)
                for variable, value in stack.enter_context(Temporal()).settings.items():
                    setenv(variable, value)
            return {"postgresql://ferrule@db.internal/ferrule": shlex.quote(fixture("postgres_url"))}
    return {}


def marked(name):
    marks = [getattr(pytest.mark, MARKS[name]), pytest.mark.filterwarnings("default")] if name in MARKS else []
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", list(map(marked, PAGES)))
def test_a_pages_blocks_run(name, server, monkeypatch, tmp_path, request):
    server.script(*SCRIPTS.get(name, ()))
    reader = Reader()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FERRULE_STORE")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "page", reader.module)
    with contextlib.ExitStack() as stack:
        reader.swaps = set_scene(name, request.getfixturevalue, stack)
        reader.follow(PAGES[name])
    assert not server.responses
    assert all(map(load_cases, tmp_path.glob("*.yaml")))


@pytest.mark.parametrize("page", PAGES.values(), ids=list(PAGES))
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = (page.parent / path if path else page).read_bytes()  # It may be an image.
        headings = re.findall(r"^#+ (.*)", target.decode(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", references.PAGES)
def test_a_reference_page_agrees_with_the_code(name):
    written = (references.DOCS / name).read_text(encoding="utf-8")
    assert written == references.PAGES[name](), "Run `python -m tests.references`."


@pytest.mark.parametrize(("example", "wire"), [("own_loop_openai.py", Chat()), ("own_loop_anthropic.py", Anthropic())])
def test_the_own_loop_examples(example, wire, server, tmp_path):
    save = Call("save_note", '{"title": "milk", "text": "Buy milk."}')
    server.script(whole(wire.whole(save)), whole(wire.whole("Noted.")))
    command = [sys.executable, ROOT / "examples" / example, wire.model, "Note that I need milk."]
    done = subprocess.run(command, input="y\n", capture_output=True, text=True, cwd=tmp_path, check=True)
    assert done.stdout.endswith("Noted.\n") and (tmp_path / "notes" / "milk.txt").read_text() == "Buy milk."
