"""The tables of a replay, and the files that they are written to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import compress, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, TextIO

import msgspec
import numpy as np

from crowdtwin.detectors.evidence import ALONE
from crowdtwin.ingest.csv_writer import line_of, place_lines, start_table
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.columns import place_ids
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.rows import CapacityRow, FlowRow, ForecastRow, OccupancyRow, SkillRow, WaitRow
from crowdtwin.twin.studies.data_frames import Schema, schema_of

PAGE = "report.html"

_ALERTS = "alerts.jsonl"
_SCHEMAS: dict[str, Schema] = {
    "occupancy": schema_of(OccupancyRow),
    "forecast": schema_of(ForecastRow),
    "capacity": schema_of(CapacityRow),
    "flows": schema_of(FlowRow),
    "waits": schema_of(WaitRow),
    "skill": schema_of(SkillRow),
    "crossings": {"time": datetime, "place": str, "in": float, "out": float},
    "scores": {"time": datetime, "score": float},
    "groups": {"time": datetime, "id": str, "group": int},
    "paths": {"time": datetime, "horizon": float, "id": str, "x": float, "y": float},
}
_FILES = (*(f"{name}.csv" for name in _SCHEMAS), _ALERTS, PAGE)
_ALWAYS = ("occupancy", "forecast", "scores")  # the other files appear with their first row


class ReplayTables(ABC):
    """Makes rows of what the twin reports."""

    def __init__(self, site: Site, form: TimeForm, *, groups: bool) -> None:
        self.form = form
        self._storeys = site.plan.storeys if site.plan else ()
        self._places = place_ids(site)
        self._has_groups = groups
        storey: Schema = {"storey": str} if len(self._storeys) > 1 else {}
        self.schemas = _SCHEMAS | {"paths": {**_SCHEMAS["paths"], **storey}}

    @abstractmethod
    def add(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Each row has a cell for each column of the table's schema."""

    @abstractmethod
    def take_alert(self, event: AlertEvent) -> None: ...

    def take_snapshot(self, snapshot: Snapshot) -> None:
        time = self.form(snapshot.time)
        self._add_records("occupancy", snapshot.rows(self.form))
        self.add("scores", [(time, round(snapshot.score, 4))])
        if self._has_groups and (people := snapshot.people):
            listed = people.seen & (people.group != ALONE)
            self.add("groups", zip(repeat(time), people.ids[listed].tolist(), people.group[listed].tolist()))

    def take_usage(self, log: CountLog) -> None:
        """A row for each door and line that was watched since the last, or at which somebody was counted."""
        people = log.people(len(self._places)).round(2)
        is_known = np.asarray(people.any(axis=1))
        is_known[log.watched.columns] = True
        time = self.form(log.end - 1)
        rows = zip(compress(self._places, is_known), people[is_known].tolist(), strict=True)
        self.add("crossings", ((time, place, *ways) for place, ways in rows))

    def take_forecast(self, forecast: Forecast) -> None:
        self._add_records("forecast", forecast.rows(self.form))
        self._add_records("capacity", forecast.capacity_rows(self.form))
        self._add_records("flows", forecast.flow_rows(self.form))
        self._add_records("waits", forecast.wait_rows(self.form))
        if paths := forecast.paths:
            for ahead, horizon in enumerate(forecast.horizons):
                places = paths.x[ahead], paths.y[ahead], paths.storey[ahead]
                self._add_paths((self.form(forecast.time), horizon), paths.ids.tolist(), places)

    def take_skill(self, rows: Iterable[SkillRow]) -> None:
        self._add_records("skill", rows)

    def _add_records(self, table: str, records: Iterable[object]) -> None:
        self.add(table, map(attrgetter(*self.schemas[table]), records))

    def _add_paths(self, start: Sequence[object], ids: Sequence[str], places: Any) -> None:
        x, y, storey = (column.tolist() for column in places)
        names = [[self._storeys[index] for index in storey]] if len(self._storeys) > 1 else []
        self.add("paths", ((*start, *row) for row in zip(ids, x, y, *names, strict=True)))


class OutputFiles(ReplayTables, ExitStack):
    """A context that replaces the files of any earlier run in the folder, and touches no others."""

    def __init__(self, folder: Path, site: Site, form: TimeForm, *, paths: bool, groups: bool) -> None:
        ReplayTables.__init__(self, site, form, groups=groups)
        ExitStack.__init__(self)
        self._folder = folder
        self._files: dict[str, TextIO] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
        self._alerts = self.enter_context((folder / _ALERTS).open("wb"))
        for table in (*_ALWAYS, *["paths"] * paths, *["groups"] * groups):
            self._file(table)

    def add(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        if text := "".join(map(line_of, rows)):
            self._file(table).write(text)

    def take_alert(self, event: AlertEvent) -> None:
        self._alerts.write(msgspec.json.encode(written(event, self.form)) + b"\n")

    def write_page(self, html: str) -> None:
        (self._folder / PAGE).write_text(html, encoding="utf-8", errors="replace")

    def _add_paths(self, start: Sequence[object], ids: Sequence[str], places: Any) -> None:
        self._file("paths").write(place_lines(start, ids, places, self._storeys))

    def _file(self, table: str) -> TextIO:
        if table not in self._files:
            path = self._folder / f"{table}.csv"
            self._files[table] = self.enter_context(start_table(path, self.schemas[table]))
        return self._files[table]


def check_no_overwrite(folder: Path, inputs: Iterable[Path]) -> None:
    """Raise InputError if a report would take the place of an input."""
    reports = {folder.resolve() / name for name in _FILES}
    for path in inputs:
        if path.resolve() in reports:
            raise InputError(f"{path} would be overwritten by a report: write to another folder")
