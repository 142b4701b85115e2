"""Decode the JSON messages that arrive over MQTT and HTTP."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import tzinfo
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import (
    MAX_NAME_LENGTH,
    CellReader,
    Column,
    ColumnType,
    column_name,
    misspellings,
    without,
)
from crowdtwin.ingest.forms import (
    FORMS,
    ID,
    SOURCE,
    STOREY,
    TIME,
    TRACKS,
    ObservationFields,
    RowSchema,
    X,
    Y,
    best_fit,
    contradictions,
    in_order,
    observations_of,
)
from crowdtwin.ingest.observations import Decoded, Observation, Rejection, TrackFrame
from crowdtwin.ingest.times import NEVER, TimeReader

# The numbers below are chosen, not fitted.
MAX_MESSAGE_BYTES = 16 * 2**20  # bytes
MAX_ROWS = 200_000  # in one message, counting each position of a frame
MAX_OBSERVATIONS = 10_000
# Each frame costs the engine a step, during which no alert goes out. Of more, the newest are used.
MAX_FRAMES = 1000
MAX_FRAMES_PER_SOURCE = 250
MAX_REPORTED = 1000  # rejections of one message
MAX_NESTING = 16

_TIME = replace(TIME, required=False, about=f"{TIME.about} By default, when it arrived.")
_POSITIONS = {"ids": ID, "x": X, "y": Y}
_FRAME_KEYS = (_TIME, SOURCE, replace(ID, name="ids"), X, Y, STOREY)
_FRAME_NAMES = frozenset(column.name for column in _FRAME_KEYS)
_COLUMN_NAMES = frozenset(column.name for form in FORMS for column in (TIME, SOURCE, *form.columns))
_MAX_CONTAINERS = 3 * MAX_ROWS
_MAX_VALUES = 15 * MAX_ROWS  # rows may bring keys that are not read
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
_SHAPES = "give an object with id, x and y; or door, in and out; or zone and count; or a frame with ids"

Row = dict[str, Any]


def decode_message(payload: bytes, *, source: str, received: int, timezone: tzinfo) -> Decoded:
    """Decode one row or frame, or a list of them. It never raises: what is unusable becomes a rejection.

    Args:
        payload: JSON, in UTF-8.
        source: the source of the rows that name none.
        received: when it arrived, in microseconds since the epoch; also the time of rows that give none.
        timezone: of times without an offset.

    Returns:
        The observations in order of time, and the rejections.
    """
    try:
        return _Message(source, received, timezone).decode(_parse(payload))
    except ValueError as error:
        return Decoded(rejections=(Rejection(source=source, place="message", cause=str(error)),))


def abridged(rejections: list[Rejection]) -> list[Rejection]:
    """The first few, and one that stands for the rest."""
    if not (rest := rejections[MAX_REPORTED:]):
        return rejections
    rows = sum(rejection.rows for rejection in rest)
    summary = replace(rest[0], place="message", cause=f"{rows:,} more rows were left out", rows=rows)
    return [*rejections[:MAX_REPORTED], summary]


def _parse(payload: bytes) -> list[Any]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it is larger than {MAX_MESSAGE_BYTES // 2**20} MiB: send it in parts")
    # Parsing holds the GIL, and an empty list takes 25 times its bytes in memory.
    containers = payload.count(b"[") + payload.count(b"{")
    if containers > _MAX_CONTAINERS or payload.count(b",") > _MAX_VALUES:
        raise ValueError(f"it has more values than {MAX_ROWS:,} rows would: send it in parts")
    may_be_deep = containers > MAX_NESTING and _depth(payload) > MAX_NESTING
    if may_be_deep and _depth(_STRING.sub(b"", payload)) > MAX_NESTING:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    try:
        content = msgspec.json.decode(payload)
    except (ValueError, RecursionError, msgspec.DecodeError):
        try:
            # Python senders write NaN for a lost position. That is not JSON, but should cost only its row.
            content = json.loads(payload)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is not JSON: {error}") from None
    items = content if isinstance(content, list) else [content]
    frames = (item["ids"] for item in items if isinstance(item, dict) and isinstance(item.get("ids"), list))
    if len(items) + sum(max(len(ids) - 1, 0) for ids in frames) > MAX_ROWS:
        raise ValueError(f"it has more than {MAX_ROWS:,} rows: send it in parts")
    return items


def _depth(text: bytes) -> int:
    brackets = np.frombuffer(text.translate(None, _NOT_BRACKETS), np.uint8)
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.cumsum(2 * opens.view(np.int8) - 1, dtype=np.int32).max(initial=0))


def _recognise(keys: tuple[str, ...]) -> tuple[RowSchema | None, tuple[str, ...]]:
    """The form that a row's keys come closest to, if any, and the keys as column names."""
    names = tuple(map(column_name, keys))
    form = FORMS[best_fit(names, [form.columns for form in FORMS])[0]]
    return form if any(column.required and column.name in names for column in form.columns) else None, names


_recognise_exact = lru_cache(1024)(_recognise)  # for keys that are columns' names, and so are short


def _plain_ids(ids: list[Any]) -> NDArray[np.str_] | None:
    """A frame's ids, if all are whole numbers or all are words in ASCII, which `check_name` would pass."""
    kinds = set(map(type, ids))
    if kinds not in ({str}, {int}):
        return None
    names = ids if kinds == {str} else list(map(str, ids))
    text = "".join(names)
    width = max(map(len, names))
    is_plain = text.isascii() and text.isprintable() and " " not in text and all(names)
    return np.array(names, f"U{width}") if is_plain and width <= MAX_NAME_LENGTH else None


def _newest_frames(observations: list[Observation]) -> Decoded:
    """Without the oldest frames, if there are too many. They come in order of time."""
    if len(observations) <= MAX_FRAMES_PER_SOURCE:
        return Decoded(tuple(observations))
    kept = []
    room = MAX_FRAMES
    frames = Counter[str]()
    rows_left_out = Counter[str]()
    for one in reversed(observations):
        if isinstance(one, TrackFrame):
            if not room or frames[one.source] == MAX_FRAMES_PER_SOURCE:
                rows_left_out[one.source] += len(one.ids)
                continue
            frames[one.source] += 1
            room -= 1
        kept.append(one)
    cause = (
        f"only the newest {MAX_FRAMES_PER_SOURCE} frames of a source, and {MAX_FRAMES:,} in all, count: "
        "send frames as they are made, or give old ones to `replay`"
    )
    rejections = (
        Rejection(source=source, place="message", cause=cause, rows=rows)
        for source, rows in rows_left_out.items()
    )
    return Decoded(tuple(reversed(kept)), tuple(rejections))


class _Message:
    def __init__(self, source: str, received: int, timezone: tzinfo) -> None:
        self._source = source
        self._received = received
        self._times = TimeReader(timezone)
        self._cells = CellReader(self._times)
        self._observations: list[Observation] = []
        self._rejections: list[tuple[int, Rejection]] = []
        self._keys: defaultdict[tuple[Column, ...], set[str]] = defaultdict(set)  # by what they could be

    def decode(self, items: list[Any]) -> Decoded:
        recognised: dict[tuple[str, ...], tuple[RowSchema | None, tuple[str, ...]]] = {}
        by_form: defaultdict[RowSchema, dict[int, Row]] = defaultdict(dict)
        for number, item in enumerate(items, 1):
            keys = tuple(item) if isinstance(item, dict) else ()
            is_plain_frame = "ids" in keys and _FRAME_NAMES.issuperset(keys)  # most messages are one
            if not (is_plain_frame or keys in recognised):
                recognised[keys] = (_recognise_exact if _COLUMN_NAMES.issuperset(keys) else _recognise)(keys)
            form, names = recognised.get(keys, (None, keys))
            row = item if names == keys else dict(zip(names, item.values(), strict=True))
            if "ids" in names:
                self._take_frame(number, row)
            elif form:
                by_form[form][number] = row
            else:
                self._reject(number, _SHAPES)
        for form, rows in by_form.items():
            self._take_rows(form, rows)
        rejections = [rejection for _, rejection in sorted(self._rejections, key=lambda pair: pair[0])]
        rejections = abridged(rejections)
        rejections += [
            Rejection(source=self._source, place="message", cause=f"the key {remark}", rows=0)
            for columns, keys in self._keys.items()
            for remark in misspellings(keys, columns)
        ]
        newest = _newest_frames(sorted(self._observations, key=lambda observation: observation.time))
        return Decoded(newest.observations, (*rejections, *newest.rejections))

    def _keep(self, observations: Iterable[Observation]) -> None:
        self._observations += islice(observations, MAX_OBSERVATIONS + 1)
        if len(self._observations) > MAX_OBSERVATIONS:
            raise ValueError(f"it has more than {MAX_OBSERVATIONS:,} frames or times: send it in parts")

    def _take_rows(self, form: RowSchema, rows: dict[int, Row]) -> None:
        given = set[str]().union(*rows.values())
        self._keys[(_TIME, SOURCE, *form.columns)] = given
        columns = [c for c in (_TIME, SOURCE, *form.columns) if c.required or c is _TIME or c.name in given]
        arrays, faults = self._cells.read({c: [row.get(c.name) for row in rows.values()] for c in columns})
        if self._times.repeated:
            for name in arrays.keys() & {"time", "start"}:
                arrays[name] = np.array(list(map(self._nearest_reading, arrays[name].tolist())))
        arrays["time"][arrays["time"] == NEVER] = self._received
        faults = contradictions(arrays) | faults
        numbers = list(rows)
        for index, cause in faults.items():
            self._reject(numbers[index], cause)
        kept = in_order(without(arrays, faults))
        self._keep(observations_of(form, kept, self._source, self._received))

    def _take_frame(self, number: int, frame: Row) -> None:
        self._keys[_FRAME_KEYS].update(frame)
        try:
            time, source = (self._cells.cell(column, frame.get(column.name)) for column in (_TIME, SOURCE))
            lists = self._positions(frame)
            ids = _plain_ids(lists[ID])
            arrays, faults = self._cells.read(
                {c: cells for c, cells in lists.items() if c is not ID or ids is None}
            )
            arrays = arrays if ids is None else arrays | {ID.name: ids}
        except ValueError as error:
            self._reject(number, str(error))
            return
        for index in sorted(faults):
            self._reject(number, faults[index], f", position {index + 1}")
        # A frame of nothing but faults does not say that nobody is there.
        if not faults or len(faults) < len(frame["ids"]):
            time = self._received if time == NEVER else self._nearest_reading(time)
            stamp = ObservationFields(source=source or self._source, time=time, received=self._received)
            self._keep([TRACKS.build(stamp, without(arrays, faults))])

    def _positions(self, frame: Row) -> dict[Column, list[object]]:
        lists: dict[Column, Any] = {column: frame.get(key, []) for key, column in _POSITIONS.items()}
        storey = frame.get("storey")
        if storey is not None and isinstance(lists[ID], list):
            is_list = isinstance(storey, list)
            lists[STOREY] = storey if is_list else [self._cells.cell(STOREY, storey)] * len(lists[ID])
        if not all(isinstance(cells, list) and len(cells) == len(lists[ID]) for cells in lists.values()):
            raise ValueError("give ids, x, y and any storeys of a frame as lists of one length")
        return lists

    def _nearest_reading(self, time: int) -> int:
        """Of the two moments that a local time can mean when clocks go back, the one nearer its arrival."""
        return min(time, self._times.repeated.get(time, time), key=lambda one: abs(one - self._received))

    def _reject(self, number: int, cause: str, within: str = "") -> None:
        rejection = Rejection(source=self._source, place=f"row {number}{within}", cause=cause)
        self._rejections.append((number, rejection))


_JSON_TYPES: dict[ColumnType, dict[str, Any]] = {
    ColumnType.TIME: {"type": ["number", "string"]},
    ColumnType.NAME: {"type": ["string", "integer"]},
    ColumnType.NUMBER: {"type": "number"},
    ColumnType.COUNT: {"type": "number", "minimum": 0},
    ColumnType.SERIAL: {"type": "integer", "minimum": 0},
    ColumnType.FLAG: {"type": "boolean"},
}


def message_schema() -> dict[str, Any]:
    """The JSON Schema of a message. It has no references, so it fits an OpenAPI 3.1 request body as it is."""

    def cell(column: Column) -> dict[str, Any]:
        return {**_JSON_TYPES[column.holds], "description": column.about}

    def row(title: str, properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
        shared = {column.name: cell(column) for column in (_TIME, SOURCE)}
        return {"title": title, "type": "object", "properties": shared | properties, "required": required}

    lists = {key: {"type": "array", "items": cell(column)} for key, column in _POSITIONS.items()}
    storey = {"anyOf": [cell(STOREY), {"type": "array", "items": cell(STOREY)}]}
    shapes = [
        row(form.title, {c.name: cell(c) for c in form.columns}, [c.name for c in form.columns if c.required])
        for form in FORMS
    ]
    shapes.append(row("frame of tracks", lists | {"storey": storey}, list(lists)))
    return {"anyOf": [{"title": "rows", "type": "array", "items": {"anyOf": shapes}}, *shapes]}
