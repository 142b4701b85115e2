import json
import math
import time

import pytest
from support.live import counts, live
from support.servers import Mosquitto, MqttClient, eventually
from support.sites import hall

PLACE = {"id": "a", "x": 5, "y": 5}
POISON = [
    *(PLACE | {"x": x} for x in (math.nan, math.inf, 1e308, 1e9, "NaN")),
    *({"zone": "room", "count": count} for count in (math.nan, -1, 1e12, 65_535)),
    {"door": "main", "in": 1e12, "out": 0},
    *(row | {"time": far} for row in (PLACE, {"zone": "room", "count": 90}) for far in (7e9, 1e18, math.nan)),
]
SITE = {"zones": [{"id": "room", "capacity": 100}], "doors": [{"id": "main", "into": "room"}]}


def rejected(client):
    return sum(source["rejected"] for source in client.get("/api/sources").json())


@pytest.mark.parametrize("transport", ["HTTP", "MQTT"])
def test_absurd_rows_are_refused_and_the_twin_runs_on_unharmed(tmp_path, transport):
    with (
        Mosquitto(tmp_path) as broker,
        MqttClient(broker.port) as peer,
        live(tmp_path, hall(), mqtt=broker.settings, **SITE) as client,
    ):
        eventually(lambda: client.get("/api/links").json()[0]["up"])
        client.post("/api/observations", json={"zone": "room", "count": 7})
        for row in POISON:
            if transport == "MQTT":
                peer.publish("crowdtwin/test/in/sensor", json.dumps(row))
            else:
                assert client.post("/api/observations", content=json.dumps(row)).status_code == 422, row
        eventually(lambda: rejected(client) == len(POISON))
        assert counts(client)["room"] == pytest.approx(7, abs=0.5)
        client.post("/api/observations", json=[PLACE, {"door": "main", "in": 2, "out": 0}])
        eventually(lambda: counts(client)["left"] == 1 and counts(client)["room"] == pytest.approx(9, abs=1))
        assert client.get("/api/alerts").json() == []


def test_a_sensors_own_format_cannot_bring_them_either(tmp_path):
    source = {"id": "gauge", "format": "generic", "zone": "room", "paths": {"count": "n", "time": "at"}}
    with live(tmp_path, sources=[source], **SITE) as client:
        client.post("/api/push/gauge", json={"n": 7, "at": time.time()})
        for count in (math.nan, -1, 1e12, 65_535):
            reply = client.post("/api/push/gauge", content=json.dumps({"n": count, "at": time.time()}))
            assert reply.json()["accepted"] == 0, count
        assert counts(client)["room"] == pytest.approx(7, abs=0.5)
        client.post("/api/push/gauge", json={"n": 8, "at": 7e9})
        client.post("/api/push/gauge", json={"n": 20, "at": time.time()})
        assert counts(client)["room"] == pytest.approx(20, abs=1)
