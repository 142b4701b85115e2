"""Split a table as people save it: any separator and letter case, title rows, gaps and bad rows."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import Arrays, CellReader, Column, Faults, column_name, misspellings, without
from crowdtwin.ingest.dates import DateOrder, date_order
from crowdtwin.ingest.errors import InputError, nearest, quoted
from crowdtwin.ingest.forms import best_fit
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.table_files import MAX_TITLE_LINES, TablePart, table_parts
from crowdtwin.ingest.times import TimeReader

SEPARATORS = ",;\t| "

# The numbers below are chosen, not fitted.
MAX_LINE = 2**24  # characters
_BLOCK = 2**15  # characters read at once: few enough for their cells to stay in the processor's cache


class MissingHeaderError(InputError):
    """A file has none of the sets of columns that it was read for."""


class RowBlock(NamedTuple):
    """Consecutive rows, in columns."""

    lines: NDArray[np.int64]
    columns: Sequence[Sequence[str]]
    row_at: Callable[[int], list[str]]
    faults: Faults  # of the rows that could not be split


@dataclass(frozen=True, kw_only=True)
class HeadedTable:
    """The rows under one line of a file, with that line as their header."""

    part: TablePart
    line: int  # from 1; 0 for a table without a header
    separator: str
    headings: list[str]

    @cached_property
    def names(self) -> list[str]:
        return list(map(column_name, self.headings))

    def is_filler(self, row: list[str]) -> bool:
        """Whether a row is empty, or the header again where two files were joined."""
        return not "".join(row).strip() or [column_name(cell.lstrip("\ufeff")) for cell in row] == self.names

    def blocks(self) -> Iterator[RowBlock]:
        """The last one is empty. Raises InputError."""
        first = self.line + 1
        with self.part.open() as file:
            for _ in islice(file, self.line):
                pass
            while True:
                text = file.read(_BLOCK)
                if len(rest := file.readline(MAX_LINE)) == MAX_LINE:
                    raise InputError(f"{self.part.path} has a line of over {MAX_LINE:,} characters")
                text += rest
                if block := _plain_block(text, first, self):
                    first += len(block.lines)
                else:
                    texts = io.StringIO(text).readlines()
                    block = _any_block(texts, first, self, file)
                    first += len(texts)
                yield block
                if not text:
                    return


def split_line(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]


def possible_tables(parts: Iterable[TablePart]) -> Iterator[HeadedTable]:
    """Each line near the top as the header, with each separator."""
    for part in parts:
        for line, text in enumerate(part.top[: MAX_TITLE_LINES + 1], 1):
            for separator in "," if part.is_sheet else SEPARATORS:
                if len(headings := split_line(text.lstrip("\ufeff"), separator)) > 1 or separator == ",":
                    yield HeadedTable(part=part, line=line, separator=separator, headings=headings)


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A file's valid rows, in its own order. An optional column that the file lacks is not in `arrays`."""

    name: str
    headings: tuple[str, ...]  # of all its columns, read or not
    arrays: Arrays
    lines: NDArray[np.int64]  # each row's line in the file
    rejections: tuple[Rejection, ...]
    times: TimeReader
    unit: str = "line"  # what `lines` count

    def reject(self, faults: Faults) -> list[Rejection]:
        """Rejections for rows, by index, in which the caller has found a fault."""
        return [_rejection(self.name, self.lines[row], faults[row], self.unit) for row in sorted(faults)]


def read_sheet(path: Path, columns: Sequence[Column], *, timezone: tzinfo) -> Sheet:
    """Read a table with fixed headings into an array for each column.

    Args:
        path: a CSV file, which may be compressed, or a workbook.
        columns: those that it may have. Others are ignored.
        timezone: of times without an offset.

    Raises:
        InputError: the file cannot be read, or lacks a required column.
    """
    parts = table_parts(path)
    required = {column.name for column in columns if column.required}
    table = next((table for table in possible_tables(parts) if required <= set(table.names)), None)
    if table is None:
        raise MissingHeaderError(f"{path}{why_no_header(parts, [columns])}")
    check_unique(table.names, columns, f"{path}, line {table.line}")
    times = TimeReader(timezone, cache(partial(_date_order, table.part)))
    cells = CellReader(times, continental=table.separator == ";")
    places = {column: table.names.index(column.name) for column in columns if column.name in table.names}
    pieces: dict[str, list[NDArray[Any]]] = {}
    rejections: list[Rejection] = []
    for lines, block, row_at, faults in table.blocks():
        arrays, unreadable = cells.read({column: block[place] for column, place in places.items()})
        faults = unreadable | faults
        rejections += [
            _rejection(path.name, lines[row], faults[row])
            for row in sorted(faults)
            if not table.is_filler(row_at(row))
        ]
        for name, array in without(arrays | {"": lines}, faults).items():
            pieces.setdefault(name, []).append(array)
    rejections += [
        Rejection(source=path.name, place=f"line {table.line}", cause=f"the column {remark}", rows=0)
        for remark in misspellings(table.names, columns)
    ]
    arrays = {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
    lines = arrays.pop("")
    return Sheet(
        name=path.name,
        headings=tuple(table.names),
        arrays=arrays,
        lines=lines,
        rejections=tuple(rejections),
        times=times,
    )


def check_unique(names: Sequence[str], columns: Iterable[Column], place: str) -> None:
    """Raise InputError if one of the columns is there twice."""
    for column in columns:
        if names.count(column.name) > 1:
            raise InputError(f"{place}: two columns are named {column.name}: rename one")


def why_no_header(parts: Sequence[TablePart], choices: Sequence[Sequence[Column]]) -> str:
    """The end of a message, after the file's name, for one that has none of the sets of columns."""
    wanted = " or ".join(",".join(c.name for c in columns if c.required) for columns in choices)

    def fitting(table: HeadedTable) -> int:
        return sum(column.name in table.names for column in choices[best_fit(table.names, choices)[0]])

    closest = max(possible_tables(parts), key=fitting, default=None)
    if closest is None or not fitting(closest) or not (lacks := best_fit(closest.names, choices)[1]):
        return f": no header was found. Give a workbook, or a CSV file in UTF-8, with the columns {wanted}"
    guess = nearest(lacks[0], closest.names)
    hint = f" (is it {quoted(guess)}?)" if guess else ""
    return f", line {closest.line}: the header has no column {lacks[0]}{hint}. Give {wanted}"


def _date_order(part: TablePart) -> DateOrder | None:
    with part.open() as file:
        return date_order(file)


def _plain_block(text: str, first: int, table: HeadedTable) -> RowBlock | None:
    """Full rows without quotes or padding are split at one go, which is four times as fast."""
    separator = table.separator
    stride = len(table.headings) + 1  # each line's end becomes a cell, by which its length is checked
    rows = text.count("\n")
    text = text.replace("\n", f"{separator}\n{separator}")
    if '"' in text or f"{separator} " in text or text.startswith(" ") or len(text) > csv.field_size_limit():
        return None
    cells = text.split(separator)
    if cells.pop() or len(cells) != rows * stride or cells[stride - 1 :: stride].count("\n") != rows:
        return None
    columns = [cells[place::stride] for place in range(stride - 1)]
    return RowBlock(first + np.arange(rows), columns, lambda row: [one[row] for one in columns], {})


def _any_block(texts: list[str], first: int, table: HeadedTable, file: TextIO) -> RowBlock:
    split = partial(csv.reader, delimiter=table.separator, skipinitialspace=True, strict=True)
    try:
        rows = list(split(texts))
    except csv.Error:
        rows = []
    starts: Sequence[int] = range(len(rows))
    faults: Faults = {}
    if len(rows) != len(texts):
        starts, rows, faults = _split_quoted(texts, file, split)
    return RowBlock(
        first + np.array(starts, np.int64),
        _columns(rows, len(table.headings), faults),
        rows.__getitem__,
        faults,
    )


def _split_quoted(
    texts: list[str], file: TextIO, split: partial[Any]
) -> tuple[list[int], list[list[str]], Faults]:
    """Let a quoted cell span lines, adding to `texts` if need be, while a stray quote costs only its line."""

    def from_line(index: int) -> Iterator[str]:
        yield from (texts[later] for later in range(index, len(texts)))
        while text := file.readline():
            texts.append(text)
            yield text

    starts: list[int] = []
    rows: list[list[str]] = []
    faults: Faults = {}
    at = 0
    while at < len(texts):
        starts.append(at)
        reader = split(from_line(at))
        try:
            rows.append(next(reader))
            at += reader.line_num
        except csv.Error:
            faults[len(rows)] = "a quotation mark is out of place, or a cell is far too long"
            rows.append([texts[at]])
            at += 1
    return starts, rows, faults


def _columns(rows: list[list[str]], width: int, faults: Faults) -> list[tuple[str, ...]]:
    """Rows turned into columns. Short rows are filled with blanks, and long ones added to `faults`."""
    if set(map(len, rows)) != {width}:
        for index, row in enumerate(rows):
            if "".join(row[width:]).strip():
                faults[index] = f"it has {len(row)} cells, and the header {width}"
        rows = [(row + [""] * width)[:width] for row in rows]
    return list(zip(*rows, strict=True)) or [()] * width


def _rejection(name: str, line: int, cause: str, unit: str = "line") -> Rejection:
    return Rejection(source=name, place=f"{unit} {line}", cause=cause)
