"""The report as a page, with or without the controls that ask for another; and as any of its files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal
from urllib.parse import urlencode

import msgspec

from crowdtwin.twin.service.outputs.routes.messages import Attachment
from crowdtwin.twin.service.printing.templates import render_page
from crowdtwin.twin.service.utilisation import wording
from crowdtwin.twin.service.utilisation.charts import SHADES, PeriodCharts
from crowdtwin.twin.service.utilisation.exports import TableName, to_csv, to_xlsx
from crowdtwin.twin.service.utilisation.figures import AreaUsage, UtilisationReport
from crowdtwin.twin.service.utilisation.periods import NO_KIND, PARTS_OF_WEEK
from crowdtwin.twin.service.utilisation.report import Reporter

FileFormat = Literal["html", "xlsx", "csv", "json"]
SortKey = Literal[
    "mean_share", "in_use", "mean", "peak", "hours_over", "footfall", "stay_minutes",
    "booked_empty_hours", "unbooked_used_hours", "known",
]  # fmt: skip

MEDIA_TYPES = {
    "html": "text/html",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
    "json": "application/json",
}
_PRESETS = {"Week": 7, "4 weeks": 28, "Quarter": 91, "Year": 364}  # days, in whole weeks


@dataclass(frozen=True)
class PageControls:
    """What the served page needs for its form and its links, which are all relative."""

    reporter: Reporter
    given: Mapping[str, str]  # the request's parameters
    problem: str = ""  # with what was asked for

    def link(self, path: str = "utilisation", **changed: object) -> str:
        """With the request's parameters, less those that are `changed` to nothing."""
        kept = {name: value for name, value in {**self.given, **changed}.items() if value}
        return f"{path}?{urlencode(kept)}" if kept else path

    @property
    def dashboard(self) -> str:
        return f"./?{urlencode({'site': self.given['site']})}" if self.given.get("site") else "./"

    @property
    def presets(self) -> dict[str, tuple[date, date]]:
        """Periods that end with the latest counts."""
        last = self.reporter.counted[1]
        return {name: (last - timedelta(days - 1), last) for name, days in _PRESETS.items()}

    @property
    def zones(self) -> list[tuple[str, str, int]]:
        """The id, name and depth of each zone, with every whole before its parts."""
        areas = self.reporter.areas
        paths = sorted((*reversed(areas.columns.enclosing.get(at, ())), at) for at in range(areas.zones))
        return [(areas.all[path[-1]].id, areas.all[path[-1]].name, len(path) - 1) for path in paths]

    @property
    def storeys(self) -> list[tuple[str, str]]:
        return [(area.id, area.name) for area in self.reporter.areas.all if area.kind == "storey"]

    @property
    def kinds_of_day(self) -> list[str]:
        kinds = self.reporter.calendar.kinds_of_day
        return [*PARTS_OF_WEEK, *kinds, *[NO_KIND] * bool(kinds)]


def utilisation_page(
    report: UtilisationReport, controls: PageControls | None = None, sort: SortKey = "mean_share"
) -> str:
    """The HTML. On paper it is one sheet, with the first and the last of the rooms in the order of `sort`."""
    period = report.period
    against = report.against

    def ranked(areas: list[AreaUsage]) -> list[AreaUsage]:
        return sorted(areas, key=lambda area: (getattr(area, sort) is None, -(getattr(area, sort) or 0)))

    values = {
        "report": report,
        "period": period,
        "against": against,
        "controls": controls,
        "sort": sort,
        "rooms": ranked(period.rooms),
        "wholes": period.wholes,
        "before": {(one.kind, one.id): one for one in (*against.rooms, *against.wholes)} if against else {},
        "findings": wording.findings(period),
        "charts": PeriodCharts(period, against),
        "SHADES": SHADES,
        "WELL_KNOWN": wording.WELL_KNOWN,
    }
    return render_page(
        __package__,
        "report.html.jinja",
        values,
        people=wording.people,
        percent=wording.percent,
        hours=wording.hours,
        minutes=wording.minutes,
        moment=wording.moment,
        span=wording.span,
    )


def report_file(report: UtilisationReport, file_format: FileFormat, table: TableName = "rooms") -> Attachment:
    """`table` is the one that a CSV file holds."""
    match file_format:
        case "html":
            content = utilisation_page(report).encode()
        case "xlsx":
            content = to_xlsx(report)
        case "csv":
            content = to_csv(report, table)
        case "json":
            content = msgspec.json.encode(report)
    period = report.period
    words = [
        "utilisation",
        period.summary.id,
        table * (file_format == "csv"),
        f"{period.first}",
        f"{period.last}",
    ]
    name = re.sub(r"[^A-Za-z0-9]+", "-", " ".join(words))
    return Attachment(f"{name}.{file_format}", MEDIA_TYPES[file_format], content)
