import socket
import sys

import pytest

from ferrule.errors import UsageError
from ferrule.sandbox import CPython, Monty, SandboxLimits, python_tool
from tests.helpers import eventually
from tests.sandbox.support import busy_descendants, error_of, run, run_on, runtime_for


def test_it_has_the_chosen_packages_and_those_that_they_need(cpython):
    sandbox = CPython(["numpy", "yarl"])
    assert "numpy 2" in sandbox.description
    assert run_on(sandbox, "import numpy, yarl\nint(numpy.arange(4).sum()), yarl.URL('/a').name").text == "(6, 'a')"
    for other in ("pytest", "pip", "ferrule"):
        assert "ModuleNotFoundError" in run_on(sandbox, f"import {other}").content


def test_a_package_that_is_missing_is_named():
    with pytest.raises(UsageError, match="pip install no-such-package"):
        CPython(["no-such-package"])


def test_threads_work_up_to_their_limit_even_under_root(cpython):
    code = """
        import threading
        done, count = threading.Event(), 1
        try:
            for _ in range(20):
                threading.Thread(target=done.wait).start()
                count += 1
        except RuntimeError:
            print(count)
    """
    assert run_on(cpython, code, threads=5).text == "5"


@pytest.mark.parametrize(
    "code",
    [
        "import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "os.setresuid(os.getuid() ^ 65534, -1, -1)",
        "os.memfd_create('more')",
        "os.setsid()",
        "open(os.__file__, 'a')",
        "open('/dev/more', 'w')",
    ],
)
def test_it_cannot_loosen_its_limits(cpython, code):
    assert run_on(cpython, code).code == "python_error"


def test_a_socket_of_the_host_cannot_be_reached(cpython, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"\0{tmp_path.name}{id(listener)}")
        listener.listen()
        for making in ("socket.socket(socket.AF_UNIX)", "socket.socketpair()[0]"):
            assert run_on(cpython, f"import socket\n{making}.connect({address!r})").code == "python_error"


def test_a_link_is_never_followed_out_of_the_scratch_folder(cpython, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("kept from it")
    outcome = run_on(cpython, f"os.symlink({str(secret)!r}, 'file.txt')\nos.symlink({str(tmp_path)!r}, 'folder')")
    assert (outcome.status, outcome.files) == ("ok", ())


def test_a_file_with_holes_is_held_to_the_disk_limit(cpython):
    assert run_on(cpython, "open('a', 'w').truncate(2**22)", disk_bytes=2**20).code == "disk_limit"


@pytest.mark.parametrize(
    "code",
    ["import ctypes\nctypes.string_at(0)", "os._exit(0)", "os.closerange(0, 2**16)\ntime.sleep(40)"],
)
def test_a_crash_is_an_error(cpython, code):
    assert run_on(cpython, code).code == "crashed"


def test_exiting(cpython):
    assert run_on(cpython, "print(1)\nexit()\nprint(2)").text == "1"
    assert "SystemExit: 3" in run_on(cpython, "sys.exit(3)").content


def test_a_thread_does_not_run_between_calls(cpython):
    runtime = runtime_for(cpython, state=True)
    code = "import threading\ndef spin():\n    for _ in range(10**9): pass\nthreading.Thread(target=spin).start()"
    assert run(runtime, code).status == "ok"
    eventually(lambda: not busy_descendants(), seconds=3)
    assert run(runtime, "threading.active_count()").text == "2"


def test_without_bubblewrap_it_refuses(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    error = error_of(run_on(CPython(), f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert error["error"] == "sandbox_unavailable" and not (tmp_path / "ran").exists()
    assert "apt install bubblewrap" in error["message"] or sys.platform != "linux"


def test_where_bubblewrap_cannot_isolate_it_says_why(cpython, tmp_path, monkeypatch):
    (fake := tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    error = error_of(run_on(cpython, "1"))
    assert error["error"] == "sandbox_unavailable" and "No permissions" in error["message"]


def test_monty_has_each_module_that_it_names(monty):
    names = monty.description.rpartition(": ")[2].rstrip(".")
    assert run_on(monty, f"import {names}").status == "ok"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: SandboxLimits(seconds=0),
        lambda: SandboxLimits(seconds=None),
        lambda: SandboxLimits(memory_bytes=1e9),
        lambda: python_tool(sandbox="cpython"),
        lambda: python_tool(sandbox=Monty),
        lambda: python_tool(print),
        lambda: python_tool(timeout=5),
        lambda: python_tool(limits={"seconds": 5}),
    ],
)
def test_a_bad_setting_is_refused(mistake):
    with pytest.raises(UsageError):
        mistake()
