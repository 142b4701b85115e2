from itertools import islice

import numpy as np
import pytest

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND
from crowdtwin.twin.scenarios.incidents import ScriptedIncident, ScriptedOutage
from crowdtwin.twin.scenarios.sensors import Noise
from crowdtwin.twin.scenarios.station import Station
from crowdtwin.twin.scenarios.traffic import RUSH_HOUR, WEEKDAY

PERFECT = Noise(position=0, missed=0, new_ids=0, swaps=0, uncounted=0)
NOON = 12 * HOUR


def readings(moment, source):
    return [observation for observation in moment.observations if observation.source == source]


def test_a_seed_gives_one_run_and_another_seed_another():
    def places(seed):
        *_, last = Station(start=NOON, seed=seed).run(NOON + 5 * SECOND)
        return readings(last, "hall-camera")[0].x.tolist()

    assert places(1) == places(1) != places(2)


def test_perfect_sensors_agree_with_the_truth():
    station = Station(start=0, traffic=RUSH_HOUR, noise=PERFECT, frame_rate=1)
    zones, moments = station.site.zone_ids, list(station.run(2 * MINUTE))
    sides = {door.id: (door.into, door.from_zone) for door in station.site.doors}
    balance = dict(zip(zones, moments[0].occupancy, strict=True))
    for counts in (o for moment in moments[1:] for o in moment.observations if isinstance(o, DoorCounts)):
        for door, net in zip(counts.doors, counts.entered - counts.left, strict=True):
            for zone, change in zip(sides[door], (net, -net), strict=True):
                balance[zone] = balance.get(zone, 0) + change
    truth = dict(zip(zones, moments[-1].occupancy, strict=True))
    assert (balance["ticket-hall"], balance["cafe"]) == (truth["ticket-hall"], truth["cafe"])
    assert len(readings(moments[-1], "platform-camera")[0].ids) == truth["platform"] > 20


def test_the_tide_turns_and_no_train_runs_at_night():
    def alighting(hour):
        trains = islice(WEEKDAY.timetable(hour * HOUR, seed=0), 100)
        return sum(train.alighting for train in trains if train.due // HOUR == hour)

    assert alighting(3) == 0
    assert alighting(8) > 2 * 3600 * WEEKDAY.boarding_rate(8 * HOUR + 30 * MINUTE)
    assert 2 * alighting(17) < 3600 * WEEKDAY.boarding_rate(17 * HOUR + 30 * MINUTE)


def test_a_dispersal_clears_its_place_and_an_outage_silences_one_source():
    flight = ScriptedIncident(
        kind=Kind.DISPERSAL, start=0, end=MINUTE, x=15, y=13, storey="Concourse", radius=9
    )
    outage = ScriptedOutage(source="platform-camera", start=SECOND, end=MINUTE)
    first, *_, last = Station(start=0, traffic=RUSH_HOUR, script=[flight, outage]).run(5 * SECOND)
    before, after = (readings(moment, "hall-camera")[0] for moment in (first, last))
    assert (np.hypot(before.x - 15, before.y - 13) < 7).sum() > 8
    assert (np.hypot(after.x - 15, after.y - 13) < 7).sum() <= 2
    assert readings(first, "platform-camera")
    assert not readings(last, "platform-camera")


@pytest.mark.parametrize("start", [80 * MINUTE, pytest.param(-19 * HOUR, marks=pytest.mark.soak)])
def test_nobody_is_stuck_on_the_concourse_once_the_last_passenger_has_come(start):
    station = Station(start=start, frame_rate=0.1)
    *_, last = station.run(95 * MINUTE)
    on_platform = np.array(station.site.zone_ids) == "platform"
    assert last.occupancy[~on_platform].sum() == 0
