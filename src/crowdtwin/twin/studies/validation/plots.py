"""Draw experiments."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike
from shapely.plotting import plot_polygon

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.studies.formatting import BLUE, ORANGE, RED
from crowdtwin.twin.studies.validation.trial import Experiment, Trial

# The numbers below are chosen, not fitted.
_PANEL = (6.0, 4.6)  # inches
_COLUMNS = 2
_MAX_PATHS = 150


def save_figure(title: str, experiments: Sequence[Experiment], path: Path) -> None:
    rows = -(-len(experiments) // _COLUMNS)
    figure = Figure(figsize=(_PANEL[0] * _COLUMNS, _PANEL[1] * rows), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subfigures(rows, _COLUMNS, squeeze=False).flat
    for panel, experiment in zip(panels, experiments, strict=False):
        experiment.draw(panel)
        verdict, colour = ("pass", "black") if experiment.passed else ("FAIL", RED)
        panel.suptitle(f"{experiment.title}: {verdict}", color=colour)
    figure.savefig(path, dpi=110)


def draw_curves(
    panel: SubFigure, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x: str, y: str
) -> None:
    """The first curve is the result, and the others are what it is compared with."""
    axes = panel.subplots()
    for number, (label, curve) in enumerate(curves.items()):
        axes.plot(*curve, "--" if number else "-", color=ORANGE if number else BLUE, label=label)
    axes.set(xlabel=x, ylabel=y, ylim=(0, None))
    axes.legend()


def draw_paths(panel: SubFigure, trial: Trial, *, members: int = 1) -> None:
    """Each storey in plan metres. A dot is a start, and a cross is someone stuck."""
    plane = trial.layout.plane
    paths = trial.places[:, :members].reshape(len(trial.times), -1)
    stuck = paths[-1, np.isnan(trial.left[:members]).ravel()]
    columns = math.isqrt(len(plane.storeys))
    for index, storey in enumerate(plane.storeys):
        axes = panel.add_subplot(math.ceil(len(plane.storeys) / columns), columns, index + 1)
        _draw_floor(axes, trial.layout, index)
        x, y = _on_storey(plane, index, paths[:, :_MAX_PATHS])
        axes.plot(x, y, color=BLUE, linewidth=0.7, alpha=0.6)
        axes.plot(x[0], y[0], ".", color=BLUE, markersize=4)
        axes.plot(*_on_storey(plane, index, stuck), "x", color=RED)
        axes.set(xlabel="m", aspect="equal", anchor="N")
        axes.set_ylabel(storey if len(plane.storeys) > 1 else "m", parse_math=False)


def _draw_floor(axes: Axes, layout: Layout, index: int) -> None:
    corner_x, corner_y = map(float, layout.plane.from_plan(0, 0, index))
    doors = (layout.area_of(door) for door in layout.plan.of(Door, layout.plane.storeys[index]))
    for shape, fill, edge in [(layout.floors[index], "0.95", "0.2"), *((d, ORANGE, ORANGE) for d in doors)]:
        for part in shapely.get_parts(shapely.affinity.translate(shape, -corner_x, -corner_y)):
            if part.area:
                plot_polygon(part, axes, add_points=False, facecolor=fill, edgecolor=edge)


def _on_storey(plane: Plane, index: int, places: Points) -> tuple[Numbers, Numbers]:
    """Plan coordinates, which are NaN while on another storey."""
    x, y, storeys = plane.to_plan(np.nan_to_num(places.real), places.imag)
    return x, np.where(storeys == index, y, np.nan)
