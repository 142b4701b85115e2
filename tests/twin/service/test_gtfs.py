"""From a timetable and a local server of live updates to the engine's schedule."""

import time
from datetime import UTC, datetime

import pytest
from support.gtfs import FeedServer, message, update, write_feed
from support.live import ROOMS, live
from support.servers import eventually
from support.sites import write_site
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.service.inputs import gtfs
from crowdtwin.twin.site.reader import load_site

NOW = int(time.time())
YESTERDAY = f"{datetime.fromtimestamp(NOW - 86_400, UTC):%Y%m%d}"
STOPS = [{"stop": "central", "platform": 2, "zone": "annex"}, {"stop": "central", "door": "main"}]
PLANNED = {"past": (-10, "main"), "first": (60, "main"), "second": (90, "main"), "third": (120, "annex")}


def write_today(folder, planned=PLANNED):
    """Trains that call so many minutes from now, on yesterday's service alone."""
    times = ["trip_id,arrival_time,departure_time,stop_id,stop_sequence"]
    for trip, (minutes, place) in planned.items():
        for number, stop in enumerate(["west", "c1" if place == "main" else "c2"]):
            seconds = 86_400 + NOW % 86_400 + 60 * (minutes - 5 + 5 * number)
            times.append(
                f"{trip},{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02},,{stop},{number}"
            )
    write_feed(
        folder / "rail.zip",
        agency="agency_timezone\nUTC",
        calendar=None,
        calendar_dates=f"service_id,date,exception_type\nonce,{YESTERDAY},1",
        trips="\n".join(["route_id,service_id,trip_id", *(f"ic,once,{trip}" for trip in planned)]),
        stop_times="\n".join(times),
    )


def feeds(stops=STOPS, **realtime):
    feed = {"id": "rail", "timetable": "rail.zip", "stops": stops}
    return [feed | {"realtime": {"every": 0.1, **realtime}} if realtime else feed]


def calls(client):
    return {
        entry["id"].split(":")[2].split("@")[0]: (
            (datetime.fromisoformat(entry["start"]).timestamp() - NOW) / 60,
            entry["door"] or entry["zone"],
        )
        for entry in client.get("/api/schedule", params={"from": NOW - 3600}).json()
    }


def link(client, name):
    (site,) = client.get("/api/sites").json()
    return next(one for one in site["links"] if one["name"] == name)


def problem(client, name="gtfs-realtime rail"):
    return link(client, name)["problem"] or ""


def disrupted(age=0):
    return message(
        update("past", delay=120),
        update("first", {"stop_sequence": 0, "departure": {"delay": 420}}),
        update("second", schedule_relationship="CANCELED"),
        update("third", {"stop_sequence": 1, "stop_time_properties": {"assigned_stop_id": "c1"}}),
        update("extra", {"stop_id": "c2", "arrival": {"time": NOW + 1800}}, schedule_relationship="NEW"),
        timestamp=int(time.time()) - age,
    )


DISRUPTED = {"past": (-8, "main"), "extra": (30, "annex"), "first": (67, "main"), "third": (120, "main")}
FALLEN_BACK = PLANNED | {"past": (-8, "main")}


def test_live_updates_reach_the_schedule_and_a_stale_or_failing_feed_falls_back(tmp_path):
    write_today(tmp_path)
    with FeedServer() as server, live(tmp_path, gtfs=feeds(url=server.url, stale_after=2)) as client:
        eventually(lambda: calls(client) == PLANNED)
        server.content = disrupted
        eventually(lambda: calls(client) == DISRUPTED and link(client, "gtfs-realtime rail")["up"])
        server.content = lambda: disrupted(age=600)
        eventually(lambda: calls(client) == FALLEN_BACK)
        assert problem(client) == "its message is over 2 s old; the timetable is used"
        server.content = disrupted
        eventually(lambda: calls(client) == DISRUPTED)
        server.status = 503
        eventually(lambda: calls(client) == FALLEN_BACK)
        assert problem(client) == "the server answers 503; the timetable is used"


def test_a_short_failure_keeps_the_delays_and_a_restart_leaves_none_behind(tmp_path):
    write_today(tmp_path)
    with FeedServer() as server, live(tmp_path, state=tmp_path, gtfs=feeds(url=server.url)) as client:
        server.content = disrupted
        eventually(lambda: calls(client) == DISRUPTED)
        server.content = lambda: b"<html>"
        eventually(lambda: "its last message is used" in problem(client))
        assert calls(client) == DISRUPTED
    with live(tmp_path, state=tmp_path, gtfs=feeds()) as client:
        eventually(lambda: calls(client) == PLANNED)
    with live(tmp_path, state=tmp_path) as client:
        eventually(lambda: calls(client) == {})


def test_a_new_timetable_is_taken_up_and_a_broken_one_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(gtfs, "POLL_INTERVAL", 0.05)
    write_today(tmp_path)
    with live(tmp_path, gtfs=feeds()) as client:
        eventually(lambda: calls(client) == PLANNED)
        (tmp_path / "rail.zip").write_bytes(b"half a download")
        eventually(lambda: "stays as it was" in problem(client, "gtfs rail"))
        assert calls(client) == PLANNED
        write_today(tmp_path, {"new": (45, "main")})
        eventually(lambda: calls(client) == {"new": (45, "main")} and link(client, "gtfs rail")["up"])


def test_secrets_come_from_the_environment_and_reach_the_server_alone(tmp_path, monkeypatch, caplog):
    write_today(tmp_path)
    with FeedServer() as server:
        server.status = 403
        monkeypatch.setenv("CROWDTWIN_GTFS_RAIL_URL", f"{server.url}?key=hush-1")
        with (
            pytest.raises(InputError, match="set CROWDTWIN_GTFS_RAIL_TOKEN"),
            live(tmp_path, gtfs=feeds(header="x-key")),
        ):
            pass
        monkeypatch.setenv("CROWDTWIN_GTFS_RAIL_TOKEN", "hush-2")
        with live(tmp_path, gtfs=feeds(header="x-key")) as client:
            eventually(lambda: "403" in problem(client))
            assert "hush" not in client.get("/api/sites").text + caplog.text
    path, headers = server.requests[0]
    assert (path, headers["x-key"], headers["Authorization"]) == ("/trips?key=hush-1", "hush-2", None)


def test_a_replay_has_the_timetable_of_its_own_days(tmp_path):
    write_feed(tmp_path / "rail.zip")
    site = load_site(write_site(tmp_path, gtfs=feeds([{"stop": "c1", "door": "main"}]), **ROOMS))
    monday = int(datetime(2027, 3, 1, tzinfo=UTC).timestamp()) * 10**6
    entries = load_schedule(site, monday, monday + 10 * 86_400 * 10**6).entries
    assert [entry.id[26:28] for entry in entries] == [
        "01",
        "03",
        "04",
        "05",
        "06",
        "08",
        "09",
        "10",
        "11",
        "12",
    ]
    first = entries[0]
    minutes = [(moment - monday) / 60e6 for moment in (first.start, first.end)]
    assert (minutes, first.kind, first.title, first.door) == ([440, 442], "train", "IC East, fast", "main")


@pytest.mark.parametrize(
    ("place", "planned", "status", "said"),
    [
        (STOPS[0], PLANNED, 0, "is usable"),
        (STOPS[0], {"past": (-10, "annex")}, 0, "is it out of date?"),
        ({"stop": "central", "platform": 3, "door": "main"}, PLANNED, 1, "has no platform '3'"),
        ({"stop": "Central", "door": "main"}, PLANNED, 1, "did you mean its id, 'central'?"),
        ({"stop": "central", "door": "mian"}, PLANNED, 1, "did you mean 'main'?"),
    ],
)
def test_check_reads_the_timetable(tmp_path, place, planned, status, said):
    write_today(tmp_path, planned)
    result = CliRunner().invoke(app, ["check", str(write_site(tmp_path, gtfs=feeds([place]), **ROOMS))])
    assert (bool(result.exit_code), said in result.output) == (status, True)
