"""The socket that the service listens on, opened only if that is safe."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_network
from pathlib import Path

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.service.auth.tokens import HOW_TO_MAKE, Tokens
from crowdtwin.twin.service.links.credentials import is_loopback
from crowdtwin.twin.service.links.secrets import Secret
from crowdtwin.twin.service.links.tls import renewing_context


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """How other machines may reach the service."""

    certificate: Path | str | None = None  # PEM, with its chain; giving one switches HTTPS on
    key: Path | str | None = None  # left out when it is in the certificate's file
    trusted_network: bool = False  # plain HTTP off loopback is safe: behind a TLS proxy, or in a container
    proxies: tuple[str, ...] = ()  # addresses or networks whose X-Forwarded-For and -Proto are believed

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise InputError("--tls-key needs --tls-certificate")
        for proxy in self.proxies:
            try:
                ip_network(proxy)
            except ValueError:
                raise InputError(
                    f"--proxy is {quoted(proxy)}: give an address, or a network such as 10.0.0.0/24"
                ) from None


@dataclass(frozen=True, kw_only=True)
class Listener:
    socket: socket.socket
    tokens: Tokens
    tls: ssl.SSLContext | None
    proxies: tuple[str, ...]

    @property
    def url(self) -> str:
        """An address that works on this machine."""
        host, port = self.socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def listen(host: str, port: int, exposure: Exposure | None = None) -> Iterator[Listener]:
    """Takes the tokens from the environment. Raises InputError."""
    tokens = Tokens.from_environment()
    exposure = exposure or Exposure()
    check_exposure(host, exposure, tokens)
    key = Path(exposure.key) if exposure.key else None
    tls = renewing_context(Path(exposure.certificate), key) if exposure.certificate else None
    try:
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    with bound:
        # Connections inherit this. Without it a reply's body waits 40 ms for its header to be acknowledged.
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        yield Listener(socket=bound, tokens=tokens, tls=tls, proxies=exposure.proxies)


def check_exposure(host: str, exposure: Exposure, tokens: Tokens) -> None:
    reach = f"other machines could reach {host or 'every address'}"
    if not tokens and (exposure.proxies or not is_loopback(host)):
        raise InputError(
            f"{reach}: set {Secret.VIEW_TOKEN}, {Secret.OPERATE_TOKEN} and {Secret.SEND_TOKEN} "
            f"({HOW_TO_MAKE}), or listen on 127.0.0.1 alone"
        )
    if not (is_loopback(host) or exposure.certificate or exposure.trusted_network):
        raise InputError(
            f"{reach}, and would send their tokens unencrypted: give --tls-certificate and --tls-key, "
            "or --trusted-network behind a TLS proxy or a container's loopback port"
        )
