"""Draw experiments."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from shapely.plotting import plot_polygon

from crowdtwin.sim.plan import Door
from crowdtwin.twin.validation.checks import Experiment
from crowdtwin.twin.validation.trial import Trial

_PANEL = (6.0, 4.6)  # inches
_COLUMNS = 2
_MOST_PATHS = 150
_LONGEST_STRIDE = 5.0  # m between two frames: more is a ride to another storey
_BLUE, _ORANGE, _RED = "#0072b2", "#e69f00", "#c1272d"


def save_figure(title: str, experiments: Sequence[Experiment], path: Path) -> None:
    rows = -(-len(experiments) // _COLUMNS)
    figure = Figure(figsize=(_PANEL[0] * _COLUMNS, _PANEL[1] * rows), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for number, experiment in enumerate(experiments, 1):
        axes = figure.add_subplot(rows, _COLUMNS, number)
        experiment.draw(axes)
        passed = all(check.passed for check in experiment.checks)
        axes.set_title(
            f"{experiment.title}: {'pass' if passed else 'FAIL'}", color="black" if passed else _RED
        )
    figure.savefig(path, dpi=110)


def draw_curves(axes: Axes, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x: str, y: str) -> None:
    """The first curve is the result, and the others are what it is compared with."""
    for number, (label, curve) in enumerate(curves.items()):
        axes.plot(*curve, "--" if number else "-", color=_ORANGE if number else _BLUE, label=label)
    axes.set(xlabel=x, ylabel=y, ylim=(0, None))
    axes.legend()


def draw_paths(axes: Axes, trial: Trial, *, members: int = 1) -> None:
    """In plan metres, with any further storeys to the right of the first. A cross is someone stuck."""
    layout = trial.layout
    origin = complex(layout.plane.origin_x, layout.plane.origin_y)
    shapes = [
        (layout.floor, "0.95", "0.2"),
        *((layout.area_of(d), _ORANGE, _ORANGE) for d in layout.plan.of(Door)),
    ]
    for shape, fill, edge in shapes:
        for part in shapely.get_parts(shapely.affinity.translate(shape, origin.real, origin.imag)):
            if part.area:
                plot_polygon(part, axes, add_points=False, facecolor=fill, edgecolor=edge)
    paths = trial.places[:, :members].reshape(len(trial.times), -1) + origin
    stuck = paths[-1, np.isnan(trial.left[:members]).ravel()]
    paths = paths[:, :_MOST_PATHS]
    paths[1:][abs(np.diff(paths, axis=0)) > _LONGEST_STRIDE] = np.nan
    axes.plot(paths.real, paths.imag, color=_BLUE, linewidth=0.7, alpha=0.6)
    axes.plot(paths[0].real, paths[0].imag, ".", color=_BLUE, markersize=4)
    axes.plot(stuck.real, stuck.imag, "x", color=_RED)
    axes.set(xlabel="m", ylabel="m", aspect="equal")
    if len(layout.plane.storeys) > 1:
        centres = origin.real + (np.arange(len(layout.plane.storeys)) + 0.5) * layout.plane.storey_width
        axes.set_xticks(centres, layout.plane.storeys, parse_math=False)
        axes.set_xlabel("storey")
