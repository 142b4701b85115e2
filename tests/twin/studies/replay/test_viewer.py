import csv
import re
import socket
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support.browser import chromium, open_page
from support.live import client_for, counts, interrupt, launched, program, said_until
from support.servers import TIMEOUT, eventually
from support.sites import level, write_site
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import DAY, SECOND, microseconds
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outputs.recorder import Recorder
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings
from crowdtwin.twin.studies.replay.runner import engine_at
from crowdtwin.twin.studies.replay.viewer import ReplayService, ViewerOptions

ROOM = {"zones": [{"id": "room", "capacity": 20}], "doors": [{"id": "main", "into": "room"}]}
FILLING = [(60 * minute, minute) for minute in range(41)]  # one more person each minute
FASTEST = 100_000


def room(folder, rows=FILLING, **keys):
    site = load_site(write_site(folder, **ROOM, **keys))
    (folder / "levels.csv").write_text("time,zone,count\n" + "".join(f"{t},room,{n}\n" for t, n in rows))
    return site, [folder / "levels.csv"]


@contextmanager
def shown(site, files, **options):
    with (
        ReplayService(site, files, ViewerOptions(port=0, **options)) as viewer,
        client_for(viewer.url) as client,
    ):
        yield viewer, client


def test_it_ends_on_the_last_moment_with_the_alerts_that_the_reports_give(tmp_path):
    site, files = room(tmp_path)
    summary = replay_recordings(site, files, tmp_path / "out", ReplayOptions(forecast=False))
    with shown(site, files, speed=FASTEST, forecast=False) as (viewer, client):
        assert viewer.wait_for_end() == ()
        playing = client.get("/api/replay").json()
        assert playing == {"speed": FASTEST, "first": 0, "last": 2400, "time": 2400, "ended": True}
        assert counts(client) == {"room": 40}
        assert [row["kind"] for row in client.get("/api/alerts/history").json()] == ["capacity"]
    assert summary.alerts == {"capacity": 1}


def test_a_late_start_has_the_history_before_it_and_then_goes_at_its_speed(tmp_path):
    with shown(*room(tmp_path), speed=1, since=1200 * SECOND) as (_, client):
        playing = client.get("/api/replay").json()
        assert 1200 <= playing["time"] < 1200 + TIMEOUT
        assert not playing["ended"]
        eventually(lambda: client.get("/api/replay").json()["time"] > playing["time"])
        query = {"from": 0, "to": 1140, "step": 60}
        eventually(
            lambda: [row["count"] for row in client.get("/api/history", params=query).json()] == [*range(19)]
        )
        eventually(lambda: client.get("/api/forecast").json())


def test_seconds_from_zero_read_as_the_time_into_the_recording(tmp_path):
    with shown(*room(tmp_path, timezone="America/New_York"), speed=FASTEST) as (viewer, client):
        viewer.wait_for_end()
        assert client.get("/api/occupancy").json()[0]["time"] == "1970-01-01T00:40:00+00:00"


def test_a_long_pause_is_not_waited_for(tmp_path):
    rows = [(0, 3), (300 * DAY // SECOND, 5)]
    with shown(*room(tmp_path, rows), speed=20_000) as (viewer, client):
        eventually(lambda: viewer.playing().ended)
        assert counts(client) == {"room": 5}


def test_it_takes_no_input_or_action_but_answers_a_what_if_also_after_the_end(tmp_path):
    with shown(*room(tmp_path), speed=FASTEST) as (viewer, client):
        viewer.wait_for_end()
        for path in ("observations", "push/a", "actions/mode", "reload", "setup/site"):
            reply = client.post(f"/api/{path}", json=[{"zone": "room", "count": 1}])
            assert (reply.status_code, "replay" in reply.json()["detail"]) == (409, True)
        assert client.get("/setup").status_code == 409
        assert client.post("/api/what-if", json={"evacuate": True}).status_code == 200
        assert counts(client) == {"room": 40}
        eventually(lambda: client.get("/api/forecast").json())


def test_the_page_says_that_it_is_a_replay_and_that_it_has_ended(tmp_path):
    site, files = room(tmp_path)
    with chromium() as browser:
        for speed, label in ((2, "Replay ×2"), (FASTEST, "Replay ended")):
            with shown(site, files, speed=speed) as (viewer, _), open_page(browser, viewer.url) as page:
                expect(page.get_by_role("banner")).to_contain_text(label)
                expect(page.get_by_role("link", name="Set up")).to_have_count(0)


def test_the_sites_outputs_hear_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as broker:
        site, files = room(tmp_path, mqtt={"host": "127.0.0.1", "port": broker.getsockname()[1]})
        with shown(site, files, speed=FASTEST) as (viewer, client):
            viewer.wait_for_end()
            assert client.get("/api/alerts").json()
        broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            broker.accept()


def test_it_is_behind_the_guard(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDTWIN_VIEW_TOKEN", token := "Vq3kXw9LmZp27RtYb8NcHs5JdGf4Ua6E")
    with shown(*room(tmp_path)) as (_, client):
        assert client.get("/api/replay").status_code == 401
        assert client.get("/api/replay", headers={"Authorization": f"Bearer {token}"}).json()["speed"] == 120


def test_a_recording_of_the_service_plays_too(tmp_path):
    site, start = room(tmp_path)[0], 1_700_000_000
    engine, recorder = Engine(site), Recorder(tmp_path / "recordings", site)
    engine.advance(microseconds(start))
    for minute in range(1, 6):
        recorder.take(engine, [observation := level(start + 60 * minute, "room", minute)])
        engine.submit(observation)
        engine.advance(observation.time)
    recorder.take(engine, ())
    recorder.write(is_last=True)
    with shown(site, list((tmp_path / "recordings").iterdir()), speed=FASTEST) as (viewer, client):
        viewer.wait_for_end()
        assert counts(client) == {"room": 5}


def test_the_engine_at_a_time_has_taken_nothing_later(tmp_path):
    site, files = room(tmp_path)
    for time, count in ((600, 10), (659, 10), (None, 40)):
        engine, causes = engine_at(site, files, time and time * SECOND)
        assert (engine.now, engine.snapshot().occupancy.value[0], causes) == (
            (time or 2400) * SECOND,
            count,
            (),
        )
    with pytest.raises(InputError, match="before the first"):
        engine_at(site, files, -1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "give --out"),
        (["--serve", "--report"], "give --out"),
        (["--serve", "--speed", "0"], "--speed is 0"),
        (["--serve", "--speed", "nan"], "--speed is nan"),
        (["--out", "x", "--speed", "2"], "--speed is for --serve"),
        (["--serve", "--from", "9999"], "--from is after"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, cause):
    result = CliRunner().invoke(app, ["replay", str(tmp_path), str(room(tmp_path)[1][0]), *options])
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_the_command_writes_its_reports_plays_and_stops_cleanly(tmp_path):
    options = [
        *room(tmp_path)[1],
        "--serve",
        "--port=0",
        "--speed=5000",
        "--horizons=600",
        "--every=600",
        "--out",
        tmp_path / "out",
    ]
    with launched([*program(), "replay", tmp_path, *options]) as process:
        with client_for(re.search(r"http://\S+", said_until(process, "has ended"))[0]) as client:
            eventually(lambda: [row["horizon"] for row in client.get("/api/forecast").json()] == [600])
        interrupt(process)
    assert len(list(csv.DictReader((tmp_path / "out/occupancy.csv").read_text().splitlines()))) == 5
