"""The rows that only the service publishes."""

from collections.abc import Iterator
from dataclasses import dataclass

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import BasisName, cells
from crowdtwin.twin.state.situation import Mode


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
    mode, score = snapshot.situation.mode, round(float(snapshot.score), 3)
    yield OverviewRow(form(snapshot.time), mode, len(snapshot.alerts), score, bool(snapshot.learning))


def peak_rows(forecast: Forecast, form: TimeForm) -> Iterator[PeakRow]:
    peaks = forecast.peak_density or Figures.unknown(len(forecast.horizons))
    for horizon, cell in zip(forecast.horizons, cells(peaks), strict=True):
        yield PeakRow(form(forecast.time), horizon, *cell)
