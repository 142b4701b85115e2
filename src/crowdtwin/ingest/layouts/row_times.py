"""Find the columns that say when a row was measured, in one cell or spread over several, and read them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.dates import (
    MONTHS,
    NO_DATE_ORDER,
    DateOrder,
    date_order,
    folded,
    is_range,
    read_date,
    read_time_of_day,
)
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.grid import Content, Grid, TextColumn, combined
from crowdtwin.ingest.layouts.headings import is_about_time, says
from crowdtwin.ingest.layouts.timezones import zone_of_column, zone_of_headings
from crowdtwin.ingest.read_options import ReadOptions, option
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, SECOND, TimeReader

Edge = Literal["start", "end"]
Times = NDArray[np.int64]

# The numbers below are chosen, not fitted.
_MOST = 0.9  # of a column's cells, which then give its form
_DATED_SECONDS = 1e8  # smaller numbers are in the first years after 1970, so they count from something else
_MILLISECONDS = (3e11, 7e12)  # of the years 1980 and 2190
_DAY_NUMBERS = (36_526, 73_051)  # of the years 2000 and 2100, in a spreadsheet
_DAY_ROUNDING = 0.05  # s: over half a millionth of a day
_MAX_OFFSETS = 3  # that one file's times have; more are the ends of ranges

_EDGES: dict[str, Edge] = {"start": "start", "end": "end"}
_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001  (a spreadsheet's days are local)
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-4])?([0-5]\d)?([0-5]\d)?")
_PADDED_CLOCK = re.compile(r"([01]\d|2[0-4])([0-5]\d)([0-5]\d)?")
_ENDS_IN_CLOCK = re.compile(r"(.*\d:\d\d(?: ?[ap]m)?)(?: (?:[-–]|to) (.*)|[-–](\d\d?:\d\d))", re.IGNORECASE)
_TWELVE_HOURS = re.compile(r"(0?[1-9]|1[0-2])(:\d\d){0,2}")
_SECONDS = frozenset({"time", "timestamp", "t", "ts", "seconds", "sec", "zeit", "temps", "epoch", "unix"})


@dataclass(frozen=True)
class RowTimes:
    """[row] in microseconds since the epoch; NEVER in a rejected row."""

    time: Times
    start: Times | None  # if the rows give both edges of their intervals; `time` is then the end
    stamp: Edge | None  # which edge `time` is, if the columns show it
    reader: TimeReader
    headings: list[str]  # that were used


@dataclass(frozen=True)
class _Stamp:
    """A moment for each row: `date` alone, or with the time of day in `clock`."""

    date: TextColumn
    clock: TextColumn | None
    headings: list[str]
    edge: Edge | None = None

    @property
    def variety(self) -> int:
        return len(self.date.present) * (len(self.clock.present) if self.clock else 1)


def read_times(
    grid: Grid,
    given: Mapping[str, str],
    timezone: tzinfo,
    options: ReadOptions,
    *,
    is_tracks: bool = False,
    zones: TextColumn | None = None,
) -> RowTimes | None:
    """The rows' times, or None if no column gives any. Rows without one are rejected. Raises InputError.

    Args:
        grid: the table.
        given: the headings that are known, by role.
        timezone: of times without an offset.
        options: the order of dates.
        is_tracks: small numbers are then seconds, and never hours.
        zones: the table's column of timezones, for times that state none.
    """
    stamps = _stamps(grid, given, options, is_tracks)
    if not stamps:
        return None
    first = max(stamps.values(), key=lambda stamp: stamp.variety)
    paired = [stamp for stamp in stamps.values() if 2 * stamp.variety >= first.variety or "start" in given]
    if is_tracks or len(paired) < 2:
        paired = [first]
    used = list(dict.fromkeys(heading for stamp in paired for heading in stamp.headings))
    if not options.timezone:
        if stated := zone_of_headings(used, timezone):
            timezone = stated
        elif zones and any(map(_lacks_offset, paired)):
            timezone = zone_of_column(grid, zones, timezone)
    order = options.dates or date_order(
        [*(cell for stamp in paired for cell in stamp.date.present), *_hours_seen(paired[0])]
    )
    reader = TimeReader(timezone, lambda: order)

    def read(stamp: _Stamp, is_optional: bool = False) -> Times:
        cells = combined([stamp.date, stamp.clock], "{}\n{}".format) if stamp.clock else stamp.date
        return grid.parse(cells, _reading(stamp, reader, order, is_optional), NEVER)

    times = read(paired[-1])
    start = read(paired[0], "start" in given) if len(paired) > 1 else None
    if unordered := [one for one in grid.rejections if NO_DATE_ORDER in one.cause]:
        cause = f"{unordered[0].place}: {unordered[0].cause.rpartition(': ')[0]}"
        raise InputError(f"{grid.name}, {cause}. Give {option('dates', 'dmy', 'mdy')}")
    if start is None:
        return RowTimes(times, None, first.edge, reader, used)
    if paired[0].date.heading == paired[-1].date.heading:  # 23:00 to 00:00 of one date
        times = np.where((times <= start) & grid.valid, times + DAY, times)
    return RowTimes(times if "time" in given else _closed(start, times), start, "end", reader, used)


def _lacks_offset(stamp: _Stamp) -> bool:
    def is_local(cell: str) -> bool:
        try:
            return read_date(cell, lambda: date_order([cell]) or "dmy").tzinfo is None
        except ValueError:  # such as seconds since 1970
            return False

    return stamp.clock is not None or any(map(is_local, set(stamp.date.sample)))


def _stamps(grid: Grid, given: Mapping[str, str], options: ReadOptions, is_tracks: bool) -> dict[str, _Stamp]:
    """Those of the start of a row's interval, of no stated edge and of its end, in this order."""
    roles = {grid.column(heading).heading: role for role, heading in given.items()}
    chosen = bool(options.date or options.time or options.start or options.end)
    groups: dict[str, list[TextColumn]] = {"start": [], "": [], "end": []}
    for column in grid.columns:
        role = roles.get(column.heading)
        if role in ("start", "end", "date", "time"):
            groups[role if role in groups else ""].insert(0, column)
        elif role is None and (is_about_time(column.heading) or column.content is Content.DATES):
            edge = _edge_of(column.heading)
            # Beside chosen columns, others only supply the half that those lack.
            if not (chosen and (edge or (options.date and options.time))) and not (edge and "time" in given):
                groups[edge].append(column)
    if options.time and _dated(grid.column(options.time), is_tracks) and not options.date:
        groups[""] = groups[""][:1]
    dates = {edge: [d for one in group if (d := _dated(one, is_tracks))] for edge, group in groups.items()}
    dates[""] = dates[""] or _from_parts(groups[""])
    stamps = {}
    for edge, group in groups.items():
        best = max(dates[edge] or dates[""] or dates["start"], key=lambda one: len(one.present), default=None)
        clock = _clock(group, is_tracks, grid) if best and not _has_hours(best) else None
        if best and clock:
            stamps[edge] = replace(clock, date=best, headings=[best.heading, *clock.headings])
        elif best and dates[edge]:
            starts, is_ranges = _starts_of_ranges(best)
            stamps[edge] = _Stamp(starts, None, [best.heading], "start" if is_ranges else None)
    stamps = {edge: replace(one, edge=_EDGES.get(edge, one.edge)) for edge, one in stamps.items()}
    if any(stamp.clock for edge, stamp in stamps.items() if edge) and "" in stamps and not stamps[""].clock:
        del stamps[""]
    seconds = _seconds(grid, groups[""], roles, has_date=bool(stamps), is_tracks=is_tracks)
    if seconds and all(seconds.variety > stamp.variety for stamp in stamps.values()):
        first = {"start": _Stamp(grid.column(given["start"]), None, ["start"])} if "start" in given else {}
        return first | {"": seconds}
    return stamps


def _edge_of(heading: str) -> str:
    return "start" if says(heading, headings.START) else "end" if says(heading, headings.END) else ""


def _seconds(
    grid: Grid, group: Sequence[TextColumn], roles: Mapping[str, str], *, has_date: bool, is_tracks: bool
) -> _Stamp | None:
    """A column of seconds from any start. Beside a date it is more likely a time of day, which was tried."""
    timed = [one for one in group if roles.get(one.heading) == "time" or says(one.heading, _SECONDS)]
    plain = [one for one in timed if one.content is not Content.CLOCKS and not _dated(one, is_tracks)]
    if not plain or (has_date and not is_tracks):
        return None
    days = [one for one in grid.columns if one is not plain[0] and says(one.heading, headings.DATE)]
    if days and not is_tracks and max(_numbers(plain[0]), default=0) <= 2400:
        raise InputError(
            f"{grid.name}: {quoted(plain[0].heading)} holds times of day, but {quoted(days[0].heading)} "
            "no dates: give each row its date, such as 2025-03-31"
        )
    return _Stamp(plain[0], None, [plain[0].heading])


def _numbers(column: TextColumn) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in column.sample if re.fullmatch(r"\d+([.,]\d+)?", cell)]


def _mostly(column: TextColumn, holds: Callable[[str], object]) -> bool:
    return sum(bool(holds(cell)) for cell in column.sample) >= max(_MOST * len(column.sample), 1)


def _dated(column: TextColumn, is_tracks: bool) -> TextColumn | None:
    """The column, if it holds dates, in a form that `TimeReader` reads."""
    if column.content is not Content.NUMBERS:
        return column if column.content is Content.DATES else None
    if not (numbers := _numbers(column)):
        return None
    middle = float(np.median(numbers))
    if _mostly(column, _COMPACT.fullmatch):
        return column.rewritten(_from_compact)
    if _MILLISECONDS[0] < middle < _MILLISECONDS[1]:
        return _rewritten_numbers(column, lambda number: f"{number / 1000:.6f}")
    if not is_tracks and _are_day_numbers(np.array(numbers), says(column.heading, headings.DATE)):
        return _rewritten_numbers(
            column, lambda days: str(_DAY_ZERO + timedelta(seconds=round(days * (DAY // SECOND))))
        )
    return column if middle >= _DATED_SECONDS else None


def _are_day_numbers(days: NDArray[np.float64], is_headed_date: bool) -> bool:
    """Whether numbers make whole seconds when taken for days, and not even milliseconds as they stand."""
    seconds = days * (DAY // SECOND)
    is_recent = ((days >= _DAY_NUMBERS[0]) & (days < _DAY_NUMBERS[1])).mean() >= _MOST
    is_fine = (abs(seconds - seconds.round()) < _DAY_ROUNDING).all() and (days.round(3) != days).any()
    return bool(is_recent and (is_headed_date or is_fine))


def _rewritten_numbers(column: TextColumn, rewrite: Callable[[float], str]) -> TextColumn:
    def rewritten(cell: str) -> str:
        try:
            return rewrite(float(cell.replace(",", ".")))
        except (ValueError, OverflowError):
            return cell

    return column.rewritten(rewritten)


def _from_compact(cell: str) -> str:
    if parts := _COMPACT.fullmatch(cell):
        return "{}-{}-{} {}:{}:{}".format(*parts.groups("00"))
    return cell and f"{cell}?"  # or it would pass for seconds


def _from_parts(group: Sequence[TextColumn]) -> list[TextColumn]:
    """Dates from a column each for the year, the month and any day."""
    years, months, days = (
        [one for one in group if says(one.heading, words)]
        for words in (headings.YEAR, headings.MONTH, headings.DATE)
    )
    days = [one for one in days if one.content is Content.NUMBERS]
    months = [one for one in months if one not in days]
    if not (years and months):
        return []

    def join(year: str, month: str, day: str = "1") -> str:
        return f"{year}-{MONTHS.get(folded(month).rstrip('.'), month)}-{day}"

    return [combined([years[0], months[0], *days[:1]], join)]


def _has_hours(dates: TextColumn) -> bool:
    def has_hour(cell: str) -> bool:
        try:
            return read_date(cell, lambda: date_order([cell]) or "dmy").time() != time()
        except ValueError:
            return cell[:1].isdigit() and (":" in cell or cell.replace(".", "", 1).isdigit())

    return any(map(has_hour, set(dates.sample)))


def _hours_seen(stamp: _Stamp) -> list[str]:
    """A date with a time of day, by which `date_order` knows that the rows are not monthly."""
    has_hours = stamp.clock and len(stamp.clock.present) > 1
    return [f"{cell} 1:00" for cell in stamp.date.present[:1] if has_hours]


def _starts_of_ranges(dates: TextColumn) -> tuple[TextColumn, bool]:
    """`2025-03-31 08:00-09:00` might also be a time with an offset, but not for many different ends."""
    found = [parts for cell in dates.sample if (parts := _ENDS_IN_CLOCK.fullmatch(cell))]
    if not any(parts[2] for parts in found) and len({parts[3] for parts in found}) <= _MAX_OFFSETS:
        return dates, False
    return dates.rewritten(lambda cell: _ENDS_IN_CLOCK.sub(r"\1", cell)), True


def _clock(group: Sequence[TextColumn], is_tracks: bool, grid: Grid) -> _Stamp | None:
    """The column with the time of day, in a form that `read_time_of_day` reads. Its `date` is to be set."""
    written = [one for one in group if one.content is Content.CLOCKS]
    numeric = [
        one
        for one in group
        if one.content is Content.NUMBERS
        and says(one.heading, headings.HOUR | headings.TIME)
        and not _dated(one, is_tracks)
        and not (is_tracks and says(one.heading, _SECONDS))
    ]
    if not (written or numeric):
        return None
    clock = max(written or numeric, key=lambda one: len(one.present))
    edge: Edge | None = "start" if _mostly(clock, is_range) or says(clock.heading, headings.HOUR) else None
    halves = [one for one in grid.columns if one.sample and {*map(str.lower, one.sample)} <= {"am", "pm"}]
    if halves and all(map(_TWELVE_HOURS.fullmatch, clock.sample)):
        joined = combined([clock, halves[0]], "{} {}".format)
        return _Stamp(joined, joined, [clock.heading, halves[0].heading], edge)
    if written:
        edge = "end" if any(cell.startswith("24") for cell in clock.present) else edge
        return _Stamp(clock, clock, [clock.heading], edge)
    minutes = [one for one in group if one is not clock and says(one.heading, headings.MINUTE)][:1]
    if minutes:
        joined = combined([clock, *minutes], lambda hour, minute: f"{hour}:{minute.zfill(2)}")
        return _Stamp(joined, joined, [clock.heading, minutes[0].heading])
    clock, shown = _from_numbers(clock, grid)
    return _Stamp(clock, clock, [clock.heading], shown or edge)


def _from_numbers(clock: TextColumn, grid: Grid) -> tuple[TextColumn, Edge | None]:
    """Times of day from hours, from digits as in 0830, or from fractions of a day."""
    numbers = _numbers(clock)
    if all(number <= 24 for number in numbers) and _mostly(clock, re.compile(r"\d\d?([.,]0+)?").fullmatch):
        is_ending = "24" in clock.present and "0" not in clock.present
        return clock.rewritten(lambda cell: re.sub(r"[.,]0+$", "", cell)), "end" if is_ending else "start"
    if all(number <= 1 for number in numbers):
        return _rewritten_numbers(clock, lambda day: str(timedelta(seconds=round(day * 86_400)))), None
    if _mostly(clock, re.compile(r"\d\d?\.[0-5]\d").fullmatch):
        return clock, None
    width = 6 if max(map(len, clock.sample)) > 4 else 4
    padded = clock.rewritten(lambda cell: cell and cell.zfill(width))
    if not _mostly(padded, _PADDED_CLOCK.fullmatch):
        raise InputError(
            f"{grid.name}: {quoted(clock.heading)} holds numbers such as {quoted(clock.present[-1])}, "
            f"which are no times of day. Write them like 14:05, or give {option('time', 'HEADING')}"
        )
    return padded.rewritten(lambda cell: re.sub(r"(?<=\d\d)(\d\d)(?=(\d\d)?$)", r":\1", cell)), None


def _reading(
    stamp: _Stamp, reader: TimeReader, order: DateOrder | None, is_optional: bool
) -> Callable[[str], int]:
    heading = " and ".join(stamp.headings)

    def read(cell: str) -> int:
        if not cell.strip():
            if is_optional:
                return NEVER
            raise ValueError(f"{heading} is missing")
        try:
            if stamp.clock is None:
                return reader(cell)
            day, _, clock = cell.rpartition("\n")
            return reader.place(
                datetime.combine(read_date(day, lambda: order), time()) + read_time_of_day(clock)
            )
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{heading} is {quoted(' '.join(cell.split()))}: {error}") from None

    return read


def _closed(start: Times, end: Times) -> Times:
    """An interval that is written as 08:00 to 08:59, or to 08:59:59, ends at 09:00."""
    for unit, whole in ((SECOND, MINUTE), (MINUTE, 5 * MINUTE)):
        is_short = (end - start + unit) % whole == 0
        if len(end) and is_short.mean() >= _MOST:
            return np.where(is_short, end + unit, end)
    return end
