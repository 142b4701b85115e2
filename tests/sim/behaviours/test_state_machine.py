from itertools import groupby

import numpy as np
import pytest
from shapely import Point, box
from support.scenes import spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.minds import activities, agent_states, forget
from crowdtwin.sim.behaviours.states import Activity, State, StateSettings, inherited
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.doors import Passage

VENUE = [
    *hall(),
    feature("service", Point(8, 17), id="desk", service_time=6, spread=0),
    feature("zone", box(14, 12, 22, 19), id="shop"),
    feature("zone", box(18, 1, 26, 6), id="platform"),
]


def journey(*steps, **keys):
    return {"id": "trip", "steps": list(steps), **keys}


def test_a_site_that_uses_no_behaviour_has_no_pass_and_no_state(tmp_path):
    venue = Venue(tmp_path, hall(), [(2, 5)]).run(1)
    assert venue.space.behaviours == ()
    assert venue.space.plain_simulator is venue.space.simulator
    assert "agents" not in venue.crowd.states


def test_a_state_inherits_what_it_does_not_set():
    given = {State.ROUTINE: StateSettings(attention_angle=90), State.VISIT: StateSettings(relaxation=0.8)}
    assert inherited(given, Activity.BROWSE, "attention_angle") == 90
    assert inherited(given, Activity.BROWSE, "relaxation") == 0.8
    assert inherited(given, Activity.QUEUE, "relaxation") is None
    assert inherited(given, Activity.EVACUATE, "attention_angle") == 150
    assert inherited({}, Activity.WALK, "attention_angle") == 120


def test_a_journey_goes_through_its_states_in_order_and_ends_at_the_door(tmp_path):
    trip = journey(
        {"serve": "desk"},
        {"browse": "shop", "seconds": 40, "spread": 0},
        {"wait": "platform", "seconds": 20, "spread": 0},
        {"walk": "left"},
    )
    venue = Venue(tmp_path, VENUE, [(2, 10)], journeys=[trip], states={"browse": {"speed": 0.4}}).run(200)
    names = [Activity(activity).name for activity, _ in groupby(venue.activities[:, 0])]
    assert names == ["WALK", "SERVED", "WALK", "BROWSE", "WALK", "WAIT", "WALK"]
    assert venue.seconds_in(Activity.BROWSE)[0] == pytest.approx(40, abs=0.3)
    assert venue.seconds_in(Activity.WAIT)[0] == pytest.approx(20, abs=0.3)
    browsing = venue.speeds[venue.activities == Activity.BROWSE][10:]
    assert browsing.max() == pytest.approx(0.4 * 1.3, abs=0.05)
    assert venue.speeds[venue.activities == Activity.WAIT][-1] < 0.05
    after_the_wait = venue.x[round((venue.began(Activity.WAIT)[0] + 20) * 5) :, 0]
    assert after_the_wait.min() < 15.3
    assert venue.x[-1, 0] > 28.5


def test_those_who_wait_spread_over_their_zone(tmp_path):
    trip = journey({"wait": "platform", "seconds": 500})
    venue = Venue(tmp_path, VENUE, spread(30, 2, 2, 10, 8), journeys=[trip]).run(50)
    assert (venue.activities[-1] == Activity.WAIT).all()
    assert box(17.5, 0.5, 26.5, 6.5).contains(box(*venue.x[-1:].min(1), *venue.y[-1:].min(1), 26, 6))
    assert venue.x[-1].mean() == pytest.approx(22, abs=1.2)
    assert venue.speeds[-1].mean() < 0.05


def test_a_journey_is_drawn_for_its_share_of_those_whom_it_fits(tmp_path):
    trip = journey({"walk": "shop"}, share=0.3, entrances=["west"], exits=["east"])
    points = np.concatenate(
        [spread(400, 1.2, 1, 2.9, 19), spread(50, 1.2, 1, 2.9, 19), spread(50, 8, 1, 12, 19)]
    )
    doors = ["east"] * 400 + ["west"] * 50 + ["east"] * 50
    takes = (
        agent_states(Venue(tmp_path, VENUE, points, doors, journeys=[trip]).run(0.2).crowd)["journey"][0] == 0
    )
    assert takes[:400].mean() == pytest.approx(0.3, abs=0.07)
    assert not takes[400:].any()


def test_each_person_sets_out_after_their_delay(tmp_path):
    venue = Venue(tmp_path, hall(), [(5, 4), (5, 8), (5, 12)], appear=[0, 0, 3])
    venue.mover = venue.space.minded_simulator
    agent_states(venue.crowd)["delay"] = [0, 4, 7]
    assert (venue.run(12).speeds > 0.1).argmax(axis=0) / 5 == pytest.approx([0, 4, 10], abs=0.3)


def test_an_alarm_ends_every_routine_state_and_all_take_a_near_exit(tmp_path):
    trip = journey({"serve": "desk"}, {"wait": "platform", "seconds": 900})
    points, doors = [*spread(12, 2, 8, 6, 14), (27, 15)], ["east"] * 12 + [None]
    venue = Venue(tmp_path, VENUE, points, doors, journeys=[trip], evacuation={"reaction": [2, 6]}).run(40)
    assert {Activity.QUEUE, Activity.SERVED, Activity.WAIT} <= set(venue.activities[-1])
    before = venue.x[-1]
    venue.mover = venue.space.evacuation()
    venue.run(40)
    reactions = venue.began(Activity.EVACUATE) - 40
    assert 2 <= reactions.min() < reactions.max() <= 6.2
    assert np.ptp(reactions) > 2
    assert np.isfinite(venue.left_at).all()
    assert ((venue.x[-1] > 15) == (before > 15))[abs(before - 15) > 3].all()
    assert venue.people["relaxation"] == pytest.approx(0.2)
    assert venue.space.services.lengths(venue.crowd) == 0


def test_evacuees_keep_away_from_a_closed_exit(tmp_path):
    venue = Venue(tmp_path, hall(), [(4, 10)], "west")
    venue.mover = venue.space.evacuation({"west": Passage.CLOSED})
    assert venue.run(40).x[-1, 0] > 28


def test_a_slot_that_is_used_again_starts_afresh(tmp_path):
    venue = Venue(tmp_path, VENUE, [(2, 10)], journeys=[journey({"serve": "desk"})])
    newcomer = venue.people.copy()
    venue.run(60)
    newcomer["seed"] = Crowd.of(1, venue.space.settings.model, seed=1).people["seed"]
    venue.people[:] = newcomer
    forget(venue.crowd, [0])
    assert activities(venue.crowd) == Activity.WALK
    assert venue.space.services.record(venue.run(60).crowd)[0] == 2
