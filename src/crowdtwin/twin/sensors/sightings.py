"""Convert one maker's sightings of people to frames of tracks on the plan."""

import math

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.homography import Homography
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.sources.interpolation import TrackInterpolator
from crowdtwin.ingest.sources.readings import Changes, Point, Sightings
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.site.settings.sources import Place, SourceEntry

# All chosen.
_MAX_AGE = 30 * SECOND  # older tracks say nothing of who is where now
_MAX_ABSENT = 200  # ids of people who are out of view, and may come back without a class
_IDLE_TIMEOUT = 3600 * SECOND  # the message that an idle person has gone may be lost
_ROSTER_EVERY = SECOND // 2
_DITHER = 1e-4  # m; the engine takes a frame that is repeated to the last bit for a frozen feed


class PlanTransform:
    """From a sensor's own coordinates to the plan, by a homography or a rigid motion."""

    def __init__(self, entry: SourceEntry) -> None:
        self._place = entry.place or Place()
        self._ground = Homography.fit(entry.ground_points) if entry.ground_points else None
        self._image = entry.image or (1.0, 1.0)

    def __call__(self, sightings: Sightings) -> tuple[Numbers, Numbers]:
        """Plan metres; NaN for feet above the horizon."""
        x, y = np.array(sightings.points, float).reshape(-1, 2).T
        if self._ground:
            return self._ground.to_floor(x * self._image[0], y * self._image[1])
        place = self._place
        cos, sin = math.cos(math.radians(place.turn)), math.sin(math.radians(place.turn))
        y = -y if place.mirror else y
        return place.x + cos * x - sin * y, place.y + sin * x + cos * y


class SightingsConverter:
    """`next_due` is when `roster_frame` should next be asked."""

    def __init__(self, entry: SourceEntry, health: HealthMonitor) -> None:
        self._entry = entry
        self._health = health
        self._placement = PlanTransform(entry)
        self._people: dict[str, None] = {}  # ids that were classed as people, the latest last
        self._listed: dict[str, Point] = {}  # the people of the latest frame
        self._idle: dict[str, tuple[Point, int]] = {}  # where, and since when
        self._roster: TrackInterpolator | None = None
        self._roster_began = -NEVER
        self._dither = _DITHER
        self._is_empty = False
        self.next_due = NEVER

    def see(self, sightings: Sightings, time: int, outcome: MessageOutcome) -> TrackFrame | None:
        """The frame of sightings made at `time`. Those who are not in it are recorded in `outcome`."""
        now = outcome.received
        if time < now - _MAX_AGE:
            outcome.reject("message", f"its tracks are over {_MAX_AGE // SECOND} s old", len(sightings.ids))
            return None
        if isinstance(sightings, Changes):
            if self._roster is None or self._roster_began < self._health.unbroken_since(self._entry.id):
                self._roster = TrackInterpolator()
                self._roster_began = now
            self._roster.change(sightings, time)
            self.next_due = min(self.next_due, now + _ROSTER_EVERY)
            outcome.counted += len(sightings.ids)
            return None
        people = self._with_idle(self._classed(sightings), sightings, now)
        was_empty = self._is_empty
        self._is_empty = not people.ids
        frame = self._frame(people, time, now)
        if lost := len(sightings.ids) + len(people.idle) - (len(frame.ids) if frame else 0):
            outcome.reject("message", "it is not classed as a person, or stands above the horizon", lost)
        # Empty frames in a row would make the health monitor expect more, which this device may not send.
        return None if was_empty and self._is_empty and sightings.may_pause else frame

    def roster_frame(self, now: int) -> TrackFrame | None:
        """Everyone in view, for a source that tells only of those who have moved."""
        assert self._roster is not None
        source = self._entry.id
        sightings = self._roster.frame(now)
        is_whole = self._roster_began >= self._health.unbroken_since(source)
        self.next_due = now + _ROSTER_EVERY if is_whole and len(self._roster) else NEVER
        self._dither = -self._dither
        if not (is_whole and (sightings.ids or self._health.is_current(source, now))):
            return None
        return self._frame(sightings, sightings.time or now, now, self._dither)

    def _classed(self, sightings: Sightings) -> Sightings:
        for name in sightings.ids:
            if name not in sightings.unclassed or name in self._people:
                self._people[name] = self._people.pop(name, None)
        if len(self._people) > 2 * (remembered := len(sightings.ids) + _MAX_ABSENT):
            self._people = dict.fromkeys(list(self._people)[-remembered:])
        if not sightings.unclassed:
            return sightings
        kept = {
            name: at for name, at in zip(sightings.ids, sightings.points, strict=True) if name in self._people
        }
        return Sightings(ids=tuple(kept), points=tuple(kept.values()))

    def _with_idle(self, people: Sightings, said: Sightings, now: int) -> Sightings:
        """The people listed, and those who were marked idle. `idle` names the ones that were added."""
        listed = dict(zip(people.ids, people.points, strict=True))
        for name in (*said.ids, *said.gone):
            self._idle.pop(name, None)
        for name in said.idle:
            if name not in said.gone and (point := listed.get(name) or self._listed.get(name)):
                self._idle[name] = point, now
        self._idle = {name: kept for name, kept in self._idle.items() if now < kept[1] + _IDLE_TIMEOUT}
        self._listed = listed
        added = {name: point for name, (point, _) in self._idle.items() if name not in listed}
        return Sightings(ids=(*listed, *added), points=(*listed.values(), *added.values()), idle=tuple(added))

    def _frame(self, sightings: Sightings, time: int, now: int, dither: float = 0.0) -> TrackFrame | None:
        x, y = self._placement(sightings)
        kept = np.isfinite(x + y)
        storey = self._entry.storey
        if sightings.ids and not kept.any():
            return None  # which is unknown, whereas an empty frame means nobody
        return TrackFrame(
            source=self._entry.id,
            time=time,
            received=now,
            ids=np.array(sightings.ids, str)[kept],
            x=x[kept] + dither,
            y=y[kept],
            storeys=None if storey is None else np.full(kept.sum(), storey),
        )
