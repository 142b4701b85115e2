"""The service's credentials for other servers. No secret goes to another machine unencrypted."""

import ipaddress
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.secrets import Secret, read_token
from crowdtwin.twin.service.links.tls import client_context
from crowdtwin.twin.site.settings.gtfs import GtfsFeed, RealtimeSettings
from crowdtwin.twin.site.settings.service import (
    InfluxSettings,
    LinkSettings,
    MqttSettings,
    TlsSettings,
    WebhookSettings,
    check_url,
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_loopback_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


@dataclass(frozen=True)
class Credentials:
    secret: str | None = field(default=None, repr=False)  # a password or a token
    tls: ssl.SSLContext | None = None  # None on a plain connection


def for_broker(settings: MqttSettings, folder: Path) -> Credentials:
    password = Secret.MQTT_PASSWORD.read() if settings.username else None
    if settings.uses_tls:
        return Credentials(password, _context(settings, folder))
    if password:
        check_private(
            settings.host,
            Secret.MQTT_PASSWORD,
            "set `tls: true` in `mqtt`",
            is_trusted=settings.trusted_network,
        )
    return Credentials(password)


def for_influxdb(settings: InfluxSettings, folder: Path) -> Credentials:
    secret = Secret.INFLUXDB_PASSWORD if settings.username else Secret.INFLUXDB_TOKEN
    if settings.username and secret.read() is None:
        raise InputError(f"`influxdb` has a username: set {secret}")
    return _for_url(settings.url, secret, secret.read(), settings, folder)


def for_webhook(
    settings: WebhookSettings,
    folder: Path,
    url_variable: str = Secret.WEBHOOK_URL,
    token_variable: str = Secret.WEBHOOK_TOKEN,
) -> tuple[str, Credentials]:
    """Its address too, which may itself be a secret."""
    return _for_address("the webhook", settings, url_variable, token_variable, folder)


def for_realtime(feed: GtfsFeed, settings: RealtimeSettings, folder: Path) -> tuple[str, Credentials]:
    """Its address too, which may hold a key."""
    token = feed.variable("TOKEN")
    if settings.header and read_token(token) is None:
        raise InputError(f"`realtime` of {feed.id} has a header: set {token}")
    return _for_address(f"`realtime` of {feed.id}", settings, feed.variable("URL"), token, folder)


def _for_address(
    link: str,
    settings: WebhookSettings | RealtimeSettings,
    url_variable: str,
    token_variable: str,
    folder: Path,
) -> tuple[str, Credentials]:
    hidden = read_token(url_variable)
    url = hidden or settings.url or ""
    try:
        check_url(url)
    except ValueError as error:
        raise InputError(f"{link} needs `url` or {url_variable}: {error}") from None
    if hidden and urlsplit(url).scheme == "http":
        host = urlsplit(url).hostname or ""
        check_private(host, url_variable, "use an https:// address", is_trusted=settings.trusted_network)
    return url, _for_url(url, token_variable, read_token(token_variable), settings, folder)


def for_service(url: str, settings: LinkSettings) -> Credentials:
    """For a command that calls a running service as its operator."""
    secret = Secret.OPERATE_TOKEN if Secret.OPERATE_TOKEN.read_all() else Secret.TOKEN
    return _for_url(url, secret, next(iter(secret.read_all()), None), settings, Path())


def _for_url(url: str, secret: str, value: str | None, settings: LinkSettings, folder: Path) -> Credentials:
    address = urlsplit(url)
    if address.scheme == "https":
        return Credentials(value, _context(settings, folder))
    if settings.tls:
        raise InputError("TLS is asked for, but the address begins with http://: change it to https://")
    if value:
        check_private(
            address.hostname or "", secret, "use an https:// address", is_trusted=settings.trusted_network
        )
    return Credentials(value)


def _context(settings: LinkSettings, folder: Path) -> ssl.SSLContext:
    return client_context(settings.tls if isinstance(settings.tls, TlsSettings) else TlsSettings(), folder)


def check_private(host: str, secret: str, remedy: str, *, is_trusted: bool) -> None:
    """Raise InputError if `secret` would leave this machine unencrypted. `remedy` completes the message."""
    if not (is_loopback(host) or is_trusted):
        raise InputError(
            f"{secret} would go to another machine unencrypted: {remedy}, "
            "or, if nobody can listen on the way, `trusted_network: true` (in a command, --trusted-network)"
        )
