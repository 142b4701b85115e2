"""Any result of the twin as a data frame."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import datetime, tzinfo
from operator import attrgetter
from typing import Any

import numpy as np

from crowdtwin.ingest.forms import Recording
from crowdtwin.ingest.times import NEVER, SECOND, TimeForm
from crowdtwin.twin.alerts.events import Alert, AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.what_if import WhatIfResult
from crowdtwin.twin.state.rows import ForecastRow, OccupancyRow
from crowdtwin.twin.studies.calibration.runner import Calibration
from crowdtwin.twin.studies.data_frames import DataFrame, FrameMaker, Library, schema_of

Result = (
    Snapshot
    | Forecast
    | WhatIfResult
    | Mapping[str, Forecast]
    | Sequence[AlertEvent]
    | Calibration
    | Recording
)

_ALERT_SCHEMA: dict[str, type] = {
    "time": datetime,
    "id": str,
    "seq": int,
    "state": str,
    "opened": datetime,
    **dict.fromkeys(("kind", "rule", "severity", "message", "zone", "storey"), str),
    **dict.fromkeys(("x", "y", "extent", "people", "peak", "lead", "chance", "seconds_over"), float),
    **dict.fromkeys(("acknowledged", "muted", "test"), bool),
}
_ERRORS = ("flow", "flow_by_block", "agreement", "distance")
_TYPES = {"f": float, "i": int, "b": bool}  # by NumPy's kind


def to_frame(result: Result, *, library: Library | None = None, timezone: tzinfo | None = None) -> DataFrame:
    """A result as a data frame.

    Args:
        result: one of these, which gives a row for each
            - `Snapshot`: zone;
            - `Forecast`: horizon and zone;
            - result of `sweep` or of a what-if: scenario, horizon and zone;
            - list of alert events: event;
            - `Calibration`: parameter that changed, and error on each recording that was held back;
            - result of `read_recording`: valid row.
        library: by default pandas, or Polars if only that is installed.
        timezone: gives times as datetimes, such as with `site.timezone`; by default they are seconds.
    """
    maker = FrameMaker(library, timezone)
    match result:
        case Snapshot():
            return maker.of_records(OccupancyRow, result.rows(TimeForm()))
        case Forecast():
            return maker.of_records(ForecastRow, result.rows(TimeForm()))
        case WhatIfResult():
            return _scenario_frame({"unchanged": result.unchanged, "changed": result.changed}, maker)
        case Calibration():
            return _calibration_frame(result, maker)
        case Recording():
            return _recording_frame(result, FrameMaker(library, timezone or result.time_form.timezone))
        case Mapping() if all(isinstance(one, Forecast) for one in result.values()):
            return _scenario_frame(result, maker)
        case list() | tuple() if all(isinstance(one, Alert) for one in result):
            return alert_frame(result, maker)
    raise TypeError(f"a {type(result).__name__} is not one of the results that help(to_frame) lists")


def alert_frame(events: Sequence[AlertEvent], maker: FrameMaker) -> DataFrame:
    cells = attrgetter(*_ALERT_SCHEMA)
    rows = [cells(written(event, TimeForm())) for event in events]
    return maker.of_rows(_ALERT_SCHEMA, [[str(c) if isinstance(c, str) else c for c in row] for row in rows])


def _scenario_frame(forecasts: Mapping[str, Forecast], maker: FrameMaker) -> DataFrame:
    rows = [(name, *astuple(row)) for name, one in forecasts.items() for row in one.rows(TimeForm())]
    return maker.of_rows({"scenario": str, **schema_of(ForecastRow)}, rows)


def _calibration_frame(calibration: Calibration, maker: FrameMaker) -> DataFrame:
    """A parameter has no recording and no yardstick."""
    rows: list[Any] = [(None, name, *change, None) for name, change in calibration.changes.items()]
    for one in calibration.recordings:
        errors = one.before, one.after, one.yardstick
        rows += [(one.name, name, *map(attrgetter(name), errors)) for name in _ERRORS]
    schema = {"recording": str, "name": str, "before": float, "after": float, "yardstick": float}
    return maker.of_rows(schema, rows)


def _recording_frame(recording: Recording, maker: FrameMaker) -> DataFrame:
    columns = dict(recording.rows)
    schema = {name: _TYPES.get(column.dtype.kind, str) for name, column in columns.items()}
    for name in {"time", "start"} & columns.keys():
        schema[name] = datetime
        columns[name] = np.where(columns[name] == NEVER, np.nan, columns[name] / SECOND)
    return maker.of_columns(schema, columns.values())
