"""Jülich text, as PeTrack and JuPedSim write it: `id frame x y z`, under comments that give rate and unit."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import Recording
from crowdtwin.ingest.read_options import METRES, ReadOptions, option
from crowdtwin.ingest.recordings.frames import FileHead, FrameRows

_COLUMNS = ("id", "frame", "x", "y")
_RATE = re.compile(r"^\W*(?:frame[ _-]?rate|fps)\b\D*?(-?\d+(?:[.,]\d+)?)(?![\d.,]*[/e]\d)")
_UNIT = r"(mm|cm|m|(?:milli|centi)?met(?:re|er)s?)\b(?!/)"
_UNIT_OF_COLUMN = re.compile(rf"\b[xy] ?[/\[(_] ?{_UNIT}")
_UNIT_IN_WORDS = re.compile(rf"(?:\b(?:x|coordinates?|positions?)\b.*\bin|^\W*(?:in|units?\W*)) ?{_UNIT}")
_SYMBOLS = {"mi": "mm", "ce": "cm", "me": "m"}  # by a unit's first letters


def is_juelich(head: FileHead) -> bool:
    """Also a file that lacks its comments, so that it can be told what to add."""
    if not any(head.lines):
        return head.separator in ("\t", None) and head.width < 6 and head.starts_with_number
    heading = _heading(head)
    has_rate = any(_RATE.search(line) for line in head.lines)
    if heading is None:
        is_commented = all(line.startswith("#") for line in head.lines if line) and head.separator in (
            "\t",
            None,
        )
        return head.width < 6 and (has_rate or is_commented) and not _is_csv(head)
    return not _is_csv(head) and (heading == list(_COLUMNS) or (has_rate and head.width < 6))


def read_juelich(head: FileHead, options: ReadOptions) -> Recording:
    """The height `z` and later columns are not read. Options win over the header. Raises InputError."""
    heading = _heading(head)
    if heading and heading[: len(_COLUMNS)] != list(_COLUMNS):
        raise InputError(f"{head.path}: its columns are {' '.join(heading)}: give them as id frame x y z")
    rates = {float(match[1].replace(",", ".")) for line in head.lines if (match := _RATE.search(line))}
    units = _units(head, _UNIT_OF_COLUMN) or _units(head, _UNIT_IN_WORDS)
    rates = {options.fps} if options.fps else rates
    units = {options.units} if options.units else units
    wanted = (("frame rate", rates, option("fps", "25")), ("unit of length", units, option("units", "cm")))
    if lacking := [one for one in wanted if len(one[1]) != 1]:
        found = " and ".join(f"{'more than one' if values else 'no'} {what}" for what, values, _ in lacking)
        examples = " and ".join(example for *_, example in lacking)
        raise InputError(f"{head.path}: its header gives {found}. Give its own, as in {examples}")
    metres = METRES[units.pop()]
    rows = FrameRows(head, _COLUMNS)
    return rows.as_tracks(rows["x"] * metres, rows["y"] * metres, fps=rates.pop())


def start_juelich(path: Path, fps: float) -> TextIO:
    """Open a file for `juelich_lines`."""
    file = path.open("w", encoding="utf-8", newline="")
    file.write(f"# framerate: {fps:.12g} fps\n# id frame x/m y/m z/m\n")
    return file


def juelich_ids(ids: Sequence[str]) -> NDArray[np.int64]:
    """The form has whole numbers for ids: people's own if all are such, and else 1, 2, ... in their order."""
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in ids)
    return np.array(list(map(int, ids)) if are_numbers else range(1, len(ids) + 1), np.int64)


def juelich_lines(frame: int, ids: NDArray[np.int64], x: Numbers, y: Numbers) -> str:
    rows = zip(ids.tolist(), x.tolist(), y.tolist(), strict=True)
    return "".join([f"{name} {frame} {x:.3f} {y:.3f} 0\n" for name, x, y in rows])


def _heading(head: FileHead) -> list[str] | None:
    """The names of the columns, if a line gives them."""
    names = {"id": "id", "persid": "id", "frame": "frame", "fr": "frame", "x": "x", "y": "y"}
    for words in reversed(head.words):
        named = [names[word] for word in words if word in names]
        if set(named) == set(_COLUMNS):
            return named
    return None


def _is_csv(head: FileHead) -> bool:
    """Whether a line heads a table with times."""
    named = ({"x", "y"}, {"zone", "count"}, {"in", "out"})
    timed = (set(words) for words in head.words if {"time", "timestamp"} & set(words))
    return any(names <= words for words in timed for names in named)


def _units(head: FileHead, pattern: re.Pattern[str]) -> set[str]:
    return {_SYMBOLS.get(unit[:2], unit) for line in head.lines for unit in pattern.findall(line)}
