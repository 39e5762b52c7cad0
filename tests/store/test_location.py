"""Where the store's files go, who may read them, and what is said when they cannot be written."""

import os
import resource
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from ferrule import Runtime, tool
from ferrule.errors import StoreError
from ferrule.records import verify
from ferrule.store import open_store
from ferrule.testing import call
from tests.durability.processes import Child
from tests.store.samples import append, event, keys, start

FIX = 'Set store= or FERRULE_STORE to a file on a writable disk with room, or to "memory".'
NOBODY = 65534


def paying(location):
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", effect="irreversible", approval="never")
    return Runtime([pay], store=location), paid


def complaint(location):
    runtime, paid = paying(location)
    with pytest.raises(StoreError) as raised:
        runtime.execute_sync(call("pay"))
    assert not paid
    return str(raised.value)


def test_the_default_store_is_private_and_ignored_by_git(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    monkeypatch.delenv("FERRULE_STORE")

    def use():
        os.umask(0)
        use.runtime = paying(None)[0]
        use.runtime.execute_sync(call("pay"))

    Child(use).result()
    folder = tmp_path / ".ferrule"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (folder, *folder.iterdir())}
    assert modes.pop(".ferrule") == 0o700
    assert {"journal.db", "journal.db-wal"} <= modes.keys() and set(modes.values()) == {0o600}
    assert subprocess.run(["git", "status", "--porcelain"], capture_output=True, check=True).stdout == b""


def test_a_location_that_not_even_root_can_write(tmp_path):
    (tmp_path / "file").touch()
    path = tmp_path / "file" / "store.db"
    assert complaint(path) == f"Cannot write the store {path} (Not a directory). {FIX}"


@pytest.mark.parametrize("locked", ["folder", "unreadable folder", "file"])
def test_a_location_without_permission(locked):
    def attempt(folder):
        paying("memory")[0].execute_sync(call("pay"))  # Imports first: they may be out of an ordinary user's reach.
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            os.setuid(NOBODY)
        path = folder / "store.db"
        if locked == "file":
            (runtime := paying(path)[0]).execute_sync(call("pay"))
            runtime.store.close()
            path.chmod(0o400)
        else:
            folder.chmod(0o500 if locked == "folder" else 0)
        return complaint(path)

    with tempfile.TemporaryDirectory() as folder:  # An ordinary user cannot enter root's tmp_path.
        message = Child(attempt, Path(folder)).result()
    assert message.startswith("Cannot write the store") and message.endswith(FIX) and "\n" not in message


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def test_on_a_full_disk_no_write_starts_and_later_it_does(path):
    async def scenario():
        runtime, paid = paying(path)
        await runtime.execute(call("absent"), run_id="run")
        limit_files(1)
        with pytest.raises(StoreError, match="Cannot write the store"):
            await runtime.execute(same := call("pay"), run_id="run")
        assert not paid and len(await runtime.events("run")) == 3
        limit_files(resource.RLIM_INFINITY)
        assert (await runtime.execute(same, run_id="run"))[0].status == "ok"
        assert (paid, (await verify(runtime.store)).problems) == ([1], [])

    Child(scenario).result()


def test_of_what_a_full_disk_refused_only_the_end_of_a_stored_write_is_kept(path):
    async def scenario():
        store = open_store(path)
        release = await store.lease("run")
        store.append(start())
        await store.claim(event("intent", "stored"))
        limit_files(1)
        with pytest.raises(StoreError):
            await store.claim(refused := event("intent", "refused"))
        append(store, event("settled", "stored"), event("settled", "refused"), event("result", "1"))
        with pytest.raises(StoreError):
            await release()
        limit_files(resource.RLIM_INFINITY)
        assert (refused.position, await keys(store)) == (0, ["", "stored", "stored"])
        assert await store.lease("run")

    Child(scenario).result()
