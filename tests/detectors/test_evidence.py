"""Evidence is weighed by whose it is, where, when and how much there is."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import box
from support.detection import as_strangers, context_of, frames, run_detector
from support.incidents import ID, TIME, Incident, X, lay_over, places, rows_of, walkers, with_noise
from support.sites import feature, hall, write_site

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.evidence import FalseAlert
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.routes import RouteModel
from crowdtwin.detectors.sampling.schedule import ScheduleMap
from crowdtwin.detectors.sampling.tracks import TrackSampler
from crowdtwin.detectors.walls import Walls
from crowdtwin.twin.site.reader import load_site

CENTRE = 15 + 10j
STALL = Incident("stall", 20, 20, CENTRE, 4)
HOUR = 3600


def party(afterwards, *, people=20, centre=CENTRE, rows=4, start=0):
    """People who walk east in a block for 12 s, and reach `centre`. Then `afterwards(seconds, offset)`."""
    times = np.arange(60) / 2.5
    offsets = [0.8 * complex(n // rows - people / rows / 2, n % rows - (rows - 1) / 2) for n in range(people)]
    tracks = [
        rows_of(
            start + times,
            n,
            centre + offset + np.minimum(times - 12, 0) + afterwards((times - 12).clip(0), offset),
        )
        for n, offset in enumerate(offsets)
    ]
    return with_noise(np.concatenate(tracks), 0.02, np.random.default_rng(0))


def stop(seconds, _):
    return 0 * seconds


def turn(seconds, _):
    return (-0.5 + 0.7j) * seconds


def scatter(seconds, offset):
    return 3 * np.minimum(seconds, 2.5) * np.exp(1j * np.angle(offset))


def kinds(context, memory, rows, **options):
    return [alert.kind for alert in run_detector(ResidualDetector(context, memory), rows, **options).alerts]


@pytest.mark.parametrize(("action", "of_strangers"), [(stop, "stall"), (turn, "anomaly")])
def test_a_group_that_stops_or_turns_is_one_decision(context, baselines, action, of_strangers):
    assert kinds(context, baselines, party(action)) == []
    assert kinds(context, baselines, party(action), alter=as_strangers) == [of_strangers]


def test_a_group_that_runs_from_something_alerts(context, baselines):
    assert kinds(context, baselines, party(scatter)) == ["dispersal"]


def test_strangers_who_look_like_a_group_once_they_stand_still_alert(context, baselines):
    def linked_when_standing(evidence):
        evidence = as_strangers(evidence)
        evidence.tracked.group[:] = 0 if evidence.time > 12.5e6 else -1
        return evidence

    assert kinds(context, baselines, party(stop), alter=linked_when_standing) == ["stall"]


@pytest.mark.parametrize("rate", [1, 2.5, 10])
def test_a_stall_shows_when_the_tracker_holds_the_positions_of_those_who_stand(context, baselines, rate):
    rows = walkers(seconds=45, rate=rate, arrivals=2.5)
    rows = rows[np.lexsort((rows[:, TIME], rows[:, ID]))]
    stopped = np.flatnonzero((abs(places(rows) - CENTRE) < 4) & (rows[:, TIME] >= 20))
    for row in stopped[np.unique(rows[stopped, ID], return_index=True)[1]]:
        rows[(rows[:, ID] == rows[row, ID]) & (rows[:, TIME] > rows[row, TIME]), X:] = rows[row, X:]
    (alert,) = run_detector(ResidualDetector(context, baselines), rows).alerts
    assert alert.kind == "stall"
    assert alert.opened < 32


def test_a_few_who_stop_on_each_side_of_a_wall_are_not_added_up(context, baselines, tmp_path):
    walled = context_of(
        load_site(write_site(tmp_path, [*hall(), feature("obstacle", box(1, 9.9, 29, 10.1))]))
    )
    for people, behind_walls in ((10, []), (48, ["stall", "stall"])):
        rows = party(stop, people=people, rows=8 if people > 10 else 2)
        assert kinds(context, baselines, rows, alter=as_strangers) == ["stall"]
        assert kinds(walled, baselines, rows, alter=as_strangers) == behind_walls


def test_runners_in_two_rooms_are_not_one_dispersal(context, baselines, tmp_path):
    walled = context_of(
        load_site(write_site(tmp_path, [*hall(), feature("obstacle", box(1, 9.9, 29, 10.1))]))
    )

    def from_the_wall(seconds, offset):
        return 3 * np.minimum(seconds, 2.5) * np.exp(1j * np.angle(offset + 0.4))

    def highest_score(where, people):
        rows = party(from_the_wall, people=people, rows=2)
        return max(run_detector(ResidualDetector(where, baselines), rows).scores.values())

    assert highest_score(walled, 6) < 1 < highest_score(context, 6)
    assert highest_score(walled, 16) > 1


def test_a_pillar_separates_nobody_and_neither_does_the_edge_of_the_floor():
    walls = Walls(box(0, 0, 30, 20).difference(box(4, 4, 5, 5)).difference(box(10, 2, 10.2, 18)))
    assert not walls.separate(3 + 4.5j, 6 + 4.5j)
    assert not walls.separate(1 + 1j, -0.3 + 1j)
    assert walls.separate(9 + 9j, 11 + 9j)


def samples_of(context, routes, rows):
    sampler = TrackSampler(
        context.simulator, routes, ScheduleMap(FieldGrid.over(context.simulator.world.plane))
    )
    for now, tracked in frames(rows, context.simulator.world.plane):
        yield sampler.sample(now, tracked)


def test_either_branch_of_a_usual_fork_leaves_no_residual_and_another_turn_does(context):
    times = np.arange(40) / 2.5

    def walk(person, angle):
        path = CENTRE + 1.3 * (np.minimum(times - 8, 0) + (times - 8).clip(0) * np.exp(1j * angle))
        return rows_of(times + 16 * person, person, path)

    def largest_residual(angle):
        return max(abs(one.residual).max(initial=0) for one in samples_of(context, routes, walk(0, angle)))

    routes = RouteModel(context.simulator.world.plane, {})
    unlearned = largest_residual(0.6)
    for one in samples_of(context, routes, np.concatenate([walk(n, 0.6 * (-1) ** n) for n in range(2)])):
        routes.learn(one.route_choice, one.decisions * 0.4 * 100)  # a hundred each way
    for _ in range(2):
        routes.table.end_window(20, lambda blocks: np.ones(len(blocks), bool))
    assert max(largest_residual(0.6), largest_residual(-0.6)) < unlearned / 3
    assert largest_residual(1.6) > unlearned


def test_a_track_that_jitters_counts_for_less(context):
    def mean_reliability(noise):
        rows = walkers(seconds=20, rate=1.25, noise=noise)
        *_, last = samples_of(context, RouteModel(context.simulator.world.plane, {}), rows)
        return last.reliability.mean()

    assert mean_reliability(0.05) == 1
    assert mean_reliability(0.5) < 0.7


def test_what_is_usual_at_one_hour_alerts_at_another(context, baselines):
    """Over some weeks, most people at noon stood at the centre, and few at any other hour."""
    memory = dict(baselines)
    sums = memory["periods.sums"].copy()
    sums[:, 12, :3] = 1e5, 9e4, 9e4
    memory["periods.sums"] = sums
    assert kinds(context, memory, party(stop, start=12 * HOUR), alter=as_strangers) == []
    assert kinds(context, memory, party(stop, start=9 * HOUR), alter=as_strangers) == ["stall"]


def test_each_hour_is_learned_by_itself(context):
    detector = ResidualDetector(context, {})
    run_detector(detector, walkers(seconds=70, rate=1) + np.array([7 * HOUR, 0, 0, 0]))
    assert np.flatnonzero(detector.state_dict()["periods.sums"].sum(axis=(0, 2))).tolist() == [7]


def test_a_false_alert_teaches_one_place_and_kind_within_bounds(context, baselines):
    def after_mark(rows, kind="stall", offset=0, people=20):
        place = complex(*context.simulator.world.plane.from_plan(CENTRE.real + offset, CENTRE.imag, 0))
        marks = (FalseAlert(kind, place, 4.5, people),)
        return kinds(
            context, baselines, rows, alter=lambda one: replace(as_strangers(one), false_alerts=marks)
        )

    assert after_mark(party(stop)) == []
    assert after_mark(party(stop), offset=12) == ["stall"]
    assert after_mark(party(stop), kind="avoidance") == ["stall"]
    assert after_mark(party(stop, people=32)) == ["stall"]
    assert after_mark(party(stop, people=48, rows=6), people=1000) == ["stall"]
    assert after_mark(party(scatter), kind="dispersal", people=1000) == ["dispersal"]


def test_the_learned_routes_and_hours_survive_a_restart(context, baselines):
    again = ResidualDetector(context, baselines).state_dict()
    for key in ("routes.sums", "routes.x", "periods.sums", "periods.y"):
        assert baselines[key].any()
        assert (again[key] == baselines[key]).all()


def test_a_stall_among_couples_is_still_found(context, baselines):
    rows = lay_over(walkers(seconds=45, arrivals=2), STALL, np.random.default_rng(0))
    couples = np.concatenate([rows, rows + np.array([0, 10_000, 0, 0.7])])
    assert kinds(context, baselines, couples) == ["stall"]
