"""The site and each zone as a Home Assistant device, through MQTT discovery."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from crowdtwin.detectors.findings import Severity
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.site.schema import ZoneEntry
from crowdtwin.twin.site.site import Site

_PREFIX = "homeassistant"
_ALERT_ATTRIBUTES = ("id", "seq", "kind", "severity", "message", "acknowledged", "muted")
_ALERT = {"name": "Alert", "device_class": "problem"}
_PEOPLE = {"unit_of_measurement": "people", "suggested_display_precision": 0}
_MEASUREMENT = {"state_class": "measurement"}


class HomeAssistant:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._topics = Topics(site.name)
        self._node = f"crowdtwin_{_identifier(site.name)}"
        self.filter = f"{_PREFIX}/+/{self._node}/+/config"

    def discovery(self) -> dict[str, bytes]:
        """The retained message that announces each entity, by topic."""
        zones = (entity for zone in self._site.zones for entity in self._entities(zone))
        return dict([self._entity(None, "binary_sensor", "alert", _ALERT), *zones])

    def states(self, snapshot: Snapshot) -> dict[str, bytes]:
        """One message for each device, from which all of its entities take their values."""
        form = TimeForm(self._site.timezone)
        forecast = snapshot.forecast
        ahead = {(row.zone, row.horizon): row for row in (forecast.rows(form) if forecast else ())}
        whole_site = {"alert": _alert_state(snapshot.alerts, is_seen=True)}
        messages = {self._topics.of("site"): msgspec.json.encode(whole_site)}
        for zone, row in zip(self._site.zones, snapshot.rows(form), strict=True):
            share = (
                round(100 * row.count / zone.capacity, 1) if zone.capacity and row.count is not None else None
            )
            alerts = [alert for alert in snapshot.alerts if zone.id in (alert.zone, *alert.whole_zones)]
            state = {
                "count": _figure(row.count, row.basis),
                "share": _figure(share, row.basis),
                "alert": _alert_state(alerts, is_seen=row.count is not None),
            }
            for horizon in self._site.horizons:
                then = ahead.get((zone.id, horizon))
                state[_forecast_key(horizon)] = (
                    _figure(then.count, then.basis) if then else _figure(None, "unknown")
                )
            messages[self._topics.of("zones", zone.id)] = msgspec.json.encode(state)
        return messages

    def _entities(self, zone: ZoneEntry) -> Iterator[tuple[str, bytes]]:
        yield self._entity(zone, "sensor", "count", {"name": "Count"} | _PEOPLE | _MEASUREMENT)
        if zone.capacity:
            share = {"name": "Share of capacity", "unit_of_measurement": "%"}
            yield self._entity(zone, "sensor", "share", share | _MEASUREMENT)
        for horizon in self._site.horizons:
            name = {"name": f"Count in {_duration(horizon)}"}
            yield self._entity(zone, "sensor", _forecast_key(horizon), name | _PEOPLE)
        yield self._entity(zone, "binary_sensor", "alert", _ALERT)

    def _entity(
        self, zone: ZoneEntry | None, platform: str, key: str, looks: dict[str, Any]
    ) -> tuple[str, bytes]:
        """An entity of a zone's device, or without a zone of the site's."""
        state = self._topics.of("zones", zone.id) if zone else self._topics.of("site")
        device = _identifier(zone.id) if zone else "whole_site"  # a zone's with a `_` ends in a digest
        value = f"value_json.{key}.value"
        config = looks | {
            "unique_id": f"{self._node}_{device}_{key}",
            "state_topic": state,
            "value_template": f"{{{{ {value} }}}}",
            "json_attributes_topic": state,
            "json_attributes_template": f"{{{{ value_json.{key}.about | tojson }}}}",
            "availability_mode": "all",
            "availability": [
                {"topic": self._topics.status},
                {"topic": state, "value_template": f"{{{{ 'offline' if {value} is none else 'online' }}}}"},
            ],
            "device": {
                "identifiers": [f"{self._node}_{device}"],
                "name": f"{self._site.name} {zone.id}" if zone else self._site.name,
                "manufacturer": "crowdtwin",
                "model": "Zone" if zone else "Site",
            },
        }
        return f"{_PREFIX}/{platform}/{self._node}/{device}_{key}/config", msgspec.json.encode(config)


def _figure(value: float | None, basis: str) -> dict[str, object]:
    return {"value": value, "about": {"basis": basis}}


def _alert_state(alerts: Sequence[AlertEvent], *, is_seen: bool) -> dict[str, object]:
    if not alerts:  # a zone that cannot be seen is not known to be calm
        return {"value": "OFF" if is_seen else None, "about": {}}
    worst = max(alerts, key=lambda alert: (alert.severity is Severity.CRITICAL, not alert.acknowledged))
    return {
        "value": "ON",
        "about": {key: getattr(worst, key) for key in _ALERT_ATTRIBUTES},
    }


def _forecast_key(horizon: float) -> str:
    return f"in_{horizon:g}".replace(".", "_")


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds % length == 0:
            return f"{seconds / length:g} {unit}"
    return f"{seconds:g} s"


def _identifier(name: str) -> str:
    """Discovery allows ASCII letters, digits, `_` and `-`. A digest keeps different names apart."""
    plain = re.sub(r"[^A-Za-z0-9-]", "_", name)
    return plain if "_" not in plain else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
