"""Read a small table from CSV or a workbook, under whichever headings its author chose."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crowdtwin.ingest.csv_reader import SEPARATORS, find_header
from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.readers.files import read_text

# The numbers below are chosen, not fitted.
MAX_ROWS = 5000
WORKBOOKS = (".xlsx", ".xlsm")

_MAX_COLUMNS = 100
_MAX_SHEETS = 50
_MAX_WORKBOOK = 64 * 2**20  # bytes, unpacked
_ASIDE = re.compile(r"[(\[].*")

Headings = Mapping[str, re.Pattern[str]]  # what each column may be called; the first one is required


@dataclass(frozen=True)
class Spreadsheet:
    rows: list[tuple[int, dict[str, str]]]  # each one's number, and its cells that are not blank
    ignored: list[str]  # headings, and the names of other sheets that have such a table


@dataclass(frozen=True)
class _Header:
    sheet: str
    rows: Sequence[Sequence[str]]
    at: int
    places: dict[str, int]


def read_spreadsheet(path: Path, headings: Headings) -> Spreadsheet | None:
    """None if no row names the first column and another. Raises InputError."""
    is_workbook = path.suffix.lower() in WORKBOOKS
    sheets = _sheets(path) if is_workbook else _separated(read_text(path))
    found = [header for name, rows in sheets if (header := _header_of(name, rows, headings))]
    if not found:
        return None
    header = max(found, key=lambda header: len(header.places))
    names = header.rows[header.at]
    rows = []
    for number, row in enumerate(header.rows[header.at + 1 :], header.at + 2):
        cells = {name: row[place] for name, place in header.places.items() if place < len(row) and row[place]}
        if cells and row != names:
            rows.append((number, cells))
    if len(rows) > MAX_ROWS or any(map(any, header.rows[2 * MAX_ROWS :])):
        raise InputError(f"it has over {MAX_ROWS:,} rows: make a site of each building")
    ignored = [name for place, name in enumerate(names) if name and place not in header.places.values()]
    ignored += [f"sheet {other.sheet}" for other in found if is_workbook and other is not header]
    return Spreadsheet(rows, ignored)


def _header_of(sheet: str, rows: Sequence[Sequence[str]], headings: Headings) -> _Header | None:
    def recognise(index: int, row: Sequence[str]) -> _Header | None:
        words = ["".join(filter(str.isalpha, _ASIDE.sub("", cell).casefold())) for cell in row]
        places = {}
        for name, pattern in headings.items():
            # A pattern's groups are its spellings, from the surest.
            fits = [(fit.lastindex, at) for at, word in enumerate(words) if (fit := pattern.fullmatch(word))]
            if fits:
                places[name] = min(fits)[1]
        is_header = next(iter(headings)) in places and len(places) > 1
        return _Header(sheet, rows, index, places) if is_header else None

    return find_header(rows, recognise)


def _separated(text: str) -> Iterator[tuple[str, list[list[str]]]]:
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            yield separator, _cleaned(reader)
        except csv.Error:
            continue


def _sheets(path: Path) -> list[tuple[str, list[list[str]]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            if sum(part.file_size for part in packed.infolist()) > _MAX_WORKBOOK:
                raise InputError(f"it unpacks to over {_MAX_WORKBOOK // 2**20} MiB: save the rooms alone")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [
                (sheet.title, _cleaned(sheet.iter_rows(max_col=_MAX_COLUMNS, values_only=True)))
                for sheet in book.worksheets[:_MAX_SHEETS]
            ]
    except InputError:
        raise
    except (zipfile.BadZipFile, OSError, LookupError, ValueError, TypeError, SyntaxError):
        raise InputError("it is no sound workbook, or has a password: save it again, or as CSV") from None


def _cleaned(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    return [list(map(_text, row[:_MAX_COLUMNS])) for row in islice(rows, 4 * MAX_ROWS)]


def _text(cell: object) -> str:
    whole = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return "" if cell is None else " ".join(unicodedata.normalize("NFC", str(whole)).split())
