"""The sections of a site file that only `serve` reads."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class MqttSettings:
    host: str = "127.0.0.1"
    port: int = 1883


@dataclass(frozen=True, kw_only=True)
class InfluxSettings:
    url: str = "http://127.0.0.1:8086"


@dataclass(frozen=True, kw_only=True)
class ServiceKeys:
    """Top-level keys of the site file. An output that is left out is off."""

    mqtt: MqttSettings | None = None
    influxdb: InfluxSettings | None = None
