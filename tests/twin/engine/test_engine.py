import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box
from support.sites import door_count, feature, frame, hall, level, write_site

from crowdtwin.twin import (
    Engine,
    InputError,
    Memory,
    Mode,
    Passage,
    RaiseTestAlert,
    Schedule,
    ScheduleEntry,
    SetDoor,
    SetMode,
    TimeForm,
    load_site,
    microseconds,
)

ROOMS = {"zones": [{"id": "room", "capacity": 20}], "doors": [{"id": "door", "into": "room"}]}


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("rooms"), **ROOMS))


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("hall"), hall()))


def stream(until):
    """Someone enters by the west door each second and walks east; frames come at 2.5 Hz."""
    for now in np.arange(0, until, 0.4):
        ids = np.arange(max(int(now) - 22, 0), int(now) + 1)
        yield frame(now, ids, 0.5 + 1.25 * (now - ids), 2 + ids * 7 % 16)


def started(site, inputs, until, memory=None):
    engine = Engine(site, memory)
    for item in inputs:
        engine.submit(item)
    engine.advance(microseconds(until))
    return engine


def counts(engine):
    return {row.zone: row.count for row in engine.snapshot().rows(TimeForm())}


def test_a_site_with_counters_alone_is_estimated_forecast_and_watched(rooms):
    engine = started(rooms, [door_count(0, "door", 0, 0), door_count(60, "door", 30, 2)], 60)
    assert counts(engine)["room"] == pytest.approx(28, abs=2)
    assert [(alert.kind, alert.zone) for alert in engine.snapshot().alerts] == [("capacity", "room")]
    (row,) = engine.forecast_job([60]).run().rows(TimeForm())
    assert row.low <= row.count <= row.high
    assert row.chance_over_capacity > 0.5


def test_a_zone_that_nothing_has_reported_is_unknown_now_and_ahead(rooms, tracked):
    for site in (rooms, tracked):
        engine = started(site, [], 10)
        rows = [*engine.snapshot().rows(TimeForm()), *engine.forecast_job().run().rows(TimeForm())]
        assert {(row.count, row.basis) for row in rows} == {(None, "unknown")}


def test_an_input_waits_for_the_time_it_was_received(rooms):
    engine = started(rooms, [level(0, "room", 3), level(10, "room", 9, received=50)], 49)
    assert counts(engine)["room"] == pytest.approx(3, abs=0.5)
    engine.advance(microseconds(50))
    assert counts(engine)["room"] == pytest.approx(9, abs=1)


@settings(max_examples=5)
@given(st.lists(st.floats(0, 40), max_size=6).map(sorted))
def test_reports_and_forecasts_on_the_way_change_no_estimate(tracked, stops):
    plain, watched = started(tracked, stream(30), 40), started(tracked, stream(30), 0)
    for stop in stops:
        watched.advance(microseconds(stop))
        watched.snapshot()
        watched.submit(watched.forecast_job([1.3]).run())
    watched.advance(microseconds(40))
    one, other = plain.snapshot(), watched.snapshot()
    assert list(one.rows(TimeForm())) == list(other.rows(TimeForm()))
    assert (one.people.x.tolist(), one.alerts) == (other.people.x.tolist(), other.alerts)


def test_a_job_is_frozen_and_gives_one_forecast_on_any_number_of_threads(tracked):
    engine = started(tracked, stream(60), 40)
    job = engine.forecast_job([5, 20], paths=True)
    first = job.run(1)
    engine.advance(microseconds(60))
    for later in (job.run(2), job.run(3)):
        assert list(later.rows(TimeForm())) == list(first.rows(TimeForm()))
        assert later.paths.x.tolist() == first.paths.x.tolist()


def test_counts_survive_export_and_import_into_a_site_with_one_more_zone(rooms, tmp_path):
    before = started(rooms, [door_count(0, "door", 0, 0), door_count(60, "door", 14, 2)], 60)
    before.memory().save(tmp_path / "memory.npz")
    grown = load_site(write_site(tmp_path, zones=[{"id": "annex"}, *ROOMS["zones"]], doors=ROOMS["doors"]))
    after = started(grown, [], 60, Memory.load(tmp_path / "memory.npz"))
    assert counts(after) == {"annex": None, "room": counts(before)["room"]}


def test_what_tracks_taught_survives_a_plan_with_one_more_zone(tracked, tmp_path):
    started(tracked, stream(120), 120).memory().save(tmp_path / "memory.npz")
    grown = load_site(write_site(tmp_path, [feature("zone", box(0, 0, 8, 20), id="entry"), *hall()]))

    def expected_at_the_entry(memory):
        engine = started(grown, [frame(now, [], [], []) for now in (130, 130.4)], 130.4, memory)
        return next(
            row.count for row in engine.forecast_job([8]).run().rows(TimeForm()) if row.zone == "entry"
        )

    assert expected_at_the_entry(None) == 0
    assert expected_at_the_entry(Memory.load(tmp_path / "memory.npz")) >= 2


def test_what_the_twin_was_told_and_its_open_alerts_survive_a_restart(rooms):
    lecture = ScheduleEntry(id="a", start=microseconds(900), end=microseconds(4000), zone="room")
    actions = [
        SetMode(received=0, mode=Mode.EVENT),
        SetDoor(received=0, door="door", state=Passage.OUT_ONLY),
        Schedule(received=0, entries=(lecture,)),
        RaiseTestAlert(received=0, by="installer"),
    ]
    before = started(rooms, actions, 1)
    after = started(rooms, [], 2, before.memory())
    assert after.snapshot().situation == before.snapshot().situation
    assert after.snapshot().situation.schedule == (lecture,)
    assert after.snapshot().alerts == before.snapshot().alerts != ()
    assert [event.state for event in after.advance(microseconds(100))] == ["close"]


def test_schedule_entries_move_and_are_cancelled(rooms):
    first, second = (ScheduleEntry(id=name, start=10, end=20, zone="room") for name in "ab")
    moved = ScheduleEntry(id="a", start=50, end=60, zone="room")
    engine = started(
        rooms,
        [
            Schedule(received=0, entries=(first, second)),
            Schedule(received=1, entries=(moved,), cancel=("b",)),
        ],
        1,
    )
    assert engine.snapshot().situation.schedule == (moved,)


def test_an_action_that_does_not_fit_the_site_is_refused_with_advice(rooms):
    with pytest.raises(InputError, match="no door 'dor': did you mean 'door'"):
        Engine(rooms).submit(SetDoor(received=0, door="dor", state=Passage.CLOSED))


@pytest.mark.parametrize(("content", "cause"), [(b"junk", "damaged"), (None, "later release")])
def test_a_memory_file_that_cannot_be_read_says_why(tmp_path, content, cause):
    path = tmp_path / "memory.npz"
    path.write_bytes(content) if content else np.savez(path, version=99)
    with pytest.raises(InputError, match=cause):
        Memory.load(path)


def test_a_forecast_warns_of_capacity_only_once_its_horizon_has_been_verified(tmp_path):
    site = load_site(write_site(tmp_path, hall(), zones=[{"id": "right", "capacity": 10}]))
    ids, engine, events = np.arange(18), Engine(site), []
    for now in np.arange(0, 10.1, 0.5):
        engine.submit(frame(now, ids, 2 + now + ids % 2, 1 + ids))
        events += engine.advance(microseconds(now))
        engine.submit(engine.forecast_job([5, 14]).run())
    (warning,) = events
    assert (warning.kind, warning.severity, warning.zone) == ("capacity", "warning", "right")
    assert warning.time >= microseconds(7)
    assert warning.lead <= 5


def test_a_door_without_a_shape_can_be_shut_on_a_site_with_a_plan(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall(), **ROOMS)))
    engine.submit(SetDoor(received=0, door="door", state=Passage.CLOSED))
    engine.advance(0)
    assert engine.snapshot().situation.doors == {"door": Passage.CLOSED}
