import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import box
from support.sites import door_count, feature, frame, hall, write_site

from crowdtwin.ingest.times import TimeForm, microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import SetDoor

STEP = 0.2


@pytest.fixture(scope="module")
def open_hall(tmp_path_factory):
    features = [*hall(), feature("coverage", box(0, 0, 30, 20))]
    return load_site(write_site(tmp_path_factory.mktemp("open"), features))


@pytest.fixture(scope="module")
def banded_hall(tmp_path_factory):
    """Cameras `west` and `east` leave the zone `band`, and the door `side` in it, unseen."""
    features = [
        *hall(),
        feature("zone", box(10, 0, 20, 20), id="band"),
        feature("door", box(14, 0, 16, 0.5), id="side"),
        feature("coverage", box(0, 0, 10, 20), id="west"),
        feature("coverage", box(20, 0, 30, 20), id="east"),
    ]
    return load_site(write_site(tmp_path_factory.mktemp("banded"), features))


def ticks(start, end):
    return np.arange(round(start / STEP), round(end / STEP) + 1) * STEP


def look(engine, seconds, *observations):
    for observation in observations:
        engine.submit(observation)
    engine.advance(microseconds(seconds))
    return engine.snapshot()


def zone(snapshot, name):
    return next(row for row in snapshot.rows(TimeForm()) if row.zone == name)


def walkers(seconds, ids="abcd", **keys):
    """Abreast and 3 m apart, walking east at 1 m/s."""
    return frame(seconds, list(ids), np.full(len(ids), 2 + seconds), 4 + 3 * np.arange(len(ids)), **keys)


def test_the_filter_halves_the_noise_of_a_velocity_taken_from_two_frames(open_hall):
    engine = Engine(open_hall)
    rng = np.random.default_rng(0)
    errors = []
    for now in ticks(0, 20):
        noisy = walkers(now)
        noisy.x[:] += rng.normal(0, 0.1, 4)
        noisy.y[:] += rng.normal(0, 0.1, 4)
        people = look(engine, now, noisy).people
        errors.append(people.vx[people.seen] - 1)
    assert np.std(errors[25:]) < 0.5 * 0.1 * np.sqrt(2) / STEP
    assert len(people.key) == 4


def test_people_in_the_first_frame_are_not_arrivals(open_hall):
    people = look(Engine(open_hall), 1, walkers(0, "ab"), walkers(0.2, "abc")).people
    assert dict(zip(people.ids, people.arrived, strict=True)) == {"a": False, "b": False, "c": True}


@pytest.mark.parametrize("gap", [0, 1])
def test_someone_who_comes_back_under_a_new_id_is_the_same_person(open_hall, gap):
    engine = Engine(open_hall)
    before = look(engine, 3, *map(walkers, ticks(0, 3))).people
    for now in ticks(3.2, 6):
        people = look(engine, now, walkers(now, "abc" if now < 3.1 + gap else "abcz")).people
        assert people.presence.sum() <= 4.01
    assert people.key.tolist() == before.key.tolist()
    assert people.ids.tolist() == list("abcz")


def test_two_ids_that_swap_stay_with_their_walks(open_hall):
    engine = Engine(open_hall)
    before = look(engine, 3, *map(walkers, ticks(0, 3))).people
    after = look(engine, 3.2, walkers(3.2, "bacd")).people
    assert (after.key.tolist(), after.ids.tolist()) == (before.key.tolist(), list("bacd"))
    assert after.y == pytest.approx(before.y, abs=0.05)
    assert abs(after.vy).max() < 0.1


def test_a_jump_is_not_taken_for_speed(open_hall):
    engine = Engine(open_hall)
    jumped = walkers(3.2)
    jumped.x[0] += 12
    people = look(engine, 3.2, *map(walkers, ticks(0, 3)), jumped).people
    assert people.vx == pytest.approx(1, abs=0.1)
    assert len(people.key) == 4


@given(st.lists(st.sampled_from(ticks(0, 3.8).tolist()), max_size=8))
def test_repeated_and_late_frames_change_nothing(open_hall, repeats):
    clean = [walkers(now, "abcd" if now < 1 else "abc") for now in ticks(0, 4)]
    late = [walkers(now, "abcd" if now < 1 else "abc", received=4) for now in repeats]
    expected, found = (look(Engine(open_hall), 4, *frames).people for frames in (clean, clean + late))
    assert found.key.tolist() == expected.key.tolist()
    assert found.x == pytest.approx(expected.x)


def test_one_person_a_message_is_followed_like_whole_frames(open_hall):
    engine = Engine(open_hall)
    counts = []
    for now in ticks(0, 10):
        for index, name in enumerate("abcd"):
            moment = now + index * STEP / 4
            snapshot = look(engine, moment, frame(moment, [name], [2 + moment / 2], [4 + 3 * index]))
        counts.append(zone(snapshot, "left").count)
    assert set(counts[10:]) == {4}
    assert snapshot.people.seen.all()


def test_overlapping_cameras_count_nobody_twice_and_hand_people_over(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall())))
    keys = set()
    for now in ticks(0, 24):
        west = walkers(now, "abcd" * (now < 16).item(), source="one")
        east = walkers(now, "wxyz" * (now > 8).item(), source="two")
        east.y[:] += 0.3
        people = look(engine, now, west, east).people
        keys.update(people.key.tolist())
        assert people.presence.sum() == 4
    assert len(keys) == 4


def through_the_band(now):
    x = 2 + now
    return walkers(now, "abcd" * (x < 10).item(), source="west"), walkers(
        now, "wxyz" * (x > 20).item(), source="east"
    )


def test_people_are_carried_through_an_unseen_band_and_picked_up_beyond_it(banded_hall):
    engine = Engine(banded_hall)
    seen = {}
    for now in ticks(0, 23):
        seen[round(now, 1)] = look(engine, now, *through_the_band(now))
    inside = zone(seen[13], "band")
    assert (inside.count, inside.basis) == (4, "inferred")
    assert not seen[13].people.seen.any()
    assert (zone(seen[23], "band").count, zone(seen[23], "right").count) == (0, 4)
    assert seen[23].people.key[seen[23].people.seen].tolist() == seen[5].people.key.tolist()


def test_a_counter_at_an_unseen_door_adds_people_and_takes_them_away(banded_hall):
    def band_after(*counts):
        frames = [frame(now, [], [], [], source=source) for now in ticks(0, 4) for source in ("west", "east")]
        return zone(look(Engine(banded_hall), 4, *frames, door_count(0, "side", 0, 0), *counts), "band").count

    assert band_after(door_count(2, "side", 6, 0)) == 6
    assert band_after(door_count(2, "side", 6, 0), door_count(2, "side", 6, 0, received=3)) == 6
    assert band_after(door_count(2, "side", 6, 0), door_count(3, "side", 0, 4)) == 2


def test_a_counter_in_view_adds_nobody(open_hall):
    counts = door_count(0, "west", 0, 0), door_count(2, "west", 4, 0)
    assert zone(look(Engine(open_hall), 3, *map(walkers, ticks(0, 3)), *counts), "left").count == 4


def test_a_silent_camera_is_unknown_and_not_empty_until_it_is_back(open_hall):
    engine = Engine(open_hall)
    assert zone(look(engine, 3, *map(walkers, ticks(0, 3))), "left").basis == "measured"
    carried = zone(look(engine, 8), "left")
    assert (carried.basis, carried.count) == ("inferred", pytest.approx(4, abs=1))
    silent = look(engine, 40)
    assert (zone(silent, "left").count, zone(silent, "left").basis) == (None, "unknown")
    assert [alert.kind for alert in silent.alerts] == ["sensor"]
    assert silent.sources[0].silent
    back = look(engine, 41, frame(41, [], [], []))
    assert (zone(back, "left").basis, back.alerts) == ("measured", ())


def test_a_frozen_camera_is_as_good_as_silent(open_hall):
    last = walkers(3)
    frozen = [frame(now, last.ids, last.x, last.y) for now in ticks(3.2, 40)]
    snapshot = look(Engine(open_hall), 40, *map(walkers, ticks(0, 3)), *frozen)
    assert zone(snapshot, "left").basis == "unknown"
    assert "repeats one frame" in snapshot.alerts[0].message


def test_people_who_stand_still_are_no_frozen_camera(open_hall):
    still = [frame(now, list("abcd"), [3, 5, 7, 9], [5, 5, 5, 5]) for now in ticks(0, 30)]
    snapshot = look(Engine(open_hall), 30, *still)
    assert (zone(snapshot, "left").count, snapshot.alerts) == (4, ())


def test_a_source_whose_clock_is_set_back_is_followed_again(open_hall):
    ahead = [frame(1000 + now, ["a"], [5], [5], received=1000 + now) for now in ticks(0, 2)]
    reset = [frame(now, ["b"], [25], [5], received=1002.2 + now) for now in ticks(0, 6)]
    people = look(Engine(open_hall), 1008.2, *ahead, *reset).people
    assert people.ids[people.seen].tolist() == ["b"]


def test_a_zone_that_no_track_ever_enters_becomes_unknown(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall())))
    for now in ticks(0, 40):
        visit = int(now // 1)
        snapshot = look(
            engine,
            now,
            frame(
                now,
                [f"{visit}-{n}" for n in range(5)],
                [0.5 + now % 1 / 4] * 5,
                1 + visit % 2 * 2 + np.arange(5) * 4,
            ),
        )
    assert (zone(snapshot, "left").count, zone(snapshot, "right").count) == (5, None)


def test_an_idle_twin_has_nothing_due(open_hall):
    engine = Engine(open_hall)
    look(engine, 3600, *(walkers(now, "a") for now in ticks(0, 3)))
    assert engine.next_due > microseconds(3600 + 60)
    assert len(engine.snapshot().people.key) == 0


def test_the_state_of_a_door_that_is_not_drawn_is_passed_over(tmp_path):
    site = load_site(write_site(tmp_path, hall(), doors=[{"id": "lift", "into": "left"}]))
    shut = SetDoor(received=0, door="lift", state=Passage.CLOSED)
    assert len(look(Engine(site), 1, shut, walkers(0), walkers(1)).people.key) == 4


def test_a_source_whose_clock_is_set_after_its_first_frame_is_still_missed_soon(open_hall):
    later = 1.8e9
    engine = Engine(open_hall)
    frames = [frame(time, ["a"], [5], [5], received=later + lag) for time, lag in ((0, 0), (later + 1, 1))]
    assert look(engine, later + 130, *frames).sources[0].silent


@pytest.mark.parametrize(
    "counts",
    [
        [door_count(2, "side", 6, 0, sequence=1), door_count(3, "side", 6, 0, sequence=1)],
        [door_count(s, "side", n, 0, running_total=True) for s, n in ((1, 65_534), (2, 4))],
    ],
    ids=["a repeat stamped anew", "a total that wraps"],
)
def test_a_counter_at_an_unseen_door_is_read_as_the_zone_layer_reads_it(banded_hall, counts):
    frames = [frame(now, [], [], [], source=source) for now in ticks(0, 4) for source in ("west", "east")]
    people = look(Engine(banded_hall), 4, *frames, door_count(0, "side", 0, 0), *counts).people
    assert round(people.presence.sum()) == 6
