"""Expected arrivals at each origin, in people a second:

    rate(t) = max(seasonal rate(t) + self-excited rate(t), 0) + scheduled arrivals(t)

Those bound for a door that lets nobody in come in at the nearest that does.
"""

import zlib
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Integers, Numbers
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import DAY, SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.agents.origins import Origins
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.agents.scheduled_arrivals import ScheduledArrivals
from crowdtwin.twin.forecast.demand.seasonal_rate import SLOT, SeasonalArrivalRate
from crowdtwin.twin.forecast.demand.self_exciting import LEADS, RATE_STEP, SelfExcitingArrivals
from crowdtwin.twin.state.situation import Mode, Situation

AHEAD = RATE_STEP * np.arange(LEADS[-1] + 1)  # s, by which streams are given

_LEAD_OF_STEP = np.repeat(np.arange(len(LEADS) - 1), np.diff(LEADS))

# All chosen.
_MAX_SILENCE = 3 * DAY  # without a tick, that can be put down to an empty site
_SILENCE = 30 * SECOND  # without a tick, from which it is a silence
_SUDDEN_CROWD = 3  # people who appear together after a silence: it was the sensors that were off
_MAX_SPECIFIC_FLOW = 2.5  # people a second through each metre of a door; the rest of a wave wait outside
_MIN_PEOPLE = 1e-3  # people, below which a stream is left out


@dataclass(frozen=True)
class ArrivalStream:
    """People expected at one origin."""

    seed: int  # the same under any situation, so that a what-if draws the same people
    origin: int
    arrived: Numbers  # by each time of AHEAD
    is_certain: bool = False  # their number was given


class ArrivalModel:
    """Learns the three parts of the rate from the arrivals that are observed."""

    def __init__(self, origins: Origins, timezone: tzinfo, memory: StateDict) -> None:
        self._origins = origins
        self._time: int | None = None
        known = section(memory, "places")
        matched = origins.match(known) if known else np.zeros(0, np.int32)
        self._seasonal = SeasonalArrivalRate(origins.count, timezone, section(memory, "rhythm"), matched)
        self._scheduled = ScheduledArrivals(origins.doors, section(memory, "timetable"))
        self._excitation = SelfExcitingArrivals(origins.count, section(memory, "bursts"))

    def learn(self, now: int, entries: Integers, situation: Situation) -> None:
        """`entries` has the origin of each newcomer, or NONE for those who were there already."""
        since = self._time
        self._time = now
        if since is None or not 0 < now - since < _MAX_SILENCE or not _admits(situation):
            return
        if now - since > _SILENCE and len(entries) >= _SUDDEN_CROWD:
            return
        counted = np.bincount(entries[entries != NONE], minlength=self._origins.count).astype(float)
        while now - since > _SILENCE:
            until = min(since + SLOT // 5, now - _SILENCE)
            self._update(since, until, np.zeros_like(counted), situation)
            since = until
        self._update(since, now, counted, situation)

    def streams(self, now: int, situation: Situation) -> list[ArrivalStream]:
        """The arrivals expected from `now` (µs) on. None in an evacuation, or on a closed site."""
        if not _admits(situation):
            return []
        times = now + (AHEAD * SECOND).astype(np.int64)
        seasonal = self._seasonal.rates(now)
        ways_in = self._ways_in(situation)
        coming = np.where(
            (times[:-1] // SLOT == now // SLOT)[:, None], seasonal, self._seasonal.rates(now + SLOT)
        )
        idle = 0.0 if self._time is None else (now - self._time) / SECOND
        coming = (coming + self._excitation.extra(seasonal, idle)[_LEAD_OF_STEP]).clip(min=0) * RATE_STEP
        streams = [
            ArrivalStream(int(origin), ways_in[origin], _total(coming[:, origin]))
            for origin in np.flatnonzero((coming.sum(axis=0) > _MIN_PEOPLE) & (ways_in != NONE))
        ]
        for wave in self._scheduled.waves(situation.schedule, now, int(times[-1])):
            seed = zlib.crc32(wave.entry.id.encode())
            is_given = wave.entry.people is not None
            if (door := int(ways_in[wave.origin])) != NONE:
                limit = _MAX_SPECIFIC_FLOW * self._origins.widths[door] * AHEAD
                arrived = limit + np.minimum.accumulate(_total(wave.between(times)) - limit)
                streams.append(ArrivalStream(seed, door, arrived, is_given))
        return streams

    def seasonal_rates(self, now: int) -> Numbers:
        return self._seasonal.rates(now)

    def state_dict(self) -> StateDict:
        return sections(
            places=self._origins.state_dict(),
            rhythm=self._seasonal.state_dict(),
            timetable=self._scheduled.state_dict(),
            bursts=self._excitation.state_dict(),
        )

    def _update(self, start: int, end: int, counted: Numbers, situation: Situation) -> None:
        seconds = (end - start) / SECOND
        seasonal = self._seasonal.rates(end)
        ways_in = self._ways_in(situation)
        waves = self._scheduled.waves(situation.schedule, start, end)
        expected = seasonal * seconds
        is_baseline = np.ones(len(seasonal), bool)
        self._scheduled.learn(
            [w for w in waves if ways_in[w.origin] == w.origin], start, end, counted - expected
        )
        for wave in waves:
            expected[wave.origin] += wave.between(np.array([start, end]))[0]
            is_baseline[wave.origin] = False
        for shut in np.flatnonzero(ways_in != np.arange(len(seasonal))):
            if ways_in[shut] != NONE:
                expected[ways_in[shut]] += expected[shut]
                is_baseline[ways_in[shut]] = False
            expected[shut] = counted[shut]
            is_baseline[shut] = False
        self._excitation.add(seconds, counted - expected, seasonal)
        self._seasonal.add(end, counted * is_baseline, seconds * is_baseline)

    def _ways_in(self, situation: Situation) -> Integers:
        """Where those bound for each origin come in: at the nearest door that lets them, if any does."""
        ways = np.arange(self._origins.count, dtype=np.int32)
        if situation.doors:
            lets_in = np.array(
                [situation.doors.get(door, Passage.OPEN).lets_in for door in self._origins.doors], bool
            )
            others = np.flatnonzero(lets_in).tolist()
            for door in np.flatnonzero(~lets_in).tolist():
                ways[door] = self._origins.nearest_door(door, others) if others else NONE
        return ways


def _admits(situation: Situation) -> bool:
    return situation.mode not in (Mode.EVACUATION, Mode.CLOSED)


def _total(people: Numbers) -> Numbers:
    return np.append(0, people.cumsum())
