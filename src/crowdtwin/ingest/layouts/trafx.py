"""The text that a TRAFx dock saves: a log for each counter, with its settings and then its counts.

      *Counter name   :North trail
    PERIOD (1/24/0=Timestamps) :001
    25-07-12,12:00,00077

A period is in hours, and a row has the start of one. With a period of 0, each row is one passer-by.
"""

import re

from crowdtwin.ingest.table_files import TablePart

_NAME = re.compile(r"\s*\*Counter name\s*:(.*)")
_PERIOD = re.compile(r"PERIOD.*:(\d+)")
_ROW = re.compile(r"(\d\d-\d\d-\d\d),(\d\d:\d\d(?::\d\d)?)(?:,(\d+))?")


def is_trafx(part: TablePart) -> bool:
    return any(map(_NAME.match, part.top)) and any("TRAFx" in line for line in part.top)


def load_trafx(part: TablePart) -> dict[str, list[str]]:
    """Its rows as columns. Raises InputError."""
    columns: dict[str, list[str]] = {"counter name": [], "date": [], "time": [], "passages": []}
    name = ""
    is_timestamps = False
    with part.open() as file:
        for line in file:
            if row := _ROW.match(line):
                cells = (name, f"20{row[1]}", row[2], "1" if is_timestamps else row[3] or "")
                for column, cell in zip(columns.values(), cells, strict=True):
                    column.append(cell)
            elif named := _NAME.match(line):
                name = named[1].strip()
            elif period := _PERIOD.match(line):
                is_timestamps = not int(period[1])
    return columns
