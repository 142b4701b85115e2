"""Find the header of a table of tracks or counts, under any title lines and in any words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, islice, takewhile, zip_longest

from crowdtwin.ingest.columns import column_name
from crowdtwin.ingest.csv_reader import HeadedTable, possible_tables, split_line
from crowdtwin.ingest.forms import DOOR_COUNTS, ZONE_LEVELS
from crowdtwin.ingest.layouts.grid import Content, content_of
from crowdtwin.ingest.layouts.headings import is_about_time, mentions_time
from crowdtwin.ingest.layouts.tracks import track_roles
from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.ingest.table_files import TablePart

# The numbers below are chosen, not fitted.
_ROWS_JUDGED = 10  # under a line, to see whether it is their header
_MAX_STRAY_ROWS = 2  # of those, such as units or a bad row
_CELLS_JUDGED = 40
_MIN_TIMED_HEADINGS = 3

_OWN = [{"time", *(c.name for c in form.columns if c.required)} for form in (DOOR_COUNTS, ZONE_LEVELS)]
_content = lru_cache(2**12)(content_of)


def find_table(part: TablePart, options: ReadOptions) -> HeadedTable | None:
    """The first line with known headings or else the one over the most rows that have a time and a number."""
    named = set(map(column_name, options.headings.values()))
    tables = []
    for table in possible_tables([part]):
        if any(names <= set(table.names) for names in _OWN) or track_roles(table.headings, options):
            return table
        if len(named) > 1 and named <= set(table.names):
            return _with_line_above(table)
        tables.append(table)
    tables = [table for table in tables if len(table.headings) > 1 and table.separator != " "]
    scored = [(_score(table, options), table) for table in tables]
    score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    if best and score:
        return _with_line_above(best)
    return next((_headless(table) for table in tables if table.line == 1 and _starts_with_date(table)), None)


def rows_under(table: HeadedTable) -> Iterator[list[str]]:
    """The first few that are not empty."""
    rows = (split_line(text, table.separator) for text in table.part.top[table.line :])
    return islice(filter(any, rows), _ROWS_JUDGED)


def _score(table: HeadedTable, options: ReadOptions) -> int:
    headings = table.headings[:_CELLS_JUDGED]
    kinds = Counter(map(_content, headings))
    is_pivot = kinds[Content.DATES] >= _MIN_TIMED_HEADINGS
    numbers = [int(cell) for cell in headings if cell.isdecimal() and len(cell) < 9]
    is_numbered = numbers == sorted(set(numbers)) and len(numbers) == kinds[Content.NUMBERS]
    if not is_pivot and (kinds[Content.DATES] or not kinds[Content.TEXT] or not is_numbered):
        return 0
    named = options.headings.values()
    timed = [at for at, heading in enumerate(headings) if is_about_time(heading) or heading in named]
    dated = [
        at for at, heading in enumerate(headings) if not (at and headings[at - 1]) or mentions_time(heading)
    ]

    def fits(row: Sequence[str]) -> bool:
        cells = [_content(cell) for cell in row[: len(headings)]] + [Content.NOTHING] * len(headings)
        is_timed = any(cells[at] is Content.DATES for at in dated)
        is_timed = is_timed or any(cells[at] in (Content.DATES, Content.NUMBERS) for at in timed)
        is_timed = is_timed or (is_pivot and Content.NUMBERS in cells)
        return is_timed and not any(row[len(table.headings) :])

    rows = list(rows_under(table))
    strays = accumulate(not fits(row) for row in rows)
    judged = list(takewhile(lambda count: count <= _MAX_STRAY_ROWS, strays))
    fitting = len(judged) - max(judged, default=0)
    if not fitting:
        return 0
    # A line of titles over the true header has fewer cells, or one more stray row under it.
    return (sum(map(bool, table.headings)) + len(table.headings)) * fitting * (1 + fits(rows[0]))


def _with_line_above(table: HeadedTable) -> HeadedTable:
    """Where headings repeat, as In, Out, In, Out, merged cells in the line above tell them apart."""
    headings = table.headings
    uses = Counter(headings)
    if table.line > 1 and any(count > 1 for heading, count in uses.items() if heading):
        above = split_line(table.part.top[table.line - 2], table.separator)[: len(headings)]
        above += [""] * (len(headings) - len(above))
        spread: Iterator[str] = accumulate(above, lambda before, cell: cell or before)
        headings = [
            f"{wide} {heading}".strip() if heading and uses[heading] > 1 else heading or own
            for heading, own, wide in zip_longest(headings, above, spread)
        ]
    return replace(table, headings=[heading or f"column {at}" for at, heading in enumerate(headings, 1)])


def _starts_with_date(table: HeadedTable) -> bool:
    kinds = list(map(_content, table.headings[:_CELLS_JUDGED]))
    return Content.DATES in kinds[:2] and Content.NUMBERS in kinds


def _headless(table: HeadedTable) -> HeadedTable:
    names = {Content.DATES: "date", Content.CLOCKS: "time"}
    kinds = list(map(_content, table.headings))
    if kinds.count(Content.NUMBERS) == 1:
        names[Content.NUMBERS] = "count"
    if kinds.count(Content.TEXT) == 1:
        names[Content.TEXT] = "name"
    headings = [names.pop(kind, f"column {at}") for at, kind in enumerate(kinds, 1)]
    return replace(table, line=0, headings=headings)
