"""Runs on many machines. Temporal queues, retries and waits; the loop and the journal do the rest."""

from ferrule.extras import require_extra

require_extra("Workers need", "temporal", "temporalio")

from ferrule.temporal.client import Client  # noqa: E402
from ferrule.temporal.worker import Worker  # noqa: E402

__all__ = ["Client", "Worker"]
