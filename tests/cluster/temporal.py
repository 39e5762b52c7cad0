"""A Temporal dev server of our own, in a temporary folder and on free loopback ports."""

import os
import shutil
import signal
from datetime import timedelta
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from ferrule.bridge import run_sync
from tests.cluster.server import OwnServer, free_port

MISSING = (
    "Temporal's dev server was not found. Put `temporal` on PATH, or run: "
    "micromamba create --yes --prefix $PWD/.venv/temporal --channel conda-forge temporalio-cli"
)
_IN_CHECKOUT = Path(__file__).parents[2] / ".venv" / "temporal" / "bin"


def program():
    if found := shutil.which("temporal") or shutil.which("temporal", path=_IN_CHECKOUT):
        return found
    raise RuntimeError(MISSING)


def without_temporal_settings():
    """The environment, less anything that could lead to somebody's real server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}


class Temporal(OwnServer):
    """`dynamic_config` is KEY=VALUE."""

    name, crash = "temporal", signal.SIGKILL

    def __init__(self, *dynamic_config):
        self._program = program()
        self._options = ["--disable-config-file", *(f"--dynamic-config-value={each}" for each in dynamic_config)]
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def _create(self):
        (self.folder / "temporal.toml").touch()

    @property
    def settings(self):
        """The variables that lead to it."""
        return {"TEMPORAL_ADDRESS": self.address, "TEMPORAL_CONFIG_FILE": str(self.folder / "temporal.toml")}

    async def connect(self):
        return await Client.connect(self.address)

    def _command(self):
        """It picks free ports for its other services."""
        options = f"--ip 127.0.0.1 --port {self.port} --headless --db-filename data.db --sqlite-pragma journal_mode=WAL"
        env = without_temporal_settings() | {"HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        return {"args": [self._program, "server", "start-dev", *options.split(), *self._options], "env": env}

    def _serves(self):
        request = DescribeTaskQueueRequest(namespace="default", task_queue={"name": "probe"})
        try:
            service = run_sync(self.connect()).workflow_service
            return run_sync(service.describe_task_queue(request, timeout=timedelta(seconds=2))) is not None
        except (RuntimeError, RPCError):
            return False
