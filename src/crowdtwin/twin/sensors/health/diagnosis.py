"""The list of faults, their words, and the rules for trackers, cameras and connections.

Each `diagnose_` function is pure. The limits on silence are derived in `frame_stream`. Counting lines and
level sensors are judged in `assessment`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.sensors.health import assessment
from crowdtwin.twin.sensors.health.availability import Availability, Outage
from crowdtwin.twin.sensors.health.cadence import LONG_WEEKEND
from crowdtwin.twin.sensors.health.count_sensor import BY_NEIGHBOURS, BY_USUAL_IN, BY_USUAL_OUT
from crowdtwin.twin.sensors.health.frame_stream import FrameStream

_MIN_REVIEW = SECOND // 4  # chosen: so that cameras which fail together do not cost a review each

_CHECK = "check its power and network"
_ONE_WAY = "has counted nobody going {} for far longer than usual: check that it is not stuck"

# Of a counter's or level sensor's fault, unless it is offline: a sentence, less the sensor's name.
COUNT_CAUSES = {
    assessment.UNHEARD: "has never reported, although its source does: check its name in the site file",
    assessment.SILENT: f"has been silent for longer than it usually is: {_CHECK}",
    assessment.VOID: "was out of touch or unreadable, so its count is unknown until it next sends one",
    assessment.FROZEN: "has repeated the same reading for hours: restart it",
    assessment.GARBLED: "has sent a count that no door could pass, which was left out: check it",
    assessment.STUCK
    + BY_NEIGHBOURS: "counts nobody while the doors beside it are busy: check that it is not blocked",
    assessment.STUCK + BY_USUAL_IN: _ONE_WAY.format("in"),
    assessment.STUCK + BY_USUAL_OUT: _ONE_WAY.format("out"),
}


class Diagnosis(NamedTuple):
    """One sensor's health at some moment. Times are in microseconds."""

    valid_until: int  # its last report is current
    overdue_at: int  # it stops counting as reporting
    due: int = NEVER  # the diagnosis changes, if nothing more is heard
    cause: str | None = None  # of its fault: a sentence, less the sensor's name at its start
    failed_since: int = NEVER  # when it last worked, if its fault makes its data unusable


class Liveness(NamedTuple):
    """Of one source."""

    last_heard: int | None
    silent: bool  # it should have been heard by now
    quiet: bool  # it has not been heard lately, which may be normal for it


class FaultList:
    """The present faults, by key."""

    def __init__(self) -> None:
        self.has_changed = False  # they have changed since this was last reset
        self.next_review = NEVER  # no silence becomes a fault before this time
        self._by_key: dict[str, SensorFault] = {}

    def __iter__(self) -> Iterator[SensorFault]:
        return iter(self._by_key.values())

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def report(self, fault: SensorFault) -> None:
        self.has_changed |= self._by_key.get(fault.key) != fault
        self._by_key[fault.key] = fault

    def clear(self, key: str) -> None:
        self.has_changed |= self._by_key.pop(key, None) is not None

    def expect(self, due: int, now: int) -> None:
        """A diagnosis changes at `due`."""
        self.next_review = min(self.next_review, max(due, now + _MIN_REVIEW))


def diagnose_stream(stream: FrameStream, device: Availability | None, now: int) -> Diagnosis:
    """The health of a tracker or a camera. `device` is its source's, if that is declared."""
    silent_from = stream.silent_from
    must_report = stream.must_report
    if device and (outage := device.outage(None, stream.active_at)):
        return Diagnosis(outage.since, outage.since, NEVER, offline_cause(outage), outage.since)
    if device and not stream.in_view and (unchanged_until := device.unchanged_until(grace=0)) is not None:
        silent_from = max(silent_from, unchanged_until)
        must_report = True
    fails_at = max(silent_from + (0 if must_report else LONG_WEEKEND), stream.no_fault_before)
    if now < fails_at:
        return Diagnosis(silent_from, silent_from, fails_at)
    if stream.is_frozen:
        cause = "repeats one frame, so its area is not watched: restart it"
    else:
        what = "sends no picture" if stream.pictures else "has fallen silent"
        cause = f"{what}, so its area is not watched: {_CHECK}"
    return Diagnosis(silent_from, silent_from, NEVER, cause, min(stream.last_heard, stream.frozen_at))


def diagnose_connection(device: Availability, now: int, *, counts: bool, tracks: bool) -> Diagnosis:
    """The health of a declared source that has sent no frame.

    If it has sent `counts`, its lines are judged instead. `tracks` says whether frames are expected.
    """
    if tracks and (outage := device.outage(None)):
        return Diagnosis(-NEVER, -NEVER, NEVER, offline_cause(outage))
    if counts or device.outages:
        return Diagnosis(-NEVER, -NEVER)
    if device.heard:
        fails_at = min(
            (device.unchanged_until() or device.last_heard + LONG_WEEKEND) + device.downtime, NEVER
        )
        cause = f"has fallen silent: {_CHECK}"
    else:
        fails_at = device.expected_at
        cause = "has never sent anything usable: check its address, its format and its network"
    return Diagnosis(-NEVER, -NEVER, fails_at) if now < fails_at else Diagnosis(-NEVER, -NEVER, NEVER, cause)


def offline_cause(outage: Outage) -> str:
    subject = f"camera {outage.camera}" if outage.camera else "it"
    return f"is not counting, as {subject} {outage.aspect or 'is offline'}: check it"
