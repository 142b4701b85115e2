"""The sections of a site file that only `serve` reads. Secrets never stand in them."""

from dataclasses import dataclass
from urllib.parse import urlsplit

_SHORTEST_INTERVAL = 0.1  # s


@dataclass(frozen=True, kw_only=True)
class MqttSettings:
    host: str = "127.0.0.1"
    port: int = 1883
    username: str | None = None
    every: float = 1.0  # s between reports
    home_assistant: bool = True  # announce each zone as a device

    def __post_init__(self) -> None:
        if not self.host or "/" in self.host or "@" in self.host:
            raise ValueError("give `host` as a bare name or address, such as 127.0.0.1")
        if not 0 < self.port < 2**16:
            raise ValueError(f"there is no port {self.port}: give 1 to 65535")
        _check_interval(self.every)


@dataclass(frozen=True, kw_only=True)
class InfluxSettings:
    url: str = "http://127.0.0.1:8086"
    bucket: str = "crowdtwin"
    org: str = "crowdtwin"
    database: str | None = None  # naming one picks the 1.x route, in place of `bucket` and `org`
    every: float = 10.0  # s between points

    def __post_init__(self) -> None:
        check_url(self.url)
        _check_interval(self.every)


@dataclass(frozen=True, kw_only=True)
class WebhookSettings:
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


def check_url(url: str) -> None:
    """The errors do not quote the address, which may hold a secret."""
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise ValueError("the address holds a user or password: give a token in the environment instead")
    is_plain = url.isascii() and url.isprintable() and " " not in url
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not is_plain:
        raise ValueError("give an address such as http://127.0.0.1:8086, in ASCII and without spaces")


def _check_interval(every: float) -> None:
    if every < _SHORTEST_INTERVAL:
        raise ValueError(f"`every` is {every:g} s: give {_SHORTEST_INTERVAL} s or more")
