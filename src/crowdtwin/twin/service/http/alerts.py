"""Alerts by HTTP."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.times import TimeForm, microseconds
from crowdtwin.twin.alerts.events import WrittenAlert, written
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.service.http.replies import json_reply
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.store import Store


@dataclass(frozen=True)
class MuteRow:
    """A mute in force. No zone, or no kind, means all."""

    zone: str | None
    kind: Kind | None
    by: str
    time: float | str
    until: float | str


@dataclass(frozen=True)
class Grids:
    """One moment round an alert. Grids are [row, column], with rows along y from the corner at `x`, `y`."""

    time: float | str
    storey: str
    x: float
    y: float
    cell: float  # m
    density: list[list[float | None]]  # people per m²
    predicted: list[list[tuple[float | None, float | None]]]  # m/s² along x and y
    observed: list[list[tuple[float | None, float | None]]]


def router(driver: Driver, store: Store) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["alerts"])
    form = TimeForm(driver.site.timezone)

    @routes.get("/alerts")
    def alerts(closed: bool = False) -> list[WrittenAlert]:
        """Each open alert as it now stands; with `closed`, the recently closed ones too."""
        snapshot = driver.current()
        return [
            written(event, form) for event in (*(snapshot.closed_alerts if closed else ()), *snapshot.alerts)
        ]

    @routes.get("/alerts/{alert}/review", response_model=list[Grids])
    def review(alert: str) -> Response:
        """The density and force grids from shortly before an alert until it closed. They hold no tracks."""
        frames = store.incidents.review(alert, driver.current().reviews.get(alert, ()))
        if not frames:
            raise HTTPException(
                404, f"no grids are kept for {quoted(alert)}: only recent alerts on a plan have them"
            )
        return json_reply([_grids(frame, form) for frame in frames])

    @routes.get("/mutes")
    def mutes() -> list[MuteRow]:
        return [
            MuteRow(
                mute.zone,
                mute.kind,
                mute.by,
                form(mute.received),
                form(mute.received + microseconds(mute.seconds)),
            )
            for mute in driver.current().mutes
        ]

    return routes


def _grids(frame: ReviewFrame, form: TimeForm) -> Grids:
    density, predicted, observed = (
        grid.astype(float).round(3).tolist() for grid in (frame.density, frame.predicted, frame.observed)
    )
    corner = round(float(frame.x), 3), round(float(frame.y), 3)
    return Grids(form(frame.time), frame.storey, *corner, float(frame.cell), density, predicted, observed)
