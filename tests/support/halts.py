"""A made-up railway halt, whose people walk straight lines, queue at one gate and wait for their trains."""

import numpy as np
from shapely import LineString, box
from support.sites import feature, frame, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin import Engine, Schedule, ScheduleEntry, load_site

HEADWAY, LATENESS, ALIGHTING = 150, 10, 30  # s, s, people
BOARDING_RATE, GATE_FLOW = 0.4, 1.0  # people a second
_SPEED = 1.3  # m/s


def halt():
    """A hall and a platform. `entry` leads onto the platform, and the narrow `gate` off it."""
    return [
        feature("floor", box(0, 0, 30, 12)),
        *(feature("obstacle", box(14.9, y, 15.1, top)) for y, top in ((0, 2.5), (3.5, 8), (11, 12))),
        feature("door", LineString([(0, 4), (0, 8)]), id="street"),
        feature("door", LineString([(30, 1), (30, 11)]), id="train"),
        feature("door", LineString([(15, 8), (15, 11)]), id="entry", into="platform", **{"from": "hall"}),
        feature("door", LineString([(15, 2.5), (15, 3.5)]), id="gate", into="platform", **{"from": "hall"}),
        feature("zone", box(0, 0, 15, 12), id="hall"),
        feature("zone", box(15, 0, 30, 12), id="platform"),
        feature("zone", box(0, 0, 30, 12), id="all"),
    ]


def timetable(trains=12):
    starts = HEADWAY * SECOND * np.arange(1, trains + 1)
    entries = (
        ScheduleEntry(id=f"train-{n}", kind="train", door="train", start=start, end=start + 30 * SECOND)
        for n, start in enumerate(starts.tolist(), 1)
    )
    return Schedule(received=0, entries=tuple(entries))


def walks(seconds, seed=0):
    """Each person's times, and their places then as x + iy."""
    draw = np.random.default_rng(seed)

    def walk(start, *places):
        return start + np.append(0, abs(np.diff(places)).cumsum()) / _SPEED, np.array(places)

    for start in np.arange(1, seconds, 1 / BOARDING_RATE):
        spot = complex(draw.uniform(20, 25), draw.uniform(6, 11.5))
        times, places = walk(start, 0.2 + 7j, 14 + 9.5j, 16 + 9.5j, spot)
        boards = np.ceil((times[-1] - LATENESS - 15) / HEADWAY).clip(min=1) * HEADWAY + LATENESS + 15
        yield np.append(times, [boards, boards + 5]), np.append(places, [spot, 29.8 + 1j * spot.imag])
    for arrival in range(HEADWAY + LATENESS, seconds, HEADWAY):
        for rank in range(ALIGHTING):
            y = 1 + rank % 5
            times, places = walk(arrival + rank / 4, 29.8 + 1j * y, 15.7 + rank // 5 * 0.6 + 1j * y)
            passes = arrival + 14 + rank / GATE_FLOW
            later, onward = walk(passes, 15 + 3j, 13 + 3j, 0.2 + 5j)
            queue = [max(passes - 6, times[-1] + 0.1)], [places[-1]]
            yield np.concatenate([times, queue[0], later]), np.concatenate([places, queue[1], onward])


def frames(people, start, end, blind=(0, 0)):
    """Nobody is seen between the two x of `blind`, and those who come out beyond have new ids."""
    for second in range(start, end + 1):
        here = {
            id: np.interp(second, *walk)
            for id, walk in enumerate(people)
            if walk[0][0] <= second <= walk[0][-1]
        }
        places = np.array(list(here.values()), complex)
        ids = np.array(list(here)) * 2 + (places.real > blind[1])
        seen = (places.real <= blind[0]) | (places.real > blind[1])
        yield frame(second, ids[seen], places.real[seen], places.imag[seen])


def watched_halt(folder, seconds, features=None, blind=(0, 0), **keys):
    """An engine that has watched the halt for so many seconds."""
    keys = {"forecast": {"budget": 20_000}} | keys
    engine = Engine(load_site(write_site(folder, features or halt(), **keys)))
    engine.submit(timetable())
    for one in frames(list(walks(seconds)), 0, seconds, blind):
        engine.submit(one)
        engine.advance(one.time)
    return engine
