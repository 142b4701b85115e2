import time

import pytest
from support.live import live
from support.servers import InfluxDB, VictoriaMetrics, eventually

# Each breaks line protocol if it is written as it stands.
ODD_NAMES = {'a, b="c"': 'a, b="c"', "back\\, slash\\": "back%5C, slash%5C", "Saal ü 1": "Saal ü 1"}


def waiting(client):
    return sum(link["waiting"] for link in client.get("/api/links").json())


def test_points_wait_for_influxdb_1_and_arrive_with_their_own_times(tmp_path):
    influx = InfluxDB(tmp_path)
    zones = [{"id": name} for name in (*ODD_NAMES, "unseen")]
    keys = {"zones": zones, "doors": [], "forecast": {"horizons": [900]}}
    with live(tmp_path, influxdb=influx.settings | {"every": 0.2}, **keys) as client:
        client.post("/api/observations", json=[{"zone": name, "count": 5} for name in ODD_NAMES])
        eventually(lambda: waiting(client) and client.get("/api/links").json()[0]["up"] is False)
        away_until = time.time()
        with influx:
            forecasts = eventually(lambda: influx.query("SELECT * FROM forecast WHERE known = 1"))
            eventually(lambda: client.get("/api/links").json()[0]["up"])
            occupancy = influx.query("SELECT * FROM occupancy")
    assert occupancy[0]["time"] / 1e6 < away_until
    assert {row["zone"] for row in occupancy} == {*ODD_NAMES.values(), "unseen"}
    for row in occupancy:
        if row["zone"] == "unseen":
            assert (row["count"], row["basis"], row["known"]) == (None, "unknown", 0)
    assert occupancy[-1]["site"] == "test"
    assert [row["count"] for row in occupancy if row["known"]][-1] == pytest.approx(5, abs=0.5)
    assert forecasts[0]["horizon"] == "900"
    assert (forecasts[0]["time"] - occupancy[0]["time"]) / 1e6 == pytest.approx(900, abs=60)


def test_presence_and_one_point_for_each_half_hour_of_the_day_reach_influxdb(tmp_path):
    with InfluxDB(tmp_path) as influx, live(tmp_path, influxdb=influx.settings | {"every": 0.2}) as client:
        eventually(lambda: influx.query("SELECT * FROM day WHERE zone = 'hall' AND known = 0"))
        client.post("/api/observations", json={"zone": "hall", "count": 5})
        day = eventually(lambda: influx.query("SELECT * FROM day WHERE known = 1"))
        presence = eventually(lambda: influx.query("SELECT * FROM presence WHERE known = 1"))
        points = influx.query("SELECT * FROM day WHERE zone = 'hall'")
        annex = influx.query("SELECT * FROM presence WHERE zone = 'annex'")
    assert {(row["zone"], row["count"], row["time"] % 1_800_000_000) for row in day} == {("hall", 5, 0)}
    assert len(points) in (48, 49)  # the second forecast has replaced the first, but for a time now past
    assert {(one["zone"], one["horizon"], one["occupied"], one["chance"]) for one in presence} == {
        ("hall", "1800", 1, 1)
    }
    assert {(row["occupied"], row["known"]) for row in annex} == {(None, 0)}


def test_the_2_x_route_reaches_victoriametrics(tmp_path):
    zones = [{"id": name} for name in ODD_NAMES]
    with (
        VictoriaMetrics(tmp_path) as victoria,
        live(tmp_path, influxdb=victoria.settings | {"every": 0.2}, zones=zones, doors=[]) as client,
    ):
        client.post("/api/observations", json=[{"zone": name, "count": 5} for name in ODD_NAMES])
        eventually(lambda: len(victoria.export("occupancy_count")) >= 3 and victoria.export("forecast_count"))
        series = victoria.export("occupancy_count")
        client.post("/api/actions/test-alert", json={"zone": min(ODD_NAMES)})
        (alert,) = eventually(lambda: victoria.export("alert_test"))
    assert (alert["metric"]["state"], alert["values"]) == ("open", [1])
    assert {one["metric"]["zone"] for one in series} == set(ODD_NAMES.values())
    assert series[0]["values"][-1] == pytest.approx(5, abs=0.5)


def test_the_wrong_route_is_explained_and_the_token_is_not_shown(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CROWDTWIN_INFLUXDB_TOKEN", "hunter2")
    with InfluxDB(tmp_path) as influx, live(tmp_path, influxdb={"url": influx.url}) as client:
        problem = eventually(lambda: client.get("/api/links").json()[0]["problem"])
    assert "set `database`" in problem
    assert "hunter2" not in problem + caplog.text
