"""Who will come: the usual rhythm, the schedule, and the bursts on top of both."""

import zlib
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Integers, Numbers
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import DAY, SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.agents.bursts import BEAT, LEADS, Bursts
from crowdtwin.twin.forecast.agents.places import Places
from crowdtwin.twin.forecast.agents.rhythm import SLOT, Rhythm
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.agents.timetable import Timetable
from crowdtwin.twin.state.situation import Mode, Situation

AHEAD = BEAT * np.arange(LEADS[-1] + 1)  # s, by which streams are given

_LEAD_OF_BEAT = np.repeat(np.arange(len(LEADS) - 1), np.diff(LEADS))
_LONGEST_LULL = 3 * DAY  # without a tick, that can be put down to an empty site
_LULL = 30 * SECOND
_SUDDEN_CROWD = 3  # people who appear together after a lull: it was the sensors that were off
_FULL_FLOW = 2.5  # people a second through each metre of a door; the rest of a wave wait outside
_FEWEST = 1e-3  # people, below which a stream is left out


@dataclass(frozen=True)
class Stream:
    """People expected at one place."""

    seed: int  # the same under any situation, so that a what-if draws the same people
    place: int
    arrived: Numbers  # by each time of AHEAD
    is_certain: bool = False  # their number was told


class Arrivals:
    def __init__(self, places: Places, timezone: tzinfo, memory: StateDict) -> None:
        self._places = places
        self._time: int | None = None
        known = section(memory, "places")
        recognised = places.recognise(known) if known else np.zeros(0, np.int32)
        self._rhythm = Rhythm(places.count, timezone, section(memory, "rhythm"), recognised)
        self._timetable = Timetable(places.doors, section(memory, "timetable"))
        self._bursts = Bursts(places.count, section(memory, "bursts"))

    def learn(self, now: int, entries: Integers, situation: Situation) -> None:
        """`entries` has the place of each newcomer, or NONE for those who were there already."""
        since, self._time = self._time, now
        if since is None or not 0 < now - since < _LONGEST_LULL or not _admits(situation):
            return
        if now - since > _LULL and len(entries) >= _SUDDEN_CROWD:
            return
        counted = np.bincount(entries[entries != NONE], minlength=self._places.count).astype(float)
        while now - since > _LULL:
            until = min(since + SLOT // 5, now - _LULL)
            self._book(since, until, np.zeros_like(counted), situation)
            since = until
        self._book(since, now, counted, situation)

    def streams(self, now: int, situation: Situation) -> list[Stream]:
        if not _admits(situation):
            return []
        times = now + (AHEAD * SECOND).astype(np.int64)
        usual, ways_in = self._rhythm.rates(now), self._ways_in(situation)
        coming = np.where((times[:-1] // SLOT == now // SLOT)[:, None], usual, self._rhythm.rates(now + SLOT))
        idle = 0.0 if self._time is None else (now - self._time) / SECOND
        coming = (coming + self._bursts.extra(usual, idle)[_LEAD_OF_BEAT]).clip(min=0) * BEAT
        streams = [
            Stream(int(place), ways_in[place], _total(coming[:, place]))
            for place in np.flatnonzero((coming.sum(axis=0) > _FEWEST) & (ways_in != NONE))
        ]
        for wave in self._timetable.waves(situation.schedule, now, int(times[-1])):
            seed, told = zlib.crc32(wave.entry.id.encode()), wave.entry.people is not None
            if (door := int(ways_in[wave.place])) != NONE:
                most = _FULL_FLOW * self._places.widths[door] * AHEAD
                arrived = most + np.minimum.accumulate(_total(wave.between(times)) - most)
                streams.append(Stream(seed, door, arrived, told))
        return streams

    def usual_rates(self, now: int) -> Numbers:
        return self._rhythm.rates(now)

    def state_dict(self) -> StateDict:
        return sections(
            places=self._places.state_dict(),
            rhythm=self._rhythm.state_dict(),
            timetable=self._timetable.state_dict(),
            bursts=self._bursts.state_dict(),
        )

    def _book(self, start: int, end: int, counted: Numbers, situation: Situation) -> None:
        seconds, usual, ways_in = (end - start) / SECOND, self._rhythm.rates(end), self._ways_in(situation)
        waves = self._timetable.waves(situation.schedule, start, end)
        expected, is_usual = usual * seconds, np.ones(len(usual), bool)
        self._timetable.learn(
            [w for w in waves if ways_in[w.place] == w.place], start, end, counted - expected
        )
        for wave in waves:
            expected[wave.place] += wave.between(np.array([start, end]))[0]
            is_usual[wave.place] = False
        for shut in np.flatnonzero(ways_in != np.arange(len(usual))):
            if ways_in[shut] != NONE:
                expected[ways_in[shut]] += expected[shut]
                is_usual[ways_in[shut]] = False
            expected[shut], is_usual[shut] = counted[shut], False
        self._bursts.add(seconds, counted - expected, usual)
        self._rhythm.add(end, counted * is_usual, seconds * is_usual)

    def _ways_in(self, situation: Situation) -> Integers:
        """Where those bound for each place come in: at the nearest door that lets them, if any does."""
        ways = np.arange(self._places.count, dtype=np.int32)
        if situation.doors:
            lets_in = np.array(
                [situation.doors.get(door, Passage.OPEN).lets_in for door in self._places.doors], bool
            )
            others = np.flatnonzero(lets_in).tolist()
            for door in np.flatnonzero(~lets_in).tolist():
                ways[door] = self._places.nearest_door(door, others) if others else NONE
        return ways


def _admits(situation: Situation) -> bool:
    return situation.mode not in (Mode.EVACUATION, Mode.CLOSED)


def _total(people: Numbers) -> Numbers:
    return np.append(0, people.cumsum())
