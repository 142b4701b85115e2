"""Stop a forecast job from another thread. Its long loops call `check_cancelled`."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_CANCEL: ContextVar[Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(cancel: Event | None) -> Iterator[None]:
    """Work within it raises CancelledError soon after `cancel` is set."""
    token = _CANCEL.set(cancel)
    try:
        check_cancelled()
        yield
    finally:
        _CANCEL.reset(token)


def check_cancelled() -> None:
    if (cancel := _CANCEL.get()) and cancel.is_set():
        raise CancelledError
