import asyncio
import threading
import time

import pytest

from ferrule.models.local.worker import Job, Worker
from ferrule.models.model import Delta, Notice


def endless(job: Job) -> None:
    while True:
        job.emit(Notice("working"))
        time.sleep(0.001)
        job.check()


async def test_deltas_arrive_on_the_loop_before_the_result() -> None:
    threads: list[threading.Thread] = []
    await Worker().run(lambda job: job.emit(Notice("")), lambda _: threads.append(threading.current_thread()))
    assert threads == [threading.current_thread()]


async def test_a_cancel_ends_the_job_and_lets_the_next_start() -> None:
    worker, deltas = Worker(), asyncio.Queue[Delta]()
    first = asyncio.create_task(worker.run(endless, deltas.put_nowait))
    second = asyncio.create_task(worker.run(lambda _: deltas.qsize(), deltas.put_nowait))
    await deltas.get()
    assert not second.done()
    first.cancel()
    with pytest.raises(asyncio.CancelledError):
        await first
    delivered = deltas.qsize()
    await second
    assert deltas.qsize() == delivered


async def test_a_failure_reaches_the_caller_and_the_worker_goes_on() -> None:
    worker = Worker()
    with pytest.raises(ZeroDivisionError):
        await worker.run(lambda _: 1 / 0, print)
    assert await worker.run(lambda _: 7, print) == 7


async def test_a_caller_whose_emit_raises_gets_the_error() -> None:
    def refuse(delta: Delta) -> None:
        raise KeyError("enough")

    with pytest.raises(KeyError):
        await Worker().run(endless, refuse)
