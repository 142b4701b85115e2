from dataclasses import replace

import numpy as np
import pytest

from crowdtwin.detectors.checks.capacity import CapacityDetector
from crowdtwin.detectors.checks.sensor import SensorFaultDetector
from crowdtwin.detectors.detector import DetectorContext, DetectorSettings
from crowdtwin.detectors.evidence import Evidence, SensorFault, ZoneState

CONTEXT = DetectorContext(settings=DetectorSettings(), timezone=None, simulator=None)


def evidence(seconds, count, *, chance=0.0, lead=300.0, over_in=np.nan, faults=()):
    zones = ZoneState(
        ids=("hall", "yard"),
        count=np.array([count, 1e6]),
        capacity=np.array([100, np.nan]),
        lead=np.array([lead]),
        expected=np.array([[count, np.nan]]),
        chance_over=np.array([[chance, np.nan]]),
        over_in=np.array([over_in, np.nan]),
    )
    return Evidence(time=seconds * 1_000_000, tracked=None, zones=zones, faults=faults)


def severities(*views):
    detector = CapacityDetector(CONTEXT, {})
    return [next((finding.severity for finding in detector.assess(view).findings), None) for view in views]


def test_a_count_that_hovers_at_the_limit_is_one_alert():
    counts = [100, 101, 99, 102, 95, 80, 80, 80]
    found = severities(*(evidence(20 * step, count) for step, count in enumerate(counts)))
    assert found == [None, *["critical"] * 5, None, None]


def test_a_forecast_warns_with_its_lead_time_and_chance():
    (finding,) = CapacityDetector(CONTEXT, {}).assess(evidence(0, 70, chance=0.8, over_in=240)).findings
    assert (finding.severity, finding.zone, finding.lead, finding.chance) == ("warning", "hall", 240, 0.8)
    assert "in 4 min, with a chance of 80%" in finding.message


@pytest.mark.parametrize("forecast", [{"chance": 0.4}, {"chance": 0.9, "lead": 20_000}])
def test_an_unlikely_or_distant_crowd_is_no_alert(forecast):
    assert severities(evidence(0, 70, **forecast)) == [None]


def test_a_zone_whose_count_is_unknown_is_undecided():
    assert CapacityDetector(CONTEXT, {}).assess(evidence(0, np.nan)).undecided == {"capacity hall"}


def test_a_forecast_from_before_the_zone_emptied_is_no_warning():
    stale = {"chance": 0.99, "over_in": -60}
    assert severities(evidence(0, 320, **stale), evidence(60, 2, **stale)) == ["critical", None]


def test_each_faulty_sensor_is_a_finding_of_its_own():
    faults = tuple(SensorFault("main", f"{line} is silent.", key=line) for line in ("left", "right"))
    findings = SensorFaultDetector(CONTEXT, {}).assess(evidence(0, 0, faults=faults)).findings
    assert [finding.message for finding in findings] == ["left is silent.", "right is silent."]
    assert findings[0].key != findings[1].key


@pytest.mark.parametrize(("expected", "warned"), [(130, ["room"]), (160, ["room", "house"])])
def test_a_whole_is_warned_of_only_for_more_than_its_rooms_excess(expected, warned):
    zones = ZoneState(
        ids=("room", "house"),
        count=np.array([20.0, 60]),
        capacity=np.array([25.0, 100]),
        lead=np.array([300.0]),
        expected=np.array([[70.0, expected]]),
        chance_over=np.full((1, 2), 0.9),
        over_in=np.full(2, 100.0),
    )
    detector = CapacityDetector(replace(CONTEXT, enclosing_zones={0: (1,)}), {})
    findings = detector.assess(Evidence(time=0, tracked=None, zones=zones)).findings
    assert [finding.zone for finding in findings] == warned
