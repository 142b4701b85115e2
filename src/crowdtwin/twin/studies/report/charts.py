"""The report's charts, drawn by matplotlib as SVG for use inside the page."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Severity
from crowdtwin.ingest.times import DAY, SECOND, to_datetime
from crowdtwin.twin.studies.report.data import AlertSpan

# Sizes in points, which become the SVG's units; chosen. A narrow chart has a unit for each column of data.
_NARROW = (560, 140)
_WIDE = (1200, 170)
_LANE_HEIGHT = 20
_MARGIN = 24  # for tick labels
_BAR_HEIGHTS = {Severity.WARNING: 8, Severity.CRITICAL: 16}

# Stand-in colours, replaced in the SVG by the style sheet's variables so that charts follow a dark theme.
_COLOURS = {
    name: f"#00000{number}"
    for number, name in enumerate(("count", "forecast", "warning", "critical", "quiet", "line"), 1)
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # so that the same data give the same bytes
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 13,
    "text.color": _COLOURS["quiet"],
    "xtick.labelcolor": _COLOURS["quiet"],
    "ytick.labelcolor": _COLOURS["quiet"],
    "grid.color": _COLOURS["line"],
    "xtick.bottom": False,
    "ytick.left": False,
}
_DATE_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]  # by the ticks' unit, from years down
_ROUND_DATE_FORMATS = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]  # where a larger unit begins


@dataclass(frozen=True)
class TimeAxis:
    """The span of every chart. Without a timezone, times are written as the seconds that the input gave."""

    start: int
    end: int
    timezone: tzinfo | None

    def format(self, time: int) -> str:
        if self.timezone is None:
            return f"{time / SECOND:,.1f} s"
        return f"{to_datetime(time, self.timezone):%a %Y-%m-%d %H:%M:%S}"

    def position(self, times: ArrayLike) -> Numbers:
        """Matplotlib counts dates in days since the epoch."""
        return np.asarray(times, np.float64) / float(DAY if self.timezone else SECOND)


def time_chart(
    axis: TimeAxis,
    lines: Mapping[str, Numbers],
    *,
    top: float,
    band: tuple[Numbers, Numbers] | None = None,
    limit: float | None = None,
    lanes: Mapping[str, Sequence[AlertSpan]],
    wide: bool,
) -> str:
    """Draw values against time, above lanes of alerts.

    Args:
        axis: the span, which the values divide into equal columns.
        lines: values by style, `count` or `forecast`. NaN leaves a gap.
        top: the largest value to show.
        band: the low and high edges of an area round the count.
        limit: the value of a dashed line.
        lanes: alerts by label, each drawn as a bar for as long as it was open.
        wide: whether the chart takes the page's whole width.

    Returns:
        An `svg` element. It holds no text of the user's.
    """
    width, plot_height = _WIDE if wide else _NARROW
    left = max(50, 8 * max(map(len, lanes), default=0) + 12)
    height = plot_height + _LANE_HEIGHT * len(lanes)
    with matplotlib.style.context(["default", _STYLE]):
        total = height + 1.5 * _MARGIN
        figure = Figure(figsize=(width / 72, total / 72), frameon=False)
        box = (left / width, _MARGIN / total, 1 - (left + _MARGIN) / width, height / total)
        axes = figure.add_axes(box, frameon=False)
        _set_time_ticks(axes, axis, max_ticks=12 if wide else 7)
        ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 3, 4, 5, 10], integer=True).tick_values(0, top))
        top = ticks[-1]
        lane = top * _LANE_HEIGHT / plot_height
        axes.set_yticks(ticks, [f"{tick:,g}" for tick in ticks])
        axes.set_yticks(-lane * (np.arange(len(lanes)) + 0.6), list(lanes), minor=True)
        axes.set(xlim=axis.position([axis.start, axis.end]), ylim=(-lane * len(lanes), top), axisbelow=True)
        axes.grid(clip_on=False)

        edges = axis.position(np.linspace(axis.start, axis.end, len(lines["count"]) + 1))
        x = (edges[:-1] + edges[1:]) / 2
        if band:
            low, high = np.clip(band, 0, top)
            axes.fill_between(x, low, high, color=_COLOURS["count"], alpha=0.22, clip_on=False)
        for style, values in lines.items():
            _draw_line(axes, x, values.clip(0, top), style)
        if limit:
            axes.axhline(limit, color=_COLOURS["quiet"], linestyle="--", linewidth=1, clip_on=False)
        for row, alerts in enumerate(lanes.values()):
            _draw_lane(axes, axis, alerts, -lane * (row + 0.6))
        return _inline_svg(figure)


def _set_time_ticks(axes: Axes, axis: TimeAxis, max_ticks: int) -> None:
    if axis.timezone is None:
        axes.xaxis.set_major_locator(MaxNLocator(max_ticks, steps=[1, 2, 3, 6, 10]))
        axes.xaxis.set_major_formatter("{x:,.12g} s")
        return
    locator = AutoDateLocator(axis.timezone, minticks=2, maxticks=max_ticks)  # type: ignore[no-untyped-call]
    formatter = ConciseDateFormatter(  # type: ignore[no-untyped-call]
        locator, axis.timezone, _DATE_FORMATS, zero_formats=_ROUND_DATE_FORMATS, show_offset=False
    )
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)


def _draw_line(axes: Axes, x: Numbers, values: Numbers, style: str) -> None:
    # A value between two gaps is doubled, so that the line's round caps show it as a dot.
    known = np.pad(np.isfinite(values), 1)
    repeats = 1 + (known[1:-1] & ~known[:-2] & ~known[2:])
    (line,) = axes.plot(x.repeat(repeats), values.repeat(repeats), color=_COLOURS[style], gid=style)
    line.set(solid_capstyle="round", linewidth=1.6 if style == "count" else 1, clip_on=False)


def _draw_lane(axes: Axes, axis: TimeAxis, alerts: Sequence[AlertSpan], y: float) -> None:
    """Alerts are rounded to columns and merged, so that thousands cost no more than a few."""
    edges = np.linspace(axis.start, axis.end, _NARROW[0] // 2)
    for severity, thickness in _BAR_HEIGHTS.items():
        is_open = np.zeros(len(edges), bool)
        for alert in alerts:
            if alert.worst.severity is severity:
                first, last = edges.searchsorted([alert.worst.opened, alert.closed or axis.end])
                is_open[max(first - 1, 0) : last + 1] = True
        if is_open.any():
            bars = np.where(is_open, y, np.nan)
            (line,) = axes.plot(axis.position(edges), bars, color=_COLOURS[severity], linewidth=thickness)
            line.set(solid_capstyle="butt", clip_on=False)


def _inline_svg(figure: Figure) -> str:
    """Without the XML header and repeated ids, and with whole coordinates to keep the page small."""
    figure.savefig(file := io.StringIO(), format="svg")
    svg = file.getvalue()
    svg = re.sub(r"(?s)<metadata>.*?</metadata>|<defs>\s*<style.*?</defs>", "", svg[svg.index("<svg") :])
    svg = re.sub(r'<g id="(count|forecast)"', r'<g class="\1"', svg)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r' d="[^"]*"', _compact_path, svg)
    for name, colour in _COLOURS.items():
        svg = svg.replace(colour, f"var(--{name})")
    return re.sub(r">\s+<", "><", svg)


def _compact_path(attribute: re.Match[str]) -> str:
    path = re.sub(r"\d+\.\d+", lambda number: str(round(float(number[0]))), attribute[0])
    return re.sub(r'\s*([MLz]|"$)\s*', r"\1", path)
