"""Stream the tables of a GTFS feed, from a zip file or a folder."""

import csv
import io
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Rejection

# The numbers below are chosen, not fitted.
MAX_TABLE_BYTES = 16 * 2**30  # unpacked
MAX_LINE_LENGTH = 2**16  # characters
MAX_KEPT_ROWS = 2_000_000  # of one table
_MAX_REJECTIONS = 100  # in one table, before the feed is refused

Row = dict[str, str]
Parsed = TypeVar("Parsed")


class FeedTables:
    """Raises InputError for a feed or a table that cannot be read. A faulty row goes to `rejections`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rejections: list[Rejection] = []
        with self._naming_errors(str(path)):
            if path.is_dir():
                self._sizes = {file.name: file.stat().st_size for file in path.iterdir()}
            else:
                with zipfile.ZipFile(path) as archive:
                    self._sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        # A zip file that was made of a folder has the tables one level down.
        anchors = [name for name in map(PurePosixPath, self._sizes) if name.name == "stop_times.txt"]
        if len(anchors) != 1:
            cause = "several feeds: give one" if anchors else "no stop_times.txt: give a GTFS feed"
            raise InputError(f"{path} holds {cause}")
        self._folder = anchors[0].parent

    def has(self, table: str) -> bool:
        return self._sizes.get(str(self._folder / table), 0) > 0

    def rows(
        self,
        table: str,
        required: Sequence[str],
        parse: Callable[[Row], Parsed],
        wanted: Container[str] | None = None,
    ) -> Iterator[Parsed]:
        """Parse a table's rows one by one.

        Args:
            table: its file name.
            required: the columns that it must have.
            parse: takes a row by column, and raises ValueError for a faulty one.
            wanted: only the rows with one of these in the first required column are parsed.
        """
        place = f"{self.path}, {table}"
        with self._naming_errors(place), self._open(table) as binary:
            text = io.TextIOWrapper(binary, "utf-8-sig", "replace", newline="")
            reader = csv.reader(iter(partial(text.readline, MAX_LINE_LENGTH), ""), skipinitialspace=True)
            header = [name.strip().lower() for name in next(filter(any, reader), [])]
            if missing := [name for name in required if name not in header]:
                raise InputError(f"{place}: the first line names no column {missing[0]}, between commas")
            key = header.index(required[0])
            kept = 0
            before = len(self.rejections)
            for cells in reader:
                if wanted is not None and (len(cells) <= key or cells[key].strip() not in wanted):
                    continue
                if not "".join(cells).strip():
                    continue
                if (kept := kept + 1) > MAX_KEPT_ROWS:
                    raise InputError(f"{place}: over {MAX_KEPT_ROWS:,} rows are needed: name fewer stops")
                try:
                    yield parse(_row(header, cells))
                except ValueError as error:
                    self.reject(f"{table} line {reader.line_num}", str(error))
                    if len(self.rejections) - before > _MAX_REJECTIONS:
                        first = self.rejections[before]
                        raise InputError(f"{first}, and over {_MAX_REJECTIONS} more are faulty") from None

    def reject(self, place: str, cause: str) -> None:
        self.rejections.append(Rejection(source=self.path.name, place=place, cause=cause))

    @contextmanager
    def _open(self, table: str) -> Iterator[IO[bytes]]:
        name = str(self._folder / table)
        if not self.has(table):
            raise InputError(f"{self.path} has no {table}, or an empty one")
        if self._sizes[name] > MAX_TABLE_BYTES:
            raise InputError(f"{self.path}, {table} is over {MAX_TABLE_BYTES >> 30} GiB: cut out a region")
        with ExitStack() as stack:
            if self.path.is_dir():
                yield stack.enter_context((self.path / name).open("rb"))
            else:
                yield stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(name))

    @staticmethod
    @contextmanager
    def _naming_errors(place: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{place}: {error.strerror or error}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, csv.Error) as error:
            raise InputError(f"{place} cannot be read: {error}") from error


def _row(header: Sequence[str], cells: Sequence[str]) -> Row:
    if any(cells[len(header) :]):
        raise ValueError("it has more cells than the first line: put a name with a comma in quotes")
    return dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
