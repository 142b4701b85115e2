"""A report as tables, for CSV and for a spreadsheet. Users' text stays text in both."""

import io
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Literal, get_args

from crowdtwin.ingest.csv_writer import line_of
from crowdtwin.twin.service.utilisation.figures import (
    AreaUsage,
    DayUsage,
    HourUsage,
    PeriodUsage,
    PlaceUsage,
    UsageFigures,
    UtilisationReport,
)

TableName = Literal["rooms", "days", "hours", "doors"]

TABLE_ROWS: dict[TableName, type] = {
    "rooms": AreaUsage,
    "days": DayUsage,
    "hours": HourUsage,
    "doors": PlaceUsage,
}
_FIGURES = [field.name for field in fields(UsageFigures)]
_PERIOD = ["period_from", "period_to", "period_days"]
_SHARES = ("known", "share", "in_use")  # how their names end
_WIDTHS = {"name": 28, "id": 20, "peak_time": 26}  # in letters
_MEANINGS = {
    "open_hours": "Opening hours in the period",
    "known": "Share of the opening hours in which the count was known; for a door, in which it was watched",
    "mean": "Mean number of people, in the known opening hours",
    "mean_share": "The mean as a share of capacity",
    "peak": "Most people at any moment of the opening hours",
    "peak_time": "Start of the quarter hour of the peak",
    "in_use": "Share of the known opening hours in which a room was in use",
    "hours_over": "Hours over capacity, open or not, added up over the zones in it",
    "footfall": "People counted in, open or not",
    "footfall_known": "Share of the opening hours in which its doors were watched",
    "stay_minutes": "Mean time of stay: the time that people spent there, divided by those who came",
    "booked_known": "Share of the booked hours in which the count was known",
    "booked_empty_hours": "Booked, known, and not in use",
    "unbooked_used_hours": "Open and in use, with no booking within a quarter of an hour",
    "a blank cell": "Not known, or it does not apply",
}


def to_csv(report: UtilisationReport, table: TableName) -> bytes:
    """The byte order mark tells Excel that it is UTF-8."""
    return "".join(map(line_of, table_of(report, table))).encode("utf-8-sig")


def to_xlsx(report: UtilisationReport) -> bytes:
    """A sheet for each table, and one that says what the columns mean."""
    # Imported here, so that the service starts no slower.
    from openpyxl import Workbook
    from openpyxl.styles import Font

    book = Workbook()
    book.remove(book.worksheets[0])
    about = [["site", report.site], ["about", report.period.summary.name], ["timezone", report.timezone]]
    about += [["made", report.made], *map(list, _MEANINGS.items())]
    tables: dict[str, list[Any]] = {name: list(table_of(report, name)) for name in get_args(TableName)}
    tables["notes"] = [["term", "meaning"], *about]
    for title, rows in tables.items():
        sheet = book.create_sheet(title.capitalize())
        for row in rows:
            sheet.append(row)
        for heading, *cells in sheet.iter_cols():
            name = str(heading.value)
            heading.font = Font(bold=True)
            sheet.column_dimensions[heading.coordinate[:-1]].width = _WIDTHS.get(
                name, max(len(name) + 4, 20 * (title == "notes"), 12)
            )
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # or else one that starts with = would be a formula
                elif isinstance(cell.value, float):
                    cell.number_format = "0.0%" if name.endswith(_SHARES) else "#,##0.0"
        sheet.freeze_panes = "A2"
        sheet.auto_filter.ref = sheet.dimensions
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def table_of(report: UtilisationReport, table: TableName) -> Iterator[list[object]]:
    """The header, the rows of the period, and those of any that it is compared with."""
    columns = sorted((field.name for field in fields(TABLE_ROWS[table])), key=lambda name: name in _FIGURES)
    if table in ("days", "hours"):
        columns = [name for name in columns if "booked" not in name]
    yield [*columns, *_PERIOD]
    for period in filter(None, (report.period, report.against)):
        for row in _rows(period, table):
            yield [
                *(getattr(row, name) for name in columns),
                period.first,
                period.last,
                ",".join(period.days),
            ]


def _rows(period: PeriodUsage, table: TableName) -> list[object]:
    rows: dict[TableName, list[object]] = {
        "rooms": [period.summary, *period.wholes, *period.rooms],
        "days": [*period.dates],
        "hours": [*period.hours],
        "doors": [*period.places],
    }
    return rows[table]
