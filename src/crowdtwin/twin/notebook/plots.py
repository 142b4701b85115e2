"""Plot a site, its tracks and a forecast with matplotlib. Each function returns the axes that it drew on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from shapely.geometry.base import BaseGeometry
from shapely.plotting import plot_line, plot_polygon

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.forms import TRACKS
from crowdtwin.ingest.memory_tables import AnyTable, table_source
from crowdtwin.ingest.observations import RejectionCounter
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.plan import Door, Feature, Lift, Line, Link, Zone
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.formatting import BLUE, ORANGE
from crowdtwin.twin.studies.notices import warn_of
from crowdtwin.twin.studies.reading import read_input

# The numbers below are chosen, not fitted.
_WIDTH = 8.0  # inches
_MAX_LABELS = 60  # of one kind of feature
_MAX_STEPS = 50_000  # that are drawn: of more, whole tracks are left out evenly
_MAX_GAP = 5 * SECOND  # within a track, that a line is drawn across
_MAX_ZONES = 8  # in a forecast's plot, unless they are named
_TIME_UNITS = (("h", 3600), ("min", 60), ("s", 1))
_COLOURS: dict[type[Feature], str] = {
    Door: ORANGE,
    Line: "#009e73",
    Link: "#cc79a7",
    Lift: "#cc79a7",
    ServicePoint: "0.4",
}


def plot_site(site: Site, *, storey: str | None = None, labels: bool = True, ax: Axes | None = None) -> Axes:
    """Draw one storey's floor, zones, doors, lines, stairs, lifts and service points.

    Args:
        site: one with a plan.
        storey: by default the first.
        labels: write the names of the zones and the rest.
        ax: the axes to draw on; by default those of a new figure.
    """
    plan = site.require_space().plan
    storey = _storey(site, storey)
    floor = plan.walkable(storey)
    if ax is None:
        left, bottom, right, top = floor.bounds
        height = min(max(_WIDTH * (top - bottom) / (right - left), 1.5) + 0.8, _WIDTH)
        ax = pyplot.figure(figsize=(_WIDTH, height), layout="constrained").add_subplot()
    names = site.display_names
    _draw(ax, floor, facecolor="0.96", edgecolor="0.15", linewidth=1.2)
    zones = list(plan.of(Zone, storey))
    for zone in zones:
        _draw(ax, zone.shape, facecolor="none", edgecolor=BLUE, linestyle=":", linewidth=1)
        if labels and len(zones) <= _MAX_LABELS:
            # Above its middle, where a door or a smaller zone is less likely.
            _label(ax, _upper_part(zone.shape), names.zone(zone.id), BLUE)
    for kind, colour in _COLOURS.items():
        features = [one for one in plan.of(kind) if storey in getattr(one, "storeys", [one.storey])]
        for feature in features:
            _draw(ax, feature.shape, facecolor=colour, edgecolor=colour, linewidth=3, alpha=0.8, zorder=3)
            if labels and len(features) <= _MAX_LABELS:
                _label(ax, feature.shape, names.door(feature.id), "0.1", beside=True)
    title = names.site + (f", {names.storey(storey)}" if len(plan.storeys) > 1 else "")
    ax.set_title(title, parse_math=False)
    ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_tracks(
    site: Site, tracks: AnyTable, *, storey: str | None = None, labels: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw tracks over the plan, coloured by speed. Of very many, an even sample is drawn, as the title says.

    Args:
        site: one with a plan.
        tracks: a data frame, or any file of tracks.
        storey: by default the first.
        labels: write the names of the zones and the rest.
        ax: the axes to draw on; by default those of a new figure.
    """
    source = table_source(tracks, "tracks")
    recording = read_input(source, site)
    if recording.form is not TRACKS:
        raise InputError(f"{source} holds {recording.form.title}: give tracks, with the columns time,id,x,y")
    warn_of(RejectionCounter(recording.rejections).causes)
    storey = _storey(site, storey)
    rows = recording.rows
    keys = zip(rows["source"], rows["id"], strict=True) if "source" in rows else rows["id"]
    numbering: dict[object, int] = {}
    person = np.array([numbering.setdefault(key, len(numbering)) for key in keys], np.intp)
    stride = len(person) // _MAX_STEPS + 1
    order = np.argsort(person, kind="stable")
    order = order[person[order] % stride == 0]
    points = np.column_stack([rows["x"][order], rows["y"][order]])
    gap = np.diff(rows["time"][order])
    storeys = rows["storey"][order] if "storey" in rows else np.full(len(order), "")
    is_there = np.where(storeys == "", _storey(site, None), storeys) == storey
    is_step = (np.diff(person[order]) == 0) & (gap > 0) & (gap <= _MAX_GAP) & is_there[1:] & is_there[:-1]
    steps = np.stack([points[:-1], points[1:]], axis=1)[is_step]
    speeds = np.hypot(*(steps[:, 1] - steps[:, 0]).T) / (gap[is_step] / SECOND)
    fastest = max(np.quantile(speeds, 0.99), 1) if len(speeds) else 1
    lines = LineCollection(list(steps), array=speeds, norm=Normalize(0, fastest), linewidth=0.8, zorder=2)
    ax = plot_site(site, storey=storey, labels=labels, ax=ax)
    ax.add_collection(lines)
    ax.autoscale_view()
    ax.figure.colorbar(lines, cax=ax.inset_axes((1.02, 0, 0.02, 1)), label="speed (m/s)")
    shown = f"{len(np.unique(person[order])):,} of " if stride > 1 else ""
    ax.set_title(f"{ax.get_title()}: {shown}{len(numbering):,} tracks", parse_math=False)
    return ax


def plot_forecast(
    forecast: Forecast, zones: Sequence[str] | str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each zone's count from now to the last horizon, with its 80% band and, dashed, its capacity.

    Args:
        forecast: such as `run.engine.forecast_job().run()`, or one of a sweep's.
        zones: their ids; by default the eight fullest. A zone whose count is unknown is only listed.
        ax: the axes to draw on; by default those of a new figure.
    """
    if not isinstance(forecast, Forecast):
        raise TypeError(
            f"give a Forecast, as from run.engine.forecast_job().run(), not a {type(forecast).__name__}"
        )
    figures = forecast.occupancy
    if zones is None:
        fullest = np.argsort(-np.nan_to_num(figures.value, nan=-1).max(axis=0), kind="stable")
        zones = [forecast.zones[index] for index in sorted(fullest[:_MAX_ZONES])]
    zones = [zones] if isinstance(zones, str) else zones
    for zone in zones:
        if zone not in forecast.zones:
            raise InputError(f"the site has no zone {quoted(zone)}: {suggest(zone, forecast.zones)}")
    ax = ax or pyplot.figure(figsize=(_WIDTH, 4), layout="constrained").add_subplot()
    unit, length = next(one for one in _TIME_UNITS if forecast.horizons[-1] >= 3 * one[1] or one[1] == 1)
    ahead = np.array([0, *forecast.horizons]) / length
    handles = []
    texts = []
    for zone in zones:
        index = forecast.zones.index(zone)
        value, low, high = (
            np.append(forecast.start[index], one[:, index])
            for one in (figures.value, figures.low, figures.high)
        )
        (line,) = ax.plot(ahead, value, "o-", markersize=4, clip_on=False)
        ax.fill_between(ahead, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        capacity = forecast.facts.capacity[index]
        is_near = capacity <= 2 * np.nan_to_num(high).max()
        if is_near:
            ax.axhline(capacity, color=line.get_color(), linestyle="--", linewidth=1)
        handles.append(line)
        note = " (unknown)" if np.isnan(value).all() else f" (capacity {capacity:g})" if is_near else ""
        texts.append(zone + note)
    for text in ax.legend(handles, texts, frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)
    ax.set(xlabel=f"time ahead ({unit})", ylabel="people", xlim=(0, ahead[-1]), ylim=(0, None))
    ax.set_title("Forecast, with its 80% band")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _storey(site: Site, storey: str | None) -> str:
    storeys = site.require_space().plan.storeys
    if storey is not None and str(storey) not in storeys:
        raise InputError(f"the plan has no storey {quoted(storey)}: {suggest(str(storey), storeys)}")
    return storeys[0] if storey is None else str(storey)


def _draw(ax: Axes, shape: BaseGeometry, *, facecolor: str, edgecolor: str, **style: Any) -> None:
    for part in shapely.get_parts(shape):
        if isinstance(part, shapely.Polygon):
            # A hole is only left unfilled if it runs the other way round.
            oriented = shapely.orient_polygons(part)
            plot_polygon(oriented, ax, add_points=False, facecolor=facecolor, edgecolor=edgecolor, **style)
        elif isinstance(part, shapely.LineString):
            plot_line(part, ax, add_points=False, color=edgecolor, **style)
        else:
            ax.plot(*shapely.get_coordinates(part).T, "s", color=edgecolor, markersize=4)


def _upper_part(shape: BaseGeometry) -> BaseGeometry:
    left, bottom, right, top = shape.bounds
    return shape.intersection(shapely.box(left, (bottom + top) / 2, right, top))


def _label(ax: Axes, shape: BaseGeometry, text: str, colour: str, *, beside: bool = False) -> None:
    point = shape.centroid if shape.centroid.dwithin(shape, 1e-6) else shape.representative_point()
    left, bottom, right, top = shape.bounds
    is_upright = beside and top - bottom > right - left  # written along it, so that neighbours do not overlap
    ax.annotate(
        text,
        (point.x, point.y),
        xytext=(-9, 0) if is_upright else (0, 9 * beside),
        rotation=90 * is_upright,
        textcoords="offset points",
        ha="center",
        va="center",
        size="x-small",
        color=colour,
        parse_math=False,
        zorder=4,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
    )
