"""The options and signal handling of the commands that run a service."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import console, running
from crowdtwin.twin.service.links.secrets import redact_secrets, redacting_handler
from crowdtwin.twin.service.workers import WorkerError

_PANEL = "Other machines"
HostOption = Annotated[
    str,
    typer.Option(
        help="Any but a loopback address needs tokens, and TLS or --trusted-network.", rich_help_panel=_PANEL
    ),
]
CertificateOption = Annotated[
    Path | None,
    typer.Option(
        "--tls-certificate",
        envvar="CROWDTWIN_TLS_CERTIFICATE",
        metavar="PEM",
        help="Speak HTTPS. A renewed file is taken up without a restart.",
        rich_help_panel=_PANEL,
    ),
]
KeyOption = Annotated[
    Path | None,
    typer.Option(
        "--tls-key",
        envvar="CROWDTWIN_TLS_KEY",
        metavar="PEM",
        help="The certificate's key.",
        rich_help_panel=_PANEL,
    ),
]
PlainOption = Annotated[
    bool,
    typer.Option(
        "--trusted-network",
        envvar="CROWDTWIN_TRUSTED_NETWORK",
        help="Allow plain HTTP off loopback: behind a TLS proxy, or in a container.",
        rich_help_panel=_PANEL,
    ),
]
ProxiesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--proxy",
        envvar="CROWDTWIN_PROXY",
        metavar="ADDRESS",
        help="Believe this proxy about who is calling.",
        rich_help_panel=_PANEL,
    ),
]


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
