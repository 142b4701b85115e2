"""Sources that send slowly, or many frames at a time."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import box
from support.sites import feature, frame, hall, write_site

from crowdtwin.ingest.observations import VelocityField
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings

STEP = 0.2
BATCH = 25
STAMPS = ["timed", "untimed in one message", "untimed one by one"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    features = [
        *hall(60, 20),
        feature("coverage", box(0, 0, 50, 20), id="camera"),
        feature("coverage", box(50, 0, 60, 20), id="other"),
    ]
    return load_site(write_site(tmp_path_factory.mktemp("hall"), features))


def stream(seconds, flee_at=np.inf):
    """Frames of people who walk east in five lanes. For 2 s from `flee_at`, those near (20, 10) run."""
    rng = np.random.default_rng(0)
    number = np.arange(300)
    place = 48 - number * 0.4 + 1j * (3 + number % 5 * 3.5)
    velocity = wanted = np.full(len(number), 1.2 + 0j)
    for step in range(1, round(seconds / STEP) + 1):
        now = step * STEP
        away = place - (20 + 10j)
        if abs(now - flee_at) < STEP / 2:
            wanted = np.where(abs(away) < 5, 3.5 * away / abs(away), 1.2)
        elif now > flee_at + 2:
            wanted = 1.2
        velocity = velocity + (wanted - velocity) * 0.6
        place = place + velocity * STEP
        shown = (place.real > 0.5) & (place.real < 49.9)
        x, y = rng.normal([place.real[shown], place.imag[shown]], 0.02)
        yield frame(now, number[shown], x, y)


def batched(frames, stamp):
    for index, one in enumerate(frames):
        sent = microseconds((index // BATCH + 1) * BATCH * STEP)
        received = sent + index % BATCH * 12_000 * (stamp == "untimed one by one")
        yield replace(one, received=received, time=one.time if stamp == "timed" else received)


def engine_with(site, frames):
    engine = Engine(site)
    for one in frames:
        engine.submit(one)
    return engine


@pytest.mark.parametrize("stamp", STAMPS)
def test_batches_give_the_count_and_the_speeds_of_their_last_frame(site, stamp):
    frames = list(stream(45))
    engine = engine_with(site, batched(frames, stamp))
    for second in range(16, 45):
        events = engine.advance(second * SECOND + SECOND // 2)
        snapshot = engine.snapshot()
        assert snapshot.occupancy.value[0] == pytest.approx((frames[-1].x < 30).sum(), rel=0.1)
        assert np.median(snapshot.people.vx[snapshot.people.seen]) == pytest.approx(1.2, abs=0.05)
        assert [event.kind for event in events if event.kind != "sensor"] == []


@pytest.mark.parametrize("beside_a_live_camera", [False, True])
@pytest.mark.parametrize("stamp", STAMPS)
def test_a_dispersal_that_is_over_by_the_end_of_its_batch_is_found(site, stamp, beside_a_live_camera):
    others = [frame(n * STEP, ["a"], [55], [5], source="other") for n in range(200) if beside_a_live_camera]
    engine = engine_with(site, [*batched(stream(40, flee_at=30.4), stamp), *others])
    opened = [e for e in engine.advance(40 * SECOND) if e.state == "open" and e.kind != "sensor"]
    assert [(event.kind, event.time // SECOND) for event in opened] == [("dispersal", 35)]


def packed(seconds, density):
    row, column = (axis.ravel() - 4 for axis in np.indices((9, 9)))
    spots = 15 + 10j + (column + row % 2 / 2 + 1j * row * 3**0.5 / 2) * (2 / 3**0.5 / density) ** 0.5
    return frame(seconds, np.arange(81), spots.real, spots.imag)


@pytest.mark.parametrize("interval", [0.2, 1, 3, 10, 60])
def test_a_crush_is_one_alert_within_seconds_at_any_frame_rate(site, interval):
    times = np.arange(0, max(6 * interval, 20), interval)
    engine = engine_with(site, [packed(now, 7) for now in times])
    events = [event for event in engine.advance(microseconds(times[-1])) if event.kind == "crush"]
    assert [event.state for event in events if event.state != "update"] == ["open"]
    assert events[0].time <= 2 * SECOND


@pytest.mark.parametrize("interval", [3, 60])
def test_a_slow_source_raises_no_crush_in_a_still_crowd_under_the_limit(site, interval):
    engine = engine_with(site, [packed(n * interval, 5.4) for n in range(6)])
    assert "crush" not in [event.kind for event in engine.advance(5 * interval * SECOND)]


@pytest.mark.parametrize(("interval", "is_slow"), [(0.2, False), (2.5, False), (3, True), (60, True)])
def test_checks_that_a_source_is_too_slow_for_are_named_with_the_rate_they_need(site, interval, is_slow):
    engine = engine_with(site, [packed(n * interval, 1) for n in range(4)])
    engine.advance(microseconds(3 * interval))
    notice = engine.snapshot().checks_off.get("camera", "")
    assert all((part in notice) == is_slow for part in (f"every {interval:g} s, so dispersal", "every 2.5 s"))


@pytest.mark.parametrize("stamp", STAMPS)
def test_neither_batches_nor_an_outage_are_a_slow_rate(site, stamp):
    engine = engine_with(site, [one for one in batched(stream(25), stamp) if not 10e6 < one.received < 20e6])
    for second in range(26):
        engine.advance(second * SECOND)
        assert engine.snapshot().checks_off == {}


def test_a_camera_too_slow_for_optical_flow_says_so(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, cameras=[{"id": "camera"}])))
    nothing = {"velocity": np.zeros((0, 0, 2), np.float32), "moving": np.zeros((0, 0), np.float32)}
    for time in range(0, 8 * SECOND, 2 * SECOND):
        engine.submit(VelocityField(source="camera", time=time, received=time, size=(64, 48), **nothing))
    engine.advance(6 * SECOND)
    assert "needs one every 1 s" in engine.snapshot().checks_off["camera"]


def test_a_replay_of_a_slow_source_finds_the_crush_and_names_the_checks_that_were_off(site, tmp_path):
    frames = [packed(3 * n, 7) for n in range(5)]
    rows = [
        f"{f.time / SECOND},{id},{x},{y}" for f in frames for id, x, y in zip(f.ids, f.x, f.y, strict=True)
    ]
    (tmp_path / "tracks.csv").write_text("\n".join(["time,id,x,y", *rows]))
    summary = replay_recordings(
        site, [tmp_path / "tracks.csv"], tmp_path / "out", ReplayOptions(forecast=False)
    )
    assert summary.alerts == {"crush": 1}
    assert ["positions every 3 s" in notice for notice in summary.checks_off] == [True]
