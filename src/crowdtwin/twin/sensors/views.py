"""One source's sightings, as frames of tracks on the plan."""

import math

import numpy as np

from crowdtwin.ingest.ground import Ground
from crowdtwin.ingest.observations import Numbers, TrackFrame
from crowdtwin.ingest.sources.readings import Changes, Sightings
from crowdtwin.ingest.sources.roster import Roster
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.sensors.source import Source
from crowdtwin.twin.settings.sources import Place, SourceEntry

_STALE = 30 * SECOND  # older tracks say nothing of who is where now
_REMEMBERED = 200  # ids of people who are out of view, and may come back without a class
_PAUSE = SECOND  # after an empty frame, before it is said again
_TREMOR = 1e-4  # m; the engine takes a frame that is repeated to the last bit for a frozen feed


class Placement:
    def __init__(self, entry: SourceEntry) -> None:
        self._place = entry.place or Place()
        self._ground = Ground.fit(entry.ground_points) if entry.ground_points else None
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


class View:
    def __init__(self, source: Source) -> None:
        self._source, self._placement = source, Placement(source.entry)
        self._people: dict[str, None] = {}  # ids that were classed as people, the latest last
        self._roster: Roster | None = None
        self._roster_began = self._time = self._seen_at = -NEVER
        self._lag, self._tremor = 0, _TREMOR
        self._is_empty = self._reports_empty = False

    def see(self, sightings: Sightings, time: int, now: int) -> TrackFrame | None:
        """Raises ValueError for sightings that are too old to use."""
        if time < now - _STALE:
            raise ValueError(f"its tracks are over {_STALE // SECOND} s old")
        if isinstance(sightings, Changes):
            if self._roster is None or self._roster_began < self._source.unbroken_since:
                self._roster, self._roster_began = Roster(), now
            self._roster.change(sightings, time)
            return None
        if now > self._seen_at:  # the oldest frame of a message
            self._seen_at, self._lag = now, now - time
        frame = self._frame(self._classed(sightings), time, now)
        self._reports_empty |= self._is_empty and not sightings.may_pause
        # The engine takes silence after an empty frame for a fault, which here it would not be.
        return frame if not self._is_empty or self._reports_empty or self._source.stands(now) else None

    def restate(self, now: int) -> TrackFrame | None:
        """Those who have not moved, or that the view is still empty."""
        source = self._source
        if self._roster is not None:
            sightings, self._tremor = self._roster.frame(now), -self._tremor
            is_known = self._roster_began >= source.unbroken_since and (sightings.ids or source.stands(now))
            return self._frame(sightings, sightings.time or now, now, self._tremor) if is_known else None
        if not (self._is_empty and source.stands(now)) or now < self._seen_at + _PAUSE:
            return None
        # Dated early enough that a frame which is on its way still counts as news.
        time = max(now - self._lag - _PAUSE, self._time + 1)
        return self._frame(Sightings(ids=(), points=()), time, now)

    def _classed(self, sightings: Sightings) -> Sightings:
        for name in sightings.ids:
            if name not in sightings.unclassed or name in self._people:
                self._people[name] = self._people.pop(name, None)
        if len(self._people) > 2 * (remembered := len(sightings.ids) + _REMEMBERED):
            self._people = dict.fromkeys(list(self._people)[-remembered:])
        if not sightings.unclassed:
            return sightings
        kept = {
            name: at for name, at in zip(sightings.ids, sightings.points, strict=True) if name in self._people
        }
        return Sightings(ids=tuple(kept), points=tuple(kept.values()))

    def _frame(self, sightings: Sightings, time: int, now: int, tremor: float = 0.0) -> TrackFrame | None:
        x, y = self._placement(sightings)
        kept, storey = np.isfinite(x + y), self._source.entry.storey
        self._time, self._is_empty = time, not sightings.ids
        if sightings.ids and not kept.any():
            return None  # which is not to say that nobody is there
        return TrackFrame(
            source=self._source.id,
            time=time,
            received=now,
            ids=np.array(sightings.ids, str)[kept],
            x=x[kept] + tremor,
            y=y[kept],
            storeys=None if storey is None else np.full(kept.sum(), storey),
        )
