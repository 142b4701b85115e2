"""Crowd control measures as the flow model's controls.

No sensor sees those who wait outside a held or metered door. With λ its usual arrivals and those of the
schedule, and r the rate that is let in, their number grows as  dq/dt = λ - r  while q > 0. They are added to
the arrivals to come.
"""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.controls import BARRIER, Control, Diversion, DoorControl, ExtraArrivals
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure
from crowdtwin.twin.state.situation import ScheduleEntry, Situation

CATCHING_UP = 30 * SECOND  # in which a queue outside is taken to come in once its door is free; chosen


def measure_controls(
    measures: Iterable[ControlMeasure[int]],
    now: int,
    service_times: Mapping[str, float],
    *,
    is_evacuation: bool = False,
) -> Iterator[Control]:
    """The controls of the measures that have not ended. List them after those of the doors' states.

    `service_times` has the seconds that one desk takes for a person, by service point. People wait at a door
    that is held one way, as it will open again, except in an evacuation. They avoid one shut both ways.
    """
    for measure in measures:
        if measure.end <= now:
            continue
        door = measure.at
        start = max(measure.start - now, 0) / SECOND
        duration = (measure.end - now) / SECOND - start
        if measure.kind == MeasureKind.DIVERT:
            yield Diversion(
                door=door, share=measure.share or 0, to=measure.to, start=start, duration=duration
            )
        if measure.desks is not None and door in service_times:
            yield DoorControl.desks(door, measure.desks, service_times[door], start, duration)
        if measure.kind == MeasureKind.OPEN:
            yield DoorControl(door=door, rate=inf, start=start, duration=duration)
        if measure.kind == MeasureKind.ONE_WAY:
            yield DoorControl(
                door=door, direction=measure.direction, rate=inf, start=start, duration=duration
            )
        for direction in measure.restricted:
            waits = measure.kind != MeasureKind.ONE_WAY and measure.direction != "both" and not is_evacuation
            rate = (measure.per_minute or 0) / 60 or BARRIER * waits
            yield DoorControl(door=door, direction=direction, rate=rate, start=start, duration=duration)


def queues_outside(situation: Situation, now: int, usual: Mapping[str, float]) -> Iterator[ExtraArrivals]:
    """Those who wait at each outer door, from the people a second who `usual`ly come to it."""
    waiting: dict[str, float] = {}
    until: dict[str, int] = {}
    for measure in sorted(situation.measures, key=lambda measure: measure.start):
        door = measure.at
        if door in usual and "in" in measure.restricted and measure.start < now:
            goes_on = door in until and measure.start < until[door] + CATCHING_UP
            before = waiting[door] if goes_on else 0.0
            until[door] = min(measure.end, now)
            growth = usual[door] - (measure.per_minute or 0) / 60
            scheduled = _scheduled(situation.schedule, door, measure.start, until[door])
            waiting[door] = max(before + scheduled + growth * (until[door] - measure.start) / SECOND, 0)
    for door, people in waiting.items():
        if (left := people * (1 - (now - until[door]) / CATCHING_UP)) > 0:
            yield ExtraArrivals(door=door, people=left, duration=1.0)


def _scheduled(schedule: Iterable[ScheduleEntry], door: str, start: int, end: int) -> float:
    """The people whom entries bring to a door between two times, each at an even rate."""
    return sum(
        entry.people * (min(entry.end, end) - max(entry.start, start)) / max(entry.end - entry.start, 1)
        for entry in schedule
        if entry.door == door and entry.people and entry.start < end and entry.end > start
    )
