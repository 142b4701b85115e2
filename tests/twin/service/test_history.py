import csv
import time

import pytest
from support.live import ROOMS, live

from crowdtwin.twin.service.runtime import checkpointer

FORMULA = "=SUM(A1:A9)"


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """A twin whose run before this one had a full hall, and two tests of which one was marked false."""
    folder = tmp_path_factory.mktemp("history")
    zones = [*ROOMS["zones"], {"id": FORMULA}]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpointer, "SAMPLE_INTERVAL", 0.02)
        with live(folder, state=folder, zones=zones) as client:
            client.post("/api/observations", json={"zone": "hall", "count": 150})
            for zone in (FORMULA, "annex"):
                client.post("/api/actions/test-alert", json={"zone": zone})
            last = client.get("/api/alerts").json()[-1]
            client.post("/api/actions/mark-false", json={"alert": last["id"], "by": "Süd gate"})
            time.sleep(0.3)
        with live(folder, state=folder, zones=zones[::-1]) as client:
            yield client


def zones_found(client, **search):
    return [row["zone"] for row in client.get("/api/alerts/history", params=search).json()]


def test_each_incident_is_one_row_and_the_newest_comes_first(restarted):
    closed, test, full = restarted.get("/api/alerts/history").json()
    assert (closed["state"], closed["closed"], closed["seq"]) == ("close", closed["time"], 1)
    assert (test["test"], full["worst"], full["closed"]) == (True, "critical", None)
    events = restarted.get(f"/api/alerts/{closed['id']}/events").json()
    assert [event["state"] for event in events] == ["open", "close"]
    assert restarted.get("/api/alerts/none/events").status_code == 404
    assert zones_found(restarted, limit=1, before=closed["id"]) == [FORMULA]


@pytest.mark.parametrize(
    ("search", "zones"),
    [
        ({"q": "SÜD false"}, ["annex"]),
        ({"q": "%"}, []),
        ({"kind": "capacity"}, ["hall"]),
        ({"severity": "warning"}, ["annex", FORMULA]),
        ({"zone": FORMULA}, [FORMULA]),
        ({"to": "2020-01-01"}, []),
        ({"from": "2100-01-01", "kind": "capacity"}, ["hall"]),  # it is still open
        ({"from": "2100-01-01", "zone": "annex"}, []),
    ],
)
def test_incidents_can_be_searched(restarted, search, zones):
    assert zones_found(restarted, **search) == zones


@pytest.mark.parametrize("path", ["/api/alerts/history", "/api/history"])
def test_a_spreadsheet_runs_nothing_in_an_export(restarted, path):
    text = restarted.get(path, params={"format": "csv"}).content.decode("utf-8-sig")
    assert {row["zone"] for row in csv.DictReader(text.splitlines())} == {"hall", "annex", f"'{FORMULA}"}


def test_a_zones_past_outlives_a_restart_and_a_silent_zone_stays_unknown(restarted):
    rows = restarted.get("/api/history", params={"step": 600}).json()
    assert {row["peak"] for row in rows if row["zone"] == "hall"} == {None, 150}
    assert {(row["count"], row["basis"]) for row in rows if row["zone"] == "annex"} == {(None, "unknown")}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"zone": "hal"}, "no zone 'hal'"),
        ({"from": "soon"}, "`from` is 'soon'"),
        ({"from": 9, "to": 5}, "after"),
        ({"from": 0, "step": 1}, "longer `step`"),
    ],
)
def test_a_faulty_question_is_refused_with_its_cause(restarted, query, cause):
    reply = restarted.get("/api/history", params=query)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
