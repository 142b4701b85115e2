import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.live import counts, live
from support.servers import eventually, free_port
from support.sites import hall
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app
from crowdtwin.twin.forecast.what_if import WhatIfJob
from crowdtwin.twin.service.http import what_if


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with live(tmp_path_factory.mktemp("hall"), hall(), forecast={"budget": 100_000}) as client:
        yield client


@pytest.fixture
def client(service):
    """Twenty people stand in the left half."""
    service.post(
        "/api/observations", json=[{"id": n, "x": 3 + n // 5 * 2, "y": 5 + n % 5 * 2} for n in range(20)]
    )
    return service


def command(client, *arguments):
    return CliRunner().invoke(app, ["what-if", "--url", str(client.base_url), *arguments])


def total(outcome, horizon):
    return sum(row["count"] for row in outcome["occupancy"] if row["horizon"] == horizon)


def test_an_evacuation_clears_the_hall_and_leaves_the_live_twin_alone(client):
    changed = client.post("/api/what-if", json={"evacuate": True, "horizons": [2, 200]}).json()["changed"]
    assert total(changed, 2) >= 10  # half stand 6 m or more from the door, and the nearest five only 2 m
    assert total(changed, 200) < 1
    assert 2 < changed["time_to_clear"]["seconds"] < 200
    assert changed["peak_density"][-1]["density"] > 0
    assert client.get("/api/situation").json() == {"mode": "normal", "doors": {}}
    assert 200 not in {row["horizon"] for row in client.get("/api/forecast").json()}


def test_one_over_the_cost_limit_can_be_shortened(client, monkeypatch):
    monkeypatch.setattr(what_if, "MAX_COST", 500 * 10)
    for horizons, kept in (([2, 8, 200], {2, 8}), ([200], {10})):
        reply = client.post("/api/what-if", json={"evacuate": True, "horizons": horizons, "shorten": True})
        assert {row["horizon"] for row in reply.json()["changed"]["occupancy"]} == kept


def test_the_command_adds_a_surge_beside_the_unchanged_forecast(client):
    reply = json.loads(command(client, "--surge=west=100", "--over=20", "--horizons=20", "--json").stdout)
    assert total(reply["changed"], 20) > total(reply["unchanged"], 20) + 50


def test_the_command_prints_a_table(client):
    table = command(client, "--close=west", "--evacuate", "--horizons=10,200").stdout
    assert all(word in table for word in ("What if", "left", "Peak density", "Time to clear"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--close=wset"], "did you mean 'west'"),
        (["--surge=west"], "DOOR=PEOPLE"),
        (["--evacuate", "--horizons=soon"], "horizons"),
        (["--surge=west=100000"], "cost limit"),
        (["--evacuate", "--horizons=86400"], "cost limit"),
        (["--evacuate", "--site=other"], "no site 'other'"),
        ([], "at least one"),
    ],
)
def test_a_faulty_question_is_refused_with_its_cause(client, arguments, cause):
    result = command(client, *arguments)
    assert result.exit_code != 0
    assert cause in result.output


def test_the_command_says_when_no_twin_is_running():
    result = CliRunner().invoke(app, ["what-if", "--evacuate", f"--url=http://127.0.0.1:{free_port()}"])
    assert (result.exit_code, "start `crowdtwin serve`" in result.output) == (1, True)


def test_a_slow_what_if_turns_away_a_second_and_holds_up_nothing_else(tmp_path, monkeypatch):
    begun, release, run = threading.Event(), threading.Event(), WhatIfJob.run
    monkeypatch.setattr(what_if, "_QUEUE_TIMEOUT", 0)
    with live(tmp_path) as client:
        monkeypatch.setattr(WhatIfJob, "run", lambda *given: begun.set() or (release.wait() and run(*given)))
        first = threading.Thread(target=client.post, args=["/api/what-if"], kwargs={"json": {}})
        first.start()
        try:
            assert begun.wait(60)
            assert client.post("/api/what-if", json={}).status_code == 503
            client.post("/api/observations", json={"zone": "hall", "count": 5})
            assert counts(client)["hall"] == pytest.approx(5, abs=0.5)
        finally:
            release.set()
            first.join()
        assert client.post("/api/what-if", json={}).status_code == 200


def test_the_command_meters_a_door_for_a_time(client):
    edits = "--surge=west=100", "--over=10", "--meter=west=30", "--for=40", "--horizons=30,60", "--json"
    flows = json.loads(command(client, *edits).stdout)["changed"]["flows"]
    metered, free = (row["count"] for row in flows if (row["place"], row["direction"]) == ("west", "in"))
    assert metered == pytest.approx(15, abs=3)
    assert free > 50


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        ({"kind": "meter", "at": "west"}, "give `per_minute`"),
        ({"kind": "hold", "at": "wets"}, "did you mean 'west'"),
        ({"kind": "hold", "at": "west", "share": 0.5}, "`share` belongs to the kind divert"),
        ({"kind": "divert", "at": "west", "share": 0.5, "to": "west"}, "the same door"),
        ({"kind": "hold", "at": "west", "seconds": 0}, "its length above 0"),
        ({"kind": "hold", "at": "west", "secnods": 5}, "secnods"),
    ],
)
def test_a_faulty_measure_is_refused_in_a_what_if_and_as_an_action(client, measure, cause):
    for path, body in (("what-if", {"measures": [measure]}), ("actions/take-measure", measure)):
        reply = client.post(f"/api/{path}", json=body)
        assert (reply.status_code, cause in reply.text) == (422, True), reply.text


def test_a_measure_is_listed_until_it_is_lifted(client):
    client.post("/api/actions/take-measure", json={"kind": "meter", "at": "west", "per_minute": 20})
    assert [(one["at"], one["per_minute"]) for one in client.get("/api/measures").json()] == [("west", 20)]
    client.post("/api/actions/lift-measures", json={"at": "west"})
    assert client.get("/api/measures").json() == []


def test_a_what_if_can_be_cancelled(client):
    with ThreadPoolExecutor() as pool:
        request = {"id": "mine", "surges": [{"door": "west", "people": 2000}], "horizons": [900]}
        asked = pool.submit(client.post, "/api/what-if", json=request)
        eventually(lambda: client.post("/api/what-if/cancel", json={"id": "mine"}).json()["cancelled"])
        assert asked.result().status_code == 409
    assert client.post("/api/what-if/cancel", json={"id": "mine"}).json() == {"cancelled": False}
