import cv2
import numpy as np
import pytest
from support.films import GROUND_POINTS, PLAN, RATE, milling, picture, scenery
from support.sites import write_site

from crowdtwin.detectors.checks.optical_flow import OpticalFlowDetector
from crowdtwin.detectors.detector import DetectorContext, DetectorSettings
from crowdtwin.detectors.evidence import Evidence, FalseAlert, Particles
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.cameras import open_camera
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Mode, SetMode

OTHER = scenery(7)


def shown(folder, scene, seconds, *actions, features=None, **keys):
    """An engine that has seen a scene, and its alert events."""
    site = load_site(write_site(folder, features, cameras=[{"id": "camera", **keys}]))
    engine = Engine(site)
    camera = open_camera(site, site.settings.cameras[0])
    for action in actions:
        engine.submit(action)
    for n in range(seconds * RATE):
        for observation in camera.see(microseconds(n / RATE), scene(n / RATE)):
            engine.submit(observation)
    return engine, engine.advance(seconds * SECOND)


def escape(t):
    return picture(milling(t, run_from=7))


def shaken(t):
    shift = np.random.default_rng(round(t * RATE)).uniform(-5, 5, (2, 1)) * (t > 6)
    return cv2.warpAffine(
        picture(milling(t)), np.hstack([np.eye(2), shift]), None, borderMode=cv2.BORDER_REFLECT
    )


CALM = {
    "a cut": lambda t: picture(milling(t + 3), OTHER) if t > 6 else picture(milling(t)),
    "a cut to a faster scene": lambda t: picture(milling(3 * t), OTHER) if t > 6 else picture(milling(t)),
    "lights down": lambda t: picture(milling(t), light=0.4 if t > 6 else 1),
    "flicker": lambda t: picture(milling(t), light=1 + 0.05 * np.sin(30 * t) * (t > 6)),
    "shaking": shaken,
    "a pan": lambda t: np.roll(picture(milling(t)), round(60 * max(t - 6, 0)), axis=1),
    "one runner": lambda t: picture([*milling(t), (4 * (t - 7.5), 5)]),
}


@pytest.mark.parametrize("scene", CALM.values(), ids=CALM)
def test_these_are_no_incident(tmp_path, scene):
    assert shown(tmp_path, scene, 9)[1] == []


def test_a_run_just_after_the_lights_fail_is_still_seen(tmp_path):
    _, (event,) = shown(tmp_path, lambda t: picture(milling(t, run_from=7), light=0.6 if t > 6.5 else 1), 9)
    assert (event.kind, event.x, event.camera) == ("dispersal", None, "camera")
    assert 7 * SECOND < event.time < 8.5 * SECOND


def test_each_false_mark_makes_a_camera_wait_for_more_evidence_up_to_a_bound():
    def level_that_alerts(marks):
        context = DetectorContext(settings=DetectorSettings(), timezone=None, simulator=None)
        detector = OpticalFlowDetector(context, {})
        false_alerts = tuple(FalseAlert("dispersal", None, 0, 0, camera=camera) for camera in marks)
        cells = np.ones((10, 10))
        for step in range(200):
            level = 0.5 + step / 100
            particles = Particles(
                camera="east",
                time=step,
                elapsed=1,
                mass=cells,
                baseline_speed=cells,
                force=cells * (0.3 + 0.55 * level),
                baseline_mass=100,
                experience=1e6,
                tracked=False,
                places=None,
            )
            evidence = Evidence(
                time=step, tracked=None, zones=None, particles=(particles,), false_alerts=false_alerts
            )
            if findings := detector.assess(evidence).findings:
                assert findings[0].camera == "east"
                return level
        return np.inf

    levels = [level_that_alerts(marks) for marks in ([], ["west"], ["east"], ["east"] * 9)]
    assert np.divide(levels, levels[0]) == pytest.approx([1, 1, 1.25, 1.5], abs=0.03)


def test_running_is_expected_in_an_evacuation(tmp_path):
    assert shown(tmp_path, escape, 9, SetMode(received=0, mode=Mode.EVACUATION))[1] == []


def test_when_pictures_stop_the_alert_ends_and_the_camera_is_named(tmp_path):
    engine, _ = shown(tmp_path, escape, 9)
    events = engine.advance(60 * SECOND)
    assert [(event.kind, event.state) for event in events] == [("sensor", "open"), ("dispersal", "close")]
    assert events[0].message.startswith("camera sends no picture")


def test_flow_takes_over_from_tracks_in_a_dense_crowd(tmp_path):
    def scene(t):
        return picture(milling(t, run_from=8, people=90) * [1.3, 1.2] - [0, 2] if t > 1.5 else [])

    engine, (event,) = shown(tmp_path, scene, 10, features=PLAN, ground_points=GROUND_POINTS)
    assert (event.kind, event.zone) == ("dispersal", "all")
    assert 8 * SECOND < event.time < 9.5 * SECOND
    assert engine.snapshot().faults == ()
