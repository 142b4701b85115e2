"""The files that a replay writes."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import fields
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, TextIO

import msgspec

from crowdtwin.detectors.evidence import ALONE
from crowdtwin.ingest.csv_writer import line_of, place_header, place_lines, start_table
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.state.rows import CapacityRow, FlowRow, ForecastRow, OccupancyRow, SkillRow, WaitRow

PAGE = "report.html"

_ALERTS = "alerts.jsonl"
_ROWS = {
    "occupancy.csv": OccupancyRow,
    "forecast.csv": ForecastRow,
    "capacity.csv": CapacityRow,
    "flows.csv": FlowRow,
    "waits.csv": WaitRow,
    "skill.csv": SkillRow,
}
_HEADERS = {name: [field.name for field in fields(row)] for name, row in _ROWS.items()} | {
    "crossings.csv": ["time", "place", "in", "out"],
    "scores.csv": ["time", "score"],
    "groups.csv": ["time", "id", "group"],
}
_ALWAYS = ("occupancy.csv", "forecast.csv", "scores.csv")  # the other tables appear with their first row
_PATHS = "paths.csv"
_GROUPS = "groups.csv"


class OutputFiles(ExitStack):
    """A context that replaces the files of any earlier run in the folder, and touches no others."""

    def __init__(
        self,
        folder: Path,
        form: TimeForm,
        *,
        places: Sequence[str] = (),
        storeys: Sequence[str],
        paths: bool,
        groups: bool = False,
    ) -> None:
        super().__init__()
        self._folder = folder
        self._form = form
        self._storeys = storeys
        self._places = places
        self._headers = _HEADERS | {_PATHS: ["time", "horizon", *place_header(storeys)]}
        self._tables: dict[str, TextIO] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*self._headers, PAGE):
            (folder / name).unlink(missing_ok=True)
        self._alerts = self.enter_context((folder / _ALERTS).open("wb"))
        for name in (*_ALWAYS, *[_PATHS] * paths, *[_GROUPS] * groups):
            self._table(name)

    def take_alert(self, event: AlertEvent) -> None:
        self._alerts.write(msgspec.json.encode(written(event, self._form)) + b"\n")

    def take_snapshot(self, snapshot: Snapshot) -> None:
        self._write_rows("occupancy.csv", snapshot.rows(self._form))
        self._table("scores.csv").write(line_of((self._form(snapshot.time), round(snapshot.score, 4))))
        if _GROUPS in self._tables and (people := snapshot.people):
            time = self._form(snapshot.time)
            listed = people.seen & (people.group != ALONE)
            rows = zip(people.ids[listed].tolist(), people.group[listed].tolist(), strict=True)
            self._tables[_GROUPS].writelines(line_of((time, *row)) for row in rows)

    def take_usage(self, log: CountLog) -> None:
        """A row for each door and line that was watched since the last, or at which somebody was counted."""
        people = log.people(len(self._places)).round(2)
        is_known = people.any(axis=1)
        is_known[log.watched.columns] = True
        time = self._form(log.end - 1)
        rows = zip(compress(self._places, is_known), people[is_known].tolist(), strict=True)
        if text := "".join(line_of((time, place, *ways)) for place, ways in rows):
            self._table("crossings.csv").write(text)

    def take_forecast(self, forecast: Forecast) -> None:
        self._write_rows("forecast.csv", forecast.rows(self._form))
        self._write_rows("capacity.csv", forecast.capacity_rows(self._form))
        self._write_rows("flows.csv", forecast.flow_rows(self._form))
        self._write_rows("waits.csv", forecast.wait_rows(self._form))
        if paths := forecast.paths:
            for ahead, horizon in enumerate(forecast.horizons):
                start = self._form(forecast.time), horizon
                places = paths.x[ahead], paths.y[ahead], paths.storey[ahead]
                self._table(_PATHS).write(place_lines(start, paths.ids.tolist(), places, self._storeys))

    def write_skill(self, rows: Iterable[SkillRow]) -> None:
        self._write_rows("skill.csv", rows)

    def write_page(self, html: str) -> None:
        (self._folder / PAGE).write_text(html, encoding="utf-8", errors="replace")

    def _write_rows(self, name: str, rows: Iterable[Any]) -> None:
        if text := "".join(map(line_of, map(attrgetter(*self._headers[name]), rows))):
            self._table(name).write(text)

    def _table(self, name: str) -> TextIO:
        if name not in self._tables:
            self._tables[name] = self.enter_context(start_table(self._folder / name, self._headers[name]))
        return self._tables[name]


def check_no_overwrite(folder: Path, inputs: Iterable[Path]) -> None:
    """Raise InputError if a report would take the place of an input."""
    reports = {folder.resolve() / name for name in (*_HEADERS, _PATHS, _ALERTS, PAGE)}
    for path in inputs:
        if path.resolve() in reports:
            raise InputError(f"{path} would be overwritten by a report: write to another folder")
