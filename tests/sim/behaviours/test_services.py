import numpy as np
import pytest
from shapely import Point, box
from support.scenes import line, spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import ABSENT, NO_GOAL

FILE = line(20, 10, 8, 10)
TICKETS = [{"id": "tickets", "steps": [{"serve": "desk"}]}]


def with_desk(shape=FILE, **properties):
    return [*hall(), feature("service", shape, **{"id": "desk", "service_time": 5, "spread": 0} | properties)]


@pytest.mark.parametrize("shape", [FILE, Point(20, 10)])
@pytest.mark.parametrize("servers", [1, 3])
def test_people_are_served_in_turn_at_the_servers_rate_and_at_the_desk(tmp_path, shape, servers):
    features = with_desk(shape, servers=servers)
    venue = Venue(tmp_path, features, spread(24, 2, 6, 7, 14), journeys=TICKETS).run(200)
    joined, called = venue.began(Activity.QUEUE), venue.began(Activity.SERVED)
    in_turn = called[np.lexsort((called, np.minimum(joined, called)))]
    assert (np.diff(in_turn) >= 0).all()
    assert (in_turn[-3] - in_turn[9]) / 12 == pytest.approx(5 / servers, rel=0.12)
    last = len(venue.activities) - 1 - (venue.activities == Activity.SERVED)[::-1].argmax(axis=0)
    assert np.median(np.hypot(venue.x[last, range(24)] - 20, venue.y[last, range(24)] - 10)) < 0.5 * servers
    assert np.isfinite(venue.left_at).all()


def test_a_queue_stands_along_its_line_and_overflows_round_its_end(tmp_path):
    features = with_desk(line(20, 10, 15, 10, 15, 14), service_time=900)
    venue = Venue(tmp_path, features, spread(20, 2, 6, 7, 18), journeys=TICKETS).run(60)
    points = [Point(x, y) for x, y in zip(venue.x[-1], venue.y[-1], strict=True)]
    assert np.sort(line(20, 10, 15, 10, 15, 14).distance(points))[[11, 19]] == pytest.approx(
        [0, 1.5], abs=0.6
    )
    assert venue.speeds[-1].max() < 0.15
    assert venue.space.services.lengths(venue.crowd) == 19


@pytest.mark.parametrize("servers", [1, 2])
def test_the_waiting_time_is_what_a_newcomer_then_waits(tmp_path, servers):
    points, appear = [*spread(16, 10, 8, 16, 12), (11, 11)], [0] * 16 + [15]
    venue = Venue(tmp_path, with_desk(servers=servers, reach=8), points, appear=appear, journeys=TICKETS)
    foretold = venue.space.services.waits(venue.run(15).crowd)[0, 0]
    venue.run(120)
    assert foretold > 20
    assert venue.began(Activity.SERVED)[-1] - 15 == pytest.approx(foretold, abs=1)
    served, mean, longest = venue.space.services.record(venue.crowd)
    waits = venue.seconds_in(Activity.QUEUE)
    assert (served, mean, longest) == pytest.approx((17, waits.mean(), waits.max()), abs=0.3)


@pytest.mark.parametrize(("members", "rel"), [(8, 0.3), pytest.param(150, 0.07, marks=pytest.mark.soak)])
def test_the_mean_wait_follows_the_pollaczek_khinchine_formula(tmp_path, members, rel):
    load, service, spread_ = 0.6, 8, 0.5
    features = with_desk(service_time=service, spread=spread_)
    venue = Venue(tmp_path, features, [(18.5, 11)] * 120, members=members, journeys=TICKETS)
    arrivals = np.random.default_rng(0).exponential(service / load, (members, 120)).cumsum(axis=1)
    step = venue.space.settings.model.step
    venue.people["appears"] = arrivals / step
    venue.mover.advance(venue.crowd, round((arrivals.max() + 100) / step))
    expected = load * service * (1 + spread_**2) / (2 * (1 - load))
    assert venue.space.services.record(venue.crowd)[1].mean() == pytest.approx(expected, rel=rel)


def test_people_share_themselves_out_between_desks_by_the_wait(tmp_path):
    features = [
        *with_desk(line(12, 6, 6, 6)),
        feature("service", line(18, 14, 12, 14), id="far", service_time=5),
    ]
    trip = [{"id": "tickets", "steps": [{"serve": ["desk", "far"]}]}]
    venue = Venue(tmp_path, features, [(2, 8)] * 30, appear=np.arange(30) * 2, journeys=trip).run(200)
    near, far = venue.space.services.record(venue.crowd)[0][0]
    assert near + far == 30
    assert near >= far > 9


def test_the_field_draws_in_its_share_of_passers_by_once_and_not_through_a_wall(tmp_path):
    desk = with_desk(Point(15, 10), servers=9, service_time=1, share=0.5, reach=6)
    points = [(2, 10)] * 100 + [(2, 6)] * 20
    walled = [*desk, feature("obstacle", box(5, 7, 25, 7.2))]
    venue = Venue(tmp_path, walled, points, appear=np.arange(120) % 100 * 1.0).run(160)
    served = np.isfinite(venue.began(Activity.SERVED))
    assert served[:100].mean() == pytest.approx(0.5, abs=0.15)
    assert not served[100:].any()
    assert venue.space.services.record(venue.crowd)[0] == served.sum()
    assert np.isfinite(venue.left_at).all()


def test_tracked_people_who_stand_in_line_are_queued_in_their_order(tmp_path):
    order = np.random.default_rng(0).permutation(10)
    points = [*((20 - 0.9 * place, 10.2) for place in order), (15, 11), (15, 16)]
    venue = Venue(tmp_path, with_desk(), points, None, members=20)
    venue.people["vx"][:, 10], venue.people["desired_speed"][:, 10], venue.people["heading_x"][:, 10] = (
        1,
        1,
        1,
    )
    services = venue.space.services
    assert (services.lengths(venue.crowd) == 9).all()
    assert services.waits(venue.crowd).mean() == pytest.approx(9.5 * 5, abs=1)
    assert (venue.run(8).began(Activity.SERVED)[:10].argsort()[:2] == order.argsort()[:2]).all()
    venue.people["status"][:, 10] = ABSENT
    venue.run(60)
    assert (venue.began(Activity.SERVED)[:10].argsort() == order.argsort()).all()
    assert (venue.people["goal"] == NO_GOAL).all()
    assert (services.record(venue.crowd)[0] == 10).all()


def test_a_queue_moves_on_when_someone_vanishes_from_it(tmp_path):
    venue = Venue(tmp_path, with_desk(), [(20 - place, 10) for place in range(4)], None).run(0.2)
    venue.people["status"][0, 1] = ABSENT
    assert np.isfinite(venue.run(20).began(Activity.SERVED)).tolist() == [True, False, True, True]


def test_a_queue_between_barriers_is_joined_at_its_end_and_followed_round_its_bends(tmp_path):
    barriers = [line(20, 11, 12, 11, 12, 8.6, 18, 8.6), line(13.2, 9.8, 19.2, 9.8, 19.2, 7.4, 13.2, 7.4)]
    snake = line(20.5, 10.4, 12.6, 10.4, 12.6, 9.2, 18.6, 9.2, 18.6, 8, 12.6, 8)
    features = with_desk(snake) + [feature("obstacle", fence.buffer(0.03, 1)) for fence in barriers]
    venue = Venue(tmp_path, features, [(25, 12)] * 16, appear=np.arange(16) * 1.5, journeys=TICKETS).run(200)
    joined = (venue.activities == Activity.QUEUE).argmax(axis=0)
    assert venue.x[joined, range(16)].max() < 15.2
    served = venue.activities == Activity.SERVED
    assert np.median(np.hypot(venue.x[served] - 20.5, venue.y[served] - 10.4)) < 0.5
    assert np.ptp(venue.left_at) == pytest.approx(15 * 5, abs=8)


def test_someone_tracked_who_has_been_served_does_not_join_the_next_queue(tmp_path):
    features = [*with_desk(), feature("service", line(20, 11.5, 8, 11.5), id="next")]
    venue = Venue(tmp_path, features, [(19, 10.3)], None).run(30)
    assert venue.space.services.record(venue.crowd)[0].tolist() == [[1, 0]]
