"""The entry point of the sensor stage: observations in, measurements for the estimators out.

The package's docstring lists the steps. The stage has no clock and does no I/O.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.observations import (
    DeviceReport,
    DoorCounts,
    Observation,
    Rejection,
    TrackFrame,
    VelocityField,
    ZoneLevels,
    rows_in,
)
from crowdtwin.twin.sensors.counters import CountProcessor
from crowdtwin.twin.sensors.device_reports import ReportRouter
from crowdtwin.twin.sensors.frames import FrameProcessor
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MAX_SOURCES, Ledger, MessageOutcome
from crowdtwin.twin.sensors.levels import LevelProcessor, LevelSensor
from crowdtwin.twin.sensors.line_table import CounterLine, LineTable
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Increments, Levels, Measurement, Redating

Listener = Callable[
    [Sequence[Observation], MessageOutcome], None
]  # a source's part of a message, and its outcome


@stored(lines="lines", levels="levels")
@dataclass
class _State:
    lines: list[CounterLine]
    levels: list[LevelSensor]


class SensorStage:
    """Give it observations with `take`, and call `tick` at each `next_due`.

    Attributes:
        ledger: what became of each source's rows.
        listeners: are given the outcome of each message, and must not block.
    """

    def __init__(self, site: Site, state: StateDict, health: HealthMonitor) -> None:
        saved = unpacked(state["state"], _State) if state else _State([], [])
        self.ledger = Ledger()
        self.listeners: list[Listener] = []
        self._health = health
        self._validator = Validator(site)
        self._lines = LineTable(site, saved.lines, state)
        self._counters = CountProcessor(site, health, self._lines)
        self._levels = LevelProcessor(site, health, saved.levels)
        self._frames = FrameProcessor(site, health, self._validator)
        self._reports = ReportRouter(
            site, health, self._validator, self._counters, self._levels, self._frames
        )

    def state_dict(self) -> StateDict:
        return {"state": packed(_State(self._lines.lines, self._levels.sensors)), **self._lines.state_dict()}

    def mark_historic(self) -> None:
        """The counts so far were from files, so a source that is new to a door carries on from them."""
        self._lines.mark_historic()

    @property
    def next_due(self) -> int:
        """When `tick` next has something to give; NEVER while idle."""
        return self._frames.next_due

    def tick(self, now: int) -> list[TrackFrame]:
        """The frames that are due from sources that tell only of those who have moved."""
        return self._frames.tick(now)

    def record_rejection(self, settled: Rejection | MessageOutcome, now: int) -> None:
        """Record rows that were rejected or settled before they reached the stage."""
        outcome = MessageOutcome.of_rejection(settled) if isinstance(settled, Rejection) else settled
        self.ledger.record(outcome)
        if outcome.rejections:
            self._health.record_unreadable(outcome.source, now)

    def take(self, observations: Iterable[Observation]) -> list[Measurement]:
        """What is new in the observations. Those that one source sent at one instant are one message."""
        messages: dict[tuple[str, int], list[Observation]] = defaultdict(list)
        for observation in observations:
            if isinstance(observation, DeviceReport) and observation.link_is_up is not None:
                self._reports.record_link(observation.source, observation.link_is_up, observation.received)
            else:
                messages[observation.source, observation.received].append(observation)
        measurements: list[Measurement] = []
        for (source, received), message in messages.items():
            outcome = MessageOutcome(source, received, sum(map(rows_in, message)))
            if self.ledger.has_room(source):
                measurements += self._take_message(message, outcome)
            else:
                outcome.reject("message", f"a site takes {MAX_SOURCES:,} sources", outcome.rows)
            is_valid = outcome.counted or outcome.repeats or not outcome.rejections
            self.ledger.record(outcome, len(message) if is_valid else 0)
            for listener in self.listeners:
                listener(message, outcome)
        return measurements

    def _take_message(self, message: list[Observation], outcome: MessageOutcome) -> list[Measurement]:
        counts: dict[bool, list[DoorCounts]] = defaultdict(list)  # by whether they are totals
        levels: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
        frames: list[TrackFrame] = []
        measurements: list[Measurement] = []
        for given in message:
            if isinstance(given, DeviceReport):
                measurements += self._reports.take(given, outcome)
                continue
            if isinstance(given, TrackFrame):
                frames.append(given)
                continue
            match self._validator.valid_part(given, outcome.rejections):
                case DoorCounts() as valid:
                    counts[valid.running_total].append(valid)
                case ZoneLevels() as valid:
                    for zone, count in zip(valid.zones.tolist(), valid.counts.tolist(), strict=True):
                        levels["", zone].append((valid.time, float(count)))
                case VelocityField() as valid:
                    self._health.record_picture(valid)
                    measurements.append(valid)
        for alike in counts.values():
            measurements += self._counters.take_counts(outcome, alike)
        if levels:
            measurements += self._levels.take(outcome, levels)
        if frames:  # ahead of a camera's picture, as they were sent
            measurements[:0] = self._frames.take(outcome, frames)
        return sorted(measurements, key=_time_of) if len(measurements) > 1 else measurements


def _time_of(measurement: Measurement) -> int:
    """The earliest time that it tells of."""
    match measurement:
        case Redating():
            return measurement.was.end
        case Increments():
            return int(measurement.rows["end"][0])
        case Levels():
            return int(measurement.rows["time"][0])
    return measurement.time
