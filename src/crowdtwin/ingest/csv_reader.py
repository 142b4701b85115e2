"""Read a CSV file as people save it: any separator and letter case, title rows, gaps and bad rows."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache, partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import Arrays, CellReader, Column, Faults, column_name, misspellings, without
from crowdtwin.ingest.dates import day_comes_first
from crowdtwin.ingest.errors import InputError, nearest, quoted
from crowdtwin.ingest.forms import best_fit
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import TimeReader

# The numbers below are chosen, not fitted.
MAX_TITLE_LINES = 50

SEPARATORS = ",;\t|"

Row = TypeVar("Row")
Header = TypeVar("Header")

_MAX_HEADER = 2**16  # characters
_BLOCK = 2**15  # characters read at once: few enough for their cells to stay in the processor's cache


class MissingHeaderError(InputError):
    """A file has none of the sets of columns that it was read for."""


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A file's valid rows, in its own order. An optional column that the file lacks is not in `arrays`."""

    name: str
    choice: int  # which of the offered sets of columns the header has
    headings: tuple[str, ...]  # of all its columns, read or not
    arrays: Arrays
    lines: NDArray[np.int64]  # each row's line in the file
    rejections: tuple[Rejection, ...]
    times: TimeReader

    def reject(self, faults: Faults) -> list[Rejection]:
        """Rejections for rows, by index, in which the caller has found a fault."""
        return [_rejection(self.name, self.lines[row], faults[row]) for row in sorted(faults)]


def read_sheet(path: Path, *choices: Sequence[Column], timezone: tzinfo) -> Sheet:
    """Read a CSV file into an array for each column.

    Args:
        path: the file.
        choices: the sets of columns that it may have. Other columns are ignored.
        timezone: of times without an offset.

    Raises:
        InputError: the file cannot be read, or has none of the sets.
    """
    times = TimeReader(timezone, cache(partial(_day_comes_first, path)))
    with _open(path) as file:
        header = _read_header(path, file, choices)
        cells = CellReader(times, continental=header.separator == ";")
        places = header.places_of(choices[header.choice])
        parts: dict[str, list[NDArray[Any]]] = {}
        rejections: list[Rejection] = []
        for lines, columns, row_at, faults in _blocks(file, header):
            arrays, unreadable = cells.read({column: columns[place] for column, place in places.items()})
            faults = unreadable | faults
            rejections += [
                _rejection(path.name, lines[row], faults[row])
                for row in sorted(faults)
                if not header.is_filler(row_at(row))
            ]
            for name, array in without(arrays | {"": lines}, faults).items():
                parts.setdefault(name, []).append(array)
    rejections += [
        Rejection(source=path.name, place=f"line {header.line}", cause=f"the column {remark}", rows=0)
        for remark in misspellings(header.names, choices[header.choice])
    ]
    arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    lines = arrays.pop("")
    return Sheet(
        name=path.name,
        choice=header.choice,
        headings=tuple(header.names),
        arrays=arrays,
        lines=lines,
        rejections=tuple(rejections),
        times=times,
    )


@dataclass(frozen=True, kw_only=True)
class _Header:
    line: int
    separator: str
    names: list[str]
    choice: int
    lacks: list[str]

    def places_of(self, columns: Sequence[Column]) -> dict[Column, int]:
        return {column: self.names.index(column.name) for column in columns if column.name in self.names}

    def is_filler(self, row: list[str]) -> bool:
        """Whether a row is empty, or the header again where two files were joined."""
        return not "".join(row).strip() or [column_name(cell.lstrip("\ufeff")) for cell in row] == self.names


class _Block(NamedTuple):
    lines: NDArray[np.int64]
    columns: Sequence[Sequence[str]]
    row_at: Callable[[int], list[str]]
    faults: Faults  # of the rows that could not be split


def _open(path: Path) -> TextIO:
    try:
        return path.open(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _day_comes_first(path: Path) -> bool | None:
    with _open(path) as file:
        return day_comes_first(file)


def find_header(rows: Iterable[Row], recognise: Callable[[int, Row], Header | None]) -> Header | None:
    """Search the top of a table for its header, passing over title rows.

    Args:
        rows: the table's lines or rows of cells. None after the header is consumed.
        recognise: given a row's index and the row, the header that it is, or None.
    """
    candidates = enumerate(islice(rows, MAX_TITLE_LINES + 1))
    return next(filter(None, (recognise(index, row) for index, row in candidates)), None)


def _read_header(path: Path, file: TextIO, choices: Sequence[Sequence[Column]]) -> _Header:
    tried = []

    def recognise(index: int, text: str) -> _Header | None:
        for separator in f"{SEPARATORS} ":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            names = list(map(column_name, cells))
            choice, lacks = best_fit(names, choices)
            header = _Header(line=index + 1, separator=separator, names=names, choice=choice, lacks=lacks)
            if not lacks:
                return header
            tried.append(header)
        return None

    header = find_header(map(file.readline, repeat(_MAX_HEADER)), recognise)
    if header is None:
        raise MissingHeaderError(f"{path}{_why_no_header(tried, choices)}")
    for column in choices[header.choice]:
        if header.names.count(column.name) > 1:
            raise InputError(f"{path}, line {header.line}: two columns are named {column.name}: rename one")
    return header


def _why_no_header(tried: list[_Header], choices: Sequence[Sequence[Column]]) -> str:
    wanted = " or ".join(",".join(c.name for c in columns if c.required) for columns in choices)
    closest = max(tried, key=lambda header: len(header.places_of(choices[header.choice])))
    if not closest.places_of(choices[closest.choice]):
        return f": no header was found. Give a CSV file in UTF-8 with the columns {wanted}"
    guess = nearest(closest.lacks[0], closest.names)
    hint = f" (is it {quoted(guess)}?)" if guess else ""
    return f", line {closest.line}: the header has no column {closest.lacks[0]}{hint}. Give {wanted}"


def _blocks(file: TextIO, header: _Header) -> Iterator[_Block]:
    """The last one is empty."""
    first = header.line + 1
    while True:
        texts = file.readlines(_BLOCK)
        yield _plain_block(texts, first, header) or _any_block(texts, first, header, file)
        if not texts:
            return
        first += len(texts)


def _plain_block(texts: list[str], first: int, header: _Header) -> _Block | None:
    """Full rows without quotes or padding are split at one go, which is four times as fast."""
    separator = header.separator
    width = len(header.names)
    text = separator + "".join(texts).removesuffix("\n").replace("\n", separator)
    if '"' in text or f"{separator} " in text or len(text) > csv.field_size_limit():
        return None
    if set(map(str.count, texts, repeat(separator))) != {width - 1}:
        return None
    cells = text.split(separator)[1:]
    columns = [cells[place::width] for place in range(width)]
    return _Block(first + np.arange(len(texts)), columns, lambda row: [one[row] for one in columns], {})


def _any_block(texts: list[str], first: int, header: _Header, file: TextIO) -> _Block:
    split = partial(csv.reader, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        rows = list(split(texts))
    except csv.Error:
        rows = []
    starts: Sequence[int] = range(len(rows))
    faults: Faults = {}
    if len(rows) != len(texts):
        starts, rows, faults = _split_quoted(texts, file, split)
    return _Block(
        first + np.array(starts, np.int64),
        _columns(rows, len(header.names), faults),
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


def _rejection(name: str, line: int, cause: str) -> Rejection:
    return Rejection(source=name, place=f"line {line}", cause=cause)
