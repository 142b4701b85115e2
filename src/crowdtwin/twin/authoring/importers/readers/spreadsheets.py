"""Read a sheet of rooms, under whichever headings its author chose."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from crowdtwin.ingest.csv_reader import HeadedTable, possible_tables
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.layouts.grid import Content, content_of
from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.ingest.table_files import table_parts

MAX_ROWS = 5000  # chosen

_ID = "(?:s|ids?|names?|number|no|nr)?"
# What each column may be called. A pattern's groups are its spellings, from the surest.
_HEADINGS = {
    name: re.compile(spellings)
    for name, spellings in {
        "room": f"((?:room|zone|raum|salle|sala){_ID})|((?:space|hall|location){_ID})|(name)|(area|id)",
        "capacity": r"(\w*capacit\w*|kapazität)|(seats|plätze|max(?:imum)?(?:occupancy|people|persons)?)",
        "storey": f"((?:stor(?:e?y|ies)|floor|level|etage|étage|stockwerk|geschoss){_ID})",
        "building": f"((?:building|gebäude|bâtiment){_ID})|(block|house)",
        "door": f"((?:door|tür|porte){_ID})|((?:entrance|gate|eingang){_ID})",
        "from": r"((?:leads|comes|entered|opens)?from(?:room|zone)?|otherside|connectsto|von)",
        "device": f"((?:device|sensor|counter|gerät){_ID}|deveui)|(serial{_ID}|mac(?:address)?)",
        "format": "(format)|((?:device|sensor|counter)(?:type|model)|vendor|make|manufacturer|model)|(type)",
        "topic": "((?:mqtt)?topic)",
        "line": f"((?:line|channel){_ID})",
        "invert": "(invert(?:ed)?|reversed?)",
    }.items()
}
_TELLING = {"capacity", "storey", "building", "door", "device", "topic"}  # beside `room`, one of these
_OF_RECORDINGS = {"time", "timestamp", "datetime", "t", "frame"}
_ASIDE = re.compile(r"[(\[].*")


@dataclass(frozen=True)
class Spreadsheet:
    rows: list[tuple[int, dict[str, str]]]  # each one's number, and its cells that are not blank
    ignored: list[str]  # headings, and the names of other sheets that have such a table
    faults: dict[int, str]  # of the rows that could not be split, by number


def read_rooms(path: Path, options: ReadOptions) -> Spreadsheet | None:
    """From the sheet with the most known columns; None if no line is such a header. Raises InputError."""
    parts = table_parts(path, encoding=options.encoding, sheet=options.sheet)
    headers = (next(filter(_places, possible_tables([part])), None) for part in parts)
    if not (found := [table for table in headers if table]):
        return None
    table = max(found, key=lambda table: len(_places(table)))
    places = _places(table)
    rows = []
    faults = {}
    for block in table.blocks():
        for index, number in enumerate(block.lines.tolist()):
            cells = {name: text for name, at in places.items() if (text := _text(block.columns[at][index]))}
            if index in block.faults:
                faults[number] = block.faults[index]
            elif cells and not table.is_filler(block.row_at(index)):
                rows.append((number, cells))
        if len(rows) + len(faults) > MAX_ROWS:
            raise InputError(f"it has over {MAX_ROWS:,} rows: make a site of each building")
    ignored = [name for at, name in enumerate(table.headings) if name and at not in places.values()]
    ignored += [f"sheet {other.part.name}" for other in found if other is not table]
    return Spreadsheet(rows, ignored, faults)


def _places(table: HeadedTable) -> dict[str, int]:
    """The position of each known column; empty unless the line heads a list of rooms."""
    if any(content_of(cell) in (Content.NUMBERS, Content.DATES) for cell in table.headings[:2]):
        return {}  # a row of figures that has `Hall` and `level` in it
    words = ["".join(filter(str.isalpha, _ASIDE.sub("", _text(cell)).casefold())) for cell in table.headings]
    places = {}
    for name, pattern in _HEADINGS.items():
        if fits := [(fit.lastindex, at) for at, word in enumerate(words) if (fit := pattern.fullmatch(word))]:
            places[name] = min(fits)[1]
    is_rooms = "room" in places and _TELLING.intersection(places) and _OF_RECORDINGS.isdisjoint(words)
    return places if is_rooms and table.separator != " " else {}


def _text(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())
