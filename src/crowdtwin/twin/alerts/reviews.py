"""The density and force grids round each alert, kept so that it can be reviewed. They hold no tracks."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.alerts.conditions import JUDGED_BY_LOAD
from crowdtwin.twin.alerts.events import AlertEvent

# All chosen.
_LEAD_IN = 15  # frames kept from before an alert
_RADIUS = 15.0  # m round its place
_MAX_FRAMES = 120  # frames; a longer alert keeps fewer of them a minute
_MAX_ALERTS = 50  # the latest ones, open or closed


@stored(
    time="time",
    storey="storey",
    x="x",
    y="y",
    cell="cell",
    density="density",
    predicted="predicted",
    observed="observed",
)
@dataclass(frozen=True, kw_only=True)
class ReviewFrame:
    """Arrays are [row, column], with rows along y; forces have a last axis for x and y."""

    time: int
    storey: str
    x: float  # the outer corner of the first cell, on the plan
    y: float
    cell: float  # m
    density: NDArray[np.float32]  # people per m²
    predicted: NDArray[np.float32]  # m/s²
    observed: NDArray[np.float32]


class ReviewRecorder:
    """Keeps cropped grids from shortly before each alert until it closes.

    An alert on one of `zones` (id, and shape in the plane) has them round its densest spot as it opened.
    """

    def __init__(self, plane: Plane, zones: Iterable[tuple[str, BaseGeometry]] = ()) -> None:
        self._plane = plane
        self._zones = {zone: shape for zone, shape in zones if not shape.is_empty}
        self._spots: dict[str, tuple[float, float]] = {}  # by alert
        self._recent: deque[SiteFields] = deque(maxlen=_LEAD_IN)
        self._frames: dict[str, tuple[ReviewFrame, ...]] = {}

    @property
    def by_alert(self) -> Mapping[str, tuple[ReviewFrame, ...]]:
        return dict(self._frames)

    def record(
        self,
        fields: SiteFields | None,
        places: Mapping[str, tuple[float, float]],
        alerts: Iterable[AlertEvent] = (),
    ) -> None:
        """Add the latest grids, once a second, for the open `alerts`. Their `places` are in the plane."""
        self._spots = {
            alert.id: self._spots.get(alert.id) or self._densest(fields, alert.zone)
            for alert in alerts
            if fields
            and alert.kind in JUDGED_BY_LOAD
            and alert.zone is not None
            and alert.zone in self._zones
        }
        places = {**self._spots, **places}
        is_new = fields is not None and (not self._recent or fields.time >= self._recent[-1].time + SECOND)
        if fields is not None and is_new:
            self._recent.append(fields)
        for alert, place in places.items():
            if alert not in self._frames:
                self._frames[alert] = tuple(self._cropped(past, place) for past in self._recent)
            elif is_new:
                self._frames[alert] = _thinned((*self._frames[alert], self._cropped(self._recent[-1], place)))
        for alert in [alert for alert in self._frames if alert not in places][:-_MAX_ALERTS]:
            del self._frames[alert]

    def _densest(self, fields: SiteFields, zone: str) -> tuple[float, float]:
        """In a zone that is empty, its middle."""
        shape = self._zones[zone]
        occupied = np.flatnonzero(fields.density > 0)
        centres = fields.grid.centres(occupied)
        inside = shapely.intersects_xy(shape, centres.real, centres.imag)
        middle = shape.point_on_surface()
        spot = (
            centres[inside][fields.density[occupied[inside]].argmax()]
            if inside.any()
            else complex(middle.x, middle.y)
        )
        return float(spot.real), float(spot.imag)

    def _cropped(self, fields: SiteFields, place: tuple[float, float]) -> ReviewFrame:
        near = fields.around(*place, _RADIUS)
        x, y, storey = self._plane.to_plan(*place)
        return ReviewFrame(
            time=near.time,
            storey=self._plane.storeys[storey],
            x=float(x) + near.origin[0] - place[0],
            y=float(y) + near.origin[1] - place[1],
            cell=near.cell,
            density=near.density,
            predicted=near.predicted,
            observed=near.observed,
        )


def _thinned(frames: tuple[ReviewFrame, ...]) -> tuple[ReviewFrame, ...]:
    """Drop the frame that leaves the smallest gap, but none from the lead-in and the onset."""
    if len(frames) <= _MAX_FRAMES:
        return frames
    drop = min(range(2 * _LEAD_IN, len(frames) - 1), key=lambda at: frames[at + 1].time - frames[at - 1].time)
    return frames[:drop] + frames[drop + 1 :]
