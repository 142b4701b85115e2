"""How many people and trains come, by the hour of the day."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from crowdtwin.ingest.times import DAY, HOUR, SECOND
from crowdtwin.twin.state.situation import ScheduleEntry

# The constants of this module are chosen: the station is made up.
STREETS = {"west": 0.5, "north": 0.25, "south": 0.25}  # each entrance's share of the people
DIRECTIONS = ("eastbound", "westbound")  # the ids of the platform's doors
DWELL = 30 * SECOND  # that a train stands at the platform

_STAGGER = 0.45  # of the headway, from an eastbound train to the next westbound
_MEAN_DELAY = 12 * SECOND
_MAX_DELAY = 60 * SECOND
_LOAD_SPREAD = 0.2  # of the logarithm of a train's load about the expected


@dataclass(frozen=True, kw_only=True)
class Train:
    """The timetable knows `due` and `expected`. What happens is `start` and `alighting`."""

    door: str
    due: int
    expected: float  # people who get off
    start: int
    alighting: int

    @property
    def end(self) -> int:
        return self.start + DWELL

    @property
    def entry(self) -> ScheduleEntry:
        """As published."""
        return ScheduleEntry(
            id=f"{self.door}-{self.due // SECOND}",
            kind="train",
            start=self.due,
            end=self.due + DWELL,
            door=self.door,
            people=self.expected,
        )


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """Rates an hour, for each of the 24 hours of a day in UTC."""

    boarding: tuple[int, ...]
    alighting: tuple[int, ...]
    trains: tuple[int, ...]  # in each direction
    is_cancelled: Callable[[int], bool] = lambda due: False  # by a train's time; the timetable says so too

    def boarding_rate(self, time: int) -> float:
        """People a second who come from the street to take a train."""
        middles = np.arange(24) + 0.5
        return float(np.interp(time % DAY / HOUR, middles, self.boarding, period=24)) * SECOND / HOUR

    def timetable(self, start: int, seed: int) -> Iterator[Train]:
        """Every train that arrives from `start` on, in order. A train does not depend on `start`."""
        for hour in count(start // HOUR):
            yield from (
                train
                for train in self._trains_in(hour, seed)
                if train.start >= start and not self.is_cancelled(train.due)
            )

    def _trains_in(self, hour: int, seed: int) -> Iterator[Train]:
        rng = np.random.default_rng([seed, hour % 2**32])
        trains = self.trains[hour % 24]
        for number in range(2 * trains):
            pair, side = divmod(number, 2)
            due = hour * HOUR + round((pair + side * _STAGGER) * HOUR / trains)
            expected = self.alighting[hour % 24] / (2 * trains)
            yield Train(
                door=DIRECTIONS[side],
                due=due,
                expected=expected,
                start=due + round(min(rng.exponential(_MEAN_DELAY), _MAX_DELAY)),
                alighting=round(expected * rng.lognormal(-(_LOAD_SPREAD**2) / 2, _LOAD_SPREAD)),
            )


# Made-up rates: most people alight in the morning and board in the evening.
# fmt: off
WEEKDAY = Traffic(
    boarding=(60, 0, 0, 0, 0, 120, 400, 900, 1100, 800, 600, 650,
              800, 800, 800, 1200, 2100, 3000, 2200, 1200, 700, 500, 400, 200),
    alighting=(80, 0, 0, 0, 0, 250, 1000, 2300, 3100, 1900, 1000, 800,
               800, 800, 700, 750, 900, 1100, 1000, 700, 500, 400, 300, 200),
    trains=(3, 0, 0, 0, 0, 3, 7, 11, 13, 11, 7, 7, 7, 7, 7, 9, 11, 13, 11, 9, 7, 5, 5, 3),
)
# fmt: on
RUSH_HOUR = Traffic(boarding=(4200,) * 24, alighting=(3600,) * 24, trains=(20,) * 24)
