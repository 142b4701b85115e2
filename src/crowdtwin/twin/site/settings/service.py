"""The sections of a site file that only `serve` reads. Secrets never stand in them."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from crowdtwin.twin.site.settings.outlook import BuildingControlSettings, PublicSettings

# The interval is chosen, and the ports are MQTT's registered ones.
_MIN_INTERVAL = 0.1  # s
_MQTT_PORT = 1883
_MQTT_TLS_PORT = 8883


@dataclass(frozen=True, kw_only=True)
class TlsSettings:
    """PEM files, by their paths from the site file's folder."""

    ca: str | None = None  # the authority that signed the server's certificate, in place of the system's
    certificate: str | None = None  # for a server that asks its clients for one
    key: str | None = None  # left out when it is in the certificate's file

    def __post_init__(self) -> None:
        if any("-----BEGIN" in (path or "") for path in (self.ca, self.certificate, self.key)):
            raise ValueError("give the paths of the files, not what they hold")
        if self.key and not self.certificate:
            raise ValueError("a `key` needs its `certificate`")


@dataclass(frozen=True, kw_only=True)
class LinkSettings:
    """What the links to all other servers have."""

    tls: TlsSettings | bool | None = None  # by default, as the address or the port implies
    trusted_network: bool = False  # secrets may go to another machine without TLS


@dataclass(frozen=True, kw_only=True)
class MqttSettings(LinkSettings):
    host: str = "127.0.0.1"
    port: int | None = None
    username: str | None = None
    every: float = 1.0  # s between reports
    home_assistant: bool = True  # announce each zone as a device

    def __post_init__(self) -> None:
        if not self.host or "/" in self.host or "@" in self.host:
            raise ValueError("give `host` as a bare name or address, such as 127.0.0.1")
        if self.port is not None and not 0 < self.port < 2**16:
            raise ValueError(f"there is no port {self.port}: give 1 to 65535")
        _check_interval(self.every)

    @property
    def uses_tls(self) -> bool:
        return self.port == _MQTT_TLS_PORT if self.tls is None else bool(self.tls)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (_MQTT_TLS_PORT if self.uses_tls else _MQTT_PORT)


@dataclass(frozen=True, kw_only=True)
class InfluxSettings(LinkSettings):
    url: str = "http://127.0.0.1:8086"
    bucket: str = "crowdtwin"
    org: str = "crowdtwin"
    database: str | None = None  # naming one picks the 1.x route, in place of `bucket` and `org`
    username: str | None = None  # for a server that wants a password in place of a token
    every: float = 10.0  # s between points

    def __post_init__(self) -> None:
        check_url(self.url)
        _check_interval(self.every)


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(LinkSettings):
    url: str | None = None  # left out when the address is itself a secret

    def __post_init__(self) -> None:
        if self.url is not None:
            check_url(self.url)


@dataclass(frozen=True, kw_only=True)
class ServiceKeys:
    """Top-level keys of the site file. An output that is left out is off."""

    mqtt: MqttSettings | None = None
    influxdb: InfluxSettings | None = None
    webhook: WebhookSettings | None = None
    public: PublicSettings | None = None
    building_control: BuildingControlSettings = field(default_factory=BuildingControlSettings)


def check_url(url: str) -> None:
    """The errors do not quote the address, which may hold a secret."""
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise ValueError("the address holds a user or password: give a token in the environment instead")
    is_plain = url.isascii() and url.isprintable() and " " not in url
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not is_plain:
        raise ValueError("give an address such as http://127.0.0.1:8086, in ASCII and without spaces")


def _check_interval(every: float) -> None:
    if every < _MIN_INTERVAL:
        raise ValueError(f"`every` is {every:g} s: give {_MIN_INTERVAL} s or more")
