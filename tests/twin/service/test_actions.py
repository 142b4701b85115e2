import json
import time
from datetime import UTC, datetime

import pytest
from support.live import counts, live
from support.servers import Mosquitto, MqttClient, eventually

TOMORROW = int(time.time()) + 86_400


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
def client(tmp_path_factory, broker):
    with live(tmp_path_factory.mktemp("site"), mqtt=broker.settings) as client:
        eventually(lambda: all(link["up"] for link in client.get("/api/links").json()[:3]))
        yield client


@pytest.fixture(params=["HTTP", "MQTT"])
def tell(request, client, broker):
    """Send an action by one transport. Gives the reply, with `ok` and `via`."""
    via = request.param
    with MqttClient(broker.port, "crowdtwin/test/replies") as peer:

        def tell(name, **body):
            if via == "MQTT":
                peer.publish(f"crowdtwin/test/actions/{name}", json.dumps(body))
                return json.loads(peer.receive("crowdtwin/test/replies").payload) | {"via": via}
            headers = {"Content-Type": "application/json"}
            reply = client.post(f"/api/actions/{name}", content=json.dumps(body), headers=headers)
            assert reply.status_code in (200, 422)
            return reply.json() | {"ok": reply.is_success, "via": via}

        yield tell


def test_mode_and_doors_are_followed_at_once(tell, client):
    for mode, state in (("evacuation", "out_only"), ("event", "closed")):
        assert tell("mode", mode=mode)["ok"]
        assert tell("door", door="main", state=state)["ok"]
        assert client.get("/api/situation").json() == {"mode": mode, "doors": {"main": state}}
    tell("mode", mode="normal")
    tell("door", door="main", state="open")


def test_a_head_count_overrules_the_counters_and_says_who_and_when(tell, client):
    client.post("/api/observations", json={"door": "main", "in": 20, "out": 0})
    reply = tell("head-count", zone="hall", count=12, by="front desk")
    assert counts(client)["hall"] == pytest.approx(12, abs=0.5)
    assert reply["by"] == "front desk"
    assert datetime.fromisoformat(reply["time"]).timestamp() == pytest.approx(time.time(), abs=60)
    anonymous = tell("head-count", zone="hall", count=12)
    assert anonymous["by"] == anonymous["via"]


def test_a_schedule_entry_is_added_moved_and_cancelled(tell, client):
    talk = {"id": "talk", "start": iso(TOMORROW), "end": TOMORROW + 3600, "zone": "hall", "people": 80}
    assert tell("schedule", entries=[talk])["ok"]
    assert tell("schedule", entries=[{"id": "talk", "start": TOMORROW + 600}])["ok"]
    (entry,) = client.get("/api/schedule").json()
    assert (entry["start"], entry["end"]) == (iso(TOMORROW + 600), iso(TOMORROW + 4200))
    assert (entry["zone"], entry["people"]) == ("hall", 80)
    assert tell("schedule", cancel=["talk"])["ok"]
    assert client.get("/api/schedule").json() == []


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("mode", {"mode": "panic"}, "evacuation"),
        ("mode", {"mode": "event", "by": "\ud800"}, ""),
        ("door", {"door": "mian", "state": "closed"}, "did you mean 'main'"),
        ("head-count", {"zone": "hall", "count": float("nan")}, "count"),
        ("head-count", {"zone": "hall", "count": 1, "zome": "annex"}, "zome"),
        ("schedule", {"entries": [{"id": "a", "start": TOMORROW}, {"id": "b"}]}, "needs a `start`"),
        ("schedule", {"entries": [{"id": "a", "start": TOMORROW, "end": 0}]}, "ends before"),
        ("schedule", {"entries": [{"id": "a", "start": TOMORROW * 1000}]}, "not milliseconds"),
        ("schedule", {"cancel": ["nothing"]}, "not in the schedule"),
        ("acknowledge", {"alert": "1"}, "no open or recently closed alert"),
        ("mute", {"seconds": 1e9}, "out of range"),
        ("mute", {"seconds": 60, "kind": "noise"}, "dispersal"),
        ("test-alert", {"zone": "attic"}, "no zone 'attic'"),
    ],
)
def test_a_faulty_action_is_refused_with_its_cause_and_changes_nothing(tell, client, name, body, cause):
    before = [client.get(path).json() for path in ("/api/situation", "/api/schedule")]
    reply = tell(name, **body)
    assert not reply["ok"]
    assert cause in reply["detail"]
    assert [client.get(path).json() for path in ("/api/situation", "/api/schedule")] == before


def test_a_retained_action_is_not_carried_out(tmp_path, broker):
    with MqttClient(broker.port, "crowdtwin/later/replies") as peer:
        peer.publish("crowdtwin/later/actions/mode", '{"mode": "evacuation"}', retain=True)
        with live(tmp_path, name="later", mqtt=broker.settings) as client:
            assert "retained" in json.loads(peer.receive("crowdtwin/later/replies").payload)["detail"]
            assert client.get("/api/situation").json()["mode"] == "normal"


@pytest.mark.parametrize("body", [{"data": {"mode": "event"}}, {"json": []}, {}])
def test_a_body_that_is_no_json_object_is_explained(client, body):
    assert "Content-Type" in client.post("/api/actions/mode", **body).json()["detail"]
