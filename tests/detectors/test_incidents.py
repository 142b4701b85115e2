"""Each kind of incident is found once, early, in its place and under its name."""

import numpy as np
import pytest
from support.detection import run_detector
from support.incidents import ID, TIME, Incident, X, lay_over, places, walkers, with_noise, with_swaps

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.detectors.scanning.incidents import IncidentTracker, Peak

CENTRE = 15 + 10j
DISPERSAL = Incident("dispersal", 20, 4, CENTRE, 8)
SCRIPTS = [  # with the seconds within which each must be found
    (DISPERSAL, 3),
    (Incident("counterflow", 20, 7, CENTRE, 10), 4),
    (Incident("stall", 20, 25, CENTRE, 4), 12),
    (Incident("gathering", 20, 25, CENTRE, 7), 12),
    (Incident("avoidance", 20, 40, CENTRE, 3), 20),
]


def scripted(incident, *, seconds=100, seed=1, **crowd):
    crowd = {"arrivals": 2.5, "one_way": incident.kind == "counterflow", **crowd}
    return lay_over(walkers(seconds=seconds, seed=seed, **crowd), incident, np.random.default_rng(seed))


@pytest.mark.parametrize(("incident", "delay"), SCRIPTS, ids=[incident.kind for incident, _ in SCRIPTS])
def test_an_incident_is_one_alert_that_is_named_placed_and_closed(context, baselines, incident, delay):
    record = run_detector(ResidualDetector(context, baselines), scripted(incident))
    (alert,) = record.alerts
    assert alert.kind == incident.kind
    assert 0 < alert.opened - incident.start <= delay
    assert abs(alert.place - CENTRE) < incident.radius + 1
    assert incident.end <= alert.last_seen < incident.end + 35
    assert all(score >= 1 for time, score in record.scores.items() if alert.opened <= time <= alert.last_seen)
    assert record.last.score < 0.6
    finding = alert.findings[-1]
    assert finding.people >= 3
    assert "{place}" in finding.message
    assert all(comparison.predicted != comparison.observed for comparison in finding.evidence)


@pytest.mark.parametrize("rate", [1, 2.5, 5, 25])
def test_a_twin_that_has_learned_nothing_finds_a_dispersal_at_any_frame_rate(context, rate):
    record = run_detector(
        ResidualDetector(context, {}), scripted(DISPERSAL, seconds=30, rate=rate, noise=0.05)
    )
    (alert,) = record.alerts
    assert (alert.kind, alert.findings[0].severity) == ("dispersal", Severity.CRITICAL)
    assert alert.opened - DISPERSAL.start <= 3
    assert abs(alert.place - CENTRE) < 3
    assert record.last.learning


def test_a_dispersal_shows_through_noise_swaps_and_missed_detections(context):
    rng = np.random.default_rng(0)
    rows = with_swaps(with_noise(scripted(DISPERSAL, seconds=30, rate=5), 0.15, rng), 2, rng)
    (alert,) = run_detector(ResidualDetector(context, {}), rows[rng.random(len(rows)) > 0.2]).alerts
    assert alert.kind == "dispersal"


def test_two_incidents_far_apart_are_two_alerts(context, baselines):
    rows = walkers(seconds=50, arrivals=4)
    for centre in (6 + 10j, 24 + 10j):
        rows = lay_over(rows, Incident("stall", 20, 25, centre, 3.5), np.random.default_rng(0))
    alerts = run_detector(ResidualDetector(context, baselines), rows).alerts
    assert sorted(alert.place.real > 15 for alert in alerts) == [False, True]


def test_a_long_stall_stays_one_open_alert(context, baselines):
    rows = scripted(Incident("stall", 20, 150, CENTRE, 4), seconds=165, rate=1.25)
    present = np.isin(rows[:, ID], rows[rows[:, TIME] < 25, ID])
    (alert,) = run_detector(ResidualDetector(context, baselines), rows[present]).alerts
    assert alert.last_seen > 160


def test_a_whole_stream_that_stops_at_once_is_no_knocked_camera(context, baselines):
    rows = scripted(Incident("stall", 20, 20, CENTRE, 40), seconds=30, arrivals=4, one_way=True)
    assert {alert.kind for alert in run_detector(ResidualDetector(context, baselines), rows).alerts} == {
        "stall"
    }


def test_a_crowd_that_turns_aside_at_once_is_an_anomaly(context, baselines):
    rows = walkers(seconds=26, arrivals=4)
    turning = np.isin(rows[:, ID], rows[(rows[:, TIME] == 20) & (abs(places(rows) - CENTRE) < 6), ID])
    rows[turning, X + 1] += (rows[turning, TIME] - 20).clip(0) * 1.2
    (alert,) = run_detector(ResidualDetector(context, baselines), rows).alerts
    assert alert.kind == "anomaly"


def test_the_grids_show_the_people_and_the_outward_residual(context):
    rows = scripted(DISPERSAL, seconds=22.4)
    fields = run_detector(ResidualDetector(context, {}), rows).last.fields
    assert fields.density.sum() == pytest.approx((rows[:, TIME] == 22.4).sum(), rel=0.15)
    x, y = context.simulator.world.plane.from_plan(CENTRE.real, CENTRE.imag, 0)
    near = fields.around(x, y, 10)
    assert near.density.shape == (20, 20)
    assert near.origin == (x - 10, y - 10)
    row, column = np.indices(near.density.shape) - 9.5
    residual = near.observed - near.predicted
    outward = (residual[..., 0] * column + residual[..., 1] * row) / np.hypot(row, column)
    assert np.average(outward, weights=near.density) > 1


def test_an_incident_states_its_latest_figures_and_not_its_strongest():
    def peak(score, people):
        looks = {"kind": Kind.STALL, "severity": Severity.WARNING, "message": "", "evidence": ()}
        return Peak(
            signature="halting",
            score=score,
            precedence=1,
            reach=5,
            place=0j,
            extent=2,
            people=people,
            **looks,
        )

    incidents = IncidentTracker("test")
    incidents.update(0, [peak(3.0, 40)])
    incidents.update(1, [peak(1.5, 20), peak(1.1, 5)])
    assert [finding.people for finding in incidents.findings()] == [20]
