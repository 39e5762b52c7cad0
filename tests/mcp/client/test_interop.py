"""The protocol's reference servers, over stdio."""

import json

import pytest

from ferrule import Agent, File, Image, Runtime
from ferrule.mcp import Server, load_servers
from ferrule.testing import ScriptedModel, call
from tests.helpers import eventually, message
from tests.mcp.client.puppets import names, outcome_of, written
from tests.mcp.client.sdk_server import PNG

pytestmark = pytest.mark.interop


@pytest.fixture(scope="module")
def everything(reference_servers):
    program, env = reference_servers / "mcp-server-everything", {"STAGE": "test", "API_TOKEN": "t0ps3cret"}
    with Server("all", command=program, args=["stdio"], env=env, trust="hints", prefix="") as server:
        yield server


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("Grüße\n", encoding="utf-8")
    return tmp_path / "notes"


@pytest.fixture
def editors_file(reference_servers, notes, tmp_path):
    entry = {"command": str(reference_servers / "mcp-server-filesystem"), "args": [notes.name]}
    return written(tmp_path / "mcp.json", files=entry)


def test_every_provider_can_be_offered_their_tools(everything, editors_file):
    with load_servers(editors_file) as files:
        assert {each.effect for each in files.list_tools_sync()} == {"irreversible"}
        assert (len(names(files)), len(names(everything))) == (14, 12)  # The thirteenth runs only as a task.
        for dialect in ("openai", "openai-chat", "anthropic", "gemini", "bedrock"):
            offered = json.dumps(Runtime([everything, files]).schemas(dialect))
            assert all(f'"{name}"' in offered for name in names(files) + names(everything))


def test_files_are_read_unasked_and_written_after_approval(editors_file, notes):
    read = call("files__read_text_file", path=str(notes / "a.txt"))
    write = call("files__write_file", path=str(notes / "b.txt"), content="Hi")
    with load_servers(editors_file, {"files": {"trust": "hints"}}) as files:
        model = ScriptedModel(read, write, "Done.")
        agent = Agent(model, [files], select=False)
        result = agent.run_sync(f"Read {notes / 'a.txt'} and answer in {notes / 'b.txt'}.")
        assert "Grüße" in model.results[0].content and not (notes / "b.txt").exists()
    agent.runtime.approve_sync(result.pending[0].id, by="ana")
    with load_servers(editors_file, {"files": {"trust": "hints"}}) as files:
        assert Agent(model, [files], select=False).resume_sync(result.run_id).output == "Done."
    assert (notes / "b.txt").read_text() == "Hi"


def test_a_files_text_a_picture_and_a_refusal(editors_file, notes):
    (notes / "p.png").write_bytes(PNG)
    with load_servers(editors_file, {"files": {"trust": "hints"}}) as files:
        assert outcome_of(files, "files__read_text_file", path=str(notes / "a.txt")).value == "Grüße\n"
        assert outcome_of(files, "files__read_media_file", path=str(notes / "p.png")).value == Image(PNG, "image/png")
        assert "Access denied" in message(outcome_of(files, "files__read_text_file", path=str(editors_file)))


def test_each_kind_of_result(everything):
    assert outcome_of(everything, "echo", message="é\n").value == "Echo: é\n"
    assert "5" in outcome_of(everything, "get-sum", a=2, b=3).value
    assert outcome_of(everything, "get-sum", a=2).code == "invalid_arguments"
    assert "temperature" in outcome_of(everything, "get-structured-content", location="Chicago").value
    assert sum("uri" in part for part in outcome_of(everything, "get-resource-links", count=2).value[1:]) == 2
    picture = outcome_of(everything, "get-tiny-image")
    assert picture.value[1].data.startswith(b"\x89PNG") and "iVBOR" not in picture.content
    assert isinstance(outcome_of(everything, "get-resource-reference", resourceType="Blob").value[1], File)


def test_its_environment_is_what_was_named_with_the_token_masked(everything):
    seen = outcome_of(everything, "get-env")
    assert json.loads(seen.value).keys() == {"PATH", "HOME", "STAGE", "API_TOKEN"}
    assert "t0ps3cret" not in seen.content and "[secret]" in seen.content


def test_progress(everything):
    events, slow = [], call("trigger-long-running-operation", duration=0.4, steps=2)
    [outcome] = Runtime([everything]).execute_sync([slow], on_event=events.append)
    assert outcome.status == "ok"
    eventually(lambda: "1 of 2" in [getattr(event, "text", None) for event in events])
