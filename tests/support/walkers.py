"""A steady stream of people through a hall, as a live sensor would report it."""

import time

import msgspec
import numpy as np
from support.sites import hall

FRAME_GAP = 0.2  # s
_SPACING = 1.5  # m
_RUNNING = 3.5  # m/s
_NOISE = 0.02  # m


class Walkers:
    """They walk east in lanes. Whoever leaves comes in again in the west, as someone new."""

    def __init__(self, people, seed=0):
        self._random, lanes = np.random.default_rng(seed), round(people**0.5 * 0.8)
        place, lane = np.divmod(np.arange(people), lanes)
        self.length, self.width = float(place.max() + 1) * _SPACING, (lanes + 1) * _SPACING
        self._x = (place + self._random.uniform(0.3, 0.7, people)) * _SPACING
        self._y = self._lane = (lane + 1) * _SPACING
        self._speed = self._random.uniform(1.1, 1.4, lanes)[lane]
        self._velocity = self._speed.astype(complex)
        self._wanted, self._ids = self._velocity.copy(), np.arange(people)
        self.elapsed = 0.0

    def plan(self):
        return hall(self.length, self.width)

    def flee(self, x, y, radius):
        """Those near the point turn and run from it. Returns how many they are."""
        away = (self._x - x) + 1j * (self._y - y)
        near = np.abs(away) < radius
        self._wanted[near] = _RUNNING * away[near] / np.abs(away[near])
        return int(near.sum())

    def frame(self, start):
        """Walk on by one frame, and give its message. `start` is when the stream began."""
        self.elapsed += FRAME_GAP
        self._velocity += (self._wanted - self._velocity) / 2
        self._x = self._x + self._velocity.real * FRAME_GAP
        self._y = np.clip(self._y + self._velocity.imag * FRAME_GAP, 0.3, self.width - 0.3)
        gone = (self._x < 0) | (self._x >= self.length)
        self._ids[gone] += len(self._ids)
        self._x[gone], self._y[gone] = self._x[gone].clip(0) % self.length, self._lane[gone]
        self._velocity[gone] = self._wanted[gone] = self._speed[gone]
        x, y = self._random.normal([self._x, self._y], _NOISE).round(3).tolist()
        return msgspec.json.encode({"time": start + self.elapsed, "ids": self._ids.tolist(), "x": x, "y": y})

    def live(self, start, seconds):
        """The frames of the next `seconds`, each at its own time."""
        for _ in range(round(seconds / FRAME_GAP)):
            message = self.frame(start)
            time.sleep(max(start + self.elapsed - time.time(), 0))
            yield message
