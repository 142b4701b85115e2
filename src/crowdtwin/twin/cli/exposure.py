"""The options that say how other machines may reach a service."""

from pathlib import Path
from typing import Annotated

import typer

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
