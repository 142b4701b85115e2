"""A forecast, and the job that makes one."""

from collections.abc import Iterator
from dataclasses import dataclass

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.engine.rows import ForecastRow, cells
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.layer import Foresight
from crowdtwin.twin.state.outlook import Paths


@dataclass(frozen=True, kw_only=True)
class Forecast:
    time: int  # when it was made
    horizons: tuple[float, ...]  # s, ascending
    zones: tuple[str, ...]
    occupancy: Figures  # [horizon, zone]
    paths: Paths | None = None

    def rows(self, form: TimeForm) -> Iterator[ForecastRow]:
        time, figures = form(self.time), cells(self.occupancy)
        return (
            ForecastRow(time, horizon, zone, *next(figures))
            for horizon in self.horizons
            for zone in self.zones
        )


@dataclass(frozen=True, kw_only=True)
class ForecastJob:
    """A pure function of a frozen copy of the twin. Run it on any thread, and submit its result."""

    time: int
    horizons: tuple[float, ...]
    zones: tuple[str, ...]
    rhythms: Foresight
    ensemble: Foresight | None

    def run(self, threads: int = 1) -> Forecast:
        occupancy, paths = self.rhythms(threads).occupancy, None
        if self.ensemble:
            near = self.ensemble(threads)
            occupancy, paths = (
                near.occupancy.where(near.occupancy.basis != Basis.UNKNOWN, occupancy),
                near.paths,
            )
        return Forecast(
            time=self.time, horizons=self.horizons, zones=self.zones, occupancy=occupancy, paths=paths
        )
