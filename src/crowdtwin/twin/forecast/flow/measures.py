"""Crowd control measures as the flow model's controls.

No sensor sees those who wait outside a held or metered door. With λ its usual arrivals and r the rate that
is let in, their number grows as  dq/dt = λ - r  while q > 0, and they are added to the arrivals to come.
"""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.controls import Control, Diversion, DoorControl, ExtraArrivals
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure

CATCHING_UP = 30 * SECOND  # in which a queue outside is taken to come in once its door is free; chosen


def measure_controls(measures: Iterable[ControlMeasure[int]], now: int) -> Iterator[Control]:
    """The controls of the measures that have not ended. List them after those of the doors' states."""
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
        if measure.kind == MeasureKind.OPEN:
            yield DoorControl(door=door, rate=inf, start=start, duration=duration)
        if measure.kind == MeasureKind.ONE_WAY:
            yield DoorControl(
                door=door, direction=measure.direction, rate=inf, start=start, duration=duration
            )
        for direction in measure.restricted:
            rate = (measure.per_minute or 0) / 60
            yield DoorControl(door=door, direction=direction, rate=rate, start=start, duration=duration)


def queues_outside(
    measures: Iterable[ControlMeasure[int]], now: int, usual: Mapping[str, float]
) -> Iterator[ExtraArrivals]:
    """Those who wait at each outer door, from the people a second who `usual`ly come to it."""
    waiting: dict[str, float] = {}
    until: dict[str, int] = {}
    for measure in sorted(measures, key=lambda measure: measure.start):
        door = measure.at
        if door in usual and "in" in measure.restricted and measure.start < now:
            goes_on = door in until and measure.start < until[door] + CATCHING_UP
            before = waiting[door] if goes_on else 0.0
            until[door] = min(measure.end, now)
            growth = usual[door] - (measure.per_minute or 0) / 60
            waiting[door] = max(before + growth * (until[door] - measure.start) / SECOND, 0)
    for door, people in waiting.items():
        if (left := people * (1 - (now - until[door]) / CATCHING_UP)) > 0:
            yield ExtraArrivals(door=door, people=left, duration=1.0)
