"""Open a table as text, whether it is saved plain, compressed, in a zip archive or as a workbook."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cached_property, partial
from itertools import islice, repeat, takewhile
from pathlib import Path
from typing import IO, Any, TextIO

from crowdtwin.ingest.errors import InputError, quoted, suggest

# The numbers below are chosen, not fitted.
MAX_TITLE_LINES = 50
MAX_PARTS = 500  # sheets of a workbook, or files of an archive
MAX_WORKBOOK_BYTES = 512 * 2**20  # unpacked
MAX_SHEET_CELLS = 50_000_000  # in the rectangle round its cells

_TOP_LINES = MAX_TITLE_LINES + 21  # the header, and enough rows to recognise it by
_MAX_TOP_LINE = 2**16  # characters

_ZIP = b"PK\x03\x04"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zX": lzma.open,
}
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')


@dataclass(frozen=True)
class TablePart:
    """A whole file, one sheet of a workbook, or one file of an archive."""

    path: Path
    name: str  # empty for a whole file
    open: Callable[[], AbstractContextManager[TextIO]]  # raises InputError, also while it is read
    is_sheet: bool = False

    @cached_property
    def top(self) -> list[str]:
        """Its first lines."""
        with self.open() as file:
            return list(islice(takewhile(bool, map(file.readline, repeat(_MAX_TOP_LINE))), _TOP_LINES))


def stem_of(path: Path) -> str:
    """A file's name without its ending, or its two endings if it is compressed."""
    return Path(path.stem).stem if path.suffix.lower() in _PACKED_SUFFIXES else path.stem


def first_bytes(path: Path, count: int = 16) -> bytes:
    """Raises InputError."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def table_parts(path: Path, *, encoding: str | None = None, sheet: str | None = None) -> list[TablePart]:
    """The tables that a file may hold; its content tells how it is packed. Raises InputError.

    Args:
        path: the file.
        encoding: of its text; by default UTF-8.
        sheet: the name of the only sheet, or file of an archive, that is wanted.
    """
    start = first_bytes(path)
    if start.startswith((_ZIP, _OLD_WORKBOOK)):
        parts = _archive(path, encoding) if start.startswith(_ZIP) else _workbook(path)
        if len(parts) > MAX_PARTS:
            raise InputError(f"{path} holds over {MAX_PARTS} tables: save the wanted ones alone")
        names = [part.name for part in parts]
        if sheet is not None and sheet not in names:
            raise InputError(f"{path} has no sheet {quoted(sheet)}: {suggest(sheet, names)}")
        return [part for part in parts if sheet in (None, part.name)]
    unpack = next((one for magic, one in _UNPACKERS.items() if start.startswith(magic)), None)

    def content(stack: ExitStack) -> IO[bytes]:
        return stack.enter_context(unpack(path) if unpack else path.open("rb"))

    return [TablePart(path, "", partial(_text, path, content, encoding))]


@contextmanager
def _text(path: Path, content: Callable[[ExitStack], IO[bytes]], encoding: str | None) -> Iterator[TextIO]:
    try:
        with ExitStack() as stack:
            yield io.TextIOWrapper(content(stack), encoding or "utf-8-sig", "replace")
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{path}: {cause}") from error


def _archive(path: Path, encoding: str | None) -> list[TablePart]:
    def content(name: str, stack: ExitStack) -> IO[bytes]:
        try:
            return stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(name))
        except RuntimeError:
            raise InputError(f"{path} has a password, or an unusual compression: unpack it first") from None

    try:
        with zipfile.ZipFile(path) as packed:
            if _WORKBOOK_MEMBERS.intersection(packed.namelist()):
                _check_size(path, packed)
                return _workbook(path)
            names = sorted(one.filename for one in packed.infolist() if not one.is_dir())
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise InputError(f"{path} is damaged or cut short: save it again") from None
    return [
        TablePart(path, name, partial(_text, path, partial(content, name), encoding))
        for name in names
        if not Path(name).name.startswith(".")
    ]


def _check_size(path: Path, packed: zipfile.ZipFile) -> None:
    """A sheet is held in memory as one rectangle."""
    if sum(one.file_size for one in packed.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB: save it as CSV")
    for name in (name for name in packed.namelist() if name.startswith("xl/worksheets/sheet")):
        with packed.open(name) as file:
            corner = _DIMENSION.search(file.read(2**12))
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(corner[1][::-1])) if corner else 0
        if corner and columns * int(corner[2]) > MAX_SHEET_CELLS:
            raise InputError(f"{path} has a sheet of over {MAX_SHEET_CELLS:,} cells: save it as CSV")


def _workbook(path: Path) -> list[TablePart]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False) for name in names[: MAX_PARTS + 1]
            )
            texts = {sheet.name: _as_csv(sheet.to_python(skip_empty_area=False)) for sheet in sheets}
    except CalamineError:
        raise InputError(f"{path} is no sound workbook, or has a password: save it again") from None
    return [TablePart(path, name, partial(io.StringIO, text), is_sheet=True) for name, text in texts.items()]


def _as_csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell_text, row) for row in rows)
    return text.getvalue()


def cell_text(cell: object) -> str:
    """A workbook's or a data frame's value, as a CSV file would have it."""
    match cell:
        case str():
            return " ".join(cell.split())
        case None:
            return ""
        case float() | datetime() if cell != cell:  # NaN, or pandas' NaT
            return ""
        case float():
            return str(cell).removesuffix(".0")
        case datetime():
            # A workbook keeps fractions of a day, in which 08:00 may become 07:59:59.999.
            return (cell + timedelta(milliseconds=cell.microsecond == 999_000)).isoformat(" ")
        case time():
            return cell_text(datetime.combine(datetime.min, cell))[11:]  # noqa: DTZ901
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
