"""A file that is not a sound store of this version is refused in one line, and not changed by a byte."""

import asyncio
import random
import sqlite3

import pytest

from ferrule import Runtime, tool
from ferrule.errors import StoreError
from ferrule.store import open_store
from ferrule.testing import call
from tests.cli.commands import ferrule
from tests.durability.processes import Child
from tests.store.samples import event, sqlite, start

PAY = call("pay", to="the-right-account")
PAGE = 4096


@tool(effect="irreversible")
def pay(to: str) -> str:
    raise AssertionError("It must not run.")


async def fill(path, padding=0):
    """A paused run, among others."""
    store = open_store(path)
    await Runtime([pay], store=store).execute(PAY, run_id="run")
    for number in range(30):
        store.append(start(f"other{number}"))
        store.append(event("note", "", f"other{number}", text="x" * padding))
    await store.commit()
    return store


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """The bytes of a store that is checked whole when it is opened, and of one too large for that."""
    found = {}
    for size, padding in (("small", 0), ("large", 300_000)):
        path = tmp_path_factory.mktemp(size) / "store.db"
        asyncio.run(fill(path, padding)).close()
        found[size] = path.read_bytes()
    return found


def contents(path):
    log = path.with_name(f"{path.name}-wal")
    return path.read_bytes(), log.read_bytes() if log.exists() else b""


def refusal(path, use=lambda runtime: runtime.execute_sync(PAY, run_id="run")):
    before, runtime = contents(path), Runtime([pay], store=path)
    with pytest.raises(StoreError) as raised:
        use(runtime)
    runtime.store.close()
    assert "\n" not in str(raised.value)
    assert contents(path) == before
    return str(raised.value)


def die_after(path, statement):
    """Leaves its change in the log, which SQLite moves into the file as the next connection closes."""

    def run():
        run.connection = sqlite3.connect(path, isolation_level=None)
        run.connection.executescript(f"PRAGMA journal_mode = WAL; {statement}")

    Child(run).result()
    assert contents(path)[1]


@pytest.mark.parametrize("garbage", [b"\n", b"my notes\n", bytes(PAGE), random.Random(1).randbytes(3 * PAGE)], ids=len)
def test_garbage(path, garbage):
    path.write_bytes(garbage)
    assert f"{path} is damaged, or is not a store" in refusal(path)


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("end", [50, PAGE, 5 * PAGE + 7, -PAGE, -1])
def test_a_truncated_file(path, sound, size, end):
    path.write_bytes(sound[size][:end])
    assert "is damaged" in refusal(path)


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("flip", [0x01, 0x80], ids=["still-text", "not-text"])
def test_flipped_bytes_in_a_request(path, sound, size, flip):
    path.write_bytes(sound[size].replace(b"the-right", b"the-righ" + bytes([ord("t") ^ flip])))
    assert "is damaged" in refusal(path)
    assert "is damaged" in refusal(path, Runtime.pending_sync), "Nobody is asked to approve what was never asked."


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("table", ["sqlite_autoindex_runs_1", "runs", "events"])
def test_a_wrecked_page(path, sound, size, table):
    path.write_bytes(sound[size])
    [(page,)] = sqlite(path, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * 16)
    assert "is damaged" in refusal(path)


def test_no_flipped_byte_changes_what_a_run_is_read_as(path, sound):
    async def read():
        store = open_store(path)
        try:
            return await store.events("run"), await store.unanswered("request")
        finally:
            store.close()

    path.write_bytes(data := sound["small"])
    expected, refused = asyncio.run(read()), 0
    for at in random.Random(2).sample([at for at, byte in enumerate(data) if byte], 400):
        path.write_bytes(flipped := data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        try:
            found = asyncio.run(read())
        except StoreError as error:
            refused += 1
            assert "\n" not in str(error) and "Cannot write" not in str(error), at
            assert path.read_bytes() == flipped, at
        else:
            # A request that is no longer listed can still be answered by its id, and authorises nothing.
            assert found[0] == expected[0] and found[1] in (expected[1], []), at
    assert refused


@pytest.mark.parametrize("change", [sqlite, die_after], ids=["closed", "with-a-log"])
def test_another_programs_database(path, change):
    change(path, "CREATE TABLE runs AS SELECT 1 AS id")
    assert "another program's database" in refusal(path)


@pytest.mark.parametrize("change", [sqlite, die_after], ids=["closed", "with-a-log"])
@pytest.mark.parametrize("version", [1, 3])
def test_a_store_from_another_version(path, sound, change, version):
    path.write_bytes(sound["small"])
    change(path, f"PRAGMA user_version = {version}")
    assert f"has format {version}, but this Ferrule reads format 2" in refusal(path)


def test_a_damaged_store_keeps_its_log(path, sound):
    path.write_bytes(sound["large"])
    die_after(path, "UPDATE events SET data = replace(data, 'right', 'wrong') WHERE kind = 'request'")
    assert "is damaged" in refusal(path)


def test_the_command_line_says_it_in_one_line(path):
    path.write_bytes(b"my notes\n" * 1000)
    done = ferrule("runs", "list", "--store", path, code=1)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert "is damaged, or is not a store" in done.stderr
    assert list(path.parent.iterdir()) == [path]
