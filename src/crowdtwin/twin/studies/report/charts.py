"""Charts as inline SVG. Each stretches to its box, so its words are HTML beside it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.studies.report.axis import TimeAxis
from crowdtwin.twin.studies.report.data import AlertSpan

HEIGHT = 100  # steps, which keeps each point of a path to about three bytes

_ROUND_TOPS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
_LANE_COLUMNS = 500
_MAX_TITLED = 300  # marks in a lane; more are merged, and lose their tooltips


def round_top(most: float) -> float:
    """The top of a scale whose half is a round number too."""
    power = 10 ** math.floor(math.log10(most := max(most, 2)))
    return float(next(top * power for top in _ROUND_TOPS if top * power >= most))


def line(values: Numbers, top: float, style: str) -> str:
    """Through the middle of each column, and broken where a value is unknown."""
    runs = (f"M{run[0] + 0.5} {_steps(values[run], top, 1)}h0" for run in _runs(values))
    return f'<path class="{style}" d="{"".join(runs)}"/>'


def band(least: Numbers, most: Numbers, top: float) -> str:
    runs = (
        f"M{run[0] + 0.5} {_steps(most[run], top, 1)}V{_steps(least[run][::-1], top, -1)}z"
        for run in _runs(least + most)
    )
    return f'<path class="band" d="{"".join(runs)}"/>'


def level(value: float, top: float, columns: int) -> str:
    return f'<path class="limit" d="M0 {HEIGHT * (1 - value / top):.1f}H{columns}"/>'


def chart(axis: TimeAxis, columns: int, top: float, label: str, marks: Iterable[str]) -> str:
    scale = "".join(f"<span>{value:,g}</span>" for value in (top, top / 2, 0))
    grid = "".join(f"M{axis.share(time) * columns:.1f} 0V{HEIGHT}" for time, _ in axis.ticks())
    grid += "".join(f"M0 {y}H{columns}" for y in (0, HEIGHT // 2, HEIGHT))
    drawing = _svg(columns, HEIGHT, label, f'<path class="grid" d="{grid}"/>{"".join(marks)}')
    return f'<div class="scale">{scale}</div><div class="plot">{drawing}</div>'


def lane(axis: TimeAxis, incidents: Sequence[AlertSpan], label: str) -> str:
    """A bar for as long as each alert was open. A critical one is the taller."""
    marks: dict[str, str] = {}
    for incident in sorted(incidents, key=lambda incident: incident.is_critical):
        event = incident.worst
        left, right = (
            round(axis.share(time) * _LANE_COLUMNS) for time in (event.opened, incident.closed or axis.end)
        )
        y, height = (0, 4) if incident.is_critical else (1, 2)
        place = f'class="{event.severity}" d="M{left} {y}h{max(right - left, 1)}v{height}H{left}z"'
        marks[place] = f"<title>{escape(f'{axis.moment(event.opened)}: {event.message}')}</title>"
    titled = len(marks) <= _MAX_TITLED
    paths = "".join(f"<path {place}>{title * titled}</path>" for place, title in marks.items())
    return f'<div class="lane">{_svg(_LANE_COLUMNS, 4, label, paths)}</div>'


def time_labels(axis: TimeAxis) -> str:
    labels = "".join(
        f'<span style="left:{axis.share(time):.1%}">{text}</span>' for time, text in axis.ticks()
    )
    return f'<div class="times">{labels}</div>'


def bar(value: float, top: float, style: str) -> str:
    return f'<div class="bar {style}"><i style="width:{value / top:.1%}"></i><span>{value:.2f}</span></div>'


def _svg(width: int, height: int, label: str, content: str) -> str:
    box = f'viewBox="0 0 {width} {height}" preserveAspectRatio="none"'
    return f'<svg {box} role="img" aria-label="{escape(label)}">{content}</svg>'


def _runs(values: Numbers) -> Iterator[NDArray[np.intp]]:
    """The columns of each stretch that is known."""
    known = np.flatnonzero(np.isfinite(values))
    return (run for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(run))


def _steps(values: Numbers, top: float, across: int) -> str:
    """The first height, and then a step to each of the others."""
    heights = (HEIGHT * (1 - values.clip(0, top) / top)).round().astype(int)
    steps = " ".join(f"{across} {rise}" for rise in np.diff(heights).tolist())
    return f"{heights[0]}{steps and 'l'}{steps}".replace(" -", "-")
