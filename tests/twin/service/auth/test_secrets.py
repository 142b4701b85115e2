"""Secrets and people's ids are planted, and then looked for wherever the service writes."""

import logging
import re
import signal
import socket
import ssl
import time
from urllib.parse import quote

import numpy as np
import pytest
from support.access import TOKENS, VARIABLES, bearer
from support.certificates import Authority
from support.live import address_in, client_for, launched, live, program, said_until
from support.servers import LOOPBACK, TIMEOUT, InfluxDB, Mosquitto, eventually, free_port
from support.sites import hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.recordings.journal import Journal
from crowdtwin.twin.service.inputs import cameras
from crowdtwin.twin.service.links.secrets import Secret, redacting_handler
from crowdtwin.twin.service.status import without_secrets
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION

CRASHING = """
import os, signal
from crowdtwin.twin.engine.engine import Engine

def crash(*_):
    raise RuntimeError(sorted(value for value in os.environ.values() if "planted" in value))

signal.signal(signal.SIGUSR1, lambda *_: setattr(Engine, "advance", crash))
"""


def stored_in(folder):
    """The bytes of every file, and what the compressed ones hold."""
    parts = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        parts += [path.name.encode(), path.read_bytes()]
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                parts += [array.tobytes() for array in arrays.values()]
        elif path.suffix == ".ctrec":
            parts += Journal.open(path, max_version=FORMAT_VERSION)
    return b"".join(parts).replace(b"\0", b"")  # NumPy keeps text as UTF-32


def test_no_secret_reaches_a_log_a_reply_a_recording_or_the_state(tmp_path, monkeypatch):
    away = f"{LOOPBACK}:{free_port()}"
    secrets = VARIABLES | {
        "CROWDTWIN_MQTT_PASSWORD": "planted for the broker",
        "CROWDTWIN_INFLUXDB_TOKEN": "planted-for-influxdb",
        "CROWDTWIN_WEBHOOK_TOKEN": "planted-for-the-webhook",
        "CROWDTWIN_WEBHOOK_URL": f"http://{away}/planted-path",
        "CROWDTWIN_CAMERA_PASSWORD": "planted/for@the\\camera",
    }
    for variable, secret in secrets.items():
        monkeypatch.setenv(variable, secret)
    kept = tmp_path / "kept"
    with Mosquitto(tmp_path) as broker, InfluxDB(tmp_path) as influx:
        site = write_site(
            tmp_path,
            zones=[{"id": "hall"}],
            mqtt=broker.settings | {"username": "twin"},
            influxdb={"url": influx.url},
            webhook={},
            cameras=[{"id": "camera", "url": f"rtsp://me:{{password}}@{away}/"}],
        )
        options = ["--port=0", "--state", kept, "--record", kept]
        with launched([*program(CRASHING), "serve", site, *options]) as process:
            said = exercise(process)
    assert "Traceback" in said
    assert "RuntimeError(['[secret]', " in said
    assert list(kept.glob("*.ctrec"))
    found = said + stored_in(kept).decode("latin-1")
    assert not re.findall("planted|token-for-these", found)


def exercise(process):
    """Use each secret and read each reply, then make the engine die. Returns all that was said."""
    said = said_until(process, "is live at")
    with client_for(address_in(said)) as client:
        replies = [
            client.post("/api/session", json={"token": TOKENS["operate"]}),
            client.post("/api/actions/test-alert", json={}),
            client.post(
                "/api/observations", params={"token": TOKENS["send"]}, json={"zone": "hall", "count": 1}
            ),
            client.post("/api/push/unknown", params={"token": TOKENS["send"]}),
            client.post("/api/reload", headers=bearer("view")),
        ]
        eventually(lambda: sum(link["up"] is False for link in client.get("/api/links").json()) >= 3)
        paths = client.get("/openapi.json").json()["paths"]
        replies += [client.get(path) for path in ("/", "/setup", *paths)]
        process.send_signal(signal.SIGUSR1)
        said += said_until(process, "RuntimeError([")
        eventually(lambda: "RuntimeError" in client.get("/api/sites").text)  # the service runs on
    process.terminate()
    said += process.stdout.read()
    process.wait(TIMEOUT)
    return said + "".join(f"{reply.headers.raw}{reply.text}" for reply in replies)


def test_the_log_hides_a_secret_in_each_spelling(monkeypatch):
    monkeypatch.setenv("CROWDTWIN_MQTT_PASSWORD", "a b\\c/d")
    secret = Secret.MQTT_PASSWORD.read()
    record = logging.makeLogRecord(
        {"msg": f"{secret} {secret!r} {quote(secret, safe='')} /x?token=wrong&a=1"}
    )
    assert redacting_handler().format(record).endswith(" [secret] '[secret]' [secret] /x?token=[secret]&a=1")


@pytest.mark.parametrize(
    "section", [{"influxdb": {"url": "http://me:hunter2@127.0.0.1:8086"}}, {"mqtt": {"password": "hunter2"}}]
)
def test_a_password_in_the_site_file_is_refused_and_not_repeated(tmp_path, section):
    with pytest.raises(InputError, match="password") as refusal:
        load_site(write_site(tmp_path, **section))
    assert "hunter2" not in str(refusal.value)


def test_a_cameras_password_goes_to_another_machine_only_over_tls_or_a_trusted_network(monkeypatch):
    monkeypatch.setenv("CROWDTWIN_CAMERA_PASSWORD", "hunter2")
    address = "://me:{password}@camera.invalid/"
    with pytest.raises(InputError, match="unencrypted"):
        cameras._address(CameraEntry(id="gate", url=f"rtsp{address}"))
    assert cameras._address(CameraEntry(id="gate", url=f"rtsps{address}"))
    assert cameras._address(CameraEntry(id="gate", url=f"rtsp{address}", trusted_network=True))


@pytest.mark.parametrize(("trusted", "heard"), [("own", b"OPTIONS"), ("other", None)])
def test_a_cameras_certificate_is_verified(tmp_path, monkeypatch, trusted, heard):
    authorities = {name: Authority(tmp_path / name) for name in ("own", "other")}
    monkeypatch.setenv("CROWDTWIN_CAMERA_CA", str(authorities[trusted].pem))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*authorities["own"].issue())
    listener = socket.create_server((LOOPBACK, 0))
    listener.settimeout(TIMEOUT)
    camera = {"id": "gate", "url": f"rtsps://{LOOPBACK}:{listener.getsockname()[1]}/"}
    with live(tmp_path, cameras=[camera]), listener:
        try:
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                assert connection.recv(7) == heard
        except ssl.SSLError:
            assert heard is None


def test_no_track_is_stored_unless_it_is_recorded(tmp_path):
    with live(tmp_path, hall(), state=tmp_path / "state") as client:
        for step in range(8):
            walker = {"id": "planted-person", "x": 5 + step / 10, "y": 5}
            client.post("/api/observations", json=[walker, {"door": "west", "in": 1, "out": 0}])
            time.sleep(0.1)
        client.post("/api/observations", json=walker | {"x": 5000})
        client.post("/api/actions/test-alert", json={"zone": "left", "by": "planted-operator"})
        running = stored_in(tmp_path / "state")
    stored = running + stored_in(tmp_path / "state")
    assert b"planted-operator" in stored  # so the search does find what is there
    assert b"planted-person" not in stored


def test_a_long_cause_is_cut_only_after_its_secret_is_hidden(monkeypatch):
    monkeypatch.setenv("CROWDTWIN_MQTT_PASSWORD", "a-password-across-the-cut")
    bulkhead = Bulkhead("link")
    with bulkhead:
        raise OSError("x" * 280 + Secret.MQTT_PASSWORD.read())
    assert without_secrets(bulkhead.failure).cause.endswith("x[secret]")
