import csv
import json
import queue
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.harness import lasting_client
from support.live import live
from support.servers import LOOPBACK, TIMEOUT, Mosquitto, MqttClient, eventually

from crowdtwin.twin.service.links.credentials import Credentials
from crowdtwin.twin.service.links.posting import post_json
from crowdtwin.twin.service.mqtt import alerts as sender

ALERTS, OPEN = "crowdtwin/test/alerts", "crowdtwin/test/open-alerts"


def overfill(client):
    """Put too many in the hall, and give the alert that this opens."""
    client.post("/api/observations", json={"zone": "hall", "count": 150})
    (alert,) = eventually(lambda: client.get("/api/alerts").json())
    return alert


def retained_alerts(broker):
    """What a new subscriber is given before a marker that it sends itself."""
    with MqttClient(broker.port, f"{OPEN}/+", "marker") as peer:
        peer.publish("marker", "end")
        peer.receive("marker")
        return [json.loads(message.payload) for message in peer.seen if message.retain]


@contextmanager
def webhook(*statuses):
    """A server that gives these answers and then 204. Yields its address and a queue of its requests."""
    requests, answers = queue.SimpleQueue(), iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.put((self.path, self.headers["Authorization"], body))
            self.send_response(next(answers, 204))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}", requests
        finally:
            server.shutdown()


def test_an_alert_is_published_retained_acknowledged_and_cleared(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port, ALERTS) as peer,
        live(tmp_path, mqtt=broker.settings) as client,
    ):
        alert = overfill(client)
        message = peer.receive(ALERTS)
        assert (message.qos, json.loads(message.payload)) == (1, alert)
        assert (alert["kind"], alert["zone"], alert["state"]) == ("capacity", "hall", "open")
        assert eventually(lambda: retained_alerts(broker)) == [alert]

        peer.publish("crowdtwin/test/actions/acknowledge", json.dumps({"alert": alert["id"], "by": "gate"}))
        update = json.loads(peer.receive(ALERTS).payload)
        assert (update["id"], update["seq"], update["acknowledged"]) == (alert["id"], 1, True)

        client.post("/api/actions/mark-false", json={"alert": alert["id"], "by": "control"})
        close = json.loads(peer.receive(ALERTS).payload)
        notes = [(note["action"], note["by"]) for note in close["notes"]]
        assert (close["state"], notes) == ("close", [("acknowledged", "gate"), ("marked_false", "control")])
        assert datetime.fromisoformat(close["notes"][1]["time"]) > datetime.fromisoformat(alert["time"])
        eventually(lambda: not retained_alerts(broker))
        assert client.get("/api/alerts").json() == []
        assert client.get("/api/alerts?closed=true").json() == [close]


def test_by_mqtt_a_late_answer_covers_nothing_and_a_dismissal_is_undone(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port, ALERTS) as peer,
        live(tmp_path, mqtt=broker.settings) as client,
    ):
        alert = overfill(client)["id"]
        client.post("/api/actions/head-count", json={"zone": "hall", "count": 250})
        for name, keys in [("mark-false", {"seq": 0}), ("mark-false", {"seq": 2}), ("unmark-false", {})]:
            peer.publish(f"crowdtwin/test/actions/{name}", json.dumps({"alert": alert, **keys}))
        events = [json.loads(peer.receive(ALERTS).payload) for _ in range(5)]
        assert [(event["id"], event["state"], event["acknowledged"]) for event in events] == [
            (alert, "open", False),
            (alert, "update", False),
            (alert, "update", False),
            (alert, "close", True),
            (alert, "open", False),
        ]
        eventually(lambda: [kept["seq"] for kept in retained_alerts(broker)] == [4])
        refused = client.post("/api/actions/acknowledge", json={"alert": alert, "seq": 9})
        assert (refused.status_code, "its latest is 4" in refused.text) == (422, True)


def test_present_figures_need_no_event_and_the_record_keeps_the_worst(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "_REFRESH_INTERVAL", 0)
    with Mosquitto(tmp_path) as broker, live(tmp_path, mqtt=broker.settings) as client:
        alert = overfill(client)["id"]
        for count in (170, 140):
            client.post("/api/actions/head-count", json={"zone": "hall", "count": count})
        for path in ("/api/alerts", "/api/alerts/history"):
            (row,) = client.get(path).json()
            assert (row["seq"], row["people"], row["peak"]) == (0, 140, 170)
        eventually(lambda: [kept["people"] for kept in retained_alerts(broker)] == [140])

        client.post("/api/actions/head-count", json={"zone": "hall", "count": 2})
        client.post("/api/actions/mark-false", json={"alert": alert})
        table = client.get("/api/alerts/history?format=csv").content.decode("utf-8-sig")
        (row,) = csv.DictReader(table.splitlines())
        assert (row["worst"], row["people"], row["peak"]) == ("critical", "170", "170")
        assert row["message"].endswith(f"of 100 for {row['seconds_over']} s, with 170 people at most.")


def test_a_restart_clears_retained_alerts_that_are_over_and_keeps_those_that_are_not(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as peer:
        with live(tmp_path, state=tmp_path, mqtt=broker.settings) as client:
            alert = overfill(client)
        peer.publish(f"{OPEN}/long-over", '{"id": "long-over"}', retain=True)
        with live(tmp_path, state=tmp_path, mqtt=broker.settings):
            eventually(lambda: [kept["id"] for kept in retained_alerts(broker)] == [alert["id"]])


def test_alerts_wait_for_a_broker_that_is_away(tmp_path):
    broker = Mosquitto(tmp_path)
    with live(tmp_path, mqtt=broker.settings) as client:
        alert = overfill(client)
        client.post("/api/actions/mark-false", json={"alert": alert["id"]})
        eventually(lambda: client.get("/api/links").json()[-2]["waiting"] == 2)
        # Mosquitto logs each message that it takes, also before anyone could subscribe.
        broker.extra = "log_type all\n"
        with broker:
            eventually(lambda: (broker.folder / "log").read_text().count(f"'{ALERTS}'") == 2)


def test_a_mute_holds_back_alerts_until_it_is_lifted(tmp_path):
    with live(tmp_path) as client:
        client.post("/api/actions/mute", json={"zone": "hall", "seconds": 600, "by": "steward"})
        client.post("/api/observations", json={"zone": "hall", "count": 150})
        assert client.get("/api/alerts").json() == []
        (mute,) = client.get("/api/mutes").json()
        length = datetime.fromisoformat(mute["until"]) - datetime.fromisoformat(mute["time"])
        assert (mute["by"], length.total_seconds()) == ("steward", 600)
        client.post("/api/actions/mute", json={"zone": "hall", "seconds": 0})
        assert [alert["kind"] for alert in client.get("/api/alerts").json()] == ["capacity"]
        assert client.get("/api/mutes").json() == []


@pytest.mark.parametrize("failure", [500, 302])
def test_a_webhook_gets_every_event_in_order_and_its_secrets_stay_secret(
    tmp_path, monkeypatch, caplog, failure
):
    with webhook(failure) as (url, requests):
        monkeypatch.setenv("CROWDTWIN_WEBHOOK_URL", f"{url}/hunter2")
        monkeypatch.setenv("CROWDTWIN_WEBHOOK_TOKEN", "hunter3")
        with live(tmp_path, webhook={}) as client:
            client.post("/api/actions/test-alert", json={"by": "installer"})
            (alert,) = client.get("/api/alerts").json()
            client.post("/api/actions/mark-false", json={"alert": alert["id"]})
            failed, repeated, closed = (requests.get(timeout=TIMEOUT) for _ in range(3))
    assert alert["test"]
    assert failed == repeated == ("/hunter2", "Bearer hunter3", alert)
    assert closed[2]["state"] == "close"
    assert str(failure) in caplog.text
    assert "hunter" not in caplog.text


def test_a_subscriber_that_missed_everything_is_told_again_of_an_open_alert(tmp_path):
    with Mosquitto(tmp_path) as broker:
        with live(tmp_path, state=tmp_path, mqtt=broker.settings) as client:
            alert = overfill(client)
            eventually(lambda: retained_alerts(broker))
        with MqttClient(broker.port, ALERTS) as peer, live(tmp_path, state=tmp_path, mqtt=broker.settings):
            assert json.loads(peer.receive(ALERTS).payload) == alert


def test_what_a_killed_broker_had_acknowledged_is_sent_again(tmp_path):
    broker = Mosquitto(tmp_path)
    broker.persists = True
    with broker, live(tmp_path, mqtt=broker.settings) as client:
        with lasting_client(broker, "away", ALERTS):
            pass
        broker.save()
        with MqttClient(broker.port, ALERTS) as witness:
            client.post("/api/actions/mark-false", json={"alert": overfill(client)["id"]})
            witness.receive(ALERTS, lambda message: b'"close"' in message.payload)
        eventually(lambda: client.get("/api/links").json()[-2]["waiting"] == 0)
        broker.stop()
        broker.start()
        received = []
        with lasting_client(broker, "away", receive=received.append):
            eventually(lambda: {event["state"] for event in received} == {"open", "close"})


def test_an_alert_of_a_state_that_is_gone_is_closed(tmp_path):
    with Mosquitto(tmp_path) as broker:
        with live(tmp_path, mqtt=broker.settings) as client:
            alert = overfill(client)
            eventually(lambda: retained_alerts(broker))
        with MqttClient(broker.port, ALERTS) as peer, live(tmp_path, mqtt=broker.settings):
            close = json.loads(peer.receive(ALERTS).payload)
    assert (close["id"], close["seq"], close["state"]) == (alert["id"], 1, "close")


def test_the_environments_proxy_is_used_except_for_loopback(monkeypatch):
    with webhook() as (proxy, proxied), webhook() as (url, direct):
        monkeypatch.setenv("http_proxy", proxy.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "")
        for address in ("http://hook.invalid/far", f"{url}/near"):
            with post_json(address, [], Credentials(), timeout=TIMEOUT) as reply:
                assert reply.status_code == 204
    assert (proxied.get_nowait()[0], direct.get_nowait()[0]) == ("http://hook.invalid/far", "/near")
