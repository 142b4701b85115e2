"""The site and each zone as a Home Assistant device, through MQTT discovery."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from crowdtwin.detectors.findings import Severity
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.outlook.presence import PresenceRow
from crowdtwin.twin.site.schema import ZoneEntry
from crowdtwin.twin.site.site import Site

DAY_REPEAT = 60.0  # s, after which a day's forecast that has not changed is sent again; chosen

_PREFIX = "homeassistant"
_ALERT_ATTRIBUTES = ("id", "seq", "kind", "severity", "message", "acknowledged", "muted")
_ALERT = {"name": "Alert", "device_class": "problem"}
_SWITCH = {True: "ON", False: "OFF", None: None}
_PEOPLE = {"unit_of_measurement": "people", "suggested_display_precision": 0}
_MEASUREMENT = {"state_class": "measurement"}


class HomeAssistant:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._topics = Topics(site.name)
        self._node = f"crowdtwin_{_identifier(site.name)}"
        self._every = site.settings.mqtt.every if site.settings.mqtt else 0.0
        self.filter = f"{_PREFIX}/+/{self._node}/+/config"

    def discovery(self) -> dict[str, bytes]:
        """The retained message that announces each entity, by topic."""
        zones = (entity for zone in self._site.zones for entity in self._entities(zone))
        return dict([self._entity(None, "binary_sensor", "alert", _ALERT), *zones])

    def states(self, snapshot: Snapshot, presence: Iterable[PresenceRow] = ()) -> dict[str, bytes]:
        """One message for each device, from which all of its entities take their values."""
        form = TimeForm(self._site.timezone)
        forecast = snapshot.forecast
        ahead = {(row.zone, row.horizon): row for row in (forecast.rows(form) if forecast else ())}
        control: dict[str, dict[str, object]] = defaultdict(dict)
        for one in presence:
            percent = None if one.chance is None else round(100 * one.chance)
            control[one.zone][_key("occupied", one.horizon)] = _figure(_SWITCH[one.occupied], one.basis)
            control[one.zone][_key("chance", one.horizon)] = _figure(percent, one.basis)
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
                **control[zone.id],
            }
            for horizon in self._site.horizons:
                then = ahead.get((zone.id, horizon))
                state[_key("in", horizon)] = (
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
            yield self._entity(zone, "sensor", _key("in", horizon), name | _PEOPLE)
        yield self._entity(zone, "binary_sensor", "alert", _ALERT)
        if self._site.settings.building_control.covers(zone.id):
            yield from self._control_entities(zone)

    def _control_entities(self, zone: ZoneEntry) -> Iterator[tuple[str, bytes]]:
        for window in self._site.settings.building_control.windows:
            occupied = {"name": f"Occupied within {_duration(window)}", "device_class": "occupancy"}
            chance = {"name": f"Chance of use within {_duration(window)}", "unit_of_measurement": "%"}
            yield self._entity(zone, "binary_sensor", _key("occupied", window), occupied)
            yield self._entity(zone, "sensor", _key("chance", window), chance)
        # A state holds 255 characters, so the forecast is an attribute. The recorder keeps 16 KiB of those.
        topic = self._topics.of("day", zone.id)
        day = {
            "name": "Peak in the next 24 h",
            "json_attributes_template": "{{ {'forecast': value_json.forecast} | tojson }}",
            "expire_after": round(3 * max(DAY_REPEAT, self._every)),
        }
        yield self._entity(zone, "sensor", "day", day | _PEOPLE, source=(topic, "value_json.peak"))

    def _entity(
        self,
        zone: ZoneEntry | None,
        platform: str,
        key: str,
        looks: dict[str, Any],
        source: tuple[str, str] | None = None,
    ) -> tuple[str, bytes]:
        """An entity of a zone's device, or without a zone of the site's.

        `source` is its topic and the template expression of its value, if not in its device's message.
        """
        own = self._topics.of("zones", zone.id) if zone else self._topics.of("site")
        state, value = source or (own, f"value_json.{key}.value")
        names = self._site.display_names
        device = _identifier(zone.id) if zone else "whole_site"  # a zone's with a `_` ends in a digest
        config = {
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
                "name": f"{names.site} {names.zone(zone.id)}" if zone else names.site,
                "manufacturer": "crowdtwin",
                "model": "Zone" if zone else "Site",
            },
            **looks,
        }
        return f"{_PREFIX}/{platform}/{self._node}/{device}_{key}/config", msgspec.json.encode(config)


def _figure(value: float | str | None, basis: str) -> dict[str, object]:
    return {"value": value, "about": {"basis": basis}}


def _alert_state(alerts: Sequence[AlertEvent], *, is_seen: bool) -> dict[str, object]:
    if not alerts:  # a zone that cannot be seen is not known to be calm
        return {"value": "OFF" if is_seen else None, "about": {}}
    worst = max(alerts, key=lambda alert: (alert.severity is Severity.CRITICAL, not alert.acknowledged))
    return {
        "value": "ON",
        "about": {key: getattr(worst, key) for key in _ALERT_ATTRIBUTES},
    }


def _key(figure: str, seconds: float) -> str:
    return f"{figure}_{seconds:g}".replace(".", "_")


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds % length == 0:
            return f"{seconds / length:g} {unit}"
    return f"{seconds:g} s"


def _identifier(name: str) -> str:
    """Discovery allows ASCII letters, digits, `_` and `-`. A digest keeps different names apart."""
    plain = re.sub(r"[^A-Za-z0-9-]", "_", name)
    return plain if "_" not in plain else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
