"""Scripted walks, handed to a forecaster as the agent layer would."""

from dataclasses import dataclass

import numpy as np
from support.sites import write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.forecast.agents.forecaster import AgentForecaster
from crowdtwin.twin.forecast.flow.tracked.estimator import FlowModelEstimator
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Situation

FRAME = 0.8  # s


@dataclass
class Walk:
    times: np.ndarray
    points: np.ndarray  # x + iy, on the plan

    def at(self, time):
        return np.interp(time, self.times, self.points)


def walk(start, *points, speed=1.25, pause=0.0):
    """Through `points` from the time `start`, with a pause at the second."""
    points = np.array([complex(*point) for point in (*points[:2], *points[1:])])
    legs = abs(np.diff(points)) / speed
    legs[1] = pause
    return Walk(start + np.append(0, legs.cumsum()), points)


def procession(*points, until, start=1.0, every=2.0, **how):
    """One walker after another, each a little to one side."""
    aside = np.random.default_rng(0).uniform(-0.5, 0.5, (int((until - start) / every), 1, 2))
    return [walk(start + index * every, *(points + shift), **how) for index, shift in enumerate(aside)]


class ObservedSite:
    """A forecaster that observes some walks, through a `view` that may hide or rename people."""

    def __init__(self, folder, features, walks, memory=None, view=lambda people: people, **keys):
        self.site = load_site(write_site(folder, features, **keys))
        self.flow = FlowModelEstimator(self.site.space, (memory or {}).get("flow", {}))
        self.forecaster = AgentForecaster(
            self.site.space, self.flow.origins, (memory or {}).get("habits", {})
        )
        self.walks, self._frames = sorted(walks, key=lambda w: w.times[0]), 0
        self._view = view
        self._spans = np.array([w.times[[0, -1]] for w in self.walks]).reshape(-1, 2)

    def until(self, seconds, **situation):
        while self._frames * FRAME <= seconds + 1e-6:
            self.now = self._frames * FRAME
            self.people = self._view(self._people())
            self.forecaster.learn(self.people, Situation(**situation))
            counts = self.truth(0)
            self.flow.learn(self.people, Situation(**situation), counts, np.zeros(len(counts), bool))
            self._frames += 1
        return self

    def job(self, *horizons, paths=False, **situation):
        situation = Situation(**situation)
        expected = self.flow.expected_arrivals(self.people.time, situation, horizons[-1])
        return self.forecaster.forecast_task(self.people, expected, situation, horizons, paths)

    def memory(self):
        return {"flow": self.flow.state_dict(), "habits": self.forecaster.state_dict()}

    def outlook(self, *horizons, **options):
        return self.job(*horizons, **options)(1)

    def truth(self, ahead):
        """The count in each zone so many seconds from now."""
        points = self.places(self._there(self.now + ahead), self.now + ahead)
        return self.site.space.zones.count(*self.site.space.plane.from_plan(points.real, points.imag, 0))

    def places(self, keys, time):
        return np.array([self.walks[key].at(time) for key in keys], complex)

    def _there(self, time):
        return np.flatnonzero((self._spans[:, 0] <= time) & (time <= self._spans[:, 1]))

    def _people(self):
        key, time = self._there(self.now), microseconds(self.now)
        points = self.places(key, self.now)
        velocity = (self.places(key, self.now + 0.01) - points) / 0.01
        x, y = self.site.space.plane.from_plan(points.real, points.imag, 0)
        return People(
            time=time, key=key, ids=key.astype(str), x=x, y=y, vx=velocity.real, vy=velocity.imag,
            seen=np.ones(len(key), bool), presence=np.ones(len(key)), arrived=self._spans[key, 0] > 0,
            measured_at=np.full(len(key), time), measured_x=x, measured_y=y, group=np.full(len(key), -1),
        )  # fmt: skip
