"""The utilisation report as data frames."""

import time
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import AnyPath, AnyTable, table_sources
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.service.utilisation.exports import TABLE_ROWS, TableName, table_of
from crowdtwin.twin.service.utilisation.figures import UtilisationReport
from crowdtwin.twin.service.utilisation.report import Against, ReportQuery
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.data_frames import DataFrame, FrameMaker, Library, schema_of
from crowdtwin.twin.studies.notices import warn_of
from crowdtwin.twin.studies.utilisation import report_on_files, report_on_state


class Utilisation:
    """How much the rooms were used. Each data frame has the columns of `crowdtwin report`'s table.

    Attributes:
        report: the same figures as dataclasses.
    """

    def __init__(self, report: UtilisationReport, maker: FrameMaker) -> None:
        self.report = report
        self._maker = replace(maker, timezone=ZoneInfo(report.timezone))

    def __repr__(self) -> str:
        period = self.report.period
        about = f"{period.summary.name}, {period.first} to {period.last}"
        return f"<Utilisation of {about}: see .rooms, .days, .hours, .doors>"

    @cached_property
    def rooms(self) -> DataFrame:
        """A row for the whole, and for each building, storey and room in it."""
        return self._frame("rooms")

    @cached_property
    def days(self) -> DataFrame:
        """A row for each date."""
        return self._frame("days")

    @cached_property
    def hours(self) -> DataFrame:
        """A row for each hour of each weekday, and of all days together."""
        return self._frame("hours")

    @cached_property
    def doors(self) -> DataFrame:
        """A row for each door and line."""
        return self._frame("doors")

    def _frame(self, table: TableName) -> DataFrame:
        header, *rows = table_of(self.report, table)
        types = schema_of(TABLE_ROWS[table]) | {"peak_time": datetime, "period_from": date, "period_to": date}
        if "peak_time" in header:
            place = header.index("peak_time")
            for row in rows:
                row[place] = row[place] and datetime.fromisoformat(str(row[place])).timestamp()
        return self._maker.of_rows({name: types.get(name, str) for name in map(str, header)}, rows)


def utilisation(
    site: Site,
    *recordings: AnyTable,
    state: AnyPath | None = None,
    zone: str = "",
    storey: str = "",
    first: date | str = "",
    last: date | str = "",
    days: str = "",
    against: Against = "none",
    library: Library | None = None,
) -> Utilisation:
    """How much the rooms were used, from counts or tracks, or from what a service has stored.

    Args:
        site: whose opening hours, calendar and capacities apply.
        recordings: data frames or files.
        state: in their place, the state folder of `serve`. It is only read.
        zone: a room, storey or building; by default the whole site.
        storey: a storey of the plan.
        first: the first local day; by default that of the recordings, or four weeks before the last.
        last: the last local day; by default the last with counts.
        days: parts of the week and kinds of day, with commas between, as for `crowdtwin report`.
        against: adds the rows of the `previous` period, or of the same one a `year` before.
        library: of the results; by default that of the first data frame given, or else pandas.

    Raises:
        InputError: the input cannot be read, or the place or period is unknown.
    """
    if bool(recordings) == (state is not None):
        raise InputError("give either counts and tracks, or state= the state folder of a service")
    query = ReportQuery(
        zone=zone, storey=storey, first=_day(first), last=_day(last), days=days, against=against
    )
    now = microseconds(time.time())
    if state is not None:
        return Utilisation(report_on_state(site, Path(state), query, now), FrameMaker(library))
    sources = table_sources(recordings)
    maker = FrameMaker.like(sources, library)
    report, rejected = report_on_files(site, sources, query, now)
    warn_of(rejected)
    return Utilisation(report, maker)


def _day(day: date | str) -> str:
    return day if isinstance(day, str) else f"{day:%Y-%m-%d}"
