"""What a start makes of the files that a kill or a power cut has left."""

import json
import shutil
import subprocess
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.live import ROOMS, client_for, counts, live
from support.servers import Mosquitto, MqttClient, eventually
from support.sites import hall, write_site

from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.service.hosting import HostedSite
from crowdtwin.twin.service.mqtt.connection import MqttConnection
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import WorkerError, Workers
from crowdtwin.twin.site.reader import load_site

ONE = {"door": "main", "in": 1, "out": 0}
GATE = {"id": "gate", "format": "generic", "door": "main", "paths": {"in": "n", "time": "at"}}


def crashed(state, into):
    """A copy of a running twin's state. Another process makes it, as closing a file here would unlock it."""
    into.mkdir()
    subprocess.run(["cp", "-r", state / "test", into], check=True)
    return into


def send(client, path, body, **options):
    client.post(f"/api/{path}", json=body, **options).raise_for_status()


@pytest.mark.parametrize("is_killed", [True, False], ids=["from the journal", "from a checkpoint"])
def test_a_message_that_comes_again_after_a_crash_counts_once(tmp_path, is_killed):
    now = time.time()
    messages = [
        ("observations", ONE | {"time": now}, {}),
        ("observations", ONE | {"sequence": 7}, {}),
        ("observations", ONE, {"Idempotency-Key": "a"}),
        ("observations", ONE, {"Idempotency-Key": "b"}),
        ("push/gate", {"n": 1, "at": now + 3600}, {}),  # its clock is fast, so it is timed on arrival
    ]
    with live(tmp_path, state=tmp_path, sources=[GATE]) as client:
        for path, body, headers in messages:
            send(client, path, body, headers=headers)
        state = crashed(tmp_path, tmp_path / "crashed") if is_killed else tmp_path
    with live(tmp_path, state=state, sources=[GATE]) as client:
        assert counts(client)["hall"] == 5
        for path, body, headers in messages:
            send(client, path, body, headers=headers)
        assert counts(client)["hall"] == 5
        send(client, "observations", ONE)
        assert counts(client)["hall"] == 6


def test_baselines_and_half_heard_zones_outlive_a_crash(tmp_path):
    totals = GATE | {"paths": {"total_in": "@"}}
    areas = [{"id": name, "format": "generic", "zone": "annex", "paths": {"count": "@"}} for name in "ab"]
    with live(tmp_path, state=tmp_path, sources=[totals, *areas]) as client:
        for name, number in [("gate", 5000), ("gate", 5004), ("a", 3)]:
            send(client, f"push/{name}", number)
        state = crashed(tmp_path, tmp_path / "crashed")
    with live(tmp_path, state=state, sources=[totals, *areas]) as client:
        send(client, "push/gate", 5010)
        send(client, "push/b", 4)
        assert counts(client) == {"hall": 10, "annex": 7}


def test_actions_and_alerts_outlive_a_crash_also_into_a_changed_site(tmp_path):
    doors = [*ROOMS["doors"], {"id": "gone", "into": "annex"}]
    began = time.time()
    with live(tmp_path, state=tmp_path, doors=doors) as client:
        send(client, "actions/head-count", {"zone": "hall", "count": 150})
        (alert,) = client.get("/api/alerts").json()
        send(client, "actions/acknowledge", {"alert": alert["id"]})
        send(client, "actions/mute", {"zone": "annex", "seconds": 600})
        send(client, "actions/mode", {"mode": "event"})
        send(client, "actions/schedule", {"entries": [{"id": "show", "start": time.time() + 600}]})
        for door in ("main", "gone"):
            send(client, "actions/door", {"door": door, "state": "closed"})
            send(client, "observations", ONE | {"door": door})
        before = [client.get(f"/api/{path}").json() for path in ("alerts/history", "mutes", "schedule")]
        state = crashed(tmp_path, tmp_path / "crashed")
    with live(tmp_path, state=state) as client:
        assert counts(client)["hall"] == 151
        assert client.get("/api/situation").json() == {"mode": "event", "doors": {"main": "closed"}}
        after = [client.get(f"/api/{path}").json() for path in ("alerts/history", "mutes", "schedule")]
    # The hall is still over capacity, so this one figure runs on with the clock.
    assert before[0][0].pop("seconds_over") <= after[0][0].pop("seconds_over") <= time.time() - began + 0.5
    # Advice follows each twin's first forecast, whenever its worker has made that.
    del before[0][0]["advice"], after[0][0]["advice"]
    assert after == before


@pytest.mark.parametrize("topic", ["crowdtwin/test/in/counter", "gate"])
def test_what_was_stored_but_not_acknowledged_to_the_broker_counts_once(tmp_path, monkeypatch, topic):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as sensor:
        keys, withheld = {"mqtt": broker.settings, "sources": [GATE | {"topic": "gate"}]}, []
        with monkeypatch.context() as patch, live(tmp_path, state=tmp_path, **keys) as client:
            patch.setattr(
                MqttConnection, "ack", lambda connection, *_: withheld.append(connection.link.health.name)
            )
            eventually(lambda: client.get("/api/links").json()[0]["up"])
            for _ in range(3):
                sensor.publish(topic, json.dumps(ONE | {"n": 1}))
            eventually(lambda: withheld.count("MQTT input") == 3)
            state = crashed(tmp_path, tmp_path / "crashed")
        sensor.publish(topic, json.dumps(ONE | {"n": 1}))  # the same bytes, and another person
        sensor.publish("crowdtwin/test/in/last", '{"zone": "annex", "count": 9}')
        with live(tmp_path, state=state, **keys) as client:
            eventually(lambda: counts(client)["annex"])
            assert counts(client)["hall"] == 4


def test_a_dead_engine_leaves_counts_with_the_broker(tmp_path, monkeypatch):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as sensor:
        service = Service(
            load_site(write_site(tmp_path, mqtt=broker.settings, **ROOMS)), port=0, state=tmp_path
        )
        with (
            monkeypatch.context() as patch,
            suppress(WorkerError),
            service,
            client_for(service.url) as client,
        ):
            eventually(lambda: client.get("/api/links").json()[0]["up"])
            came, take = [], InputPipeline.take
            patch.setattr(HostedSite, "_supervise", lambda _: 1)  # as in the moment before its restart
            patch.setattr(Engine, "advance", lambda *_: 1 / 0)
            eventually(lambda: client.get("/api/occupancy").status_code == 503)
            patch.setattr(
                InputPipeline, "take", lambda *given, **named: came.append(1) or take(*given, **named)
            )
            sensor.publish("crowdtwin/test/in/counter", json.dumps(ONE))
            eventually(lambda: came)
        with live(tmp_path, state=tmp_path, mqtt=broker.settings) as client:
            assert eventually(lambda: counts(client)["hall"]) == 1


@pytest.fixture(scope="module")
def twenty_counts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("power")
    with live(folder, state=folder) as client:
        for _ in range(20):
            send(client, "observations", ONE)
        return load_site(folder / "site.yaml"), crashed(folder, folder / "crashed")


def people_in(site, state):
    with Store(state, site).opened(Workers()) as memory:
        engine = Engine(site, memory)
    engine.advance(time.time_ns() // 1000)
    return engine.snapshot().occupancy.value[0]


@settings(max_examples=15)
@given(share=st.floats(0, 1), is_cut=st.booleans())
def test_a_torn_log_gives_an_earlier_state(tmp_path_factory, twenty_counts, share, is_cut):
    """A power cut may lose or garble any part of what was not yet synced."""
    site, whole = twenty_counts
    state = shutil.copytree(whole, tmp_path_factory.mktemp("torn") / "state")
    log = state / "test" / "state.sqlite-wal"
    content = log.read_bytes()
    at = round(share * len(content))
    log.write_bytes(content[:at] + (b"" if is_cut else b"\xa5" * 512 + content[at + 512 :]))
    people = people_in(site, state)
    assert people == 20 if at == len(content) else not people > 20


def test_an_entry_that_cannot_be_worked_in_costs_only_itself(tmp_path, twenty_counts, monkeypatch, caplog):
    site, whole = twenty_counts
    faults, observe = [ZeroDivisionError()], ZoneLayer.observe

    def observe_badly(*arguments):
        if faults:
            raise faults.pop()
        observe(*arguments)

    monkeypatch.setattr(ZoneLayer, "observe", observe_badly)
    assert people_in(site, shutil.copytree(whole, tmp_path / "state")) == 19
    assert "ZeroDivisionError" in caplog.text


def test_tracks_are_neither_stored_nor_waited_for(tmp_path, monkeypatch):
    tracks = {"id": "someone-in-particular", "x": 5, "y": 5}
    source = GATE | {"door": "west", "place": {}, "paths": {"in": "n", "id": "id", "x": "x", "y": "y"}}
    with live(tmp_path, hall(), state=tmp_path, sources=[source]) as client:
        send(client, "observations", [tracks, ONE | {"door": "west"}])
        send(client, "push/gate", tracks | {"n": 1})
        store = Store(crashed(tmp_path, tmp_path / "crashed"), load_site(tmp_path / "site.yaml"))
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(5, "Input/output error")))
            assert client.post("/api/observations", json=ONE | {"door": "west"}).status_code == 503
            send(client, "observations", tracks)
    with store.database.reading() as connection:
        _, entries = store.journal.load(connection)
    assert [type(item).__name__ for entry in entries for item in entry.inputs] == [
        "DoorCounts",
        "DeviceReport",
    ]
    assert "someone-in-particular" not in repr(entries)
    assert "someone" not in repr(entries)
