"""Group commit for requests: those that come together share a thread, and one wait for the disk."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.observations import Decoded
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.service.runtime.pipeline import InputPipeline, OpenMessage
from crowdtwin.twin.service.store.receipts import Delivery

# Both chosen.
INBOX_TIMEOUT = 1.0  # s that a request waits for room in the inbox
_MAX_GROUPED = 2048  # bytes of a body; a larger one would keep the others waiting while it is decoded

Decoder = Callable[[Delivery], Decoded]


@dataclass(slots=True)
class _Request:
    delivery: Delivery
    decode: Decoder
    answer: asyncio.Future[list[MessageOutcome]]
    message: OpenMessage | None = None
    error: Exception | None = None


class Intake:
    """Use it from one event loop. A group is what one pass of the loop has read, so none is waited for."""

    def __init__(self, pipeline: InputPipeline) -> None:
        self._pipeline = pipeline
        self._gathering: list[_Request] = []
        self._tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references

    async def settle(self, delivery: Delivery, decode: Decoder) -> list[MessageOutcome]:
        """Take a message, and return what became of its rows once they are stored.

        Raises BusyError, or NotDurableError, after which it may be sent again and is not taken twice.
        """
        request = _Request(delivery, decode, asyncio.get_running_loop().create_future())
        group = self._gathering if len(delivery.body) <= _MAX_GROUPED else []
        group.append(request)
        if len(group) == 1:
            task = asyncio.create_task(self._run(group))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return await request.answer

    async def _run(self, group: list[_Request]) -> None:
        if group is self._gathering:
            self._gathering = []
        try:
            await run_in_threadpool(self._open, group)
            # The sender of a frame waits for neither the disk nor the engine.
            waiting = [request for request in group if not _answer(request)]
            if waiting:
                await run_in_threadpool(self._finish, waiting)
        finally:
            for request in group:
                if not _answer(request):
                    request.answer.cancel()

    def _open(self, group: list[_Request]) -> None:
        deadline = time.monotonic() + INBOX_TIMEOUT
        for request in group:
            try:
                decoded = request.decode(request.delivery)
                timeout = INBOX_TIMEOUT if len(group) == 1 else max(deadline - time.monotonic(), 0)
                request.message = self._pipeline.open(request.delivery, decoded, timeout=timeout)
            except Exception as error:  # it is raised again in its own request
                request.error = error

    def _finish(self, group: list[_Request]) -> None:
        self._pipeline.finish([request.message for request in group if request.message])


def _answer(request: _Request) -> bool:
    """Answer a request if that can be done yet. Returns whether it has its answer."""
    message = request.message
    if request.answer.done():
        return True
    if error := request.error or (message and message.error):
        request.answer.set_exception(error)
    elif message and message.is_settled:
        request.answer.set_result(message.outcomes)
    return request.answer.done()
