"""The report's charts and density maps, as the numbers and paths that its template draws in SVG."""

import math
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, to_datetime
from crowdtwin.sim.plan import Plan
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.service.dashboard.drawing import svg_path
from crowdtwin.twin.service.dashboard.report.record import Record, ZoneRecord

# All chosen.
WIDTH = 660  # of a chart's plot, in its own units
HEIGHT = 110
DENSITY_CLASSES = (0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 5.0)  # people per m² at which each shade begins
_MAX_TICKS = 8
_TICK_STEPS = (
    *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)),
    *(HOUR * n for n in (1, 2, 3, 6, 12)),
    *(DAY * n for n in (1, 2, 7, 14, 28, 91)),
)


@dataclass(frozen=True, kw_only=True)
class CountChart:
    """y points down, from the top of the plot."""

    line: str
    band: str
    peaks: str
    capacity: float | None  # its y; None if it lies far above the counts
    levels: list[tuple[float, str]]  # y and label
    ticks: list[tuple[float, str]]  # x and label
    alerts: list[tuple[float, float, str]]  # x, width and severity


@dataclass(frozen=True, kw_only=True)
class DensityMap:
    """In metres of the plan, with y pointing down."""

    view_box: str
    floor: str
    shades: list[str]  # a path for each of DENSITY_CLASSES
    width: float


def count_chart(record: Record, zone: ZoneRecord, timezone: tzinfo) -> CountChart:
    """A gap in the line is a time without a count."""
    series = record.occupancy
    capacity = zone.zone.capacity or 0
    shows_capacity = 0 < capacity <= 3 * (zone.peak or 0)
    highest = max(zone.peak or 0, capacity * shows_capacity, 2)
    unit = 10 ** math.floor(math.log10(highest / 2))
    step = next(unit * n for n in (1, 2, 5, 10) if highest <= 4 * unit * n)
    top = step * math.ceil(highest / step)

    def x_of(times: Numbers | float) -> Numbers:
        return np.asarray(np.interp(times, [record.start, record.end], [0, WIDTH]))

    def y_of(counts: Numbers | float) -> Numbers:
        return np.asarray(np.interp(counts, [0, top], [HEIGHT, 0]))

    edges = x_of(np.append(series.times, series.times.start + len(series.times) * series.times.step)).round(1)
    figures = series.figures
    count, low, high, peak = (
        y_of(values[:, zone.column]).round(1)
        for values in (figures.value, figures.low, figures.high, series.peak)
    )
    known = np.flatnonzero(~np.isnan(count))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []

    def stairs(y: Numbers, run: NDArray[np.intp]) -> list[str]:
        return [f"{edges[at + side]:g},{y[at]:g}" for at in run.tolist() for side in (0, 1)]

    spans = [(x_of(one.latest.opened), x_of(one.closed or record.end), one.worst) for one in zone.incidents]
    return CountChart(
        line="".join("M" + " ".join(stairs(count, run)) for run in runs),
        band="".join("M" + " ".join(stairs(high, run) + stairs(low, run)[::-1]) + "Z" for run in runs),
        peaks="".join("M" + " ".join(stairs(peak, run)) for run in runs),
        capacity=float(y_of(capacity)) if shows_capacity else None,
        levels=[(float(y_of(level)), f"{level:,}") for level in range(0, top + 1, step)],
        ticks=[(float(x_of(time)), label) for time, label in _time_ticks(record.start, record.end, timezone)],
        alerts=[(float(first), max(float(last - first), 2), worst) for first, last, worst in spans],
    )


def density_map(plan: Plan | None, frame: ReviewFrame) -> DensityMap:
    rows, columns = frame.density.shape
    cell = frame.cell
    shade = np.digitize(np.nan_to_num(frame.density), DENSITY_CLASSES) - 1
    has_floor = plan is not None and frame.storey in plan.storeys
    return DensityMap(
        view_box=f"{frame.x:g} {-frame.y - rows * cell:g} {columns * cell:g} {rows * cell:g}",
        floor=svg_path(plan.walkable(frame.storey)) if plan and has_floor else "",
        shades=[
            "".join(
                f"M{frame.x + column * cell:g},{-frame.y - row * cell:g}h{cell:g}v{-cell:g}h{-cell:g}Z"
                for row, column in np.argwhere(shade == index)
            )
            for index in range(len(DENSITY_CLASSES))
        ],
        width=columns * cell,
    )


def _time_ticks(start: int, end: int, timezone: tzinfo) -> list[tuple[int, str]]:
    """At round times of the site's clock, as it was set at the start."""
    step = next((step for step in _TICK_STEPS if end - start <= _MAX_TICKS * step), _TICK_STEPS[-1])
    offset = to_datetime(start, timezone).utcoffset()
    shift = round(offset.total_seconds()) * SECOND if offset else 0
    ticks = []
    for time in range(start + -(start + shift) % step, end + 1, step):
        local = to_datetime(time + HOUR * (step >= DAY), timezone)  # the day holds when the clocks go back
        is_day = step >= DAY or (local.hour, local.minute) == (0, 0)
        ticks.append((time, f"{local.day} {local:%b}" if is_day else f"{local:%H:%M}"))
    return ticks
