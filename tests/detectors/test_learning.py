"""What is usual, and the thresholds that follow from the false-alert budget."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import box
from support.detection import context_of, run_detector
from support.incidents import Incident, lay_over, rows_of, walkers, with_noise
from support.peaks import TAILS, alerts_per_day
from support.sites import feature, hall, write_site

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.detector import DetectorSettings
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.memory import Memory

STALL = Incident("stall", 20, 20, 15 + 10j, 4)


def stalling(incident=STALL, seconds=90):
    return lay_over(walkers(seconds=seconds, rate=1.25, arrivals=2.5), incident, np.random.default_rng(0))


def learned(memory, name):
    """By plan coordinates."""
    return dict(zip(memory["x"] + 1j * memory["y"], memory[f"place.{name}"], strict=True))


def test_a_young_twin_says_so_and_does_not_judge_who_stops(context, baselines):
    young, grown = (
        run_detector(ResidualDetector(context, memory), stalling(seconds=45)) for memory in ({}, baselines)
    )
    assert (young.last.learning, len(young.alerts)) == (True, 0)
    assert (grown.last.learning, len(grown.alerts)) == (False, 1)


def test_an_incident_is_not_learned(context, baselines):
    detector = ResidualDetector(context, baselines)
    assert run_detector(detector, stalling(seconds=130)).alerts
    before, after = baselines, detector.state_dict()
    assert after["place.presence"].sum() > 1.03 * before["place.presence"].sum()
    assert after["place.standing"].sum() - before["place.standing"].sum() < 5  # the stall holds over 200


def test_a_place_where_people_always_stop_is_learned(context):
    detector = ResidualDetector(context, {})
    rows = walkers(seconds=420, rate=1.25, arrivals=2)
    for start in range(0, 400, 50):
        rows = lay_over(rows, replace(STALL, start=start), np.random.default_rng(start))
    assert not run_detector(detector, rows).alerts
    assert run_detector(
        ResidualDetector(context, detector.state_dict()), stalling(replace(STALL, centre=5 + 5j), 45)
    ).alerts


def test_a_gathering_is_found_among_people_who_always_wait(context):
    rng, times, waiting = np.random.default_rng(0), np.arange(430) / 1.25, []
    for person, comes in enumerate(np.arange(0, 330, 0.7)):
        stay = times[(times >= comes) & (times < comes + 40)]
        walked = np.minimum(1.3 * (stay - comes), rng.uniform(5, 25))
        waiting.append(rows_of(stay, person, walked + 1j * rng.uniform(2, 18)))
    rows = with_noise(np.concatenate(waiting), 0.03, rng)
    rows = lay_over(rows, Incident("gathering", 310, 30, 15 + 10j, 12), rng)
    (alert,) = run_detector(ResidualDetector(context, {}), rows).alerts
    assert (alert.kind, alert.opened > 310) == ("gathering", True)


def test_what_keeps_happening_at_one_place_becomes_usual_there_alone(context, baselines):
    memory, rows, found = baselines, stalling(seconds=70), []
    for _ in range(7):
        detector = ResidualDetector(context, memory)
        found.append(len(run_detector(detector, rows).alerts))
        memory = detector.state_dict()
    assert found[:3] == [1, 1, 1]
    assert found[-1] == 0
    assert run_detector(
        ResidualDetector(context, memory), stalling(replace(STALL, centre=26 + 10j, duration=25), 45)
    ).alerts


def test_memory_survives_a_file_and_a_redrawn_plan(baselines, tmp_path):
    Memory({"detector.residual": baselines}).save(tmp_path / "memory.npz")
    stored = Memory.load(tmp_path / "memory.npz").section("detector.residual")
    larger = context_of(
        load_site(write_site(tmp_path / "a", [*hall(), feature("floor", box(-17.3, -9.6, 1, 5))]))
    )
    assert learned(ResidualDetector(larger, stored).state_dict(), "presence") == learned(
        baselines, "presence"
    )
    assert run_detector(ResidualDetector(larger, stored), stalling(seconds=45)).alerts

    smaller = context_of(load_site(write_site(tmp_path / "b", hall(length=10))))
    kept = learned(ResidualDetector(smaller, stored).state_dict(), "presence")
    assert 0 < len(kept) < len(baselines["x"])
    assert kept.items() <= learned(baselines, "presence").items()


def test_memory_in_an_unknown_format_is_learned_afresh(context, baselines):
    assert ResidualDetector(context, {**baselines, "format": np.array(99)}).state_dict()["age"] == 0


@pytest.mark.parametrize("people", [100, 10_000])
@pytest.mark.parametrize("tail", TAILS)
def test_the_achieved_rate_follows_the_budget(people, tail):
    assert alerts_per_day(people=people, budget=2, days=90, tail=tail) == pytest.approx(2, rel=0.2)


def test_a_larger_budget_alerts_sooner(context, baselines):
    strict, lenient = (
        run_detector(
            ResidualDetector(replace(context, settings=DetectorSettings(false_alerts_per_day=n)), baselines),
            stalling(),
        )
        for n in (0.001, 20)
    )
    assert lenient.alerts[0].opened < strict.alerts[0].opened


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_that_cannot_be_met_is_refused(budget):
    with pytest.raises(ValueError, match="false_alerts_per_day"):
        DetectorSettings(false_alerts_per_day=budget)
