"""The tables that the API, MQTT and InfluxDB all publish. A new entry here appears on all three."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import (
    BasisName,
    CapacityRow,
    FlowRow,
    ForecastRow,
    OccupancyRow,
    SkillRow,
    WaitRow,
    cells,
)
from crowdtwin.twin.state.situation import Mode

Rows = Callable[[Snapshot, TimeForm], Iterable[Any]]


@dataclass(frozen=True, slots=True)
class OverviewRow:
    """The whole site: its mode, its open alerts, how abnormal it is, and whether the twin is still young."""

    time: float | str
    mode: Mode
    alerts: int
    score: float
    learning: bool


@dataclass(frozen=True, slots=True)
class PeakRow:
    """The most people per m² anywhere in the `horizon` seconds after `time`, with an 80% band."""

    time: float | str
    horizon: float
    density: float | None
    low: float | None
    high: float | None
    basis: BasisName


@dataclass(frozen=True, slots=True)
class BiasRow:
    """True people for each person whom a door's counter counts in, and counts out."""

    time: float | str
    door: str
    entered: float
    left: float
    basis: BasisName = "inferred"


def bias_rows(snapshot: Snapshot, form: TimeForm) -> Iterator[BiasRow]:
    for door, bias in snapshot.biases.items():
        yield BiasRow(form(snapshot.time), door, round(float(bias.entered), 3), round(float(bias.left), 3))


def overview_rows(snapshot: Snapshot, form: TimeForm) -> Iterator[OverviewRow]:
    mode = snapshot.situation.mode
    score = round(float(snapshot.score), 3)
    yield OverviewRow(form(snapshot.time), mode, len(snapshot.alerts), score, bool(snapshot.learning))


def peak_rows(forecast: Forecast, form: TimeForm) -> Iterator[PeakRow]:
    peaks = forecast.peak_density or Figures.unknown(len(forecast.horizons))
    for horizon, cell in zip(forecast.horizons, cells(peaks), strict=True):
        yield PeakRow(form(forecast.time), horizon, *cell)


@dataclass(frozen=True)
class PublishedTable:
    name: str  # of its path, its topic and its measurement
    row: type
    rows: Rows
    is_forecast: bool = False  # its rows are about `horizon` seconds after their `time`


def _forecast(name: str, row: type, rows: Callable[[Forecast, TimeForm], Iterable[Any]]) -> PublishedTable:
    return PublishedTable(
        name, row, lambda snapshot, form: rows(snapshot.forecast, form) if snapshot.forecast else (), True
    )


TABLES = (
    PublishedTable("occupancy", OccupancyRow, Snapshot.rows),
    _forecast("forecast", ForecastRow, Forecast.rows),
    _forecast("capacity", CapacityRow, Forecast.capacity_rows),
    _forecast("flows", FlowRow, Forecast.flow_rows),
    _forecast("waits", WaitRow, Forecast.wait_rows),
    _forecast("peaks", PeakRow, peak_rows),
    PublishedTable("skill", SkillRow, lambda snapshot, form: snapshot.skill.rows(form)),
    PublishedTable("bias", BiasRow, bias_rows),
    PublishedTable("overview", OverviewRow, overview_rows),
)
