"""A zone layer driven in seconds, and buildings whose true occupancy is known."""

import numpy as np
from support.sites import door_count, level, write_site

from crowdtwin.base.state import section, sections
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.forecast.zones.forecaster import ZoneForecaster
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Basis
from crowdtwin.twin.state.situation import ScheduleEntry, Situation

MINUTE = 60
HOUR = 3600
DAY = 86_400
MONDAY = 1_704_672_000  # 8 January 2024, 00:00 UTC
HALL = {"zones": [{"id": "hall"}], "doors": [{"id": "main", "into": "hall"}]}


def entry(start, end, **rest):
    return ScheduleEntry(id=f"{start}", start=microseconds(start), end=microseconds(end), **rest)


class Building:
    def __init__(self, folder, features=None, *, memory=None, site=None, **keys):
        self.site = site or load_site(write_site(folder, features, **(keys or HALL)))
        self.health = HealthMonitor(self.site, section(memory or {}, "health"))
        self.stage = SensorStage(self.site, section(memory or {}, "sensors"), self.health)
        self.layer = ZoneLayer(self.site, memory or {}, self.health)
        self.forecaster = ZoneForecaster(self.site, self.layer, memory or {})
        self.now = 0
        self.situation = Situation()
        self._has_begun = False

    def state_dict(self):
        return {**self.layer.state_dict(), **self.forecaster.state_dict()}

    def memory(self):
        return {
            **self.state_dict(),
            **sections(
                sensors=self.stage.state_dict(), health=self.health.state_dict(microseconds(self.now))
            ),
        }

    def wait(self, until):
        """Do what is due up to a time, as the engine would."""
        if not self._has_begun:
            self._has_begun = True
            self.now = until
            self.health.resume(microseconds(until))
        now = microseconds(self.now)
        while (due := min(self.layer.next_due, self.health.next_due)) <= microseconds(until):
            now = max(now, due)
            self.layer.tick(now)
            self.health.tick(now)
        self.now = until

    def feed(self, *observations):
        for observation in observations:
            self.feed_at_once(observation)

    def feed_at_once(self, *observations):
        """Each is a message of its own, and all are received at the same time."""
        received = observations[0].received
        self.wait((received - 1) / SECOND)
        self.layer.catch_up(received - 1)
        for observation in observations:
            for measurement in self.stage.take([observation]):
                self.layer.observe(measurement)
        self.wait(received / SECOND)

    def count(self, seconds, entered, left, door="main", **rest):
        self.feed(door_count(seconds, door, entered, left, **rest))

    def level(self, seconds, count, zone="hall", **rest):
        self.feed(level(seconds, zone, count, **rest))

    def head_count(self, seconds, count, zone="hall"):
        self.wait(seconds)
        self.layer.head_count(microseconds(seconds), zone, count)
        self.wait(seconds)

    def tell(self, seconds, **situation):
        self.wait(seconds)
        self.situation = Situation(**situation)
        self.layer.inform(microseconds(seconds), self.situation)
        self.wait(seconds)

    @property
    def figures(self):
        return self.layer.occupancy(microseconds(self.now))

    def people(self, zone="hall"):
        value = self.figures.value[self.site.zone_ids.index(zone)]
        return None if np.isnan(value) else value

    def basis(self, zone="hall"):
        return Basis(self.figures.basis[self.site.zone_ids.index(zone)])

    @property
    def faults(self):
        return {fault.sensor: fault.cause for fault in self.health.faults}

    def outlook(self, *horizons, **what_if):
        situation = Situation(**what_if) if what_if else self.situation
        return self.forecaster.forecast_task(microseconds(self.now), situation, horizons)(1)

    def ahead(self, *horizons, **what_if):
        """The first zone's best guesses."""
        return self.outlook(*horizons, **what_if).occupancy.value[:, 0]


def visitors(days, *, seen=(1.0, 1.0), daily=400, stay=HOUR, step=30 * MINUTE, seed=0, weekends=True):
    """Rows of time, counted in, counted out and truly there, for a shop that is busiest at 13:00."""
    chance = np.random.default_rng(seed)
    edges = MONDAY + np.arange(0, days * DAY + 1, step)
    open_days = [day for day in range(days) if weekends or day % 7 < 5]
    came = (
        MONDAY
        + np.repeat(open_days, daily) * DAY
        + chance.triangular(8, 13, 18, len(open_days) * daily) * HOUR
    )
    entered, left = (
        np.histogram(times, edges)[0] for times in (came, came + chance.uniform(0.5, 1.5, len(came)) * stay)
    )
    counted = chance.binomial(entered, seen[0]), chance.binomial(left, seen[1])
    return np.column_stack([edges[1:], *counted, np.cumsum(entered - left)]).tolist()
