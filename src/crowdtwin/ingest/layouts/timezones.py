"""Find the timezone that a table states, in the headings of its times or in a column of its own."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from crowdtwin.ingest.errors import InputError, listed, quoted
from crowdtwin.ingest.layouts.grid import Content, Grid, TextColumn, content_of
from crowdtwin.ingest.layouts.headings import ID, says, words_of
from crowdtwin.ingest.read_options import option

_HEADING = re.compile(  # of its words, run together
    r"(site|store|shop|location|device|sensor|local|iana)?"
    r"((time|zeit|tijd)zone|tz|(utc|gmt)(?=offset)|fuseau(horaire)?|zonahoraria)(name|id|offset)?(hours)?"
)
_OFFSET = re.compile(r"(?:utc|gmt) ?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?", re.IGNORECASE)
_HOURS = re.compile(r"[-+]?(1[0-4]|\d)(\.(0+|50?|75))?")


def take_timezone_column(grid: Grid, given: Mapping[str, str]) -> TextColumn | None:
    """Remove it from the grid, so that it passes for no place or count. `given` has headings by role."""
    claimed = [grid.column(heading) for heading in given.values()]
    for column in grid.columns:
        if _HEADING.fullmatch("".join(words_of(column.heading))) and column not in claimed:
            grid.columns.remove(column)
            return column
    return None


def zone_of_headings(used: Sequence[str], local: tzinfo) -> tzinfo | None:
    """The one that the headings name. An offset such as GMT+1 names the local zone, if that ever has it."""
    if not (stated := [one for one in used if says(one, frozenset({"utc", "gmt"}))]):
        return None
    return _zone_at(_offset(parts), local) if (parts := _OFFSET.search(stated[-1])) else UTC


def zone_of_column(grid: Grid, column: TextColumn, local: tzinfo) -> tzinfo:
    """The one that all its cells name, which is noted. Raises InputError if it is unknown, or they differ."""
    cells = [cell for cell in column.present if content_of(cell) is not Content.NOTHING]
    are_keys = says(column.heading, ID) and column.content is Content.NUMBERS  # of the maker's own list
    zones = {None if are_keys else _named_zone(cell, local) for cell in cells}
    if not zones:
        return local
    settle = option("timezone", "AREA/CITY")
    if len(zones) > 1:
        raise InputError(
            f"{grid.name}: {quoted(column.heading)} names several timezones: {listed(cells)}. Give {settle} "
            f"if all times are in one, or read each with {option('where', 'HEADING=VALUE')}"
        )
    if (zone := zones.pop()) is None:
        raise InputError(
            f"{grid.name}: {quoted(column.heading)} names no certain timezone: {listed(cells)}. Give {settle}"
        )
    grid.notes.append(f"Times are in {zone}, as {quoted(column.heading)} tells; else give {settle}.")
    return zone


def _named_zone(cell: str, local: tzinfo) -> tzinfo | None:
    """Of abbreviations only the local ones are known, since CST or IST means several zones."""
    if cell.upper() in {season.tzname() for season in _seasons(local)}:
        return local
    if cell.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if _HOURS.fullmatch(cell):
        return _zone_at(timedelta(hours=float(cell)), local)
    if parts := _OFFSET.fullmatch(cell) or _OFFSET.fullmatch(f"UTC{cell}"):
        return _zone_at(_offset(parts), local)
    try:
        return ZoneInfo(cell) if "/" in cell else None
    except (KeyError, ValueError, OSError):
        return None


def _offset(parts: re.Match[str]) -> timedelta:
    return int(f"{parts[1]}1") * timedelta(hours=int(parts[2]), minutes=int(parts[3] or 0))


def _zone_at(offset: timedelta, local: tzinfo) -> tzinfo:
    return local if offset in {season.utcoffset() for season in _seasons(local)} else timezone(offset)


def _seasons(zone: tzinfo) -> list[datetime]:
    return [datetime(2025, month, 1, tzinfo=zone) for month in (1, 7)]
