"""A Kalman filter for each track, whose process model is the simulator's force on that person.

Both axes share one covariance. Between two measurements the force is held, and all that it leaves out
is white noise in the acceleration.
"""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import brief
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID

TRACK = np.dtype(
    [
        ("key", np.int64),  # shared by the tracks that overlapping sources have of one person
        ("feed", np.int64),
        ("code", np.uint64),  # of its feed and id
        ("arrived", np.bool_),
        ("measurements", np.int64),
        ("measured_at", np.int64),  # on the source's clock
        ("heard_at", np.int64),  # on the twin's
        *((name, np.float64) for name in ("measured_x", "measured_y", "x", "y", "vx", "vy")),
        *((name, np.float64) for name in ("position_variance", "covariance", "velocity_variance")),
        *((name, np.float64) for name in ("intent_x", "intent_y", "force_x", "force_y")),
        *((name, np.float64) for name in ("stride_x", "stride_y", "bend_x", "bend_y")),
    ]
)

# What `correct` sums over a frame, for its source to learn from.
ROWS, INTERVAL, BENDS, JITTER, FORCE_SQUARED, FORCE_BY_SURPRISE = range(6)

_WANDER = 0.3  # m²/s³ of white acceleration
_UNKNOWN_VELOCITY = 4.0  # (m/s)²
_SURPRISE = 6.0  # variances: a larger innovation is a manoeuvre, to be followed at once
_SPRINT = 8.0  # m/s: a faster move is the tracker's jump
_JUMP_SLACK = 0.5  # m
_INTENT_SECONDS = 2.0  # over which the velocity is averaged into the desired one
_LONGEST_FORCE = 1.0  # s that one force may be held
_LARGEST_BEND = 0.25  # m²: so that jumps do not pass for noise


def new_tracks(places: Numbers, time: int, received: int, noise: float) -> Records:
    tracks = np.zeros(len(places), TRACK)
    tracks["x"] = tracks["measured_x"] = places[:, 0]
    tracks["y"] = tracks["measured_y"] = places[:, 1]
    tracks["measured_at"], tracks["heard_at"], tracks["measurements"] = time, received, 1
    tracks["position_variance"], tracks["velocity_variance"] = noise, _UNKNOWN_VELOCITY
    return tracks


@brief
def correct(
    tracks: Records,
    rows: NDArray[np.intp],
    measured: Numbers,
    time: int,
    now: int,
    noise: float,
    trust: float,
) -> Numbers:
    """Bring `rows` to their measured `time`, but for those that are unknown or have been there already.

    `noise` is in m²; `trust` weighs the simulator's force.
    """
    sums, x, y = np.zeros(6), measured[:, 0], measured[:, 1]
    for index in range(len(rows)):
        if rows[index] == UNKNOWN_ID or tracks[rows[index]].measured_at >= time:
            continue
        track = tracks[rows[index]]
        track.heard_at = now
        seconds = (time - track.measured_at) / SECOND
        stride_x, stride_y = x[index] - track.measured_x, y[index] - track.measured_y
        track.measured_x, track.measured_y, track.measured_at = x[index], y[index], time
        sums[ROWS] += 1
        sums[INTERVAL] += seconds
        if math.hypot(stride_x, stride_y) > _SPRINT * seconds + _JUMP_SLACK + 6 * math.sqrt(noise):
            track.x, track.y, track.position_variance, track.covariance = x[index], y[index], noise, 0.0
            continue

        # Successive second differences of white noise have a covariance of -4 times its variance.
        bend_x, bend_y = stride_x - track.stride_x, stride_y - track.stride_y
        if track.measurements >= 3:
            product = (bend_x * track.bend_x + bend_y * track.bend_y) / 2
            sums[BENDS] += 1
            sums[JITTER] -= min(max(product, -_LARGEST_BEND), _LARGEST_BEND) / 4
        track.stride_x, track.stride_y, track.bend_x, track.bend_y = stride_x, stride_y, bend_x, bend_y

        held = min(seconds, _LONGEST_FORCE)
        push_x, push_y = track.force_x * held**2 / 2, track.force_y * held**2 / 2
        surprise_x = x[index] - track.x - track.vx * seconds
        surprise_y = y[index] - track.y - track.vy * seconds
        if track.measurements >= 3:
            sums[FORCE_SQUARED] += push_x**2 + push_y**2
            sums[FORCE_BY_SURPRISE] += push_x * surprise_x + push_y * surprise_y
        error_x, error_y = surprise_x - trust * push_x, surprise_y - trust * push_y

        position = track.position_variance + seconds * (
            2 * track.covariance + seconds * track.velocity_variance
        )
        shared = track.covariance + seconds * track.velocity_variance
        expected = position + _WANDER * seconds**3 / 3 + noise
        wander = _WANDER * max((error_x**2 + error_y**2) / (_SURPRISE * expected), 1.0) ** 2
        position += wander * seconds**3 / 3
        shared += wander * seconds**2 / 2
        position_gain, velocity_gain = position / (position + noise), shared / (position + noise)

        track.x, track.y = x[index] - (1 - position_gain) * error_x, y[index] - (1 - position_gain) * error_y
        track.vx += trust * track.force_x * held + velocity_gain * error_x
        track.vy += trust * track.force_y * held + velocity_gain * error_y
        track.velocity_variance += wander * seconds - velocity_gain * shared
        track.position_variance, track.covariance = position_gain * noise, velocity_gain * noise

        weight = max(1 - math.exp(-seconds / _INTENT_SECONDS), 1 / track.measurements)
        track.intent_x += weight * (track.vx - track.intent_x)
        track.intent_y += weight * (track.vy - track.intent_y)
        track.measurements += 1
    return sums
