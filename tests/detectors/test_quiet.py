"""What must raise no alert."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.detection import NO_ZONES, as_strangers, run_detector, scheduled
from support.incidents import ID, TIME, Incident, X, Y, lay_over, rows_of, walkers, with_swaps

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.evidence import Evidence, MovedViews, Phase

FAULT = 20.0  # s
STALL = Incident("stall", 20, 25, 15 + 10j, 4)


def frozen(rows, affected):
    """For 20 s the last frame is sent again and again."""
    last = rows[affected & (rows[:, TIME] == FAULT)]
    during = (rows[:, TIME] > FAULT) & (rows[:, TIME] <= FAULT + 20)
    repeats = [last + np.array([time - FAULT, 0, 0, 0]) for time in np.unique(rows[during, TIME])]
    return np.concatenate([rows[~(during & (affected | np.isin(rows[:, ID], last[:, ID])))], *repeats])


def blacked_out(rows, affected):
    return rows[~(affected & (rows[:, TIME] > FAULT))]


def shifted(rows, affected):
    return rows + np.outer(affected & (rows[:, TIME] > FAULT), [0, 0, 1.5, 1])


def catching_up(rows, affected):
    """Silent for 12 s, and then the backlog comes at three times its pace, stamped as it arrives."""
    late = (rows[:, TIME] > FAULT) & (rows[:, TIME] <= FAULT + 18)
    backlog = rows[affected & late & (np.round((rows[:, TIME] - FAULT) * 2.5) % 3 == 0)]
    backlog[:, TIME] = np.round(FAULT + 12 + (backlog[:, TIME] - FAULT) / 3, 1)
    rows = np.concatenate([rows[~(affected & late)], backlog])
    return rows[np.unique(rows[:, :X].round(1), axis=0, return_index=True)[1]]


@pytest.mark.parametrize("fault", [frozen, blacked_out, shifted, catching_up])
@pytest.mark.parametrize("radius", [4, 9, 99], ids=["a patch", "one camera", "everywhere"])
def test_a_failing_sensor_raises_no_crowd_alert(context, baselines, fault, radius):
    rows = walkers(seconds=60, arrivals=3, one_way=True)
    rows = fault(rows, np.hypot(rows[:, X] - 15, rows[:, Y] - 10) < radius)
    assert not run_detector(ResidualDetector(context, baselines), rows).alerts


@pytest.mark.parametrize(("rate", "arrivals", "noise"), [(1, 3, 0.2), (2.5, 12, 0.1), (10, 0.3, 0.15)])
def test_an_ordinary_crowd_with_a_poor_tracker_raises_none(context, baselines, rate, arrivals, noise):
    rows = walkers(seconds=80, rate=rate, arrivals=arrivals, noise=noise)
    rows = with_swaps(rows, 1, np.random.default_rng(0))
    for detector in (
        ResidualDetector(context, {}),
        ResidualDetector(context, baselines),
        CrushDetector(context, {}),
    ):
        assert not run_detector(detector, rows).alerts


def test_a_knocked_camera_pauses_the_checks_that_rely_on_places(context, baselines):
    rows = lay_over(walkers(seconds=50, arrivals=2.5), replace(STALL, start=25), np.random.default_rng(0))
    assert run_detector(ResidualDetector(context, baselines), rows).alerts
    floor = complex(*context.simulator.world.plane.from_plan(0, 0, 0)) + np.add.outer(
        range(30), 1j * np.arange(20)
    )

    def alerts(rows, doubted):
        def alter(evidence):
            return replace(evidence, moved=MovedViews(doubted=doubted.ravel()))

        return run_detector(ResidualDetector(context, baselines), rows, alter=alter).alerts

    assert not alerts(rows, floor)
    assert alerts(rows, floor[:2]), "other cameras' floor is still watched"
    fleeing = replace(STALL, kind="dispersal", start=25)
    assert alerts(lay_over(walkers(seconds=50, arrivals=2.5), fleeing, np.random.default_rng(0)), floor)


def test_the_pause_after_an_accepted_view_survives_a_restart_and_then_ends(context, baselines):
    rows = lay_over(walkers(seconds=50, arrivals=2.5), replace(STALL, start=25), np.random.default_rng(0))
    corner = complex(*context.simulator.world.plane.from_plan(0, 0, 0))
    moved = MovedViews(accepted=corner + np.add.outer(range(30), 1j * np.arange(20)).ravel())
    detector = ResidualDetector(context, baselines)
    run_detector(detector, rows[rows[:, TIME] < 2], alter=lambda evidence: replace(evidence, moved=moved))
    # With the old baselines put back, only the pause can hold the alert.
    memory = detector.state_dict() | baselines
    assert not run_detector(ResidualDetector(context, memory), rows).alerts
    later = ResidualDetector(context, memory | {"age": memory["age"] + 290})
    assert run_detector(later, rows).alerts
    assert later.state_dict().keys() == baselines.keys()


def test_a_queue_that_edges_forward_scores_far_below_a_stall(context, baselines):
    def highest_score(creep):
        times = np.arange(60) / 2.5
        path = 1.3 * np.minimum(times, 6) + creep * (times - 6).clip(0) + 0.01 * np.sin(5 * times)
        queue = [rows_of(times, n, 4 + n // 4 + (8 + n % 4) * 1j + path) for n in range(16)]
        record = run_detector(ResidualDetector(context, baselines), np.concatenate(queue), alter=as_strangers)
        return max(record.scores.values())

    assert highest_score(creep=0.15) < highest_score(creep=0) / 2


def test_two_runners_a_chatting_group_and_a_poster_raise_none(context, baselines):
    rows, times = walkers(seconds=60, one_way=True), np.arange(151) / 2.5
    runners = [rows_of(times[50:75], 900 + n, 30 - (times[50:75] - 20) * 3 + (10 + n) * 1j) for n in range(2)]
    group = [rows_of(times, 910 + n, 0.7 * n + 16 * np.tanh(times / 13) + 5j) for n in range(5)]
    poster = rows_of(times, 920, np.full(len(times), 15 + 6j))
    assert not run_detector(
        ResidualDetector(context, baselines), np.concatenate([rows, *runners, *group, poster])
    ).alerts


@pytest.mark.parametrize("told", [{"evacuating": True}, {"doors_changed_at": 19_000_000}])
def test_what_the_twin_was_told_is_no_anomaly(context, baselines, told):
    rows = lay_over(walkers(seconds=45, arrivals=2.5), STALL, np.random.default_rng(0))
    assert run_detector(ResidualDetector(context, baselines), rows).alerts
    assert not run_detector(
        ResidualDetector(context, baselines), rows, alter=lambda evidence: replace(evidence, **told)
    ).alerts


def test_the_first_scheduled_crowd_explains_a_stall_but_not_a_panic(context, baselines):
    announce = scheduled(Phase.UNDER_WAY)
    for incident, alerts in ((STALL, 0), (replace(STALL, kind="dispersal", duration=4, radius=8), 1)):
        rows = lay_over(walkers(seconds=45, arrivals=2.5), incident, np.random.default_rng(0))
        assert len(run_detector(ResidualDetector(context, baselines), rows, alter=announce).alerts) == alerts


def test_a_site_without_a_plan_has_nothing_to_report_and_keeps_its_memory(context, baselines):
    evidence = Evidence(time=0, tracked=None, zones=NO_ZONES)
    for kind in (ResidualDetector, CrushDetector):
        assessment = kind(replace(context, simulator=None), {}).assess(evidence)
        assert (assessment.score, assessment.findings, assessment.learning) == (0, (), False)
    assert ResidualDetector(replace(context, simulator=None), baselines).state_dict() == baselines


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 2), st.floats(-500, 500), st.sampled_from([0, 5, 5.3])),
        min_size=1,
        max_size=40,
        unique_by=lambda row: row[:2],
    )
)
def test_three_tracks_that_go_anywhere_give_finite_scores_and_no_alert(context, baselines, rows):
    for detector in (ResidualDetector(context, baselines), CrushDetector(context, {})):
        record = run_detector(detector, np.array(rows, float))
        assert not record.alerts
        assert all(0 <= score < 1 for score in record.scores.values())
