"""What the sensor stage gives the estimators. Times are microseconds since the epoch, by the twin's clock."""

from dataclasses import dataclass, replace

from crowdtwin.ingest.observations import TrackFrame, VelocityField

Pair = tuple[float, float]  # in and out


@dataclass(frozen=True, kw_only=True, slots=True)
class CountIncrement:
    """People through one door, after `start` and up to `end`. A single crossing has no length.

    No other increment holds the same people, so those of a door's several counters add up.
    """

    source: str
    door: str
    start: int
    end: int
    received: int
    people: Pair
    backlog: bool = False  # it ends an outage, so when they passed is not known
    cumulative: bool = False  # it comes from running totals, so an outage before it lost nobody
    outage: int = 0  # how long its counter was down before it, while people may have passed uncounted

    def share_after(self, time: int) -> float:
        """The share of its people who passed after `time`, if they came evenly."""
        if self.end <= time:
            return 0.0
        return 1.0 if self.start >= time else (self.end - time) / (self.end - self.start)


@dataclass(frozen=True, kw_only=True, slots=True)
class LevelMeasurement:
    """The people in a whole zone at `time`, by its sensors. It may be older than one given before."""

    source: str
    zone: str
    time: int
    received: int
    count: float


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


Measurement = CountIncrement | Redating | LevelMeasurement | TrackFrame | VelocityField
