"""`crowdtwin report`"""

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.cli.common import (
    ReadOption,
    SiteArgument,
    console,
    load_for_files,
    print_rejections,
    progress_bar,
    running,
)

_DAYS = "Only these days, such as weekdays, monday or a kind of the calendar's. Commas join several."


class Comparison(StrEnum):
    PREVIOUS = "previous"
    YEAR = "year"
    NONE = "none"


class CsvTable(StrEnum):
    ROOMS = "rooms"
    DAYS = "days"
    HOURS = "hours"
    DOORS = "doors"


def report(
    site_file: SiteArgument,
    out: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="An .html, .xlsx, .csv or .json file. Repeat it for more."),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Counts or tracks, in place of the state."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The state folder, as for serve; by default the user's."),
    ] = None,
    zone: Annotated[str, typer.Option(help="A room, storey or building; by default the whole site.")] = "",
    storey: Annotated[str, typer.Option(help="A storey of the plan.")] = "",
    first: Annotated[str, typer.Option("--from", metavar="DATE", help="The first local day.")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last one.")] = "",
    days: Annotated[str, typer.Option(help=_DAYS)] = "",
    against: Annotated[Comparison | None, typer.Option(help="The period to compare with.")] = None,
    against_from: Annotated[str, typer.Option(metavar="DATE", help="Or else its first day.")] = "",
    against_to: Annotated[str, typer.Option(metavar="DATE", help="Its last one.")] = "",
    against_days: Annotated[str, typer.Option(help="The days to compare with.")] = "",
    table: Annotated[CsvTable, typer.Option(help="What a .csv file holds.")] = CsvTable.ROOMS,
    read: ReadOption = None,
) -> None:
    """Write how much the rooms were used, as a page to print, a spreadsheet or CSV."""
    from crowdtwin.twin.service.store.folder import default_state
    from crowdtwin.twin.service.utilisation.page import FileFormat, report_file
    from crowdtwin.twin.service.utilisation.report import ReportQuery
    from crowdtwin.twin.service.utilisation.wording import findings, span
    from crowdtwin.twin.studies.utilisation import report_on_files, report_on_state

    query = ReportQuery(
        zone=zone,
        storey=storey,
        first=first,
        last=last,
        days=days,
        against=against.value if against else "",
        against_first=against_from,
        against_last=against_to,
        against_days=against_days,
    )
    with running(), progress_bar("Counting") as progress:
        formats = {path: path.suffix.lower().removeprefix(".") for path in out}
        for path, suffix in formats.items():
            if suffix not in get_args(FileFormat):
                raise InputError(f"--out is {quoted(path.name)}: give an .html, .xlsx, .csv or .json file")
            if path.resolve() in {file.resolve() for file in files or ()}:
                raise InputError(f"{path} would be overwritten by the report: write to another file")
        if files and state:
            raise InputError("give either files or --state. To add files to a state, use `crowdtwin learn`")
        site = load_for_files(site_file, read)
        now = microseconds(time.time())
        if files:
            made, rejected = report_on_files(site, files, query, now, progress)
        else:
            made = report_on_state(site, state or default_state(), query, now)
            rejected = ()
        for path, suffix in formats.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(report_file(made, cast(FileFormat, suffix), table.value).content)
    console.print(f"{made.period.summary.name}, {span(made.period)}: wrote {', '.join(map(str, out))}.")
    for sentence in findings(made.period):
        console.print(sentence)
    print_rejections(rejected)
