import json
import resource

import pytest
from support.harness import SITE, Twin
from support.live import ROOMS, counts, live
from support.servers import LOOPBACK, Mosquitto, MqttClient, eventually, free_port
from support.sites import write_site

from crowdtwin.twin.service.store import writer
from crowdtwin.twin.service.store.database import Database

ONE = {"door": "main", "in": 1, "out": 0}


def limit_files(twin, size):
    """The system then refuses every write past that size, as it does on a full disk."""
    resource.prlimit(twin.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def spooled(state):
    with Database(state / "test").reading() as connection:
        return {output for (output,) in connection.execute("SELECT output FROM spool")}


def test_a_disk_that_takes_nothing_stops_acknowledgements_and_no_alert(tmp_path):
    broker = Mosquitto(tmp_path)
    broker.extra = "log_type all\n"

    def acknowledged():
        return (broker.folder / "log").read_text().count(f"Received PUBACK from {SITE}/in ")

    with (
        broker,
        MqttClient(broker.port, f"{SITE}/alerts") as peer,
        Twin(write_site(tmp_path, mqtt=broker.settings, **ROOMS)) as twin,
    ):
        eventually(lambda: twin.links["MQTT input"]["up"])
        limit_files(twin, 0)
        for _ in range(3):  # the sender tries again
            reply = twin.client.post("/api/observations", json=ONE)
            assert (reply.status_code, "not stored" in reply.text) == (503, True)
        peer.publish(f"{SITE}/in/counter", json.dumps(ONE | {"in": 120}))
        assert json.loads(peer.receive(f"{SITE}/alerts").payload)["people"] == 121
        assert not twin.post("actions/mode", {"mode": "evacuation"})
        assert twin.get("situation")["mode"] == "evacuation"
        assert "cannot be written to" in twin.links["state folder"]["problem"]
        assert (acknowledged(), twin.client.get("/healthz").status_code) == (0, 200)

        limit_files(twin, resource.RLIM_INFINITY)
        eventually(acknowledged)
        assert twin.post("observations", ONE)
        twin.stop()
        twin.start()
        assert (counts(twin.client)["hall"], twin.get("situation")["mode"]) == (121, "evacuation")
        assert len(twin.get("alerts/history")) == 1


def test_metrics_make_way_for_alerts_and_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "RETRY_AFTER", 0.05)
    monkeypatch.setattr(writer, "LOW_SPACE_PERIOD", 0.2)
    away = {"url": f"http://{LOOPBACK}:{free_port()}", "every": 0.1}
    with live(tmp_path, state=tmp_path, influxdb=away) as client:
        eventually(lambda: spooled(tmp_path) == {"InfluxDB metrics"})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(writer, "MIN_FREE_BYTES", 2**80)
            problem = eventually(lambda: client.get("/api/links").json()[-1]["problem"])
            assert "metrics and history are not being stored" in problem
            assert client.post("/api/observations", json=ONE).status_code == 200
            assert client.post("/api/actions/test-alert", json={}).status_code == 200
            assert spooled(tmp_path) == {"InfluxDB alerts"}
        eventually(lambda: len(spooled(tmp_path)) == 2 and client.get("/api/links").json()[-1]["up"])
