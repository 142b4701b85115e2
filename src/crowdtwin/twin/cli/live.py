"""What the commands that run a service share."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import typer

from crowdtwin.twin.cli.common import console, running
from crowdtwin.twin.service.links.secrets import redact_secrets, redacting_handler
from crowdtwin.twin.service.workers import WorkerError


@contextmanager
def until_stopped(log_level: int = logging.INFO) -> Iterator[None]:
    """Like `running`, with a log. SIGINT and SIGTERM end it cleanly, and a dead thread with status 1."""
    logging.basicConfig(handlers=[redacting_handler()])
    sys.excepthook = lambda *error: logging.critical("Stopped by an error", exc_info=error)  # hides secrets
    logging.getLogger("crowdtwin").setLevel(log_level)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with running(), suppress(KeyboardInterrupt):
            yield
    except WorkerError as error:
        console.print(redact_secrets(f"Stopped, because {error}"), style="red")
        raise typer.Exit(1) from error


def reload_on_hangup(reload: Callable[[], None]) -> None:
    if hasattr(signal, "SIGHUP"):  # Windows has none
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload, name="reload").start())
