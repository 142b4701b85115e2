"""Limits on what requests may upload."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive

from crowdtwin.ingest.messages import LARGEST_MESSAGE
from crowdtwin.twin.service.auth.rights import SETUP, Right
from crowdtwin.twin.service.wire import LARGEST_REQUEST

LARGEST_UPLOAD = 32 * 2**20  # bytes of a plan or its picture
LARGEST_SIGN_IN = 4096
MOST_HELD = 128 * 2**20  # bytes of all open requests together, for each right
LONGEST_PAUSE = 30.0  # s in the middle of a body

RETRY_SOON = {"Retry-After": "1"}


class Bodies:
    """Each right has room of its own, so that sensors cannot crowd out an operator."""

    def __init__(self) -> None:
        self._held = dict.fromkeys((*Right, None), 0)

    @contextmanager
    def limited(self, request: HTTPConnection, right: Right | None, receive: Receive) -> Iterator[Receive]:
        """Refuses by the declared length, and a body that comes in chunks as soon as it is too long."""
        limit, size, is_whole = _limit(request.scope["path"], right), 0, False
        _check_size(int(request.headers.get("content-length", 0)), limit)

        async def receive_within_limits() -> Message:
            nonlocal size, is_whole
            if is_whole:  # what follows is the wait for the sender to hang up
                return await receive()
            try:
                async with asyncio.timeout(LONGEST_PAUSE):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the body paused for over {LONGEST_PAUSE:g} s") from None
            more, is_whole = len(message.get("body", b"")), not message.get("more_body")
            size, self._held[right] = size + more, self._held[right] + more
            _check_size(size, limit)
            if self._held[right] > MOST_HELD:
                raise HTTPException(503, "too many large requests are open at once", RETRY_SOON)
            return message

        try:
            yield receive_within_limits
        finally:
            self._held[right] -= size


def _limit(path: str, right: Right | None) -> int:
    if right is None:
        return LARGEST_SIGN_IN
    if right is Right.SEND:
        return LARGEST_MESSAGE
    return LARGEST_UPLOAD if path.startswith(SETUP) else LARGEST_REQUEST


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        spoken = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit} bytes"
        raise HTTPException(413, f"the body is over the limit of {spoken}: send less at a time")
