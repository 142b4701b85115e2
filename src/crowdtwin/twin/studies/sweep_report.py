"""Compare a sweep's scenarios in tables, and in a plot with a panel for each measure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.csv_writer import line_of, start_table
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import numbers
from crowdtwin.twin.studies.formatting import BLUE, RED

# The numbers below are chosen, not fitted.
_MAX_PANELS = 5
_MAX_ROWS = 60
_MAX_LABEL = 40  # characters
_PANEL_WIDTH = 2.6  # inches
_ROW_HEIGHT = 0.3  # inches


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    figures: Numbers  # [scenario, best guess or low or high]; NaN where unknown
    limit: float = np.nan  # a zone's capacity

    @property
    def effect(self) -> float:
        """How much the scenarios differ in it, relative to the noise of a count of its size."""
        known = self.figures[np.isfinite(self.figures[:, 0]), 0]
        return float(np.ptp(known) / np.sqrt(known.max() + 1))


def measures_of(forecasts: Mapping[str, Forecast]) -> list[Measure]:
    """The site's, then the zones' and queues', from those in which the scenarios differ most."""

    def measure(title: str, unit: str, of: Callable[[Forecast], Numbers], limit: float = np.nan) -> Measure:
        return Measure(title, unit, np.array([of(forecast) for forecast in forecasts.values()]), limit)

    def count_in(index: int, zone: str, capacity: float) -> Measure:
        return measure(
            f"most in {zone}",
            "people",
            lambda f: _highest(f.peak, index),
            capacity,
        )

    def wait_at(service: str) -> Measure:
        return measure(f"longest wait at {service}", "s", lambda f: _highest(f.waits.get(service)))

    first = next(iter(forecasts.values()))
    whole = [
        measure("peak density", "/m²", lambda f: _highest(f.peak_density)),
        measure("time to clear", "s", lambda f: _highest(f.time_to_clear)),
    ]
    zones = _by_effect(map(count_in, range(len(first.zones)), first.zones, first.facts.capacity))
    waits = _by_effect(map(wait_at, first.waits))
    return [*filter(_is_known, whole), *zones[:2], *waits[:1], *zones[2:], *waits[1:]]


def _is_known(measure: Measure) -> bool:
    return bool(np.isfinite(measure.figures[:, 0]).any())


def _by_effect(measures: Iterable[Measure]) -> list[Measure]:
    return sorted(filter(_is_known, measures), key=lambda one: -one.effect)


def over_capacity(forecast: Forecast) -> list[str]:
    """The zones whose best guess passes their capacity, the soonest first."""
    seconds = forecast.seconds_to_capacity
    return [forecast.zones[index] for index in np.argsort(seconds) if np.isfinite(seconds[index])]


def cut_off(forecast: Forecast) -> list[str]:
    """The most people who have no open way to where they are going, as "12 in hall" for each such zone."""
    people = np.nan_to_num(forecast.cut_off).max(axis=0).round()
    return [f"{people[index]:.0f} in {forecast.zones[index]}" for index in np.flatnonzero(people)]


def write_comparison(forecasts: Mapping[str, Forecast], measures: list[Measure], path: Path) -> None:
    """A row for each scenario."""
    header = [f"{one.title} ({one.unit}){end}" for one in measures for end in ("", " low", " high")]
    with start_table(path, ["scenario", "over capacity", *header, "no way out"]) as file:
        for index, (name, forecast) in enumerate(forecasts.items()):
            figures = [figure for one in measures for figure in numbers(one.figures[index])]
            file.write(
                line_of([name, "; ".join(over_capacity(forecast)), *figures, "; ".join(cut_off(forecast))])
            )


def write_forecasts(forecasts: Mapping[str, Forecast], path: Path) -> None:
    """A row for each scenario, horizon and zone."""
    with start_table(path, ["scenario", "horizon", "zone", "count", "low", "high"]) as file:
        for name, forecast in forecasts.items():
            for row in forecast.rows(TimeForm()):
                file.write(line_of([name, row.horizon, row.zone, row.count, row.low, row.high]))


def _highest(figures: Figures | None, column: int | None = None) -> Numbers:
    """The best guess and its band, at the last horizon where the guess is highest."""
    if figures is None:
        return np.full(3, np.nan)
    rows = np.array([figures.value, figures.low, figures.high])
    rows = rows if column is None else rows[:, :, column]
    highest: Numbers = rows[:, -1 - np.nan_to_num(rows[0], nan=-1)[::-1].argmax()]
    return highest


def save_plot(title: str, names: Sequence[str], measures: Sequence[Measure], path: Path) -> None:
    """The first scenario is the unchanged one. Of too many, those that differ most from it are drawn."""
    measures = measures[:_MAX_PANELS]
    rows = np.sort(np.argsort(-_differences(measures), kind="stable")[:_MAX_ROWS])
    size = 2.5 + _PANEL_WIDTH * len(measures), 1.8 + _ROW_HEIGHT * len(rows)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        _draw(axes, measure, measure.figures[rows])
    panels[0].set_yticks(range(len(rows)), [names[row][:_MAX_LABEL] for row in rows], parse_math=False)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    shown = f" The {len(rows)} of {len(names)} that differ most." if len(rows) < len(names) else ""
    figure.suptitle(title, parse_math=False)
    figure.supxlabel(f"Best guess and 80% band. Dotted: as it is. Red: capacity.{shown}", size="small")
    figure.savefig(path, dpi=110)


def _differences(measures: Sequence[Measure]) -> Numbers:
    values = np.array([measure.figures[:, 0] for measure in measures])
    differences: Numbers = np.nansum(abs(values - values[:, :1]) / (values[:, :1] + 1), axis=0)
    differences[0] = np.inf
    return differences


def _draw(axes: Axes, measure: Measure, figures: Numbers) -> None:
    (value, low, high) = figures.T
    rows = np.arange(len(figures))
    axes.hlines(rows, low, high, color=BLUE, linewidth=5, alpha=0.3)
    axes.plot(value, rows, "o", color=BLUE, clip_on=False)
    for row in rows[np.isnan(value)]:
        words = "later, or unknown" if measure.unit == "s" else "unknown"
        axes.text(
            0.5, row, words, transform=axes.get_yaxis_transform(), ha="center", va="center", color="0.5"
        )
    axes.axvline(value[0], color="0.4", linestyle=":")
    if measure.limit <= 2 * np.nanmax(measure.figures):
        axes.axvline(measure.limit, color=RED)
    axes.set_title(measure.title[:_MAX_LABEL], size="medium", parse_math=False)
    axes.set(xlabel=measure.unit, xlim=(0, None))
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
