"""The tables that the API, MQTT and InfluxDB all publish. A new entry here appears on all three."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.outputs.rows import (
    BiasRow,
    OverviewRow,
    PeakRow,
    bias_rows,
    overview_rows,
    peak_rows,
)
from crowdtwin.twin.state.rows import CapacityRow, FlowRow, ForecastRow, OccupancyRow, SkillRow, WaitRow

Rows = Callable[[Snapshot, TimeForm], Iterable[Any]]


@dataclass(frozen=True)
class Report:
    name: str  # of its path, its topic and its measurement
    row: type
    rows: Rows
    is_forecast: bool = False  # its rows are about `horizon` seconds after their `time`


def _forecast(name: str, row: type, rows: Callable[[Forecast, TimeForm], Iterable[Any]]) -> Report:
    return Report(
        name, row, lambda snapshot, form: rows(snapshot.forecast, form) if snapshot.forecast else (), True
    )


REPORTS = (
    Report("occupancy", OccupancyRow, Snapshot.rows),
    _forecast("forecast", ForecastRow, Forecast.rows),
    _forecast("capacity", CapacityRow, Forecast.capacity_rows),
    _forecast("flows", FlowRow, Forecast.flow_rows),
    _forecast("waits", WaitRow, Forecast.wait_rows),
    _forecast("peaks", PeakRow, peak_rows),
    Report("skill", SkillRow, lambda snapshot, form: snapshot.skill.rows(form)),
    Report("bias", BiasRow, bias_rows),
    Report("overview", OverviewRow, overview_rows),
)
