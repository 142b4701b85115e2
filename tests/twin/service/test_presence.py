"""Whether a room is occupied within the next half hour, from an engine that has seen a working week."""

from dataclasses import replace

import numpy as np
import pytest
from support.counters import DAY, HOUR, MINUTE, MONDAY, entry
from support.live import live
from support.servers import eventually
from support.sites import level, write_site

from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import TimeForm, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outlook.presence import PresenceSwitch
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Schedule

FRIDAY = MONDAY + 4 * DAY
NOW = FRIDAY + 8 * HOUR + 40 * MINUTE
KEYS = {
    "zones": [{"id": "office"}, {"id": "store", "within": "wing"}, {"id": "unseen"}, {"id": "wing"}],
    "doors": [{"id": "hatch", "into": "store"}],
}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """Until Friday 08:40. One person is in the office from 09:00 to 17:00, and the store is never used."""
    engine = Engine(load_site(write_site(tmp_path_factory.mktemp("site"), **KEYS)))
    for time in range(MONDAY, NOW + 1, 10 * MINUTE):
        engine.submit(level(time, "office", 9 * HOUR <= time % DAY < 17 * HOUR))
        engine.submit(level(time, "store", 0))
    engine.advance(microseconds(NOW))
    return engine


class Watch:
    """The switch of a copy of the engine, shown made-up counts."""

    def __init__(self, engine, *bookings, at=NOW):
        self.engine = Engine(engine.site, engine.memory())
        self.engine.submit(Schedule(received=microseconds(at), entries=bookings))
        self.engine.advance(microseconds(at))
        self._switch = PresenceSwitch(engine.site)
        self._model = self.engine.past_and_schedule().presence_model((1800.0,), self._switch.wholes)

    def __call__(self, minutes=0, store=0, faults=()):
        """Each zone's state and chance."""
        counts = np.array([0, store, np.nan, store], float)
        snapshot = replace(
            self.engine.snapshot(),
            time=self.engine.now + microseconds(minutes * MINUTE),
            occupancy=Figures(counts, counts, counts, np.isfinite(counts).astype(np.int8)),
            faults=faults,
        )
        rows = self._switch.update(snapshot, self._model).rows(snapshot.zones, np.arange(4), TimeForm())
        return {row.zone: (row.occupied, row.chance) for row in rows}


def test_a_habit_turns_it_on_ahead_of_the_arrival_and_not_at_night_or_on_sunday(week):
    states = Watch(week)()
    assert states["office"][0] is True
    assert states["store"] == (False, pytest.approx(0, abs=0.01))
    assert states["unseen"] == (None, None)
    assert Watch(week, at=FRIDAY + 23 * HOUR)()["office"] == (False, pytest.approx(0, abs=0.01))
    assert Watch(week, at=NOW + 2 * DAY)()["office"][1] < states["office"][1] / 2


def test_a_booking_counts_from_the_window_before_it_until_it_proves_unused(week):
    start = NOW + 40 * MINUTE
    watch = Watch(week, *(replace(entry(start, start + 2 * HOUR, zone=z), id=z) for z in ("store", "unseen")))
    assert (watch(9)["store"][0], watch(9)["unseen"][0]) == (False, None)
    assert [watch(10)[zone] for zone in ("store", "wing", "unseen")] == [(True, 0.8)] * 3
    # 15 minutes late: 0.8 / e / (0.2 + 0.8 / e)
    assert watch(55)["store"] == (True, pytest.approx(0.6, abs=0.01))
    assert (watch(100)["store"][0], watch(100)["unseen"][0]) == (False, None)


def test_a_closure_cancels_bookings_and_habits(week):
    closure = entry(FRIDAY, FRIDAY + DAY, kind="closed")
    states = Watch(week, closure, entry(NOW + 600, NOW + HOUR, zone="store"))()
    assert (states["office"][0], states["store"][0]) == (False, False)


def test_people_who_come_and_go_switch_it_once(week):
    watch = Watch(week)
    states = [watch(minute, store=minute in (2, 3, 9, 17, 25))["store"][0] for minute in range(60)]
    assert states == [False] * 2 + [True] * 33 + [False] * 25


def test_a_silent_or_faulty_sensor_is_never_empty(week):
    watch = Watch(week)
    assert watch(0, store=3)["store"] == (True, 1)
    assert watch(5, store=np.nan)["store"] == (True, None)
    assert watch(11, store=np.nan)["store"] == (None, None)
    faults = (SensorFault("hatch", "The counter at hatch is silent."),)
    assert [watch(12, faults=faults)[zone] for zone in ("store", "wing")] == [(None, None)] * 2
    assert watch(13, store=2, faults=faults)["store"] == (True, 1)


def test_a_new_site_knows_of_people_and_bookings_but_not_that_nobody_will_come(tmp_path):
    with live(tmp_path, zones=[{"id": "hall"}, {"id": "annex"}]) as client:
        client.post("/api/observations", json=[{"zone": "hall", "count": 2}, {"zone": "annex", "count": 0}])
        eventually(lambda: client.get("/api/presence").json()[0]["occupied"])
        annex = client.get("/api/presence").json()[1]
    assert (annex["occupied"], annex["chance"], annex["basis"]) == (None, None, "unknown")
