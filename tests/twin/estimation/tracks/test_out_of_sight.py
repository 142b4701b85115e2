import numpy as np
import pytest
from shapely import box
from support.sites import feature, frame, hall, write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW, UNSEEN
from crowdtwin.twin.estimation.tracks.kalman import new_tracks
from crowdtwin.twin.estimation.tracks.progress import WalkingProgress
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.reader import load_site

SEEN = feature("coverage", box(0, 0, 30, 20), id="camera")
SIDE_ROOM = [
    feature("floor", box(13, 20, 17, 21)),
    feature("floor", box(10, 21, 20, 27)),
    feature("zone", box(10, 20, 20, 27), id="room"),
]
BAND = [
    feature("zone", box(10, 0, 20, 20), id="band"),
    feature("coverage", box(0, 0, 10, 20).union(box(20, 0, 30, 20)), id="camera"),
]


def counts(folder, features, zone, places, until):
    """A zone's count each second. `places` gives the ids and the x + iy of those in view at a time."""
    engine = Engine(load_site(write_site(folder, [*hall(), *features])))
    found = []
    for second in range(until):
        people = places(second)
        points = np.array(list(people.values()), complex)
        engine.submit(frame(second, list(people), points.real, points.imag))
        engine.advance(microseconds(second))
        found.append(engine.snapshot().occupancy.value[engine.site.zone_ids.index(zone)])
    return np.array(found)


def test_people_stay_in_an_unseen_room_until_they_come_out(tmp_path):
    """Six go in, one every 3 s. Five minutes later four come out under new ids."""

    def places(second):
        going = {f"in-{n}": 15 + (10.5 + second - 3 * n) * 1j for n in range(6)}
        coming = {f"out-{n}": 15 + (19.5 - (second - 330 - 3 * n)) * 1j for n in range(4)}
        return {id: place for id, place in (going | coming).items() if 10 < place.imag < 20}

    room = counts(tmp_path, [SEEN, *SIDE_ROOM], "room", places, 380)
    assert room[[40, 320, 379]].tolist() == [6, 6, 2]


def test_an_unseen_passage_holds_those_who_went_in_and_are_not_out_yet(tmp_path):
    """One a second crosses at 1.5 m/s, but stands for 4 s in every 12. So 10 m hold 10 people, and not 7."""

    def places(second):
        ages = second - np.arange(max(second - 30, 0), second)
        phases = 5 * (second - ages) % 12
        walked = [
            1.5 * ((phase + np.arange(age)) % 12 < 8).sum() for age, phase in zip(ages, phases, strict=True)
        ]
        return {
            f"{second - age} {x > 15}": x + 1j * (2 + (second - age) * 7 % 17)
            for age, x in zip(ages, 0.5 + np.array(walked), strict=True)
            if x < 10 or 20 < x < 29.5
        }

    assert counts(tmp_path, BAND, "band", places, 150)[90:].mean() == pytest.approx(10, rel=0.2)


@pytest.mark.parametrize(("view_ends", "share"), [(9, (100 + 600) / (100 + 800)), (3, 1)])
def test_headway_is_learned_from_walkers_and_not_from_those_who_stand_or_jump(view_ends, share):
    """A hundred walk east at 1 m/s, and in 8 s get 6 m east and 1 m aside.

    A view that ends at 3 m would keep only the slow ones, so nothing is learned from it.
    """

    def visibility(x, y):
        return np.where(x < view_ends, IN_VIEW, UNSEEN)

    tracks = TrackTable()
    rows = new_tracks(np.zeros((120, 2)), 0, 0, 0.1)
    rows["code"] = np.arange(1, 121)
    rows["vx"][10:] = rows["mean_vx"][10:] = 1
    tracks.add(rows, rows["code"].astype(str))
    progress = WalkingProgress(tracks)
    progress.learn(0, visibility)
    tracks.rows["measured_at"] = microseconds(8)
    tracks.rows["measured_x"] = np.repeat([0, 50, 6], [10, 10, 100])
    tracks.rows["measured_y"] = 1
    progress.learn(microseconds(8), visibility)
    assert progress.share == pytest.approx(share)
