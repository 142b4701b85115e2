"""A Kalman filter for each track, with the simulator's force on that person as its control input.

Each axis has the state (x, v) in m and m/s, and both axes share one covariance P. The model is that of
nearly constant velocity (Bar-Shalom, Li and Kirubarajan 2001, section 6.2.2). Over a step of t seconds,

    x' = x + v t + g a h² / 2,    v' = v + g a h,    h = min(t, 1 s)
    P' = F P Fᵀ + q [[t³/3, t²/2], [t²/2, t]],    F = [[1, t], [0, 1]]

where a is the force per unit mass (m/s²), g its weight from 0 to 1, and q the process noise (m²/s³).
A measurement z of variance r (m²) then corrects the state:

    innovation e = z - x',    S = P'[0, 0] + r,    K = P'[:, 0] / S
    (x, v) = (x', v') + K e,    P = P' - K S Kᵀ

So that a manoeuvre is followed at once, q is first multiplied by max(|e|² / 6 S, 1)², with e over both axes.
A move faster than a sprint is the tracker's error, and resets the position alone. Each source learns its
own r and g from sums taken here (see `sources`).
"""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import brief
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID

TRACK = np.dtype(
    [
        ("key", np.int64),  # shared by the tracks that overlapping sources have of one person
        ("source", np.int64),
        ("code", np.uint64),  # the hash of its source and id
        ("arrived", np.bool_),  # false for those already there when their source began
        ("measurements", np.int64),
        ("measured_at", np.int64),  # on the source's clock
        ("received_at", np.int64),  # on the twin's
        *((name, np.float64) for name in ("measured_x", "measured_y", "x", "y", "vx", "vy")),
        *((name, np.float64) for name in ("position_variance", "covariance", "velocity_variance")),
        *((name, np.float64) for name in ("mean_vx", "mean_vy", "force_x", "force_y")),
        # The last first and second differences of the measured position.
        *((name, np.float64) for name in ("diff_x", "diff_y", "diff2_x", "diff2_y")),
    ]
)

# What `correct` sums over a frame, for its source to learn from.
ROWS, INTERVAL, NOISE_SAMPLES, NOISE_SUM, FORCE_SQUARED, FORCE_BY_RESIDUAL = range(6)

# All chosen.
_PROCESS_NOISE = 0.3  # m²/s³ of white acceleration
_INITIAL_VELOCITY_VARIANCE = 4.0  # (m/s)²
_MANOEUVRE_THRESHOLD = 6.0  # innovation variances
_SPRINT = 8.0  # m/s
_JUMP_SLACK = 0.5  # m
_MEAN_VELOCITY_SECONDS = 2.0  # time constant of the mean velocity, which stands for the desired one
_MAX_FORCE_SECONDS = 1.0  # that one force may be held
_MAX_NOISE_PRODUCT = 0.25  # m², so that jumps are not taken for noise


def new_tracks(places: Numbers, time: int, received: int, noise: float) -> Records:
    """Tracks at `places` [point, axis], of unknown velocity. `noise` is a measurement's variance in m²."""
    tracks = np.zeros(len(places), TRACK)
    tracks["x"] = tracks["measured_x"] = places[:, 0]
    tracks["y"] = tracks["measured_y"] = places[:, 1]
    tracks["measured_at"] = time
    tracks["received_at"] = received
    tracks["measurements"] = 1
    tracks["position_variance"] = noise
    tracks["velocity_variance"] = _INITIAL_VELOCITY_VARIANCE
    return tracks


@brief
def correct(
    tracks: Records,
    rows: Indices,
    measured: Numbers,
    time: int,
    now: int,
    noise: float,
    force_weight: float,
) -> Numbers:
    """Predict and update the tracks in `rows` with `measured` [point, axis], in place.

    Unknown rows and those already measured at `time` are skipped. `time` is on the source's clock and `now`
    on the twin's. `noise` is r and `force_weight` is g. Returns sums for the source, indexed by ROWS etc.
    """
    sums = np.zeros(6)
    x = measured[:, 0]
    y = measured[:, 1]
    for index in range(len(rows)):
        if rows[index] == UNKNOWN_ID or tracks[rows[index]].measured_at >= time:
            continue
        track = tracks[rows[index]]
        track.received_at = now
        seconds = (time - track.measured_at) / SECOND
        diff_x, diff_y = x[index] - track.measured_x, y[index] - track.measured_y
        track.measured_x = x[index]
        track.measured_y = y[index]
        track.measured_at = time
        sums[ROWS] += 1
        sums[INTERVAL] += seconds
        if math.sqrt(diff_x**2 + diff_y**2) > _SPRINT * seconds + _JUMP_SLACK + 6 * math.sqrt(noise):
            track.x = x[index]
            track.y = y[index]
            track.position_variance = noise
            track.covariance = 0.0
            continue

        # Successive second differences of white noise have a covariance of -4 times its variance.
        diff2_x, diff2_y = diff_x - track.diff_x, diff_y - track.diff_y
        if track.measurements >= 3:
            product = (diff2_x * track.diff2_x + diff2_y * track.diff2_y) / 2
            sums[NOISE_SAMPLES] += 1
            sums[NOISE_SUM] -= min(max(product, -_MAX_NOISE_PRODUCT), _MAX_NOISE_PRODUCT) / 4
        track.diff_x = diff_x
        track.diff_y = diff_y
        track.diff2_x = diff2_x
        track.diff2_y = diff2_y

        held = min(seconds, _MAX_FORCE_SECONDS)
        push_x, push_y = track.force_x * held**2 / 2, track.force_y * held**2 / 2
        residual_x = x[index] - track.x - track.vx * seconds
        residual_y = y[index] - track.y - track.vy * seconds
        if track.measurements >= 3:
            sums[FORCE_SQUARED] += push_x**2 + push_y**2
            sums[FORCE_BY_RESIDUAL] += push_x * residual_x + push_y * residual_y
        innovation_x, innovation_y = residual_x - force_weight * push_x, residual_y - force_weight * push_y

        position_variance = track.position_variance + seconds * (
            2 * track.covariance + seconds * track.velocity_variance
        )
        cross_covariance = track.covariance + seconds * track.velocity_variance
        innovation_variance = position_variance + _PROCESS_NOISE * seconds**3 / 3 + noise
        process_noise = (
            _PROCESS_NOISE
            * max((innovation_x**2 + innovation_y**2) / (_MANOEUVRE_THRESHOLD * innovation_variance), 1.0)
            ** 2
        )
        position_variance += process_noise * seconds**3 / 3
        cross_covariance += process_noise * seconds**2 / 2
        innovation_variance = position_variance + noise
        position_gain = position_variance / innovation_variance
        velocity_gain = cross_covariance / innovation_variance

        track.x = x[index] - (1 - position_gain) * innovation_x
        track.y = y[index] - (1 - position_gain) * innovation_y
        track.vx += force_weight * track.force_x * held + velocity_gain * innovation_x
        track.vy += force_weight * track.force_y * held + velocity_gain * innovation_y
        track.velocity_variance += process_noise * seconds - velocity_gain * cross_covariance
        track.position_variance = position_gain * noise
        track.covariance = velocity_gain * noise

        weight = max(1 - math.exp(-seconds / _MEAN_VELOCITY_SECONDS), 1 / track.measurements)
        track.mean_vx += weight * (track.vx - track.mean_vx)
        track.mean_vy += weight * (track.vy - track.mean_vy)
        track.measurements += 1
    return sums
