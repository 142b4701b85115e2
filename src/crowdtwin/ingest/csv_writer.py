"""Write CSV files in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers

# A spreadsheet runs a cell that starts like this, unless all of it is a number.
_FORMULA = re.compile(r"\s*(?![-+]\d+(\.\d+)?\Z)[-+=@]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@lru_cache(2**16)
def text_cell(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def line_of(cells: Iterable[object]) -> str:
    """A row of text and numbers. None is a blank."""
    return (
        ",".join(["" if c is None else text_cell(c) if isinstance(c, str) else str(c) for c in cells]) + "\n"
    )


def start_table(path: Path, header: Iterable[str]) -> TextIO:
    file = path.open("w", encoding="utf-8", newline="")
    file.write(line_of(header))
    return file


def place_header(storeys: Sequence[str]) -> list[str]:
    """A storey is written only where there are several."""
    return ["id", "x", "y", "storey"] if len(storeys) > 1 else ["id", "x", "y"]


def place_lines(
    start: Iterable[object],
    ids: Sequence[str],
    places: tuple[Numbers, Numbers, NDArray[np.intp]],
    storeys: Sequence[str],
) -> str:
    """A row for each person: the cells of `start`, then those of `place_header`, to the millimetre."""
    head = line_of(start)[:-1]
    ends = [f",{text_cell(name)}\n" for name in storeys] if len(storeys) > 1 else ["\n"]
    rows = zip(map(text_cell, ids), *(column.tolist() for column in places), strict=True)
    return "".join([f"{head},{name},{x:.3f},{y:.3f}{ends[storey]}" for name, x, y, storey in rows])
