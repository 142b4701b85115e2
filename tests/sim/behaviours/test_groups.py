import numpy as np
import pytest
from shapely import Point, box
from support.scenes import spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.behaviours.minds import agent_states
from crowdtwin.sim.behaviours.states import Activity


def tied(folder, points, edges, features=None, **keys):
    venue = Venue(folder, features or hall(100), points, groups={}, **keys)
    form_groups(venue.crowd, edges)
    return venue


def gaps(venue, one, other):
    return np.hypot(venue.x[:, one] - venue.x[:, other], venue.y[:, one] - venue.y[:, other])


def test_a_group_keeps_together_at_four_fifths_of_its_mean_speed(tmp_path):
    edges = [(0, 1, 0.8), (1, 2, 0.8), (0, 2, 0.8)]
    venue = tied(tmp_path, [(3, 8), (3, 10), (4, 11), (3, 17)], edges, speed=[1.0, 1.3, 1.6, 1.6]).run(50)
    speeds = (venue.x[-1] - venue.x[49]) / 40
    assert speeds == pytest.approx([1.04, 1.04, 1.04, 1.6], abs=0.03)
    for one, other, _ in edges:
        assert 1 < gaps(venue, one, other)[50:].min() < gaps(venue, one, other)[50:].max() < 2


@pytest.mark.parametrize(("weight", "spacing"), [(0.95, 1.05), (0.3, 1.7)])
@pytest.mark.parametrize("start", [0.5, 3.5])
def test_a_tie_springs_back_to_a_length_that_its_weight_sets(tmp_path, weight, spacing, start):
    venue = tied(tmp_path, [(3, 8), (3, 8 + start)], [(0, 1, weight)]).run(30)
    assert gaps(venue, 0, 1)[-50:].mean() == pytest.approx(spacing, abs=0.15)


def test_the_foremost_waits_at_a_meeting_point_for_one_who_is_far_behind(tmp_path):
    venue = tied(tmp_path, [(25, 10), (3, 6)], [(0, 1, 1)]).run(40)
    assert venue.x[:90, 0].max() < 25.5
    assert venue.x[-1, 0] > 40
    assert gaps(venue, 0, 1)[-1] < 2


def test_the_meeting_point_is_reconsidered_every_15_to_30_seconds(tmp_path):
    pairs = [(slot, slot + 1, 1) for slot in range(0, 40, 2)]
    venue = tied(tmp_path, spread(40, 2, 1, 8, 19), pairs).run(0.2)
    first = venue.crowd.states["groups"]["reconsiders_at"].copy()
    second = venue.run(30).crowd.states["groups"]["reconsiders_at"]
    for intervals in (first, second - first):
        assert 15 <= intervals.min() < 20 < 25 < intervals.max() <= 30.2


def test_companions_draw_one_journey_wait_for_each_other_and_all_get_through_a_door(tmp_path):
    wall = [feature("obstacle", box(30, 0, 30.3, 9.5)), feature("obstacle", box(30, 10.5, 30.3, 20))]
    features = [*hall(40), *wall, feature("service", Point(12, 18), id="desk", service_time=8, servers=2)]
    edges = [(slot, slot + 1, 0.8) for slot in range(30) if slot % 3 < 2]
    trip = [{"id": "tickets", "share": 0.5, "steps": [{"serve": "desk"}]}]
    venue = tied(tmp_path, spread(30, 2, 4, 7, 16), edges, features, speed=None, journeys=trip).run(300)
    journeys = agent_states(venue.crowd)["journey"].reshape(10, 3)
    assert (journeys == journeys[:, :1]).all()
    assert 0 < np.isfinite(venue.began(Activity.SERVED)).sum() < 30
    assert np.median(np.ptp(venue.left_at.reshape(10, 3), axis=1)) < 5
    assert np.isfinite(venue.left_at).all()
