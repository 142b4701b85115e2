import numpy as np
import pytest
from shapely import box
from support.scenes import spread
from support.sites import feature, hall
from support.venues import Venue


def turn(folder, bearing, count, features=(), **behaviours):
    """Degrees by which someone bound east turns towards people at a bearing who are heading north."""
    x, y = 15 + 2.8 * np.cos(np.radians(bearing)), 10 + 2.8 * np.sin(np.radians(bearing))
    others = spread(count, x - 0.2, y - 0.2, x + 0.2, y + 0.2) if count else []
    doors = ["east"] + [None] * count
    venue = Venue(folder, [*hall(), *features], [(15, 10), *others], doors, members=200, **behaviours)
    venue.people["vy"][:, 1:] = 1.3
    venue.mover.advance(venue.crowd, 1)
    assert (venue.people["heading_x"][:, 1:] == 0).all()  # those without a goal are left alone
    return np.degrees(np.arctan2(venue.people["heading_y"], venue.people["heading_x"]))[:, 0].mean()


def test_people_follow_more_strongly_the_more_there_are(tmp_path):
    turns = [turn(tmp_path, 0, count, herding={}) for count in (0, 1, 4, 16)]
    assert turns == pytest.approx([0, 5, 14, 25], abs=1.5)
    assert turn(tmp_path, 0, 16) == pytest.approx(0, abs=1.5)


@pytest.mark.parametrize(
    ("angle", "seen", "unseen"), [(None, 45, 75), (90, 30, 60), (150, 60, 90), (300, 130, 180)]
)
def test_only_those_within_the_attention_angle_are_followed(tmp_path, angle, seen, unseen):
    keys = {"herding": {}, "states": {"routine": {"attention_angle": angle}}}
    assert turn(tmp_path, seen, 4, **keys) > 11
    assert turn(tmp_path, unseen, 4, **keys) < 2


def test_nobody_is_followed_through_a_wall(tmp_path):
    assert turn(tmp_path, 40, 8, [feature("obstacle", box(10, 11, 25, 11.1))], herding={}) < 2


def test_two_herds_pass_through_each_other(tmp_path):
    points = [*spread(60, 2, 5, 9, 15), *spread(60, 21, 5, 28, 15)]
    venue = Venue(
        tmp_path, hall(), points, ["east"] * 60 + ["west"] * 60, speed=None, herding={"strength": 0.9}
    )
    assert np.isfinite(venue.run(120).left_at).all()
