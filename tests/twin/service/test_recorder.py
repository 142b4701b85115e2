import csv
import errno
import json
import os

import numpy as np
import pytest
from shapely import box
from support.counters import DAY, HALL, HOUR, MONDAY, visitors
from support.live import ROOMS, client_for, counts
from support.servers import eventually
from support.sites import door_count, feature, frame, hall, level, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import SECOND, TimeForm, microseconds
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outputs import recorder
from crowdtwin.twin.service.outputs.recorder import Recorder
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import HeadCount, Mode, SetMode
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings


class Run:
    """An engine and its recorder, driven as the service does but on a clock of the test's."""

    def __init__(self, folder, start, memory=None, days=7, **keys):
        self.site, self.folder = load_site(write_site(folder, **keys or HALL)), folder / "recordings"
        self.recorder = Recorder(self.folder, self.site, days)
        self.engine = Engine(self.site, memory)
        self.events, self.people = self.engine.advance(microseconds(start)), {}
        self.step(start)

    def step(self, until, *items):
        self.recorder.take(self.engine, items)
        for item in items:
            self.engine.submit(item)
        self.events += self.engine.advance(microseconds(until))
        row = next(iter(self.engine.snapshot().rows(TimeForm(self.site.timezone))))
        self.people[row.time] = row.count, row.low, row.high
        self.recorder.write()

    def files(self):
        self.recorder.take(self.engine, ())
        self.recorder.write(is_last=True)
        return sorted(self.folder.iterdir())


def replayed(site, files, every):
    """The hall's figures by time, the alert events, and the summary."""
    out = site.folder / "out"
    summary = replay_recordings(site, files, out, ReplayOptions(every=every, forecast=False))
    with (out / "occupancy.csv").open() as file:
        people = {
            row["time"]: tuple(float(row[key]) if row[key] else None for key in ("count", "low", "high"))
            for row in csv.DictReader(file)
            if row["zone"] == "hall"
        }
    return people, [*map(json.loads, (out / "alerts.jsonl").read_text().splitlines())], summary


@pytest.fixture(scope="module")
def two_days(tmp_path_factory):
    """A twin with eight days behind it hears late counts, a crowd and an operator."""
    folder, rows = tmp_path_factory.mktemp("shop"), visitors(10, seen=(1, 0.9))
    earlier = Engine(load_site(write_site(folder, **HALL)))
    for time, entered, left, _ in rows[:-96]:
        earlier.submit(door_count(time, "main", entered, left))
    earlier.advance(microseconds(start := rows[-97][0]))
    run = Run(folder, start + 1, earlier.memory())
    for time, entered, left, there in rows[-96:-1]:
        crowd = 150 * (time == MONDAY + 9 * DAY + 11 * HOUR)
        run.step(time)
        run.step(time + 9)
        # It waited in the inbox, so the engine is already past the time that it was received.
        run.step(time + 10, door_count(time, "main", entered + crowd, left, received=time + 5))
        if time == MONDAY + 8 * DAY + 14 * HOUR:
            run.step(time + 20, HeadCount(received=microseconds(time + 15), zone="hall", count=there))
        if time == MONDAY + 9 * DAY + 16 * HOUR:
            run.step(time + 20, SetMode(received=microseconds(time + 15), mode=Mode.EVENT))
    return run, run.files()


def test_a_replay_gives_the_same_estimates_and_alerts(two_days):
    run, files = two_days
    people, alerts, summary = replayed(run.site, files[::-1], 1800)
    assert (len(files), len(people), summary.rejected) == (2, 95, ())
    assert people == {time: run.people[time] for time in people}
    assert "surge" in {alert["kind"] for alert in alerts}
    form = TimeForm(run.site.timezone)
    assert alerts == json.loads(json.dumps([written(event, form) for event in run.events], default=vars))


def test_one_day_replays_alone_from_its_own_memory(two_days):
    run, files = two_days
    people, alerts, _ = replayed(run.site, files[1:], 1800)
    np.testing.assert_allclose([*people.values()], [run.people[time] for time in people], atol=0.5)
    opened = [event.id for event in run.events if event.state == "open" and event.kind == "surge"]
    assert [alert["id"] for alert in alerts if alert["state"] == "open"] == opened[-1:]


def test_late_tracks_and_a_crush_replay_the_same(tmp_path):
    run = Run(tmp_path, MONDAY, features=[*hall()[:3], feature("zone", box(0, 0, 30, 20), id="hall")])
    x, y = 0.38 * np.mgrid[40:49, 20:29].reshape(2, -1)
    for tick in range(1, 60):
        time, seen = MONDAY + tick / 2, 81 - tick % 7
        run.step(time - 0.1)
        run.step(time, frame(time - 0.3, range(seen), x[:seen], y[:seen], received=time - 0.1 * (tick % 3)))
    people, alerts, _ = replayed(run.site, run.files(), 0.5)
    assert len(people) == 59
    assert people == {time: run.people[time] for time in people}
    assert [(a["id"], a["seq"], a["kind"]) for a in alerts] == [(e.id, e.seq, e.kind) for e in run.events]
    assert "crush" in {alert["kind"] for alert in alerts}


def test_a_torn_tail_is_named_and_the_rest_replays(tmp_path):
    run = Run(tmp_path, MONDAY)
    for second in (1, 2, 3):
        run.step(MONDAY + second, level(MONDAY + second, "hall", second))
    [file] = run.folder.iterdir()
    os.truncate(file, file.stat().st_size - 5)
    people, _, summary = replayed(run.site, [file], 1)
    assert [figures[0] for figures in people.values()] == [1, 2]
    assert "cut short" in summary.rejected[0].first.cause


def fail(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "trouble", [(os, "fsync", fail), (recorder, "MIN_FREE_BYTES", 2**62), (recorder, "MAX_WAITING", -1)]
)
def test_a_full_or_slow_disk_pauses_the_recording_and_nothing_else(tmp_path, monkeypatch, trouble):
    run = Run(tmp_path, MONDAY)

    def minute(number):
        time = MONDAY + 60 * number
        run.step(time - 1)
        run.step(time, door_count(time, "main", number, 0))

    minute(1)
    with monkeypatch.context() as patch:
        patch.setattr(*trouble)
        minute(2)
        minute(3)
        assert (run.recorder.health().up, run.recorder.health().dropped) == (False, 2)
    for number in (4, 5, 6):
        minute(number)
    assert run.recorder.health().up
    people, _, _ = replayed(run.site, run.files(), 60)
    assert [figures[0] for figures in people.values()][-1] == sum(range(7))


def test_what_does_not_fit_a_changed_site_is_left_out(tmp_path):
    run = Run(tmp_path, MONDAY, **ROOMS)
    count = HeadCount(received=MONDAY * SECOND + 1, zone="annex", count=3)
    run.step(MONDAY + 1, count, level(MONDAY + 1, "hall", 5))
    people, _, summary = replayed(load_site(write_site(tmp_path, **HALL)), run.files(), 1)
    assert [*people.values()][-1][0] == 5
    assert "annex" in summary.rejected[0].first.cause


def test_a_recording_replays_with_nothing_that_overlaps_it(two_days, tmp_path):
    run, files = two_days
    (copy := tmp_path / "copy.ctrec").write_bytes(files[0].read_bytes())
    (table := tmp_path / "levels.csv").write_text("time,zone,count\n0,hall,1\n")
    for other, cause in ((copy, "overlap in time"), (table, "only on their own")):
        with pytest.raises(InputError, match=cause):
            replayed(run.site, [files[0], other], 60)


def test_the_service_records_only_when_asked_and_starts_from_what_it_remembered(tmp_path):
    site, state = load_site(write_site(tmp_path, **ROOMS)), tmp_path / "state"
    for folder, people in ((None, 40), (tmp_path / "recordings", 110)):
        with Service(site, port=0, state=state, record=folder) as service, client_for(service.url) as client:
            row = {"door": "main", "in": 70 if folder else 40, "out": 0}
            client.post("/api/observations", json=[row]).raise_for_status()
            eventually(lambda people=people, client=client: counts(client)["hall"] == people)
            client.post("/api/actions/test-alert", json={}).raise_for_status()
            live = eventually(lambda client=client: client.get("/api/alerts").json())
            taken = service.latest().time
            eventually(lambda taken=taken, service=service: service.latest().time > taken + SECOND // 10)
    [file] = tmp_path.rglob("*.ctrec")
    assert file.parent.stat().st_mode & 0o777 == 0o700
    figures, alerts, _ = replayed(site, [file], 0.05)
    assert [*figures.values()][-1][0] == 110
    assert {alert["id"] for alert in alerts} & {alert["id"] for alert in live}


def test_recordings_expire_but_not_other_sites_files_or_renamed_ones(tmp_path):
    run = Run(tmp_path, MONDAY + HOUR, days=2)
    (first,) = run.files()
    others = [first.with_name(name) for name in ("evidence.ctrec", first.name.replace("test-", "test-2-"))]
    for other in others:
        other.write_bytes(first.read_bytes())
    for hours in range(2, 49):
        run.step(MONDAY + hours * HOUR)
    assert first in run.files()
    run.step(MONDAY + 49 * HOUR + 1)
    assert first not in run.files()
    assert (len(run.files()), all(other.exists() for other in others)) == (4, True)

    later = Run(tmp_path, MONDAY + 30 * DAY)
    assert len(later.files()) == 3
