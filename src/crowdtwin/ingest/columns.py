"""Check cells, from a file or a message, and turn them into arrays."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.errors import nearest, quoted
from crowdtwin.ingest.times import NEVER, TimeReader

# The numbers below are chosen, not fitted.
MAX_NAME_LENGTH = 128  # characters
MAX_NUMBER = 1e12
NO_SERIAL = -1

Arrays = dict[str, NDArray[Any]]
Faults = dict[int, str]  # the cause for each row that cannot be used, by its index

_CELL_CACHE_SIZE = 2**16  # distinct cells of a column that are not read twice
_MAX_UNKNOWN_NAMES = 100  # unknown names that are compared with the known ones
_MIN_SIMILARITY = 0.8  # `strat` is taken for `start`, and `status` is not
_SYNONYMS = {"timestamp": "time", "story": "storey"}
_UNIT = re.compile(r"[(\[](m|s|m/s)[)\]]$")
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'\u2019\u00a0\u202f])\d{3}(\1\d{3})*")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffd]")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class ColumnType(Enum):
    """What a column holds. The comments say what stands for a blank in an optional one."""

    TIME = auto()  # NEVER
    NAME = auto()  # ""
    TEXT = auto()  # ""
    NUMBER = auto()  # NaN
    COUNT = auto()  # NaN
    SERIAL = auto()  # NO_SERIAL
    FLAG = auto()  # False


_STORAGE: dict[ColumnType, tuple[type, object]] = {
    ColumnType.TIME: (np.int64, NEVER),
    ColumnType.NAME: (object, ""),  # equal names share one string, and a long one does not widen the rest
    ColumnType.TEXT: (object, ""),
    ColumnType.NUMBER: (float, math.nan),
    ColumnType.COUNT: (float, math.nan),
    ColumnType.SERIAL: (np.int64, NO_SERIAL),
    ColumnType.FLAG: (bool, False),
}


@dataclass(frozen=True)
class Column:
    name: str
    holds: ColumnType
    required: bool = True
    about: str = ""

    def __hash__(self) -> int:
        """Columns are keys many times in each message, and hashing all fields is slow."""
        return hash(self.name)


def column_name(heading: str) -> str:
    """A heading without its letter case, its spacing, and a unit that is ours anyway."""
    name = "_".join(_UNIT.sub("", heading.strip().lower()).replace("-", " ").strip("# ").split())
    return _SYNONYMS.get(name, name)


def misspellings(names: Collection[str], columns: Sequence[Column]) -> tuple[str, ...]:
    """A remark on each name that is not read, but looks like an optional column that is missing."""
    known = {column.name for column in columns}
    unknown = sorted(name for name in names if name not in known and len(name) <= MAX_NAME_LENGTH)
    missing = (column.name for column in columns if column.name not in names)
    return _misspellings(tuple(unknown[:_MAX_UNKNOWN_NAMES]), tuple(missing)) if unknown else ()


@lru_cache(256)  # a sensor sends the same keys all day
def _misspellings(unknown: tuple[str, ...], missing: tuple[str, ...]) -> tuple[str, ...]:
    guesses = ((nearest(name, unknown, likeness=_MIN_SIMILARITY), name) for name in missing)
    return tuple(f"{quoted(given)} is not read: did you mean {name}?" for given, name in guesses if given)


class CellReader:
    """Reads the cells of one file or message. With `continental`, a point may mark thousands."""

    def __init__(self, times: TimeReader, *, continental: bool = False) -> None:
        self._parsers: dict[ColumnType, Callable[[str], object]] = {
            ColumnType.TIME: times,
            ColumnType.NAME: check_name,
            ColumnType.TEXT: str,
            ColumnType.NUMBER: _number,
            ColumnType.COUNT: partial(_count, ambiguous=",." if continental else ","),
            ColumnType.SERIAL: _serial,
            ColumnType.FLAG: _flag,
        }
        self._cached_readers: dict[Column, Callable[[object], object]] = {}

    def read(self, cells: Mapping[Column, Sequence[object]]) -> tuple[Arrays, Faults]:
        """An array for each column, and each row's first fault. A faulty cell is stored as a blank."""
        faults: Faults = {}
        return {column.name: self._array(column, values, faults) for column, values in cells.items()}, faults

    def cell(self, column: Column, value: object) -> Any:
        """Read one cell, or raise ValueError with the cause."""
        text = "" if value is None else str(value).strip()
        if not text:
            if column.required:
                raise ValueError(f"{column.name} is missing")
            return _STORAGE[column.holds][1]
        try:
            if isinstance(value, list | dict):
                raise ValueError("give a single value")
            return self._parsers[column.holds](text)
        except ValueError as error:
            raise ValueError(f"{column.name} is {quoted(value)}: {error}") from None

    def _array(self, column: Column, values: Sequence[object], faults: Faults) -> NDArray[Any]:
        dtype, blank = _STORAGE[column.holds]
        # A clean column is converted whole. Only one with a fault is gone through cell by cell.
        with suppress(ValueError, TypeError, msgspec.ValidationError):
            if len(values) == 1 and column.holds is not ColumnType.NUMBER:  # a cache would cost more
                return np.array([self.cell(column, values[0])], dtype)
            if column.holds is ColumnType.NAME and (names := _distinct_names(values)):
                return np.array(names, dtype)
            if column.holds is not ColumnType.NUMBER:
                return np.fromiter(map(self._cached_reader(column), values), dtype, len(values))
            numbers = np.array(msgspec.convert(values, list[float], strict=False))
            if (abs(numbers) <= MAX_NUMBER).all():
                return numbers
        array: NDArray[Any] = np.full(len(values), blank, dtype)
        for row, value in enumerate(values):
            try:
                array[row] = self.cell(column, value)
            except ValueError as error:
                faults.setdefault(row, str(error))
        return array

    def _cached_reader(self, column: Column) -> Callable[[object], object]:
        if column not in self._cached_readers:
            self._cached_readers[column] = lru_cache(_CELL_CACHE_SIZE, typed=True)(partial(self.cell, column))
        return self._cached_readers[column]


def without(arrays: Arrays, faults: Faults) -> Arrays:
    """The rows that have no fault."""
    return {name: np.delete(array, list(faults)) for name, array in arrays.items()} if faults else arrays


def check_name(text: str) -> str:
    """An id as it is, or ValueError."""
    if text != text.strip():
        raise ValueError("remove the spaces round it")
    if len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"give at most {MAX_NAME_LENGTH} characters")
    if _UNPRINTABLE.search(text):
        raise ValueError("give printable text, in UTF-8")
    return text


def _distinct_names(values: Sequence[Any]) -> list[str] | None:
    """The ids of a frame, if all are valid. Nothing comes twice there, so a cache would not help."""
    if len(set(values)) < len(values) or (kinds := set(map(type, values))) not in ({str}, {int}):
        return None
    names = list(values) if kinds == {str} else list(map(str, values))
    is_trim = all(names) and list(map(str.strip, names)) == names
    is_short = max(map(len, names)) <= MAX_NAME_LENGTH
    return names if is_trim and is_short and not _UNPRINTABLE.search("".join(names)) else None


def _number(text: str) -> float:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError("give a number") from None
    if not abs(number) <= MAX_NUMBER:
        raise ValueError(f"give a finite number, at most {MAX_NUMBER:g} in size")
    return number


def _count(text: str, ambiguous: str) -> float:
    if grouped := _GROUPED.fullmatch(text):
        mark, several = grouped.groups()
        if mark in ambiguous and not several:
            raise ValueError("that may be thousands or a fraction: write it without the mark")
        if several or mark != ".":
            text = text.replace(mark, "")
    if (count := _number(text)) < 0:
        raise ValueError("a number of people cannot be negative")
    return count


def _serial(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 18):
        raise ValueError("give a whole number, from 0 and of at most 18 digits")
    return int(text)


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError("give true or false")
    return _FLAGS[text.lower()]
