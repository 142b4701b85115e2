"""What the sensor stage gives the estimators. Times are microseconds since the epoch, by the twin's clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.ingest.observations import TrackFrame, VelocityField
from crowdtwin.twin.state.tables import array_field, row_step

Pair = tuple[float, float]  # in and out


@dataclass
class IncrementRow:
    """People through one door, after `start` and up to `end`. A single crossing has no length.

    No other increment holds the same people, so those of a door's several counters add up.
    """

    door: int = 0  # in the site's order
    start: int = 0
    end: int = 0
    people: Numbers = array_field(2)  # in and out
    backlog: bool = False  # it ends an outage, so when they passed is not known
    cumulative: bool = False  # it comes from running totals, so an outage before it lost nobody
    outage: int = 0  # how long its counter was down before it, while people may have passed uncounted


@dataclass
class LevelRow:
    """The people in a whole zone at `time`, by its sensors. It may be older than one given before."""

    zone: int = 0  # in the site's order
    time: int = 0
    count: float = 0.0


@row_step
def share_after(start: int, end: int, time: int) -> float:
    """The share of an increment's people who passed after `time`, if they came evenly."""
    if end <= time:
        return 0.0
    return 1.0 if start >= time else (end - time) / (end - start)


@dataclass(frozen=True, kw_only=True, slots=True)
class CountIncrement:
    """One row of `Increments`, for those who follow them one by one."""

    source: str
    door: str
    start: int
    end: int
    received: int
    people: Pair
    backlog: bool = False

    def share_after(self, time: int) -> float:
        return share_after(self.start, self.end, time)


@dataclass(slots=True)
class Increments:
    """The door counts of one message, as `IncrementRow`s in order of their ends. There is at least one."""

    source: str
    received: int
    rows: Records
    door_ids: Sequence[str]  # the site's

    def __iter__(self) -> Iterator[CountIncrement]:
        columns = (self.rows[name].tolist() for name in ("door", "start", "end", "people", "backlog"))
        for door, start, end, (entered, left), backlog in zip(*columns, strict=True):
            yield CountIncrement(
                source=self.source,
                door=self.door_ids[door],
                start=start,
                end=end,
                received=self.received,
                people=(entered, left),
                backlog=backlog,
            )


@dataclass(slots=True)
class Levels:
    """The zone counts of one message, as `LevelRow`s in order of time. There is at least one."""

    source: str
    received: int
    rows: Records


@dataclass(frozen=True, kw_only=True, slots=True)
class Redating:
    """An increment that was given before turns out to have happened later, as its counter's clock is slow."""

    was: CountIncrement
    shift: int  # to add to its times
    received: int

    @property
    def increment(self) -> CountIncrement:
        return replace(
            self.was, start=self.was.start + self.shift, end=min(self.was.end + self.shift, self.received)
        )


Measurement = Increments | Redating | Levels | TrackFrame | VelocityField
