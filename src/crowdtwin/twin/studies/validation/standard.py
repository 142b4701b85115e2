"""Experiments in standard rooms, which test the parameters whatever the plan."""

from functools import partial

import numpy as np
import shapely
from shapely import box

from crowdtwin.sim.crowd import NO_GOAL
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.twin.studies.validation.plots import draw_curves, draw_paths
from crowdtwin.twin.studies.validation.trial import Check, Experiment, TrialFloor, places_of, scatter

# The numbers below are chosen, not fitted.
_RUNS = 4  # of a random experiment
_RING_RADIUS = 8.0  # m
_RING_WIDTH = 4.0  # m
_DENSITIES = np.array([0.5, 1, 1.5, 2, 3, 4])  # people per m²


def free_walk(model: ModelSettings) -> Experiment:
    """RiMEA's first case: 40 m at 1.33 m/s, in a corridor 2 m wide."""
    testbed = TrialFloor.drawn(model, box(-1, 0, 41, 2), box(40, 0, 41, 2))
    speed = 1.33
    trial = testbed.walk(testbed.crowd(testbed.at([[1j]]), speeds=speed), 60)
    speeds = np.nan_to_num(abs(np.diff(trial.places[:, 0, 0]))) / DECISION_INTERVAL
    times = trial.times[1:] - DECISION_INTERVAL / 2
    checks = (
        Check("seconds for 40 m at 1.33 m/s", trial.left[0, 0], 26, 34),
        Check(
            "seconds to reach 90% of that speed", np.append(times[speeds >= 0.9 * speed], np.nan)[0], most=3
        ),
        Check("top speed over free speed", speeds.max() / speed, most=1.05),
    )
    curves = {"simulated": (np.r_[0, times[:30]], np.r_[0, speeds[:30]]), "free speed": ([0, 6], [speed] * 2)}
    return Experiment("Setting off", checks, partial(draw_curves, curves=curves, x="s", y="m/s"))


def head_on(model: ModelSettings) -> Experiment:
    testbed = _corridor(model, 2)
    length = 15
    starts = testbed.at(np.tile([4 + 1j, 16 + 1j], (_RUNS, 1)))
    trial = testbed.walk(testbed.crowd(starts, [1, 0], model.free_speed), 4 * length / model.free_speed)
    checks = (
        Check("least distance, in body widths", trial.spacing().min() / (2 * model.radius), least=0.8),
        Check(
            "seconds lost to passing", trial.left.max() - length / model.free_speed - model.relaxation, most=3
        ),
    )
    return Experiment("Two meet head on", checks, partial(draw_paths, trial=trial))


def counterflow(model: ModelSettings) -> Experiment:
    testbed = _corridor(model, 3.6)
    starts = np.concatenate([scatter(box(left, 0, left + 6, 3.6), 15) for left in (1, 13)])
    crowd = testbed.crowd(testbed.at(np.tile(starts, (_RUNS, 1))), np.where(starts.real < 10, 1, 0))
    trial = testbed.walk(crowd, 120 / model.free_speed)
    checks = (Check("people locked in", trial.stuck, most=0),)
    return Experiment("Two groups pass", checks, partial(draw_paths, trial=trial))


def corner(model: ModelSettings) -> Experiment:
    """RiMEA's sixth case: 20 people round a corner of a corridor 2 m wide."""
    testbed = TrialFloor.drawn(model, box(0, 0, 12, 2) | box(10, 0, 12, 12), box(10, 11, 12, 12))
    starts = testbed.at(np.tile(scatter(box(0, 0, 6, 2), 20), (_RUNS, 1)))
    trial = testbed.walk(testbed.crowd(starts), 120 / model.free_speed)
    checks = Check("people in a wall", trial.in_walls, most=0), Check("people stuck", trial.stuck, most=0)
    return Experiment("Round a corner", checks, partial(draw_paths, trial=trial))


def bottleneck(model: ModelSettings) -> Experiment:
    """The range holds design values, near 1.3 people/m/s, and laboratory runs, up to 2.8.

    The passage is long, because a gap in a thin wall is held to its capacity whatever the parameters.
    """
    width = 1.2
    gap = box(8, 4 - width / 2, 10, 4 + width / 2)
    testbed = TrialFloor.drawn(model, box(0, 0, 8, 8) | gap | box(10, 0, 13, 8), box(12, 0, 13, 8))
    trial = testbed.walk(testbed.crowd(testbed.at(np.tile(scatter(box(1, 0, 8, 8), 80), (_RUNS, 1)))), 300)
    checks = (Check("people a second for each metre", trial.flow() / width, 1.0, 2.8),)
    return Experiment(f"Through a passage of {width:g} m", checks, partial(draw_paths, trial=trial))


def speed_and_density(model: ModelSettings) -> Experiment:
    """Against Weidmann's curve, scaled to the model's free speed."""
    centre = shapely.Point(0, 0)
    ring = centre.buffer(_RING_RADIUS + _RING_WIDTH / 2) - centre.buffer(_RING_RADIUS - _RING_WIDTH / 2)
    testbed = TrialFloor.drawn(model, ring)
    speeds = np.array([_speed_round(testbed, round(density * ring.area)) for density in _DENSITIES])
    weidmann = model.free_speed * (1 - np.exp(-1.913 * (1 / _DENSITIES - 1 / 5.4)))
    checks = (
        Check("mean m/s off Weidmann's curve", abs(speeds - weidmann).mean(), most=0.25),
        Check("speed at 4 /m² over that at 0.5", speeds[-1] / speeds[0], 0.02, 0.5),
    )
    curves = {"simulated": (_DENSITIES, speeds), "Weidmann": (_DENSITIES, weidmann)}
    return Experiment(
        "Speed and density", checks, partial(draw_curves, curves=curves, x="people/m²", y="m/s")
    )


def _corridor(model: ModelSettings, width: float) -> TrialFloor:
    return TrialFloor.drawn(model, box(0, 0, 20, width), box(0, 0, 1, width), box(19, 0, 20, width))


def _speed_round(testbed: TrialFloor, people: int, seconds: float = 30) -> float:
    """The mean speed of people who walk round the ring, over the second half of the time."""
    centre = testbed.at(0)
    speeds = []
    crowd = testbed.crowd(scatter(testbed.layout.floor, people)[None], NO_GOAL)
    crowd.people["desired_speed"] = crowd.people["free_speed"]
    for _ in range(round(seconds / DECISION_INTERVAL)):
        before = places_of(crowd) - centre
        ahead = (
            testbed.model.free_speed * testbed.model.relaxation / _RING_RADIUS
        )  # rad: or they drift outward
        heading = 1j * np.exp(1j * (np.angle(before) + ahead / 2))
        crowd.people["heading_x"], crowd.people["heading_y"] = heading.real, heading.imag
        testbed.simulator.advance(crowd, testbed.model.steps_per_decision)
        speeds.append(
            (np.angle((places_of(crowd) - centre) / before) * abs(before)).mean() / DECISION_INTERVAL
        )
    return float(np.mean(speeds[len(speeds) // 2 :]))
