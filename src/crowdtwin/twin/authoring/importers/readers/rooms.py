"""Read a spreadsheet of rooms, doors and counters into a site without a plan."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import zip_longest
from typing import Any

from crowdtwin.ingest.columns import CellReader, Column, ColumnType
from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.ingest.read_options import option
from crowdtwin.ingest.times import TimeReader
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.readers.devices import Device, list_sources
from crowdtwin.twin.authoring.importers.readers.spreadsheets import Spreadsheet
from crowdtwin.twin.site.schema import OUTSIDE

_INVERT = Column("invert", ColumnType.FLAG, required=False)
_WHOLE_NUMBER = re.compile(r"(\d{1,3}(?:[ ,.'\u2019]\d{3}){1,2}|\d{1,9})(?:[.,]00?)?")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_NOTHING = re.compile(r"[-–—?]+|#?n/?a|none|tbd|#\S+[!?]", re.IGNORECASE)
_STREET = (OUTSIDE, "street", "outdoors", "exterior", "aussen")

_Place = tuple[str, ...]  # building, storey and room, as far as they go


@dataclass(frozen=True)
class _Row:
    number: int
    place: _Place
    cells: dict[str, str]

    def several(self, column: str) -> list[str]:
        return [name.strip() for name in re.split("[;,]", self.cells.get(column, "")) if name.strip()]


def draft_rooms(grid: Spreadsheet) -> Draft:
    draft = Draft()
    for number, cause in grid.faults.items():
        draft.note(f"Left out row {number}: {cause}.")
    rows = list(_rows(grid, draft))
    if not rows:
        raise InputError(" ".join(["it lists no room under its header.", *draft.notes[:1]]))
    zones = _Zones(rows, draft)
    doors: dict[tuple[_Place, str], dict[str, str]] = {}
    devices = []
    shared = Counter(name for _, name in {(row.place, name) for row in rows for name in row.several("door")})
    for row in rows:
        zones.set_capacity(row, _capacity(row, draft))
        zone = zones.ids[row.place]
        try:
            side = zones.other_side(row) if "door" in row.cells else None
            pairs = _pairs(row)
            is_inverted = "door" in row.cells and _is_inverted(row)
        except ValueError as error:
            draft.note(f"Left out the doors and devices of row {row.number}: {error}.")
            continue
        for name, device in pairs:
            if name and (row.place, name) not in doors:
                is_shared = shared[name] > 1 or draft.has(name)
                door = draft.new_id(f"{zone} {name}" if is_shared else name, written=name)
                sides = {"into": zone} | ({"from": side} if side else {})
                doors[row.place, name] = draft.named({"id": door} | sides)
            if device or "topic" in row.cells:
                fed = ("door", doors[row.place, name]["id"]) if name else ("zone", zone)
                devices.append(Device(row.number, device, *fed, is_inverted, row.cells))
    draft.settings = {"zones": zones.entries(), "doors": list(doors.values())} | list_sources(devices, draft)
    if grid.ignored:
        draft.note(f"Not used: {listed(grid.ignored)}.")
    return draft


def _rows(grid: Spreadsheet, draft: Draft) -> Iterator[_Row]:
    """A blank room, storey or building is the one above, as merged cells have it."""
    above = {"building": "", "storey": "", "room": ""}
    spelling: dict[tuple[str, str], str] = {}
    for number, given in grid.rows:
        cells = {column: text for column, text in given.items() if not _NOTHING.fullmatch(text)}
        if any("\ufffd" in text for text in cells.values()):
            draft.note(f"Left out row {number}, which is not in UTF-8: give {option('encoding', 'cp1252')}.")
            above["room"] = ""
            continue
        if any(_TOTAL.fullmatch(cells.get(column, "")) for column in above):
            continue
        here = {c: spelling.setdefault((c, _folded(cells[c])), cells[c]) for c in above if c in cells}
        if here.get("building", above["building"]) != above["building"]:
            above |= {"storey": "", "room": ""}
        if here.get("storey", above["storey"]) != above["storey"]:
            above["room"] = ""
        above |= here | {column: "" for column in above if column in given.keys() - cells.keys()}
        if "room" in cells and any(above[column] for column in above.keys() - cells.keys()):
            draft.note("A blank storey or building is taken to be the one above: write - for none.")
        building, storey, room = above.values()
        if room and ("room" in cells or cells.keys() & {"door", "device", "topic"}):
            # A row about a whole building or storey, such as for its entrance, names it as the room.
            whole = room.casefold() in (building.casefold(), "building")
            place = (
                (building,) if whole else (building, storey) if room == storey else (building, storey, room)
            )
            yield _Row(number, place, cells)
        elif cells.keys() & {"door", "device", "topic"}:
            draft.note(f"Left out row {number}, which names no room.")


def _pairs(row: _Row) -> list[tuple[str, str]]:
    """Each door of a row, and its device."""
    doors = row.several("door")
    devices = row.several("device")
    if len(devices) == 1:
        devices *= max(len(doors), 1)
    if devices and len(devices) != max(len(doors), 1):
        cause = f"it has {len(devices)} devices for {len(doors)} doors"
        raise ValueError(f"{cause}: give each door a row of its own, with one device")
    return list(zip_longest(doors, devices, fillvalue="")) or [("", "")]


def _capacity(row: _Row, draft: Draft) -> int:
    """0 if there is none. It is a whole number, so a mark before three digits can only be for thousands."""
    given = row.cells.get("capacity", "0")
    if number := _WHOLE_NUMBER.fullmatch(given):
        return int("".join(filter(str.isdecimal, number[1])))
    draft.note(f"Left out of row {row.number}: capacity is {quoted(given)}, which is no whole number.")
    return 0


def _is_inverted(row: _Row) -> bool:
    return bool(CellReader(TimeReader(UTC)).cell(_INVERT, row.cells.get("invert")))


def _folded(name: str) -> str:
    """The same for each way in which one name gets typed."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return name.removesuffix(".0").rstrip(".")


class _Zones:
    """Rooms, within their storeys, within their buildings."""

    def __init__(self, rows: Sequence[_Row], draft: Draft) -> None:
        self._draft = draft
        self._capacity: dict[_Place, int] = {}
        self._with_doors = {row.place for row in rows if "door" in row.cells}
        named = dict.fromkeys(row.place for row in rows)
        sensed = self._with_doors | {row.place for row in rows if row.cells.keys() & {"device", "topic"}}
        # A sum is unknown while any of its parts is.
        self._summed = {place for place in named if place in sensed or not sensed or len(place) < 3}
        wholes = {place[:end] for place in self._summed for end in (1, 2) if end == 1 or any(place[1:2])}
        wanted = named.keys() | (wholes if len(named) > 1 else set())
        order = dict.fromkeys(place[:end] for place in named for end in (1, 2, 3) if place[:end] in wanted)
        rooms = Counter(place[2] for place in order if len(place) == 3)
        self._several_buildings = len({place[0] for place in order}) > 1
        self.ids = {
            place: draft.new_id(self._name(place, rooms), written="".join(place[2:])) for place in order
        }
        if unsummed := [self.ids[place] for place in named if place not in self._summed]:
            draft.note(f"These have no door or device, and so are part of no sum: {listed(unsummed)}.")

    def set_capacity(self, row: _Row, capacity: int) -> None:
        if capacity > 0 and (first := self._capacity.setdefault(row.place, capacity)) != capacity:
            self._capacity[row.place] = min(first, capacity)
            self._draft.note(
                f"Row {row.number}: {quoted(self.ids[row.place])} holds {capacity:g} here, and {first:g} "
                "above. It is one room with the smaller capacity: if they are two, give each its own name."
            )

    def other_side(self, row: _Row) -> str | None:
        """Where a row's door leads from: as it says, or else the nearest whole that counts its own doors."""
        given = _folded(row.cells.get("from", ""))
        if not given:
            return next((self.ids[w] for w in self._wholes(row.place) if w in self._with_doors), None)
        if given in _STREET:
            return None
        called = [p for p, zone in self.ids.items() if given in (_folded(p[-1]), _folded(zone))]
        for end in (2, 1, 0):
            if len(near := [place for place in called if place[:end] == row.place[:end]]) == 1:
                return self.ids[near[0]]
        cause = "names several rooms" if called else "is no room"
        hint = suggest(given, [self.ids[place] for place in called or self.ids] + [OUTSIDE])
        raise ValueError(f"its door is from {quoted(row.cells['from'])}, which {cause}: {hint}")

    def entries(self) -> list[dict[str, Any]]:
        """A sum holds what its parts do together."""
        within = {
            p: next(self._wholes(p), None) if len(p) < 3 or p in self._summed else None for p in self.ids
        }
        parts: dict[_Place, list[int]] = defaultdict(list)
        for place in sorted(self.ids, key=len, reverse=True):
            if parts[place] and all(parts[place]) and place not in self._with_doors:
                self._capacity.setdefault(place, sum(parts[place]))
            parts[within[place] or ()].append(self._capacity.get(place, 0))
        entries = [
            {
                "id": zone,
                "capacity": self._capacity.get(place),
                "within": self.ids.get(within[place] or ()),
            }
            for place, zone in self.ids.items()
        ]
        return [{key: value for key, value in self._draft.named(entry).items() if value} for entry in entries]

    def _wholes(self, place: _Place) -> Iterator[_Place]:
        return (place[:end] for end in range(len(place) - 1, 0, -1) if place[:end] in self.ids)

    def _name(self, place: _Place, rooms: Counter[str]) -> str:
        if len(place) == 1:
            return place[0] or "building"
        if len(place) == 3 and rooms[place[2]] == 1:
            return place[2]
        short = re.fullmatch(r"(-?\w{1,2})(\.0)?", place[1])
        storey = f"storey {short[1]}" if short else place[1]
        return " ".join(filter(None, [place[0] * self._several_buildings, storey, *place[2:]]))
