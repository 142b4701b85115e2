"""A sweep as one picture: a row for each scenario, and a panel for each measure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.studies.colours import BLUE, RED
from crowdtwin.twin.studies.sweep.measures import Measure

_MOST_PANELS, _MOST_ROWS = 5, 60
_LONGEST_LABEL = 40  # characters
_PANEL_WIDTH, _ROW_HEIGHT = 2.6, 0.3  # inches


def save_plot(title: str, names: Sequence[str], measures: Sequence[Measure], path: Path) -> None:
    """The first scenario is the unchanged one. Of too many, those that differ most from it are drawn."""
    measures = measures[:_MOST_PANELS]
    rows = np.sort(np.argsort(-_differences(measures), kind="stable")[:_MOST_ROWS])
    size = 2.5 + _PANEL_WIDTH * len(measures), 1.8 + _ROW_HEIGHT * len(rows)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        _draw(axes, measure, measure.figures[rows])
    panels[0].set_yticks(range(len(rows)), [names[row][:_LONGEST_LABEL] for row in rows], parse_math=False)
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
    (value, low, high), rows = figures.T, np.arange(len(figures))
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
    axes.set_title(measure.title[:_LONGEST_LABEL], size="medium", parse_math=False)
    axes.set(xlabel=measure.unit, xlim=(0, None))
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
