"""What the timetable explains, and what it does not."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import LineString, box
from support.detection import run_detector, scheduled
from support.incidents import Incident, lay_over, rows_of, walkers, with_noise

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.evidence import Phase

CENTRE = 15 + 10j
STALL = Incident("stall", 20, 20, CENTRE, 4)


def kinds(context, memory, rows, alter):
    return [alert.kind for alert in run_detector(ResidualDetector(context, memory), rows, alter=alter).alerts]


def with_incident(incident, seconds=45):
    return lay_over(walkers(seconds=seconds, rate=1.25, arrivals=2.5), incident, np.random.default_rng(0))


@pytest.fixture(scope="module")
def after_trains(context, baselines):
    """The memory of a twin that has watched the crowds of several entries cross the hall."""
    detector = ResidualDetector(context, baselines)
    assert not run_detector(detector, walkers(seconds=900, rate=0.7), alter=scheduled(Phase.UNDER_WAY)).alerts
    return detector.state_dict()


@pytest.mark.parametrize(
    "incident", [STALL, Incident("avoidance", 10, 35, CENTRE, 3)], ids=lambda one: one.kind
)
def test_a_scheduled_crowd_is_judged_once_others_have_been_watched(
    context, baselines, after_trains, incident
):
    rows = with_incident(incident)
    assert kinds(context, baselines, rows, scheduled(Phase.UNDER_WAY)) == []
    assert kinds(context, after_trains, rows, scheduled(Phase.UNDER_WAY)) == [incident.kind]


@pytest.mark.parametrize(("x", "alerts"), [(22, 0), (8, 1)], ids=["to the train", "away from it"])
def test_running_is_explained_only_towards_the_door(context, baselines, x, alerts):
    times = np.arange(8) / 2.5
    rows = np.concatenate([rows_of(times, n, 11 + n // 3 + 2.8 * times + (9 + n % 3) * 1j) for n in range(6)])
    door = LineString([context.simulator.world.plane.from_plan(x, y, 0) for y in (5, 15)])
    assert len(kinds(context, baselines, rows, scheduled(Phase.DUE, door, is_door=True))) == alerts


def test_people_who_stop_one_by_one_where_a_train_is_due_are_waiting(context, baselines):
    times = np.arange(60) / 1.25
    spots = [complex(11 + n * 3 % 8, 7 + n * 5 % 7) for n in range(14)]
    paths = [spot + np.minimum(1.3 * (times - 10 - 1.5 * n), 0).clip(-10) for n, spot in enumerate(spots)]
    rows = np.concatenate([rows_of(times, n, path)[times > 2 + 1.5 * n] for n, path in enumerate(paths)])
    rows = with_noise(rows, 0.02, np.random.default_rng(0))
    assert kinds(context, baselines, rows, scheduled(Phase.WAITING)) == []
    assert kinds(context, baselines, rows, scheduled(Phase.WAITING, box(0, 0, 5, 5))) == ["stall"]


def test_a_stall_shows_by_its_rate_where_most_of_those_present_are_waiting(context, after_trains):
    """A train's crowd has never stopped here, but the share of those present who have just stopped is 90%."""
    memory = dict(after_trains)
    memory["place.halted"] = memory["place.standing"] = 0.9 * memory["place.presence"]
    memory["place.drawn"] = memory["place.halted"]
    memory["periods.sums"] = 0 * memory["periods.sums"]
    memory["stops.sums"] = memory["stops.sums"][:, ::-1]  # as if that crowd had come while people wait
    a_stop_each_metre = {"stops.sums": np.full_like(memory["stops.sums"], 1e4)}
    rows = with_incident(replace(STALL, duration=12), seconds=34)
    assert kinds(context, memory, rows, scheduled(Phase.WAITING)) == ["stall"]
    assert kinds(context, memory | a_stop_each_metre, rows, scheduled(Phase.WAITING)) == []
