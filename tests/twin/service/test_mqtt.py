import json
import subprocess

import pytest
from support.live import ROOMS, counts, live, served
from support.servers import Mosquitto, MqttClient, eventually, require
from support.sites import write_site

SITE = "crowdtwin/test"


def rows_of(message):
    return {row["zone"]: row for row in json.loads(message.payload)}


def is_connected(client):
    return all(link["up"] for link in client.get("/api/links").json() if link["name"] != "MQTT alerts")


def test_counts_go_in_and_figures_come_out(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port, f"{SITE}/#") as peer,
        live(tmp_path, mqtt=broker.settings | {"every": 0.1}) as client,
    ):
        eventually(lambda: is_connected(client))
        peer.publish(f"{SITE}/in/front/left", "not json")
        peer.publish(f"{SITE}/in/front/left", '{"door": "main", "in": 6, "out": 1}')
        zones = rows_of(peer.receive(f"{SITE}/occupancy", lambda message: rows_of(message)["hall"]["count"]))
        assert zones["hall"]["count"] == pytest.approx(5, abs=0.5)
        assert (zones["hall"]["basis"], zones["annex"]["basis"]) == ("inferred", "unknown")
        peer.receive(f"{SITE}/forecast", lambda message: rows_of(message)["hall"]["count"])
        (source,) = client.get("/api/sources").json()
        assert (source["id"], source["observations"], source["rejected"]) == ("front/left", 1, 1)


def test_a_retained_message_is_not_taken_for_news(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as peer:
        peer.publish(f"{SITE}/in/counter", '{"zone": "hall", "count": 80}', retain=True)
        with live(tmp_path, mqtt=broker.settings) as client:
            (source,) = eventually(lambda: client.get("/api/sources").json())
            assert "retained" in source["recent_rejections"][0]["cause"]
            assert counts(client)["hall"] is None


def test_a_broker_is_taken_up_when_it_appears_and_again_after_a_restart(tmp_path):
    broker = Mosquitto(tmp_path)
    with live(tmp_path, mqtt=broker.settings) as client:
        for observations in (1, 2):
            eventually(lambda: not any(link["up"] for link in client.get("/api/links").json()[:-1]))
            with broker, MqttClient(broker.port, f"{SITE}/status") as peer:
                assert peer.receive(f"{SITE}/status").payload == b"online"
                eventually(lambda: is_connected(client))
                peer.publish(f"{SITE}/in/counter", '{"door": "main", "in": 1, "out": 0}')
                eventually(lambda n=observations: counts(client)["hall"] == pytest.approx(n, abs=0.3))


def test_a_burst_sent_while_the_service_restarts_is_counted_once(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port, f"{SITE}/status") as peer:
        with live(tmp_path, mqtt=broker.settings) as client:
            eventually(lambda: is_connected(client))
        peer.receive(f"{SITE}/status", lambda message: message.payload == b"offline")
        for _ in range(1100):  # more than a stock Mosquitto would keep
            peer.publish(f"{SITE}/in/counter", "?")
        peer.publish(f"{SITE}/in/last", "?")
        with live(tmp_path, mqtt=broker.settings) as client:
            eventually(lambda: len(client.get("/api/sources").json()) == 2)
            assert client.get("/api/sources").json()[0]["rejected"] == 1100


def test_the_broker_says_offline_when_the_service_is_killed(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port, f"{SITE}/status") as peer:
        with served(write_site(tmp_path, mqtt=broker.settings, **ROOMS), tmp_path):
            assert peer.receive(f"{SITE}/status").payload == b"online"
        assert peer.receive(f"{SITE}/status").payload == b"offline"


@pytest.mark.parametrize("password", ["right horse", "wrong horse"])
def test_the_password_comes_from_the_environment_and_is_never_shown(tmp_path, monkeypatch, caplog, password):
    broker, passwords = Mosquitto(tmp_path), tmp_path / "passwords"
    subprocess.run(
        [require("mosquitto_passwd", "mosquitto"), "-c", "-b", passwords, "twin", "right horse"], check=True
    )
    broker.extra = f"allow_anonymous false\npassword_file {passwords}\nuser root\n"
    monkeypatch.setenv("CROWDTWIN_MQTT_PASSWORD", password)
    with broker, live(tmp_path, mqtt=broker.settings | {"username": "twin"}) as client:
        eventually(lambda: client.get("/api/links").json()[0]["up"] is not None)
        link = client.get("/api/links").json()[0]
    assert link["up"] if password == "right horse" else "Not authorized" in link["problem"]
    assert "horse" not in caplog.text
