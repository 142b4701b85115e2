"""Write CSV files in which users' text stays text."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TextIO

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
