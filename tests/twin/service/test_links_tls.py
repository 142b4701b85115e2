import json
import queue
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography.hazmat.primitives import serialization
from support.certificates import Authority, TlsInfluxDB, TlsMosquitto
from support.live import counts, live
from support.servers import LOOPBACK, TIMEOUT, MqttClient, eventually, free_port
from support.sites import write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links import credentials
from crowdtwin.twin.service.links.tls import client_context
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.settings.service import InfluxSettings, MqttSettings, TlsSettings, WebhookSettings

ELSEWHERE = "broker.invalid"  # only ever judged by its name; nothing connects to it


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def link(client, name):
    """A link's state, once it has been tried."""

    def tried():
        links = client.get("/api/links").json()
        return next((one for one in links if name in one["name"] and one["up"] is not None), None)

    return eventually(tried)


def test_counts_and_alerts_cross_a_broker_that_wants_a_client_certificate(tmp_path, authority):
    broker = TlsMosquitto(tmp_path).secure(free_port(), *authority.issue(), clients=authority)
    authority.issue("twin")
    mqtt = {"port": broker.tls_port, "tls": {"ca": "ca.pem", "certificate": "twin.pem", "key": "twin.key"}}
    with (
        broker,
        MqttClient(broker.port, "crowdtwin/test/alerts") as peer,
        live(tmp_path, mqtt=mqtt) as client,
    ):
        assert link(client, "MQTT input")["up"]
        peer.publish("crowdtwin/test/in/counter", '{"zone": "hall", "count": 7}')
        eventually(lambda: counts(client)["hall"] == pytest.approx(7, abs=0.5))
        client.post("/api/actions/test-alert", json={})
        assert json.loads(peer.receive("crowdtwin/test/alerts").payload)["test"]


@pytest.mark.parametrize(
    ("issued", "tls", "problem"),
    [
        ({}, True, "not trusted"),
        ({}, {"ca": "other/ca.pem"}, "not trusted"),
        ({"name": "another.invalid"}, {"ca": "ca.pem"}, "mismatch"),
        ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, {"ca": "ca.pem"}, "expired"),
        ({}, {"ca": "ca.pem"}, "client certificate"),
        ({}, False, "may want TLS"),
    ],
)
def test_a_broker_and_a_twin_that_cannot_trust_each_other_say_why(tmp_path, authority, issued, tls, problem):
    Authority(tmp_path / "other")
    broker = TlsMosquitto(tmp_path).secure(free_port(), *authority.issue(**issued), clients=authority)
    with broker, live(tmp_path, mqtt={"port": broker.tls_port, "tls": tls}) as client:
        assert problem in link(client, "MQTT input")["problem"]


def test_influxdb_is_written_with_a_password_and_only_when_it_is_trusted(tmp_path, authority, monkeypatch):
    monkeypatch.setenv("CROWDTWIN_INFLUXDB_PASSWORD", "right horse")
    with TlsInfluxDB(tmp_path, authority, "right horse") as influx:
        settings = influx.settings | {"username": "twin", "every": 0.2}
        with live(tmp_path, influxdb=settings) as client:
            assert "not trusted" in link(client, "InfluxDB")["problem"]
        with live(tmp_path, influxdb=settings | {"tls": {"ca": "ca.pem"}}) as client:
            assert link(client, "InfluxDB")["up"]
            assert influx.ask("SELECT * FROM occupancy")
        monkeypatch.setenv("CROWDTWIN_INFLUXDB_PASSWORD", "wrong horse")
        with live(tmp_path, influxdb=settings | {"tls": {"ca": "ca.pem"}}) as client:
            assert link(client, "InfluxDB")["problem"].endswith("answered 401")


@contextmanager
def webhook(authority):
    """Yields its address, and a queue of the Authorization headers that it gets."""
    heard = queue.SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            heard.put(self.headers["Authorization"])
            self.send_response_only(204)
            self.end_headers()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*authority.issue())
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://{LOOPBACK}:{server.server_port}/alerts", heard
        server.shutdown()


def test_the_webhook_gets_its_token_only_when_it_is_trusted(tmp_path, authority, monkeypatch):
    monkeypatch.setenv("CROWDTWIN_WEBHOOK_TOKEN", "hunter2")
    with webhook(authority) as (url, heard):
        with live(tmp_path, webhook={"url": url}) as client:
            client.post("/api/actions/test-alert", json={})
            assert "not trusted" in link(client, "webhook")["problem"]
        assert heard.empty()
        with live(tmp_path, webhook={"url": url, "tls": {"ca": "ca.pem"}}) as client:
            client.post("/api/actions/test-alert", json={})
            assert heard.get(timeout=TIMEOUT) == "Bearer hunter2"


@pytest.mark.parametrize(
    ("variable", "value", "kind", "keys"),
    [
        ("MQTT_PASSWORD", "hunter2", MqttSettings, {"host": ELSEWHERE, "username": "twin"}),
        ("INFLUXDB_TOKEN", "hunter2", InfluxSettings, {"url": f"http://{ELSEWHERE}"}),
        ("INFLUXDB_PASSWORD", "hunter2", InfluxSettings, {"url": f"http://{ELSEWHERE}", "username": "twin"}),
        ("WEBHOOK_TOKEN", "hunter2", WebhookSettings, {"url": f"http://{ELSEWHERE}"}),
        ("WEBHOOK_URL", f"http://{ELSEWHERE}/hunter2", WebhookSettings, {}),
    ],
)
def test_no_secret_goes_to_another_machine_in_the_clear(tmp_path, monkeypatch, variable, value, kind, keys):
    prepare = {
        MqttSettings: credentials.for_broker,
        InfluxSettings: credentials.for_influxdb,
        WebhookSettings: credentials.for_webhook,
    }[kind]
    monkeypatch.setenv(f"CROWDTWIN_{variable}", value)
    with pytest.raises(InputError, match=f"{variable} would go .* unencrypted") as refusal:
        prepare(kind(**keys), tmp_path)
    assert "hunter2" not in str(refusal.value)
    assert prepare(kind(**keys, trusted_network=True), tmp_path)


@pytest.mark.parametrize(
    ("keys", "port", "uses_tls"),
    [({}, 1883, False), ({"tls": True}, 8883, True), ({"tls": {}}, 8883, True), ({"port": 8883}, 8883, True)],
)
def test_the_brokers_port_and_tls_imply_each_other(tmp_path, keys, port, uses_tls):
    settings = load_site(write_site(tmp_path, mqtt=keys)).settings.mqtt
    assert (settings.address[1], settings.uses_tls) == (port, uses_tls)


@pytest.mark.parametrize(
    ("tls", "cause"),
    [
        ({"verify": False}, "no key 'verify'"),
        ({"key": "twin.key"}, "needs its `certificate`"),
        ({"certificate": "a.pem", "key": "-----BEGIN hunter2"}, "give the paths"),
    ],
)
def test_faulty_tls_keys_are_refused(tmp_path, tls, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_site(write_site(tmp_path, mqtt={"tls": tls}))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"ca": "lost.pem"}, "cannot read .*lost.pem"),
        ({"ca": "twin.key"}, "twin.key holds no certificate"),
        ({"certificate": "twin.pem"}, "twin.pem and its key cannot be used"),
        ({"certificate": "ca.pem", "key": "twin.key"}, "belongs to it"),
    ],
)
def test_an_unusable_file_is_named(tmp_path, authority, files, cause):
    authority.issue("twin")
    with pytest.raises(InputError, match=cause):
        client_context(TlsSettings(**files), tmp_path)


def test_an_encrypted_key_is_opened_from_the_environment(tmp_path, authority, monkeypatch):
    _, key = authority.issue("twin")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    opened = serialization.load_pem_private_key(key.read_bytes(), None)
    key.write_bytes(opened.private_bytes(*form, serialization.BestAvailableEncryption(b"hunter2")))
    settings = TlsSettings(ca="ca.pem", certificate="twin.pem", key="twin.key")
    with pytest.raises(InputError, match="encrypted: set CROWDTWIN_KEY_PASSWORD"):
        client_context(settings, tmp_path)
    monkeypatch.setenv("CROWDTWIN_KEY_PASSWORD", "hunter2")
    assert client_context(settings, tmp_path).check_hostname
