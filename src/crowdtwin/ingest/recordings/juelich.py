"""Jülich text, as PeTrack and JuPedSim write it: `id frame x y z`, under comments that give rate and unit."""

import re
from typing import TypeVar

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.recordings.frames import FileHead, FrameRows
from crowdtwin.ingest.tables import Recording

Value = TypeVar("Value")

_COLUMNS = ("id", "frame", "x", "y")
_RATE = re.compile(r"^\W*(?:frame[ _-]?rate|fps)\b\D*?(-?\d+(?:[.,]\d+)?)(?![\d.,]*[/e]\d)")
_UNIT = r"(mm|cm|m|(?:milli|centi)?met(?:re|er)s?)\b(?!/)"
_UNIT_OF_COLUMN = re.compile(rf"\b[xy] ?[/\[(_] ?{_UNIT}")
_UNIT_IN_WORDS = re.compile(rf"(?:\b(?:x|coordinates?|positions?)\b.*\bin|^\W*(?:in|units?\W*)) ?{_UNIT}")
_PER_METRE = {"mm": 1000, "mi": 1000, "cm": 100, "ce": 100, "m": 1, "me": 1}  # by a unit's first letters


def is_juelich(head: FileHead) -> bool:
    """Also a file that lacks its comments, so that it can be told what to add."""
    if not any(head.lines):
        return head.separator in ("\t", None) and head.width < 6
    heading = _heading(head)
    if heading is None:
        return head.width < 6 and any(_RATE.search(line) for line in head.lines) and not _is_csv(head)
    return not _is_csv(head) and (heading[0] == "id" or head.width < 6)


def read_juelich(head: FileHead) -> Recording:
    """The height `z` and any later columns are not read. Raises InputError."""
    heading = _heading(head)
    if heading and heading[: len(_COLUMNS)] != list(_COLUMNS):
        raise InputError(f"{head.path}: its columns are {' '.join(heading)}: give them as id frame x y z")
    rates = {float(match[1].replace(",", ".")) for line in head.lines if (match := _RATE.search(line))}
    fps = _only(head, rates, "frame rate", "# framerate: 25")
    units = _units(head, _UNIT_OF_COLUMN) or _units(head, _UNIT_IN_WORDS)
    per_metre = _only(head, units, "unit of length", "# id frame x/cm y/cm z/cm")
    rows = FrameRows(head, _COLUMNS)
    return rows.as_tracks(rows["x"] / per_metre, rows["y"] / per_metre, fps=fps)


def _heading(head: FileHead) -> list[str] | None:
    """The names of the columns, if a line gives them."""
    names = {"id": "id", "persid": "id", "frame": "frame", "fr": "frame", "x": "x", "y": "y"}
    for words in reversed(head.words):
        named = [names[word] for word in words if word in names]
        if set(named) == set(_COLUMNS):
            return named
    return None


def _is_csv(head: FileHead) -> bool:
    return any({"id", "x", "y"} <= set(words) and {"time", "timestamp"} & set(words) for words in head.words)


def _units(head: FileHead, pattern: re.Pattern[str]) -> set[int]:
    return {_PER_METRE[unit[:2]] for line in head.lines for unit in pattern.findall(line)}


def _only(head: FileHead, values: set[Value], what: str, example: str) -> Value:
    if len(values) != 1:
        found = f"more than one {what}" if values else f"no {what}"
        raise InputError(
            f"{head.path}: its header gives {found}. Above rows of id frame x y, put one like `{example}`"
        )
    return values.pop()
