"""The entities are worked out here as Home Assistant's documentation says that it does."""

import json
import re

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.live import live
from support.servers import Mosquitto, MqttClient

from crowdtwin.twin.service.mqtt import publisher
from crowdtwin.twin.service.mqtt.home_assistant import HomeAssistant
from crowdtwin.twin.site.schema import SiteFile, ZoneEntry
from crowdtwin.twin.site.site import Site

TOPICS = (
    "homeassistant/#",
    "crowdtwin/test/zones/+",
    "crowdtwin/test/day/+",
    "crowdtwin/test/site",
    "crowdtwin/test/status",
)


@pytest.fixture
def _repeat_soon(monkeypatch):
    monkeypatch.setattr(publisher, "_REPEAT_AFTER", 0.1)


def render(template, payload):
    if template is None:
        return payload.decode()
    return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(value_json=json.loads(payload))


def entities(messages):
    """Each entity's state and attributes, by its device's name and its own."""
    last, shown = {message.topic: message.payload for message in messages}, {}
    for config in (json.loads(last[topic]) for topic in last if topic.endswith("/config") and last[topic]):
        name, state = f"{config['device']['name']}: {config['name']}", last.get(config["state_topic"])
        signs = (render(one.get("value_template"), last[one["topic"]]) for one in config["availability"])
        if state and all(sign == "online" for sign in signs):
            attributes = json.loads(render(config["json_attributes_template"], state))
            shown[name] = render(config["value_template"], state), attributes
        else:
            shown[name] = "unavailable"
    return shown


def watch_until(peer, topic, check):
    peer.receive(topic, lambda _: check(entities(peer.seen)))
    return entities(peer.seen)


def test_each_zone_is_a_device_that_is_unavailable_while_unknown(tmp_path):
    hall = "crowdtwin/test/zones/hall"
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port, *TOPICS) as peer:
        with live(tmp_path, mqtt=broker.settings | {"every": 0.1}, forecast={"horizons": [900]}) as client:
            client.post("/api/observations", json={"zone": "hall", "count": 25})
            shown = watch_until(peer, hall, lambda now: len(now.get("test hall: Count in 15 min", "")) == 2)
            assert float(shown["test hall: Count"][0]) == pytest.approx(25, abs=0.5)
            assert float(shown["test hall: Share of capacity"][0]) == pytest.approx(25, abs=0.5)
            assert shown["test hall: Count"][1] == {"basis": client.get("/api/occupancy").json()[0]["basis"]}
            assert shown["test hall: Alert"] == ("OFF", {})
            annex = {name: state for name, state in shown.items() if "annex" in name}
            assert list(annex.values()) == ["unavailable"] * 6

            client.post("/api/actions/test-alert", json={"zone": "hall"})
            shown = watch_until(peer, hall, lambda now: now["test hall: Alert"][0] == "ON")
            assert "test" in shown["test hall: Alert"][1]["message"].lower()
        watch_until(peer, "crowdtwin/test/status", lambda now: all(s == "unavailable" for s in now.values()))


def test_building_control_gets_presence_and_the_days_forecast(tmp_path):
    zones = [{"id": "hall", "display_name": "Great Hall"}, {"id": "annex"}, {"id": "store"}]
    control = {"within": [900], "zones": ["hall", "annex"]}
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port, *TOPICS, "crowdtwin/test/presence") as peer,
        live(
            tmp_path, mqtt=broker.settings | {"every": 0.1}, zones=zones, building_control=control
        ) as client,
    ):
        client.post("/api/observations", json={"zone": "hall", "count": 25})
        report = peer.receive("crowdtwin/test/presence", lambda sent: json.loads(sent.payload)[0]["occupied"])
        day = peer.receive("crowdtwin/test/day/hall", lambda sent: json.loads(sent.payload)["peak"])
        client.post("/api/observations", json={"zone": "hall", "count": 26})
        occupied = "test Great Hall: Occupied within 15 min"
        shown = watch_until(peer, "crowdtwin/test/zones/hall", lambda now: now[occupied][0] == "ON")
    rows = [
        (row["zone"], row["horizon"], row["occupied"], row["chance"]) for row in json.loads(report.payload)
    ]
    assert rows == [("hall", 900, True, 1), ("annex", 900, None, None)]
    assert shown["test Great Hall: Chance of use within 15 min"][0] == "100"
    assert shown["test annex: Occupied within 15 min"] == "unavailable"
    assert shown["test annex: Peak in the next 24 h"] == "unavailable"
    assert "test store: Occupied within 15 min" not in shown
    peak, attributes = shown["test Great Hall: Peak in the next 24 h"]
    assert float(peak) == pytest.approx(25, abs=1)
    assert attributes == {"forecast": json.loads(day.payload)["forecast"]}
    assert {point["time"][14:19] for point in attributes["forecast"]} == {"00:00", "30:00"}
    assert len(attributes["forecast"]) in (47, 48)  # one that is due this instant is left out
    assert len(json.dumps(attributes)) < 16_384 / 2  # which is what Home Assistant's recorder keeps


@pytest.mark.usefixtures("_repeat_soon")
def test_an_alert_in_no_zone_shows_on_the_sites_device(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port, *TOPICS) as peer,
        live(tmp_path, mqtt=broker.settings | {"every": 0.1}) as client,
    ):
        watch_until(peer, "crowdtwin/test/site", lambda now: now.get("test: Alert") == ("OFF", {}))
        client.post("/api/actions/test-alert", json={})
        shown = watch_until(peer, "crowdtwin/test/site", lambda now: now["test: Alert"][0] == "ON")
        assert (shown["test: Alert"][1]["seq"], shown["test: Alert"][1]["acknowledged"]) == (0, False)


@pytest.mark.usefixtures("_repeat_soon")
def test_a_zone_that_left_the_site_leaves_home_assistant(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port, *TOPICS) as peer:
        annex = "homeassistant/binary_sensor/crowdtwin_test/annex_alert/config"
        with live(tmp_path, mqtt=broker.settings):
            assert peer.receive(annex).payload
        with live(tmp_path, mqtt=broker.settings, zones=[{"id": "hall"}]):
            assert not peer.receive(annex).payload
            # Its other entities are cleared in the order in which the broker told of them.
            shown = watch_until(peer, "crowdtwin/test/site", lambda now: "annex" not in str(now))
    assert {name.split(":")[0] for name in shown} == {"test", "test hall"}


@given(st.sets(st.text("a_ /ü#{'", min_size=1, max_size=3), min_size=1, max_size=8))
def test_any_names_give_valid_and_distinct_identifiers(names):
    site = Site(SiteFile(name=min(names), zones=tuple(ZoneEntry(id=name) for name in names)))
    discovery = HomeAssistant(site).discovery()
    assert all(re.fullmatch(r"homeassistant(/[\w-]+){3}/config", topic, re.ASCII) for topic in discovery)
    unique = {json.loads(config)["unique_id"] for config in discovery.values()}
    assert len(unique) == 1 + len(names) * (5 + len(site.horizons))
