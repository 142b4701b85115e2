"""Send the readings in a maker's report to the doors, zones and view that the site file maps them to."""

from collections import defaultdict
from dataclasses import replace

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.observations import (
    DeviceReport,
    rows_in,
)
from crowdtwin.ingest.sources.readings import Crossings, Reading, Stream, rows_of
from crowdtwin.ingest.times import HOUR
from crowdtwin.twin.sensors.counters import CountProcessor
from crowdtwin.twin.sensors.frames import FrameProcessor
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.levels import LevelProcessor
from crowdtwin.twin.sensors.routing import RETAINED
from crowdtwin.twin.sensors.validation import Validator, count_fault
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Increments, Levels, Measurement, Redating

_REPLACED_AFTER = HOUR  # chosen: of silence from one device, before another may take its place


class ReportRouter:
    """Passes each reading of a `DeviceReport` to the processor of its kind."""

    def __init__(
        self,
        site: Site,
        health: HealthMonitor,
        validator: Validator,
        counters: CountProcessor,
        levels: LevelProcessor,
        frames: FrameProcessor,
    ) -> None:
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._health = health
        self._validator = validator
        self._counters = counters
        self._levels = levels
        self._frames = frames
        self._devices: dict[str, tuple[str, int]] = {}  # by source: the one that sends, and when it last did

    def record_link(self, source: str, is_up: bool, now: int) -> None:
        if source in self._entries:
            self._health.record_link(source, is_up, now)

    def take(self, report: DeviceReport, outcome: MessageOutcome) -> list[Measurement]:
        source = report.source
        now = report.received
        if (entry := self._entries.get(source)) is None:
            outcome.reject("message", "the site file has no such entry under `sources`", rows_in(report))
            return []
        for status in report.statuses:
            self._health.record_status(source, status, now)
        measurements: list[Measurement] = []
        if report.retained:
            self._take_retained(report, outcome)
        else:
            if not entry.device:
                report = self._from_one_device(report, outcome)
            if not outcome.rejections or rows_in(report):
                self._health.record_message(source, now)
            measurements += self._take_crossings(report, outcome)
            measurements += self._take_levels(report, outcome)
            measurements += self._frames.take_sightings(outcome, [*report.sightings, *report.changes])
        if report.statuses or report.retained:
            measurements += self._levels.release_retained(source, entry.zone_of_area.values(), now)
        return measurements

    def _take_crossings(self, report: DeviceReport, outcome: MessageOutcome) -> list[Increments | Redating]:
        doors = self._entries[report.source].door_of_line
        lines: dict[tuple[str, Stream, str, int | None], list[Crossings]] = defaultdict(list)
        for one in report.crossings:
            if one.line not in doors:
                cause = f"line {quoted(one.line)} is not used: to count it, name its door under `doors`"
                outcome.reject("message", cause)
            elif fault := count_fault(one.entered, one.left, is_total=one.stream is Stream.TOTALS):
                outcome.reject(f"line {quoted(one.line)}", fault)
            else:
                lines[one.line, one.stream, one.device, one.modulus].append(one)
        increments = []
        # The best stream first, so that a message that has several counts its people once.
        for key in sorted(lines, key=lambda key: -key[1]):
            increments += self._counters.take_crossings(outcome, doors[key[0]], lines[key])
        return increments

    def _take_levels(self, report: DeviceReport, outcome: MessageOutcome) -> list[Levels]:
        areas: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
        for level in report.levels:
            if zone := self._zone_of(level.zone, level.count, outcome):
                areas[level.zone, zone].append(
                    (report.received if level.time is None else level.time, level.count)
                )
        return self._levels.take(outcome, areas)

    def _take_retained(self, report: DeviceReport, outcome: MessageOutcome) -> None:
        """A retained level is the present one for as long as its device is online."""
        levels = report.levels if self._entries[report.source].status else ()
        for level in levels:
            if zone := self._zone_of(level.zone, level.count, outcome):
                self._levels.take_retained(outcome, level.zone, zone, level.count)
        if others := rows_in(report) - len(levels):
            outcome.reject("message", RETAINED, others)

    def _zone_of(self, area: str, count: float, outcome: MessageOutcome) -> str | None:
        """The zone that an area's count is for, unless it is rejected."""
        zone = self._entries[outcome.source].zone_of_area.get(area)
        if zone is None:
            outcome.reject(
                "message", f"zone {quoted(area)} is not used: to count it, name its zone under `zones`"
            )
        elif fault := self._validator.level_fault(zone, count):
            outcome.reject(f"zone {quoted(area)}", fault)
            self._health.record_unreadable(outcome.source, outcome.received, area)
            return None
        return zone

    def _from_one_device(self, report: DeviceReport, outcome: MessageOutcome) -> DeviceReport:
        """Without the readings of a second device, whose totals and ids would mix with the first's."""
        entry = self._entries[report.source]
        now = report.received

        def is_kept(reading: Reading, *, is_used: bool) -> bool:
            if not (reading.device and is_used):
                return True
            device, heard_at = self._devices.get(report.source, (reading.device, now))
            if reading.device != device and now < heard_at + _REPLACED_AFTER:
                both = f"{quoted(device)} and {quoted(reading.device)}"
                cause = f"both {both} send here: give each a source with its `device`"
                outcome.reject("message", cause, rows_of(reading))
                return False
            self._devices[report.source] = (reading.device, now)
            return True

        doors = entry.door_of_line
        zones = entry.zone_of_area
        return replace(
            report,
            crossings=tuple(one for one in report.crossings if is_kept(one, is_used=one.line in doors)),
            levels=tuple(one for one in report.levels if is_kept(one, is_used=one.zone in zones)),
            sightings=tuple(one for one in report.sightings if is_kept(one, is_used=entry.is_placed)),
            changes=tuple(one for one in report.changes if is_kept(one, is_used=entry.is_placed)),
        )
