"""The people to come, as the flow model expects them, sent to the doors that let them in.

Those bound for a shut door with no timetable come in at the nearest other such door, and keep their
destinations. Nobody comes from a train whose door is shut, and nobody by train in place of the street.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.agents.destinations import BoardingTimetable
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.flow.network import EntryFlow
from crowdtwin.twin.forecast.flow.tracked.inflow import ExpectedArrivals
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.state.situation import Situation

# All chosen.
AHEAD = np.arange(0.0, 901.0, 2.0)  # s, by which streams are given

_RATE_SPREAD = 0.3  # of an origin's rate between members, as a share of it
_MIN_PEOPLE = 1e-3  # people, below which a stream is left out


@dataclass(frozen=True)
class ArrivalStream:
    """People expected at one origin."""

    seed: int  # the same under any situation, so that a what-if draws the same people
    origin: int
    door: int  # by which they come in, or NONE
    is_diverted: bool  # that is not their origin's own door
    arrived: Numbers  # by each time of AHEAD; for an entry, if it is as early as it can be
    spread: float  # of their number between members, as a share of it
    entry: EntryFlow | None = None


def arrival_streams(
    expected: ExpectedArrivals, origins: Origins, situation: Situation
) -> list[ArrivalStream]:
    ways_in = origins.ways_in(situation.doors, expected.is_timetabled)
    mean_over_median = np.exp(expected.error**2 / 2)
    streams = []
    for origin in np.flatnonzero((expected.arrived[:, -1] > _MIN_PEOPLE) & (ways_in != NONE)).tolist():
        arrived = np.interp(AHEAD, expected.times, expected.arrived[origin] * mean_over_median)
        door = origins.door_of[ways_in[origin]]
        streams.append(ArrivalStream(origin, origin, door, ways_in[origin] != origin, arrived, _RATE_SPREAD))
    given = {entry.id for entry in situation.schedule if entry.people is not None} if expected.entries else ()
    for at, entry in expected.entries:
        share = np.interp(AHEAD - entry.start - entry.lateness[0], entry.offsets, entry.arrived)
        is_certain = entry.entry in given and len(entry.lateness) == 1
        for origin in at[ways_in[at] != NONE].tolist():
            way_in = ways_in[origin]
            people = entry.people.sum() * origins.share_of_door[origin] * (share - share[0])
            limit = origins.capacity[way_in] * AHEAD  # the rest wait outside
            streams.append(
                ArrivalStream(
                    seed=zlib.crc32(entry.entry.encode(), origin),
                    origin=origin,
                    door=origins.door_of[way_in],
                    is_diverted=way_in != origin,
                    arrived=limit + np.minimum.accumulate(people - limit),
                    spread=0.0 if is_certain else entry.people_error,
                    entry=entry,
                )
            )
    return streams


def timetable_of(expected: ExpectedArrivals, origins: Origins, situation: Situation) -> BoardingTimetable:
    is_timetabled = np.zeros(len(origins.doors), bool)
    is_timetabled[origins.door_of[expected.is_timetabled]] = True
    entries = ((int(origins.door_of[at[0]]), entry) for at, entry in expected.entries)
    departures = [
        (door, entry)
        for door, entry in entries
        if is_timetabled[door] and situation.doors.get(origins.doors[door], Passage.OPEN).lets_out
    ]
    return BoardingTimetable(is_timetabled, tuple(departures))
