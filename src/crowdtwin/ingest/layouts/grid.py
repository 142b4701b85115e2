"""A whole table in memory. Each column keeps its distinct cells once, so that each is parsed once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from enum import Enum, auto
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.ingest.columns import MAX_NUMBER, CellReader, Column, ColumnType, Faults, column_name
from crowdtwin.ingest.csv_reader import HeadedTable
from crowdtwin.ingest.dates import folded, read_date, read_time_of_day
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.table_files import cell_text
from crowdtwin.ingest.times import TimeReader

# The numbers below are chosen, not fitted.
MAX_COLUMNS = 5000
MAX_NAMED_ROWS = 1000  # rejections of a file; later ones are summed by cause
_SAMPLE = 100  # cells that tell what a column holds

Codes = NDArray[np.int32]

_NUMBER = re.compile(
    r"[-+−]?(\d{1,3}([ ,.'\u2019\u00a0\u202f]\d{3})+|\d*)([.,]\d+)?(e[-+]?\d+)?(?<=\d)", re.I
)
_NO_VALUE = re.compile(r"|[-–—?]+|#?n/?a|n[ao]n|nat|none|null|unknown|unavailable|undefined|#\S+[!?]", re.I)
_TO_TIME_OF_DAY = re.compile(r"(?<=\d:\d\d)(?::\d\d)? ?(?:[ap]m)? (?:[-–]|to) .*", re.I)


class Content(Enum):
    NOTHING = auto()
    NUMBERS = auto()
    DATES = auto()  # with or without a time of day
    CLOCKS = auto()  # times of day
    TEXT = auto()


def content_of(cell: str) -> Content:
    if _NO_VALUE.fullmatch(cell):
        return Content.NOTHING
    if _NUMBER.fullmatch(cell):
        return Content.NUMBERS
    if _succeeds(lambda: read_time_of_day(cell)):
        return Content.CLOCKS
    start = _TO_TIME_OF_DAY.sub("", cell)
    is_date = _succeeds(lambda: read_date(start, lambda: None)) or _succeeds(
        lambda: read_date(start, lambda: "dmy")
    )
    return Content.DATES if is_date else Content.TEXT


def _succeeds(read: Callable[[], object]) -> bool:
    try:
        read()
    except ValueError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Row i holds `values[codes[i]]`. The values are distinct, but some may be in no row."""

    heading: str
    values: Sequence[str]
    codes: Codes

    @classmethod
    def of(cls, heading: str, values: Iterable[str], codes: NDArray[np.integer[Any]]) -> Self:
        """From values that need not be distinct."""
        numbering: defaultdict[str, int] = defaultdict(count().__next__)
        recoded = np.fromiter(map(numbering.__getitem__, values), np.int32)
        return cls(heading, list(numbering), recoded[codes])

    @classmethod
    def constant(cls, heading: str, value: str, rows: int) -> Self:
        return cls(heading, [value], np.zeros(rows, np.int32))

    @cached_property
    def present(self) -> list[str]:
        """The values that some row has, without a blank."""
        used = np.flatnonzero(np.bincount(self.codes, minlength=1)).tolist()
        return [self.values[code] for code in used if self.values[code]]

    @cached_property
    def sample(self) -> list[str]:
        """Cells from all over the column, without those that stand for no value."""
        spread = self.codes[np.linspace(0, len(self.codes) - 1, min(len(self.codes), _SAMPLE), dtype=int)]
        cells = [self.values[code] for code in spread.tolist()] + self.present[:: len(self.present) // 9 + 1]
        return [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]

    @cached_property
    def content(self) -> Content:
        kinds = {cell: content_of(cell) for cell in set(self.sample)}
        shares = Counter(kinds[cell] for cell in self.sample)
        return max(shares, key=shares.__getitem__, default=Content.NOTHING)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, codes=self.codes[rows])

    def rewritten(self, rewrite: Callable[[str], str]) -> Self:
        return self.of(self.heading, map(rewrite, self.values), self.codes)

    def where(self, holds: Callable[[str], object]) -> Mask:
        """[row]: whether something holds for its cell."""
        mask: Mask = np.fromiter(map(holds, self.values), bool, len(self.values))[self.codes]
        return mask


def combined(columns: Sequence[TextColumn], join: Callable[..., str]) -> TextColumn:
    """One column from several; `join` is called once for each distinct set of cells."""
    keys = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        _, first, keys = np.unique(keys * len(column.values) + column.codes, True, True)
    cells = ([column.values[code] for code in column.codes[first].tolist()] for column in columns)
    return TextColumn.of(" ".join(column.heading for column in columns), map(join, *cells), keys)


@dataclass(kw_only=True)
class Grid:
    """A table, whose rows can be rejected one by one."""

    name: str  # of the file, for messages
    columns: list[TextColumn]
    lines: NDArray[np.int64]
    numbers: dict[int, Numbers] = field(default_factory=dict)  # columns that were read as such, by position
    parts: TextColumn | None = None  # each row's sheet, or file of an archive, if there are several
    header_line: int = 0
    continental: bool = False  # a point may mark thousands
    unit: str = "line"
    rejections: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    valid: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.valid = np.ones(len(self.lines), bool)

    def column(self, heading: str) -> TextColumn:
        """The one that the user names. Raises InputError."""
        for same in (str.strip, folded, column_name):
            if found := [column for column in self.columns if same(column.heading) == same(heading)]:
                return found[0]
        hint = suggest(heading, [column.heading for column in self.columns])
        raise InputError(f"{self.name} has no column {quoted(heading)}: {hint}")

    def take(self, rows: NDArray[Any]) -> None:
        """Keep these rows, in this order."""
        self.columns = [column.take(rows) for column in self.columns]
        self.numbers = {place: numbers[rows] for place, numbers in self.numbers.items()}
        self.parts = self.parts.take(rows) if self.parts else None
        self.lines = self.lines[rows]
        self.valid = self.valid[rows]

    def reject(self, faults: Faults) -> None:
        """Leave out rows, by index. Only a row's first fault is reported."""
        causes = list(faults.values())
        self._reject(np.fromiter(faults, np.intp, len(faults)), np.arange(len(faults)), causes)

    def reject_where(self, rows: Mask, cause: str) -> None:
        self._reject(np.flatnonzero(rows), np.zeros(rows.sum(), np.intp), [cause])

    def parse(self, column: TextColumn, read: Callable[[str], Any], blank: Any) -> NDArray[Any]:
        """[row]: what `read` makes of its cell. If that raises ValueError, it is rejected and `blank`."""
        parsed = np.full(len(column.values), blank, object if isinstance(blank, str) else None)
        causes: Faults = {}
        for code in np.flatnonzero(np.bincount(column.codes, minlength=1)).tolist():
            try:
                parsed[code] = read(column.values[code])
            except ValueError as error:
                causes[code] = str(error)
        if causes:
            rows = np.flatnonzero(np.isin(column.codes, list(causes)))
            self._reject(rows, np.searchsorted(list(causes), column.codes[rows]), list(causes.values()))
        cells: NDArray[Any] = parsed[column.codes]
        return cells

    def read(self, column: TextColumn, holds: ColumnType, *, required: bool = True) -> NDArray[Any]:
        """Like `parse`, for a type of column other than times."""
        cells = CellReader(TimeReader(UTC), continental=self.continental)
        wanted = Column(column.heading, holds, required)
        blank = cells.cell(replace(wanted, required=False), "")
        return self.parse(column, lambda text: cells.cell(wanted, text), blank)

    def sorted_rejections(self) -> tuple[Rejection, ...]:
        return tuple(sorted(self.rejections, key=lambda one: int(one.place.rpartition(" ")[2])))

    def _reject(self, rows: NDArray[np.intp], which: NDArray[np.intp], causes: Sequence[str]) -> None:
        which = which[self.valid[rows]]
        rows = rows[self.valid[rows]]
        self.valid[rows] = False
        named = max(MAX_NAMED_ROWS - len(self.rejections), 0)
        groups = [(at, 1) for at in range(min(named, len(rows)))]
        _, firsts, sizes = np.unique(which[named:], return_index=True, return_counts=True)
        if len(firsts) > MAX_NAMED_ROWS:
            firsts, sizes = firsts[:1], sizes.sum(keepdims=True)
        for at, size in groups + list(zip((firsts + named).tolist(), sizes.tolist(), strict=True)):
            part = f"{quoted(self.parts.values[self.parts.codes[rows[at]]])}, " if self.parts else ""
            place = f"{part}{self.unit} {self.lines[rows[at]]}"
            self.rejections.append(
                Rejection(source=self.name, place=place, cause=causes[which[at]], rows=size)
            )


def grid_of_tables(
    tables: Sequence[HeadedTable], *, texts: Iterable[int] | None = None, numbers: Sequence[int] = ()
) -> Grid:
    """Read tables with the same headings, one below the other. Raises InputError.

    Args:
        tables: the sheets of one file.
        texts: the positions of the columns to keep as text; by default all. The others are left blank.
        numbers: those to read as numbers at once, since their cells hardly repeat.
    """
    first = tables[0]
    if len(first.headings) > MAX_COLUMNS:
        raise InputError(f"{first.part.path} has over {MAX_COLUMNS:,} columns")
    places = range(len(first.headings)) if texts is None else texts
    numberings: dict[int, defaultdict[str, int]] = {place: defaultdict(count().__next__) for place in places}
    pieces: dict[int, list[NDArray[Any]]] = {place: [] for place in (*numberings, *numbers)}
    wanted = {place: Column(first.headings[place], ColumnType.NUMBER) for place in numbers}
    cells = CellReader(TimeReader(UTC))
    lines = []
    sizes: list[int] = []
    unsplit: Faults = {}
    unreadable: Faults = {}
    done = 0
    for table in tables:
        for block in table.blocks():
            for place, numbering in numberings.items():
                codes = map(numbering.__getitem__, block.columns[place])
                pieces[place].append(np.fromiter(codes, np.int32, len(block.lines)))
            arrays, faults = cells.read({column: block.columns[place] for place, column in wanted.items()})
            for place, column in wanted.items():
                pieces[place].append(arrays[column.name])
            unsplit |= {done + row: cause for row, cause in block.faults.items()}
            unreadable |= {done + row: cause for row, cause in faults.items()}
            lines.append(block.lines)
            done += len(block.lines)
        sizes.append(done - sum(sizes))
    columns = [TextColumn.constant(heading, "", done) for heading in first.headings]
    for place, numbering in numberings.items():
        values = (value.strip().lstrip("\ufeff") for value in numbering)
        columns[place] = TextColumn.of(first.headings[place], values, np.concatenate(pieces.pop(place)))
    parts = TextColumn.of("sheet", [one.part.name for one in tables], np.repeat(range(len(tables)), sizes))
    grid = Grid(
        name=first.part.path.name,
        columns=columns,
        lines=np.concatenate(lines),
        numbers={place: np.concatenate(pieces.pop(place)) for place in numbers},
        parts=parts if len(tables) > 1 else None,
        header_line=first.line,
        continental=first.separator == ";",
    )
    grid.reject(unsplit)
    return _cleared(grid, unreadable)


def grid_of_columns(
    name: str, columns: Mapping[str, Any], *, texts: Container[int] | None = None, numbers: Sequence[int] = ()
) -> Grid:
    """Like `grid_of_tables`, from sequences or arrays of one length. Raises InputError."""
    arrays = [one if isinstance(one, np.ndarray) else np.fromiter(one, object) for one in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise InputError(f"{name}: give one or more columns, all of one length")
    grid = Grid(name=name, columns=[], lines=np.arange(1, len(arrays[0]) + 1), unit="row")
    unreadable: Faults = {}
    for place, (heading, array) in enumerate(zip(columns, arrays, strict=True)):
        if place in numbers:
            grid.numbers[place], faults = _numbers_of(heading, array)
            unreadable = faults | unreadable
        is_text = place not in numbers and (texts is None or place in texts)
        grid.columns.append(
            _text_of(heading, array) if is_text else TextColumn.constant(heading, "", len(array))
        )
    return _cleared(grid, unreadable)


def _numbers_of(heading: str, array: NDArray[Any]) -> tuple[Numbers, Faults]:
    """Of an array of numbers, only the cells that are out of range are read one by one."""
    numbers = array.astype(float) if array.dtype.kind in "fiu" else np.full(len(array), np.nan)
    rows = np.flatnonzero(~(abs(numbers) <= MAX_NUMBER))
    cells = {Column(heading, ColumnType.NUMBER): array[rows].tolist()}
    parsed, faults = CellReader(TimeReader(UTC)).read(cells)
    numbers[rows] = parsed[heading]
    return numbers, {int(rows[at]): cause for at, cause in faults.items()}


def _text_of(heading: str, array: NDArray[Any]) -> TextColumn:
    if array.dtype != object:
        is_time = array.dtype.kind in "mM"
        values, codes = np.unique(array.astype(f"{array.dtype.kind}8[us]") if is_time else array, False, True)
        return TextColumn.of(heading, map(cell_text, values.tolist()), codes)
    cells = array.tolist()
    # Equal cells of other types, such as 1 and True, may not read alike.
    distinct = cells if set(map(type, cells)) <= {str, int, type(None)} else map(cell_text, cells)
    return TextColumn.of(heading, distinct, np.arange(len(cells))).rewritten(cell_text)


def _cleared(grid: Grid, unreadable: Faults) -> Grid:
    """Without empty rows, repeats of the header, and the rows that have a fault."""
    filler = np.ones(len(grid.lines), bool)
    for column in grid.columns:
        if filler.any():
            filler &= column.where({"", column.heading}.__contains__)
    for numbers in grid.numbers.values():
        filler &= np.isnan(numbers)
    grid.valid &= ~filler
    grid.reject(unreadable)
    if not grid.valid.all():
        grid.take(grid.valid)
    return grid
