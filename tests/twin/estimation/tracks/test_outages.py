"""One of three cameras fails over a full zone, and comes back."""

from functools import cache

import numpy as np
import pytest
from shapely import box
from support.sites import door_count, feature, frame, write_site

from crowdtwin.ingest.observations import VelocityField
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Basis

STEP = 0.4
FAILS = 44  # s
RETURNS = 76  # s
VIEWS = {"first": (0, 10), "middle": (10, 30), "last": (36, 50)}
ZONES = {"lobby": (0, 10), "hall": (10, 30), "passage": (30, 36), "exit": (36, 50)}
LOBBY, HALL, PASSAGE, EXIT = range(4)
SPEEDS = {"standing": 0.0, "queueing": 0.15, "walking": 1.2}


def make_site(folder, *more, **keys):
    features = [
        feature("floor", box(0, 0, 50, 10)),
        feature("door", box(0, 0, 0.5, 10), id="in"),
        feature("door", box(49.5, 0, 50, 10), id="out"),
        *(feature("zone", box(a, 0, b, 10), id=name) for name, (a, b) in ZONES.items()),
        *(feature("coverage", box(a, 0, b, 10), id=name) for name, (a, b) in VIEWS.items()),
        *more,
    ]
    return load_site(write_site(folder, features, **keys))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("corridor"))


def places(now, speed):
    """Five people to each metre, so 100 in the hall. Those who stand are there alone."""
    number = np.arange(1100)
    x, y = 49.9 - 0.2 * number + speed * now, 1 + number % 5 * 2.0
    present = (x > 0) & (x < 50) if speed else (x > 10) & (x < 30)
    return number[present], x[present], y[present]


def run(engine, speed, until, *, counted=(), start=0):
    """A snapshot every 2 s, when each (door, in, out) of `counted` is also reported."""
    rng = np.random.default_rng(0)
    snapshots = {}
    for step in range(round(start / STEP), round(until / STEP) + 1):
        now = step * STEP
        ids, x, y = places(now, speed)
        for source, (a, b) in VIEWS.items():
            if source != "middle" or not FAILS < now < RETURNS:
                seen = (x >= a) & (x < b)
                noisy = rng.normal([x[seen], y[seen]], 0.02)
                engine.submit(frame(now, ids[seen], *noisy, source=source))
        if step % 5 == 0:
            for door, entered, left in counted:
                engine.submit(door_count(now, door, entered, left))
            engine.advance(microseconds(now))
            snapshots[round(now)] = engine.snapshot()
    return snapshots


@pytest.fixture(scope="module")
def outage(site):
    return cache(lambda crowd: run(Engine(site), SPEEDS[crowd], RETURNS + 16))


@pytest.mark.parametrize("crowd", SPEEDS)
def test_the_count_is_held_with_a_widening_band_then_unknown_then_measured_again(outage, crowd):
    snapshots = outage(crowd)
    figures = {now: snapshot.occupancy for now, snapshot in snapshots.items()}
    held = [figures[now] for now in range(FAILS + 4, FAILS + 18, 2)]
    assert [one.value[HALL] for one in held] == pytest.approx([100] * len(held), abs=3)
    assert {one.basis[HALL] for one in held} == {Basis.INFERRED}
    assert (np.diff([one.high[HALL] - one.low[HALL] for one in held]) > 0).all()
    assert {figures[now].basis[HALL] for now in range(FAILS + 20, RETURNS, 2)} == {Basis.UNKNOWN}
    for now in range(RETURNS, RETURNS + 16, 2):
        assert (figures[now].basis[HALL], figures[now].value[HALL]) == (
            Basis.MEASURED,
            pytest.approx(100, abs=6),
        )

    for now in range(FAILS, RETURNS + 16, 2):
        for zone in (LOBBY, EXIT):
            assert figures[now].value[zone] == pytest.approx(figures[FAILS].value[zone], abs=8)
        assert {alert.kind for alert in snapshots[now].alerts} <= {"sensor"}


def test_an_unseen_zone_beyond_the_failed_view_neither_fills_nor_empties(outage):
    figures = {now: one.occupancy for now, one in outage("walking").items()}
    for now in (FAILS, FAILS + 8, FAILS + 16, RETURNS + 16):
        assert figures[now].value[PASSAGE] == pytest.approx(30, abs=7)
    assert figures[FAILS + 30].basis[PASSAGE] == Basis.UNKNOWN


def test_people_keep_their_keys_through_an_outage(outage):
    snapshots = outage("standing")
    assert snapshots[RETURNS].people.key.tolist() == snapshots[FAILS].people.key.tolist()


@pytest.fixture(scope="module")
def counted_site(tmp_path_factory):
    zones = [{"id": "hall", "capacity": 150}]
    doors = [{"id": "gate", "into": "hall"}]
    return make_site(tmp_path_factory.mktemp("counted"), zones=zones, doors=doors)


def test_counters_that_agreed_with_the_tracks_carry_on_from_their_count(counted_site):
    """The counter was not there when the first 100 came."""
    engine = Engine(counted_site)
    run(engine, 0, FAILS + 10, counted=[("gate", 0, 0)])
    figures = run(engine, 0, FAILS + 30, counted=[("gate", 1, 0)], start=FAILS + 10.4)[FAILS + 30].occupancy
    assert (figures.basis[HALL], figures.value[HALL]) == (Basis.INFERRED, pytest.approx(110, abs=2))


@pytest.mark.parametrize("restart", [False, True])
def test_counters_that_miss_a_way_out_raise_no_alert_when_the_camera_fails(counted_site, restart):
    engine = Engine(counted_site)
    counted = [("gate", 12, 0)]
    run(engine, 0, FAILS + 4, counted=counted)
    engine = Engine(counted_site, engine.memory()) if restart else engine
    snapshots = run(engine, 0, FAILS + 30, counted=counted, start=FAILS + 4.4)
    assert snapshots[FAILS + 30].occupancy.basis[HALL] == Basis.UNKNOWN
    assert {alert.kind for one in snapshots.values() for alert in one.alerts} <= {"sensor"}


@pytest.mark.parametrize("drawn", ["for each", "as one"])
def test_a_small_view_with_most_of_a_zones_people_puts_the_zone_in_doubt(tmp_path, drawn):
    views = [
        feature("coverage", box(0, 0, 5, 10), id="corner"),
        feature("coverage", box(5, 0, 50, 10), id="rest"),
    ]
    views = views if drawn == "for each" else [feature("coverage", box(0, 0, 50, 10))]
    floor = [feature("floor", box(0, 0, 50, 10)), feature("zone", box(0, 0, 50, 10), id="all")]
    engine = Engine(load_site(write_site(tmp_path, [*floor, *views])))
    x, y = np.indices((5, 10)).reshape(2, -1) + 0.5
    for now in np.arange(0, 40, STEP):
        engine.submit(
            frame(now, np.arange(60), 20 + np.arange(60) // 5 * 2, 1 + np.arange(60) % 5 * 2, source="rest")
        )
        if now < 5:
            engine.submit(frame(now, np.arange(50), x, y, source="corner"))
    engine.advance(12 * SECOND)
    assert engine.snapshot().occupancy.value[0] == 110
    engine.advance(39 * SECOND)
    assert engine.snapshot().occupancy.basis[0] == Basis.UNKNOWN


def test_a_crush_outlasts_its_camera_for_a_quarter_of_an_hour(site):
    engine = Engine(site)
    x, y = np.indices((9, 9)).reshape(2, -1) / 7**0.5 + [[18], [3]]
    for now in np.arange(0, 5, STEP):
        engine.submit(frame(now, np.arange(81), x, y, source="middle"))
    for minutes, is_open in ((14, True), (16, False)):
        engine.advance(minutes * 60 * SECOND)
        assert ("crush" in [alert.kind for alert in engine.snapshot().alerts]) == is_open


def test_a_camera_that_has_a_picture_but_can_track_nobody_does_not_go_on_measuring(site):
    engine = Engine(site)
    nothing = {"velocity": np.zeros((0, 0, 2), np.float32), "moving": np.zeros((0, 0), np.float32)}
    for now in np.arange(0, 30, STEP):
        stamp = {"source": "middle", "time": microseconds(now), "received": microseconds(now)}
        if now < 5:
            engine.submit(frame(now, *places(now, 0), source="middle"))
        engine.submit(VelocityField(**stamp, size=(64, 48), tracked=now < 5, **nothing))
    for second, basis in ((4, Basis.MEASURED), (12, Basis.INFERRED), (29, Basis.UNKNOWN)):
        engine.advance(second * SECOND)
        assert engine.snapshot().occupancy.basis[HALL] == basis


def test_people_who_walk_out_of_a_door_in_full_view_are_not_carried_on(outage):
    """The exit zone is 14 m long, so it holds 70."""
    counts = [outage("walking")[now].occupancy.value[EXIT] for now in range(FAILS - 2, FAILS + 2, 2)]
    assert counts == pytest.approx([70, 70], abs=2)
