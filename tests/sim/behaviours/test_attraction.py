import numpy as np
import pytest
from PIL import Image
from shapely import Point, box
from support.scenes import line
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.states import Activity

VISITORS = 40


def visit(folder, *features, start=(2, 10), **behaviours):
    appear = np.arange(VISITORS) * 3.0
    return Venue(folder, [*hall(), *features], [start] * VISITORS, appear=appear, **behaviours).run(300)


def share_that_stops(venue):
    return (venue.seconds_in(Activity.BROWSE) > 0).mean()


def test_a_point_of_interest_changes_route_and_dwell_time_once(tmp_path):
    venue = visit(tmp_path, feature("attraction", Point(15, 13), dwell=10))
    stopped = venue.seconds_in(Activity.BROWSE) > 0
    assert 0.3 < stopped.mean() < 0.9
    assert venue.y.max(axis=0)[stopped].mean() > venue.y.max(axis=0)[~stopped].mean() + 1.5
    standing = (venue.speeds < 0.3) & (venue.activities == Activity.BROWSE)
    assert standing.sum(axis=0)[stopped].mean() / 5 == pytest.approx(10, rel=0.3)
    assert (np.diff((venue.activities == Activity.BROWSE).astype(int), axis=0) == 1).sum(axis=0).max() == 1
    assert np.isfinite(venue.left_at).all()


def test_more_stop_for_what_is_more_salient_and_nearer_their_gaze(tmp_path):
    def share(y, salience, **behaviours):
        return share_that_stops(
            visit(tmp_path, feature("attraction", Point(15, y), salience=salience), **behaviours)
        )

    assert share(11, 1) > share(11, 0.25) + 0.25
    assert share(11, 1) > share(15.5, 1) + 0.25
    assert share(16, 1, states={"routine": {"attention_angle": 60}}) < 0.06


def test_nothing_attracts_from_behind_or_through_a_wall(tmp_path):
    behind, hidden = feature("attraction", Point(5, 10)), feature("attraction", line(14, 13, 20, 13))
    wall = feature("obstacle", box(6, 12, 26, 12.2))
    assert share_that_stops(visit(tmp_path, behind, hidden, wall, start=(7, 9))) == 0


def test_those_who_only_look_slow_down(tmp_path):
    venue = visit(tmp_path, feature("attraction", box(14, 11, 18, 12)), attraction={"pull": 0})
    assert share_that_stops(venue) == 0
    looking, past = ((low < venue.x) & (venue.x < low + 3) for low in (12, 23))
    assert 0.7 < venue.speeds[looking].mean() / venue.speeds[past].mean() < 0.87


def test_a_saliency_map_draws_people_to_its_bright_patch(tmp_path):
    pixels = np.full((100, 150), 20, np.uint8)
    pixels[60:66, 70:80] = 255  # x from 14 to 16 m, y from 6.8 to 8 m
    Image.fromarray(pixels).save(tmp_path / "saliency.png")
    venue = visit(tmp_path, attraction={"maps": [{"file": "saliency.png"}], "dwell": 5})
    standing = (venue.speeds < 0.2) & (venue.activities == Activity.BROWSE)
    assert share_that_stops(venue) > 0.3
    assert np.hypot(venue.x[standing] - 15, venue.y[standing] - 7.4).mean() < 1.6
