"""The one reader of tracks, door counts and zone levels, from a file of any form or columns in memory."""

import mimetypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from crowdtwin.ingest.csv_reader import HeadedTable, MissingHeaderError, why_no_header
from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.ingest.forms import FORMS, TIME, Recording
from crowdtwin.ingest.layouts.counts import keep_wanted, read_counts
from crowdtwin.ingest.layouts.grid import Grid, grid_of_columns, grid_of_tables
from crowdtwin.ingest.layouts.header import find_table, rows_under
from crowdtwin.ingest.layouts.headings import is_about_time
from crowdtwin.ingest.layouts.tracks import NUMBER_ROLES, read_tracks, track_roles
from crowdtwin.ingest.layouts.trafx import is_trafx, load_trafx
from crowdtwin.ingest.read_options import METRES, KnownPlaces, ReadOptions, option
from crowdtwin.ingest.recordings import simulators
from crowdtwin.ingest.recordings.frames import FileHead
from crowdtwin.ingest.recordings.juelich import is_juelich, read_juelich
from crowdtwin.ingest.recordings.mot import is_mot
from crowdtwin.ingest.table_files import TablePart, first_bytes, stem_of, table_parts

_DOCUMENTED = [(TIME, *form.columns) for form in FORMS]
_OTHER_HEADINGS = f", or name its columns as in {option('time', 'HEADING')}"
_NOT_UTF8 = f"save it as UTF-8, or give its encoding, as in {option('encoding', 'cp1252', 'utf-16')}"


def read_recording(
    path: Path | str,
    timezone: tzinfo,
    options: ReadOptions | None = None,
    known: KnownPlaces | None = None,
    read_boxes: Callable[[FileHead], Recording] | None = None,
) -> Recording:
    """Read a file of tracks, door counts or zone levels, as its content tells.

    Args:
        path: a table as CSV, compressed or in a workbook, or a trajectory file. Its stem is the source of the
            rows that name none.
        timezone: of times without an offset.
        options: what the file itself does not tell.
        known: the site's doors and zones, by which a column of them is recognised.
        read_boxes: reads MOTChallenge text, which takes a camera.

    Returns:
        The valid rows, which iterate as observations, a rejection for each other row, and notes on how the
        columns were understood.

    Raises:
        InputError: the file is of no known kind, is ambiguous, or has no row that can be used.
    """
    path = Path(path)
    options = options or ReadOptions()
    source = stem_of(path)
    if (mimetypes.guess_type(path)[0] or "").startswith("video/"):
        raise InputError(f"{path}: only `replay` reads video. Give a table of tracks or counts")
    if simulators.is_binary_trajectory(start := first_bytes(path)):
        columns, area = simulators.load_with_pedpy(path, start, options.fps)
        return replace(read_columns(columns, timezone, options, source=source), walkable_area=area)
    parts = table_parts(path, encoding=options.encoding, sheet=options.sheet)
    if len(parts) == 1:
        if simulators.is_pathfinder_json("".join(parts[0].top)):
            return read_columns(simulators.load_pathfinder_json(parts[0]), timezone, options, source=source)
        if is_trafx(parts[0]):
            return read_columns(load_trafx(parts[0]), timezone, options, known, source=source)
        head = FileHead.of(parts[0])
        if head and is_juelich(head):
            return read_juelich(head, options)
        if head and is_mot(head) and not options.headings:
            if read_boxes is None:
                raise InputError(f"{path} reads as MOTChallenge boxes, which need a site with a camera")
            return read_boxes(head)
    recording = _read_tables(parts, source, _zone(timezone, options), options, known or KnownPlaces())
    if recording is None:
        is_garbled = any("\ufffd" in line for part in parts for line in part.top[:1])
        cause = f": no header was found: {_NOT_UTF8}" if is_garbled else why_no_header(parts, _DOCUMENTED)
        raise MissingHeaderError(f"{path}{cause}{'' if is_garbled else _OTHER_HEADINGS}")
    return _usable(recording)


def read_columns(
    columns: Mapping[str, Any],
    timezone: tzinfo,
    options: ReadOptions | None = None,
    known: KnownPlaces | None = None,
    *,
    source: str = "table",
) -> Recording:
    """Like `read_recording`, for a table in memory.

    Args:
        columns: by heading, a sequence or a NumPy array of text, numbers, datetimes or `datetime64`. None,
            NaN and NaT are blanks, and a time without a timezone is in `timezone`.
        timezone: of times without an offset.
        options: what the table itself does not tell.
        known: the site's doors and zones.
        source: names the table in messages, and is the source of the rows that name none.
    """
    options = options or ReadOptions()
    timezone = _zone(timezone, options)
    if roles := track_roles(list(columns), options):
        texts, numbers = _track_columns(list(columns), roles, options)
        grid = grid_of_columns(source, columns, texts=texts, numbers=numbers)
        return _usable(read_tracks(grid, roles, None, source, timezone, options))
    recording = _counts(grid_of_columns(source, columns), source, timezone, options, known or KnownPlaces())
    if recording is None:
        wanted = " or ".join(",".join(c.name for c in form if c.required) for form in _DOCUMENTED)
        raise MissingHeaderError(f"{source} has the columns {listed(columns)}. Give {wanted}")
    return _usable(recording)


def _zone(timezone: tzinfo, options: ReadOptions) -> tzinfo:
    return ZoneInfo(options.timezone) if options.timezone else timezone


def _read_tables(
    parts: Sequence[TablePart], source: str, timezone: tzinfo, options: ReadOptions, known: KnownPlaces
) -> Recording | None:
    """Sheets with the same headings are one table. Of different ones, the user has to choose."""
    found = [table for part in parts if (table := find_table(part, options))]
    if not found:
        return None
    if any(table.headings != found[0].headings for table in found):
        sheets = listed(table.part.name for table in found)
        raise InputError(
            f"{found[0].part.path} holds different tables, {sheets}: give {option('sheet', 'NAME')}"
        )
    if roles := track_roles(found[0].headings, options):
        return _tracks(found, roles, source, timezone, options)
    if any("\ufffd" in heading for heading in found[0].headings) and "time" not in found[0].names:
        raise InputError(f"{found[0].part.path}, line {found[0].line}: {_NOT_UTF8}")
    return _counts(grid_of_tables(found), source, timezone, options, known)


def _tracks(
    tables: Sequence[HeadedTable],
    roles: Mapping[str, int],
    source: str,
    timezone: tzinfo,
    options: ReadOptions,
) -> Recording:
    first = next(rows_under(tables[0]), [])
    unit = next((cell for cell in first[roles["x"] : roles["x"] + 1] if cell in METRES), None)
    if unit:  # Pathfinder's second line
        tables = [replace(table, line=table.line + 1) for table in tables]
    texts, numbers = _track_columns(tables[0].headings, roles, options)
    grid = grid_of_tables(tables, texts=texts, numbers=numbers)
    return read_tracks(grid, roles, unit, source, timezone, options)


def _track_columns(
    headings: Sequence[str], roles: Mapping[str, int], options: ReadOptions
) -> tuple[set[int], list[int]]:
    """The positions of those to read as text, and as numbers. No other is needed."""
    numbers = [roles[role] for role in NUMBER_ROLES if role in roles]
    wanted = options.headings.values()
    timed = [at for at, heading in enumerate(headings) if is_about_time(heading) or heading in wanted]
    return {*roles.values(), *timed} - {*numbers}, numbers


def _counts(
    grid: Grid, source: str, timezone: tzinfo, options: ReadOptions, known: KnownPlaces
) -> Recording | None:
    keep_wanted(grid, options)
    return read_counts(grid, source, timezone, options, known)


def _usable(recording: Recording) -> Recording:
    rejections = tuple(
        replace(one, cause=one.cause.replace("give printable text, in UTF-8", _NOT_UTF8))
        if "\ufffd" in one.cause
        else one
        for one in recording.rejections
    )
    if not len(recording) and (faults := [one for one in rejections if one.rows]):
        raise InputError(f"{faults[0]}. No row of the file can be used")
    return replace(recording, rejections=rejections)
