"""Limits on what requests may upload."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive

from crowdtwin.ingest.messages import MAX_MESSAGE_BYTES
from crowdtwin.twin.service.auth.tokens import SETUP, Right
from crowdtwin.twin.service.schema import MAX_REQUEST_BYTES

# Chosen values.
MAX_UPLOAD_BYTES = 32 * 2**20  # bytes of a plan or its picture
MAX_SIGN_IN_BYTES = 4096
MAX_HELD_BYTES = 128 * 2**20  # bytes of all open requests together, for each right
BODY_TIMEOUT = 30.0  # s in the middle of a body

RETRY_SOON = {"Retry-After": "1"}


class BodyLimiter:
    """Each right has room of its own, so that sensors cannot crowd out an operator."""

    def __init__(self) -> None:
        self._held = dict.fromkeys((*Right, None), 0)

    @contextmanager
    def limited(self, request: HTTPConnection, right: Right | None, receive: Receive) -> Iterator[Receive]:
        """Refuses by the declared length, and a body that comes in chunks as soon as it is too long."""
        limit = _limit(request.scope["path"], right)
        size = 0
        is_whole = False
        _check_size(int(request.headers.get("content-length", 0)), limit)

        async def receive_within_limits() -> Message:
            nonlocal size, is_whole
            if is_whole:  # what follows is the wait for the sender to hang up
                return await receive()
            try:
                async with asyncio.timeout(BODY_TIMEOUT):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the body paused for over {BODY_TIMEOUT:g} s") from None
            more = len(message.get("body", b""))
            is_whole = not message.get("more_body")
            size = size + more
            self._held[right] = self._held[right] + more
            _check_size(size, limit)
            if self._held[right] > MAX_HELD_BYTES:
                raise HTTPException(503, "too many large requests are open at once", RETRY_SOON)
            return message

        try:
            yield receive_within_limits
        finally:
            self._held[right] -= size


def _limit(path: str, right: Right | None) -> int:
    if right is None:
        return MAX_SIGN_IN_BYTES
    if right is Right.SEND:
        return MAX_MESSAGE_BYTES
    return MAX_UPLOAD_BYTES if path.startswith(SETUP) else MAX_REQUEST_BYTES


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        spoken = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit} bytes"
        raise HTTPException(413, f"the body is over the limit of {spoken}: send less at a time")
