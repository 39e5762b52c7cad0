import contextlib
import json
import os
import textwrap
import time
from pathlib import Path

from ferrule import Runtime
from ferrule.sandbox import SandboxLimits, python_tool
from ferrule.testing import call


def program(code):
    return call("run_python", code=textwrap.dedent(code).strip("\n"))


def runtime_for(sandbox, tools=(), *, state=False, store="memory", **limits):
    return Runtime([python_tool(tools, sandbox=sandbox, state=state, limits=SandboxLimits(**limits))], store=store)


def run(runtime, code, **options):
    [outcome] = runtime.execute_sync([program(code)], **options)
    return outcome


def run_on(sandbox, code, tools=(), **limits):
    return run(runtime_for(sandbox, tools, **limits), code)


def error_of(outcome):
    return json.loads(outcome.text)


def processes():
    """The parent and the processor time of each process that has not ended."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = path.read_text().rpartition(")")[2].split()
            if fields[0] != "Z":
                found[int(path.parent.name)] = (int(fields[1]), int(fields[11]))
    return found


def descendants(root=None):
    table, family = processes(), [root or os.getpid()]
    for member in family:
        family += [pid for pid, (parent, _) in table.items() if parent == member]
    return {pid: table[pid][1] for pid in family[1:]}


def busy_descendants(root=None):
    """Those that go on computing, unlike one that is only starting up."""
    looks = []
    for _ in range(4):
        looks.append(descendants(root))
        time.sleep(0.15)
    return {pid for pid in looks[0] if len({look.get(pid) for look in looks}) == len(looks)}
